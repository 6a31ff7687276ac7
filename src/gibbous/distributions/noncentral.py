"""The noncentral t and chi-squared distributions, which are mixtures with no closed form."""

from __future__ import annotations

import math
from collections.abc import Callable

from gibbous.distributions.base import TINY, Invertible, Requirements, positive, scalars
from gibbous.distributions.counts import Poisson
from gibbous.distributions.positive import ChiSquared
from gibbous.distributions.truncation import searched_inverse
from gibbous.functions import ops
from gibbous.functions.loops import log_sum, looping
from gibbous.functions.ops import Number
from gibbous.jit import random

# The trapezium rule in s, where the variable is STRETCH sinh(s / STRETCH) standard deviations.
STEP, STRETCH, FIRST_STEP, LAST_STEP = 0.15, 4.0, -140.0, 50.0


class _Searched(Invertible):
    inverts_any_tail = True

    def tail_inverse(self, log_p: Number, *parameters: Number, upper: bool) -> Number:
        return searched_inverse(self, log_p, parameters, upper)


@looping
def _log_moment(power: Number, mean: Number) -> Number:
    """log of the integral of y^power exp(-(y - mean)^2 / 2) over y > 0, taken in log y."""
    order = power + 1
    larger_root = (ops.absolute(mean) + ops.sqrt(ops.square(mean) + 4 * order)) / 2
    mode = ops.where(mean > 0, larger_root, order / larger_root)
    width, beyond_mean = 1 / ops.sqrt(ops.square(mode) + order), order / mode

    def log_height(k: Number) -> Number:
        growth = ops.exp(k * (STEP / STRETCH))
        u = width * STRETCH * (growth - 1 / growth) / 2
        moved = mode * ops.expm1(u)
        return order * u - moved * (beyond_mean + moved / 2) + ops.log((growth + 1 / growth) / 2)

    at_mode = order * ops.log(mode) - ops.square(beyond_mean) / 2
    last = ops.where(width > 0, LAST_STEP, math.nan)
    return at_mode + ops.log(STEP * width) + log_sum(log_height, FIRST_STEP, last)


class NoncentralStudent(_Searched):
    """U / sqrt(V), for U ~ dnorm(location, precision) and V ~ dgamma(df/2, df/2)."""

    name = "dnt"
    parameters = scalars("location", "precision", "df")

    def requirements(self, location: Number, precision: Number, df: Number) -> Requirements:
        finite = {"location must be finite": ops.is_finite(location)}
        return finite | positive(precision=precision, df=df)

    def log_density(self, x: Number, location: Number, precision: Number, df: Number) -> Number:
        t, shift = x * ops.sqrt(precision), location * ops.sqrt(precision)
        total = ops.square(t) + df
        return (
            0.5 * ops.log(precision / df / math.pi)
            - (df - 1) / 2 * math.log(2)
            - ops.log_gamma(df / 2)
            - (df + 1) / 2 * ops.log1p(ops.square(t) / df)
            - df * ops.square(shift) / (2 * total)
            + _log_moment(df, shift * t / ops.sqrt(total))
        )

    def draw(self, location: Number, precision: Number, df: Number) -> Number:
        mixing = ops.maximum(random.gamma(df / 2) * 2 / df, TINY)
        return (location + random.normal() / ops.sqrt(precision)) / ops.sqrt(mixing)

    def centre_and_spread(
        self, location: Number, precision: Number, df: Number
    ) -> tuple[Number, Number]:
        return location, 1 / ops.sqrt(precision)

    def log_tail(
        self, x: Number, location: Number, precision: Number, df: Number, upper: bool
    ) -> Number:
        rate = -ops.sqrt(precision) if upper else ops.sqrt(precision)
        return ops.log(ops.noncentral_student_cdf(df, location * rate, x * rate))


def _likeliest_count(x: Number, df: Number, shift: Number) -> Number:
    """The Poisson count that adds most to the density at x."""
    return (ops.sqrt(ops.square(df) + 4 * shift * x) - df) / 4


def _mixed(log_part: Callable[[Number], Number], df: Number, shift: Number, peak: Number) -> Number:
    """The mixture over df + 2j. Away from the peak its terms fall at least like a Poisson's."""

    def log_term(j: Number) -> Number:
        return Poisson().log_density(j, shift / 2) + log_part(df + 2 * j)

    reach = 9 * ops.sqrt(peak) + 20
    return log_sum(log_term, ops.floor(ops.maximum(peak - reach, 0.0)), peak + reach)


@looping
def _log_density(x: Number, df: Number, shift: Number) -> Number:
    peak = _likeliest_count(x, df, shift)
    at_zero = ChiSquared().log_density(x, df) - shift / 2
    return ops.where(
        x > 0, _mixed(lambda k: ChiSquared().log_density(x, k), df, shift, peak), at_zero
    )


@looping
def _log_below(x: Number, df: Number, shift: Number) -> Number:
    peak = ops.minimum(_likeliest_count(x, df, shift), shift / 2)
    return _mixed(lambda k: ChiSquared().log_tail(x, k, upper=False), df, shift, peak)


@looping
def _log_above(x: Number, df: Number, shift: Number) -> Number:
    peak = ops.maximum(_likeliest_count(x, df, shift), shift / 2)
    return _mixed(lambda k: ChiSquared().log_tail(x, k, upper=True), df, shift, peak)


class NoncentralChiSquared(_Searched):
    """dchisqr(df + 2j), for j ~ dpois(noncentrality/2)."""

    name = "dnchisqr"
    aliases = ("dnchisq",)
    parameters = scalars("df", "noncentrality")

    def support(self, *_: Number) -> tuple[Number, Number]:
        return 0.0, math.inf

    def requirements(self, df: Number, shift: Number) -> Requirements:
        valid = (shift >= 0) & (shift < math.inf)
        return positive(df=df) | {"noncentrality must be finite and not negative": valid}

    def log_density(self, x: Number, df: Number, shift: Number) -> Number:
        return _log_density(x, df, shift)

    def draw(self, df: Number, shift: Number) -> Number:
        return ChiSquared().draw(df + 2 * random.poisson(shift / 2))

    def centre_and_spread(self, df: Number, shift: Number) -> tuple[Number, Number]:
        return df + shift, ops.sqrt(2 * df + 4 * shift)

    def log_tail(self, x: Number, df: Number, shift: Number, upper: bool) -> Number:
        return (_log_above if upper else _log_below)(x, df, shift)
