"""Distributions of counts."""

from __future__ import annotations

import math
from typing import ClassVar

from gibbous.distributions.base import (
    Requirements,
    ScalarDistribution,
    Truncatable,
    counting,
    scalars,
)
from gibbous.distributions.tails import log_beta_tail, log_choose, log_gamma_tail
from gibbous.functions import ops
from gibbous.functions.ops import Number
from gibbous.jit import random


def _probability(p: Number) -> Requirements:
    return {"probability must be between 0 and 1": (p >= 0) & (p <= 1)}


class Bernoulli(ScalarDistribution):
    """1 with the given probability, and otherwise 0."""

    name = "dbern"
    parameters = scalars("probability")
    discrete = True

    def support(self, p: Number) -> tuple[Number, Number]:
        return 0.0, 1.0

    def requirements(self, p: Number) -> Requirements:
        return _probability(p)

    def log_density(self, x: Number, p: Number) -> Number:
        return ops.log(ops.chance_of(x, p))

    def draw(self, p: Number) -> Number:
        return ops.where(random.uniform() < p, 1.0, 0.0)

    def centre_and_spread(self, p: Number) -> tuple[Number, Number]:
        return p, 0.5


class Binomial(Truncatable):
    """The number of successes in `size` trials."""

    name = "dbin"
    aliases = ("dbinom",)
    parameters = scalars("probability", "size")
    discrete = True

    def support(self, p: Number, size: Number) -> tuple[Number, Number]:
        return 0.0, size

    def requirements(self, p: Number, size: Number) -> Requirements:
        return _probability(p) | counting(size=size)

    def log_density(self, x: Number, p: Number, size: Number) -> Number:
        ways = log_choose(size, x)
        return ways + ops.times(x, ops.log(p)) + ops.times(size - x, ops.log_complement(p))

    def draw(self, p: Number, size: Number) -> Number:
        return random.binomial(p, size)

    def centre_and_spread(self, p: Number, size: Number) -> tuple[Number, Number]:
        return size * p, ops.sqrt(size * p * (1 - p))

    def log_tail(self, x: Number, p: Number, size: Number, upper: bool) -> Number:
        lower_tail = (x + 1, size - x, p) if upper else (size - x, x + 1, 1 - p)
        return log_beta_tail(*lower_tail, upper=False)


class Poisson(Truncatable):
    """Poisson."""

    name = "dpois"
    parameters = scalars("mean")
    discrete = True

    def support(self, mean: Number) -> tuple[Number, Number]:
        return 0.0, math.inf

    def requirements(self, mean: Number) -> Requirements:
        return {"mean must be finite and not negative": (mean >= 0) & (mean < math.inf)}

    def log_density(self, x: Number, mean: Number) -> Number:
        return ops.times(x, ops.log(mean)) - mean - ops.log_factorial(x)

    def draw(self, mean: Number) -> Number:
        return random.poisson(mean)

    def centre_and_spread(self, mean: Number) -> tuple[Number, Number]:
        return mean, ops.sqrt(mean)

    def log_tail(self, x: Number, mean: Number, upper: bool) -> Number:
        return log_gamma_tail(x + 1, mean, not upper)


class NegativeBinomial(Truncatable):
    """The number of failures before `size` successes."""

    name = "dnegbin"
    aliases = ("dnbinom",)
    parameters = scalars("probability", "size")
    discrete = True

    def support(self, p: Number, size: Number) -> tuple[Number, Number]:
        return 0.0, math.inf

    def requirements(self, p: Number, size: Number) -> Requirements:
        return {
            "probability must be above 0 and at most 1": (p > 0) & (p <= 1),
            "size must be finite and not negative": (size >= 0) & (size < math.inf),
        }

    def log_density(self, x: Number, p: Number, size: Number) -> Number:
        rising = ops.where(x > 0, ops.log_gamma(x + size) - ops.log_gamma(size), 0.0)
        kernel = size * ops.log(p) + ops.times(x, ops.log_complement(p))
        return kernel + rising - ops.log_factorial(x)

    def draw(self, p: Number, size: Number) -> Number:
        return random.poisson(ops.where(size > 0, random.gamma(size) * (1 - p) / p, 0.0))

    def centre_and_spread(self, p: Number, size: Number) -> tuple[Number, Number]:
        return size * (1 - p) / p, ops.sqrt(size * (1 - p)) / p

    def log_tail(self, x: Number, p: Number, size: Number, upper: bool) -> Number:
        lower_tail = (x + 1, size, 1 - p) if upper else (size, x + 1, p)
        return log_beta_tail(*lower_tail, upper=False)


class Geometric(Truncatable):
    """The number of failures before the first success."""

    name = "dgeom0"
    parameters = scalars("probability")
    discrete = True
    first: ClassVar[float] = 0.0

    def support(self, p: Number) -> tuple[Number, Number]:
        return self.first, math.inf

    def requirements(self, p: Number) -> Requirements:
        return {"probability must be above 0 and at most 1": (p > 0) & (p <= 1)}

    def log_density(self, x: Number, p: Number) -> Number:
        return ops.log(p) + ops.times(x - self.first, ops.log_complement(p))

    def draw(self, p: Number) -> Number:
        return self.first + ops.floor(random.exponential() / -ops.log_complement(p))

    def centre_and_spread(self, p: Number) -> tuple[Number, Number]:
        return self.first + (1 - p) / p, ops.sqrt(1 - p) / p

    def log_tail(self, x: Number, p: Number, upper: bool) -> Number:
        above = (x + (1 - self.first)) * ops.log_complement(p)
        return above if upper else ops.log(-ops.expm1(above))


class GeometricFromOne(Geometric):
    """The number of trials up to and including the first success."""

    name = "dgeom1"
    first = 1.0
