"""Distributions of positive numbers that have a gamma variable as their denominator."""

from __future__ import annotations

from typing import Any

from gibbous.distributions.base import TINY, scalars
from gibbous.distributions.positive import Gamma, Positive
from gibbous.distributions.tails import log_beta, log_beta_tail
from gibbous.functions import ops
from gibbous.functions.ops import Number
from gibbous.jit import random


class InverseGamma(Positive):
    """1/x ~ dgamma(shape, scale)."""

    name = "dinvgamma"
    parameters = scalars("shape", "scale")
    _reciprocal = Gamma()

    def log_density(self, x: Number, shape: Number, scale: Number) -> Number:
        inside = ops.maximum(x, TINY)
        kernel = -(shape + 1) * ops.log(inside) - ops.divide(scale, x)
        return kernel + shape * ops.log(scale) - ops.log_gamma(shape)

    def draw(self, *parameters: Number) -> Number:
        return 1 / self._reciprocal.draw(*parameters)

    def centre_and_spread(self, shape: Number, scale: Number) -> tuple[Number, Number]:
        return scale / shape, scale / shape / ops.sqrt(shape)

    def log_tail(self, x: Number, *parameters: Number, upper: bool) -> Number:
        tail = self._reciprocal.log_tail(ops.divide(1.0, x), *parameters, upper=not upper)
        return ops.where(x > 0, tail, ops.log(float(upper)))

    def tail_inverse(self, log_p: Number, *parameters: Number, upper: bool) -> Number:
        return 1 / self._reciprocal.tail_inverse(log_p, *parameters, upper=not upper)


class Fisher(Positive):
    """The ratio of two chi-squared variables, each divided by its degrees of freedom."""

    name = "df"
    parameters = scalars("df1", "df2")

    def shapes_and_scale(self, *parameters: Any) -> tuple[Number, Number, Number]:
        """a, b and c, such that X is c G(a) / G(b) for standard gamma variables G."""
        n, m = parameters
        return n / 2, m / 2, m / n

    def log_density(self, x: Number, *parameters: Number) -> Number:
        a, b, scale = self.shapes_and_scale(*parameters)
        kernel = ops.times(a - 1, ops.log(x)) - (a + b) * ops.log1p(x / scale)
        return kernel - a * ops.log(scale) - log_beta(a, b)

    def draw(self, *parameters: Number) -> Number:
        a, b, scale = self.shapes_and_scale(*parameters)
        return ops.maximum(scale * ops.exp(random.log_gamma(a) - random.log_gamma(b)), TINY)

    def centre_and_spread(self, *parameters: Number) -> tuple[Number, Number]:
        a, b, scale = self.shapes_and_scale(*parameters)
        return scale * a / b, scale * a / b * ops.sqrt(1 / a + 1 / b)

    def log_tail(self, x: Number, *parameters: Number, upper: bool) -> Number:
        a, b, scale = self.shapes_and_scale(*parameters)
        if upper:
            return log_beta_tail(b, a, scale / (scale + x), upper=False)
        return log_beta_tail(a, b, x / (scale + x), upper=False)

    def tail_inverse(self, log_p: Number, *parameters: Number, upper: bool) -> Number:
        a, b, scale = self.shapes_and_scale(*parameters)
        share = ops.beta_cdf_inverse(*((b, a) if upper else (a, b)), ops.exp(log_p))
        return scale * ((1 - share) / share if upper else share / (1 - share))


class ScaledGamma(Fisher):
    """A precision whose standard deviation, 1/sqrt(x), is scale times a half t."""

    name = "dscaled.gamma"
    parameters = scalars("scale", "df")

    def shapes_and_scale(self, scale: Number, df: Number) -> tuple[Number, Number, Number]:
        return df / 2, 0.5, 1 / (df * ops.square(scale))
