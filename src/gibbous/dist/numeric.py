"""Draws, densities and means of distributions whose parameters are numbers, through SciPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from gibbous.arrays import Floats
from gibbous.distributions import DISTRIBUTIONS
from gibbous.distributions.categorical import FROM_ZERO
from gibbous.errors import GibbousError

QUADRATURE_POINTS = 200

# SciPy's name and arguments, from the parameters of the modelling language.
_SCALAR: dict[str, tuple[str, Callable[..., tuple[Any, ...]]]] = {
    "dnorm": ("norm", lambda mean, precision: (mean, precision**-0.5)),
    "dlnorm": ("lognorm", lambda mean, precision: (precision**-0.5, 0, np.exp(mean))),
    "dt": ("t", lambda location, precision, df: (df, location, precision**-0.5)),
    "dlogis": ("logistic", lambda location, rate: (location, 1 / rate)),
    "ddexp": ("laplace", lambda location, rate: (location, 1 / rate)),
    "dunif": ("uniform", lambda low, high: (low, high - low)),
    "dbeta": ("beta", lambda a, b: (a, b)),
    "dgamma": ("gamma", lambda shape, rate: (shape, 0, 1 / rate)),
    "dexp": ("expon", lambda rate: (0, 1 / rate)),
    "dweib": ("weibull_min", lambda shape, rate: (shape, 0, rate ** (-1 / shape))),
    "dpar": ("pareto", lambda shape, minimum: (shape, 0, minimum)),
    "dbern": ("bernoulli", lambda p: (p,)),
    "dbin": ("binom", lambda p, n: (_whole(n), p)),
    "dpois": ("poisson", lambda mean: (mean,)),
    "dnegbin": ("nbinom", lambda p, n: (n, p)),
}
_ARRAY: dict[str, Callable[..., Any]] = {
    FROM_ZERO: lambda stats, w: stats.rv_discrete(values=(range(len(w)), w / w.sum())),
    "dmulti": lambda stats, w, n: stats.multinomial(_whole(n), w / w.sum()),
    "ddirch": lambda stats, concentration: stats.dirichlet(concentration),
    "dmnorm": lambda stats, mean, matrix: stats.multivariate_normal(mean, np.linalg.inv(matrix)),
    "dmnorm.vcov": lambda stats, mean, matrix: stats.multivariate_normal(mean, matrix),
    "dwish": lambda stats, rate, df: stats.wishart(float(df), np.linalg.inv(rate)),
}


class Numeric(Protocol):
    def draw(self, rng: np.random.Generator) -> Any: ...

    def log_density(self, x: Floats) -> Any: ...

    def mean(self) -> Any: ...


def numeric(family: str, arguments: Sequence[Any], lower: Any = None, upper: Any = None) -> Numeric:
    if any(hasattr(value, "_element") for value in (*arguments, lower, upper)):
        raise GibbousError(
            "this distribution depends on a model's variables, so it has no numbers yet"
        )
    from scipy import stats  # slow to import

    values = [np.asarray(argument, np.float64) for argument in arguments]
    if family in _ARRAY:
        return _Stacked(family, lambda *one: _ARRAY[family](stats, *one), values)
    name, convert = _SCALAR[family]
    with np.errstate(all="ignore"):
        plain = _Scalar(getattr(stats, name), convert(*values), DISTRIBUTIONS[family].discrete)
    if lower is None and upper is None:
        return plain
    return _Truncated(
        plain, -np.inf if lower is None else lower, np.inf if upper is None else upper
    )


def _whole(n: Floats) -> Any:
    return n.astype(np.int64) if np.all(n == np.floor(n)) else n


@dataclass(frozen=True)
class _Scalar:
    law: Any
    arguments: tuple[Any, ...]
    discrete: bool

    def draw(self, rng: np.random.Generator) -> Any:
        return self.law.rvs(*self.arguments, random_state=rng)

    def log_density(self, x: Floats) -> Any:
        return (self.law.logpmf if self.discrete else self.law.logpdf)(x, *self.arguments)

    def mean(self) -> Any:
        return self.law.mean(*self.arguments)


class _Truncated:
    """Works in whichever tail keeps its digits."""

    def __init__(self, plain: _Scalar, lower: Any, upper: Any) -> None:
        self.plain, self.lower, self.upper = plain, lower, upper
        law, arguments = plain.law, plain.arguments
        below = np.ceil(lower) - 1 if plain.discrete else lower
        self.high = law.cdf(below, *arguments) > 0.5
        self.start, self.stop = (
            np.where(self.high, law.sf(end, *arguments), law.cdf(end, *arguments))
            for end in (below, upper)
        )

    def _quantile(self, share: Any) -> Any:
        law, arguments = self.plain.law, self.plain.arguments
        tail = self.start + share * (self.stop - self.start)
        x = np.where(self.high, law.isf(tail, *arguments), law.ppf(tail, *arguments))
        return np.where(self.start == self.stop, np.nan, np.clip(x, self.lower, self.upper))[()]

    def draw(self, rng: np.random.Generator) -> Any:
        return self._quantile(rng.random(self.start.shape))

    def log_density(self, x: Floats) -> Any:
        with np.errstate(divide="ignore", invalid="ignore"):
            inside = self.plain.log_density(x) - np.log(np.abs(self.stop - self.start))
        return np.where((x >= self.lower) & (x <= self.upper), inside, -np.inf)[()]

    def mean(self) -> Any:
        """The integral of the quantile function."""
        points, weights = np.polynomial.legendre.leggauss(QUADRATURE_POINTS)
        return sum(
            w / 2 * self._quantile((p + 1) / 2) for p, w in zip(points, weights, strict=True)
        )


class _Stacked:
    """SciPy's laws of vectors and matrices take one set of parameters at a time."""

    def __init__(self, family: str, freeze: Callable[..., Any], values: Sequence[Floats]) -> None:
        law = DISTRIBUTIONS[family]
        self.freeze, self.values, self.discrete = freeze, values, law.discrete
        self.inputs = ",".join(map(_axes, law.parameters.values()))
        self.value, self.rank = _axes(law.shape), len(law.shape)

    def _each(self, signature: str, action: Callable[..., Any], *more: Floats) -> Any:
        count = len(self.values)
        apply = np.vectorize(
            lambda *a: action(self.freeze(*a[:count]), *a[count:]), [float], signature=signature
        )
        return apply(*self.values, *more)[()]

    def _shaped(self, value: Any) -> Any:
        value = np.squeeze(value)
        return value.reshape((1,) * self.rank) if value.size == 1 else value

    def draw(self, rng: np.random.Generator) -> Any:
        signature = f"{self.inputs}->{self.value}"
        drawn = self._each(signature, lambda law: self._shaped(law.rvs(random_state=rng)))
        return drawn.astype(np.int64) if self.discrete else drawn

    def log_density(self, x: Floats) -> Any:
        def at(law: Any, point: Floats) -> Any:
            return (law.logpmf if self.discrete else law.logpdf)(point)

        return self._each(f"{self.inputs},{self.value}->()", at, x)

    def mean(self) -> Any:
        def of(law: Any) -> Any:
            return self._shaped(law.mean() if callable(law.mean) else law.mean)

        return self._each(f"{self.inputs}->{self.value}", of)


def _axes(letters: str) -> str:
    return f"({','.join(letters)})"
