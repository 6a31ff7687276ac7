"""Draws, densities and means of distributions whose parameters are numbers, through SciPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from gibbous.arrays import Floats
from gibbous.dist.parameters import is_deferred
from gibbous.distributions import DISTRIBUTIONS
from gibbous.errors import GibbousError
from gibbous.functions.internal import CATEGORICAL_FROM_ZERO

NEGLIGIBLE = 1e-14  # the share of a tail that a sum over counts leaves out
MOST_COUNTS = 10_000  # past this many, such a sum is as smooth as an integral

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
    if any(is_deferred(value) for value in (*arguments, lower, upper)):
        raise GibbousError(
            "this distribution depends on a model's variables, so it has no numbers yet"
        )
    from scipy import stats  # slow to import

    values = [np.asarray(argument, np.float64) for argument in arguments]
    if family == CATEGORICAL_FROM_ZERO:
        return _Categorical(*values)
    if family in _ARRAY:
        return _Stacked(family, lambda *one: _ARRAY[family](stats, *one), values)
    name, convert = _SCALAR[family]
    with np.errstate(all="ignore"):
        plain = _Scalar(getattr(stats, name), convert(*values), DISTRIBUTIONS[family].discrete)
    if lower is None and upper is None:
        return plain
    lower, upper = -np.inf if lower is None else lower, np.inf if upper is None else upper
    if family == "dnorm":  # SciPy's own reaches tails whose probability underflows
        mean, sd = plain.arguments
        ends = (lower - mean) / sd, (upper - mean) / sd
        return _Scalar(stats.truncnorm, (*ends, mean, sd), False)
    return _Truncated(plain, lower, upper)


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
        if plain.discrete:
            lower, upper = np.ceil(lower), np.floor(upper)
        self.plain, self.lower, self.upper = plain, lower, upper
        self.below, self.above = (
            [tail(end, *plain.arguments) for end in (lower - plain.discrete, upper)]
            for tail in (plain.law.cdf, plain.law.sf)
        )
        high = self.below[0] > 0.5
        mass = np.where(high, self.above[0] - self.above[1], self.below[1] - self.below[0])
        self.mass = np.where(mass > 0, mass, np.nan)

    def _quantile(self, share: Any, rest: Any) -> Any:
        """`rest` is 1 - share, which may have more digits."""
        law, arguments = self.plain.law, self.plain.arguments
        below, above = (rest * start + share * stop for start, stop in (self.below, self.above))
        high, low = np.minimum(above, 0.5), np.minimum(below, 0.5)
        x = np.where(below > 0.5, law.isf(high, *arguments), law.ppf(low, *arguments))
        return np.where(self.mass > 0, np.clip(x, self.lower, self.upper), np.nan)[()]

    def draw(self, rng: np.random.Generator) -> Any:
        share = rng.random(self.mass.shape)
        x = self._quantile(share, 1 - share)
        if not np.isfinite(x).all():
            raise ValueError("a parameter is invalid, or its bounds enclose no probability")
        return x.astype(np.int64) if self.plain.discrete else x

    def log_density(self, x: Floats) -> Any:
        inside = self.plain.log_density(x) - np.log(self.mass)
        return np.where((x >= self.lower) & (x <= self.upper), inside, -np.inf)[()]

    def mean(self) -> Any:
        if self.plain.discrete:
            first = self._quantile(NEGLIGIBLE, 1 - NEGLIGIBLE)
            width = np.max(self._quantile(1 - NEGLIGIBLE, NEGLIGIBLE) - first)
            if width < MOST_COUNTS:
                counts = (first + k for k in range(int(width) + 1))
                return sum(x * np.exp(self.log_density(x)) for x in counts)
        # The integral of the quantile function, by the tanh-sinh rule, as its ends are singular.
        points = np.linspace(-3.5, 3.5, 57)
        shares = 1 / (1 + np.exp(-np.pi * np.sinh(points)))
        weights = np.cosh(points) * shares * shares[::-1]
        rule = zip(weights / weights.sum(), shares, shares[::-1], strict=True)
        return sum(weight * self._quantile(share, rest) for weight, share, rest in rule)


class _Categorical:
    def __init__(self, weights: Floats) -> None:
        if not weights.ndim or not ((weights >= 0).all() and (weights.sum(-1) > 0).all()):
            raise GibbousError("the p of Categorical needs weights that are 0 or more, not all 0")
        self.p, self.values = weights / weights.sum(-1, keepdims=True), np.arange(weights.shape[-1])

    def draw(self, rng: np.random.Generator) -> Any:
        reached = self.p.cumsum(-1)
        return (reached <= rng.random((*reached.shape[:-1], 1)) * reached[..., -1:]).sum(-1)

    def log_density(self, x: Floats) -> Any:
        with np.errstate(divide="ignore"):
            return np.log((self.p * (x[..., None] == self.values)).sum(-1))

    def mean(self) -> Any:
        return self.p @ self.values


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
            try:
                return (law.logpmf if self.discrete else law.logpdf)(point)
            except ValueError:  # SciPy refuses a point off the simplex, or an indefinite matrix
                return -np.inf

        return self._each(f"{self.inputs},{self.value}->()", at, x)

    def mean(self) -> Any:
        def of(law: Any) -> Any:
            return self._shaped(law.mean() if callable(law.mean) else law.mean)

        return self._each(f"{self.inputs}->{self.value}", of)


def _axes(letters: str) -> str:
    return f"({','.join(letters)})"
