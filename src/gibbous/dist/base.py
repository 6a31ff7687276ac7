"""What all distributions for Python share."""

from __future__ import annotations

import copy
from typing import Any, Self

import numpy as np

from gibbous.dist import numeric
from gibbous.distributions import DISTRIBUTIONS
from gibbous.distributions.base import Truncatable
from gibbous.errors import GibbousError


class Distribution:
    """Parameters are given by keyword. They are numbers, arrays or a model's variables, and they
    broadcast as in NumPy. `draw` and `log_density` need them to be numbers or arrays."""

    _lower: Any = None
    _upper: Any = None

    def __init__(self, family: str, *arguments: Any) -> None:
        self._family, self._arguments = family, tuple(map(parameter, arguments))

    def truncated(self, *, lower: Any = None, upper: Any = None) -> Self:
        """The distribution given that it is within the bounds, which are inclusive."""
        if not isinstance(DISTRIBUTIONS[self._family], Truncatable):
            raise GibbousError(f"{type(self).__name__} cannot be truncated")
        result = copy.copy(self)
        if lower is not None:
            lower = parameter(lower)
            result._lower = lower if self._lower is None else np.maximum(lower, self._lower)
        if upper is not None:
            upper = parameter(upper)
            result._upper = upper if self._upper is None else np.minimum(upper, self._upper)
        return result

    def draw(self, rng: np.random.Generator) -> Any:
        """One random value, with the shape to which the parameters broadcast."""
        return self._numeric().draw(rng)

    def log_density(self, x: Any) -> Any:
        """The log density or probability at x: one number for each scalar, vector or matrix."""
        return self._numeric().log_density(np.asarray(x, np.float64))

    def _numeric(self) -> numeric.Numeric:
        return numeric.numeric(self._family, self._arguments, self._lower, self._upper)


def parameter(value: Any) -> Any:
    """Numbers as floats. A model's variables stay as they are."""
    if hasattr(value, "_element") or isinstance(value, float):
        return value
    if isinstance(value, list | tuple) and any(hasattr(parameter(v), "_element") for v in value):
        return np.stack([parameter(v) for v in value])
    try:
        return np.asarray(value, np.float64)[()]
    except (TypeError, ValueError):
        raise GibbousError(f"a parameter must be made of numbers, not {value!r:.60}") from None


def one_of(law: Distribution, **options: Any) -> tuple[str, Any]:
    """Which of several ways to give a parameter was used. None is ever assumed."""
    given = [(key, parameter(value)) for key, value in options.items() if value is not None]
    if len(given) != 1:
        choices = " or ".join(f"{key}=" for key in options)
        raise GibbousError(f"{type(law).__name__} needs exactly one of {choices}")
    return given[0]


def inverse_power(law: Distribution, key: str, value: Any, power: int) -> Any:
    """1 / value^power, for a spread that must be positive although its square always is."""
    if hasattr(value, "_element"):
        return value.positive() ** -power
    if np.any(value <= 0):
        raise GibbousError(
            f"the {key} of {type(law).__name__} must be positive, not {np.min(value):g}"
        )
    return value**-power


def precision_from(law: Distribution, **options: Any) -> Any:
    key, value = one_of(law, **options)
    return (
        value
        if key == "precision"
        else inverse_power(law, key, value, 1 if key == "variance" else 2)
    )


def rate_from(law: Distribution, rate: Any, scale: Any) -> Any:
    key, value = one_of(law, rate=rate, scale=scale)
    return value if key == "rate" else inverse_power(law, key, value, 1)
