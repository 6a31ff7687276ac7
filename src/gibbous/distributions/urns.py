"""Counts of draws from an urn, whose tails are sums with no closed form."""

from __future__ import annotations

import math

from gibbous.distributions.base import Requirements, Truncatable, counting, positive, scalars
from gibbous.distributions.tails import log_beta, log_choose
from gibbous.functions import ops
from gibbous.functions.loops import MOST_TERMS, log_sum, looping, repeat
from gibbous.functions.ops import Number
from gibbous.jit import random


def _log_weight(x: Number, marked: Number, others: Number, size: Number, odds: Number) -> Number:
    return log_choose(marked, x) + log_choose(others, size - x) + x * ops.log(odds)


def _mode(marked: Number, others: Number, size: Number, odds: Number) -> Number:
    """Its whole part is the mode: the x at which the weights of x and x - 1 are equal."""
    a, c = odds - 1, odds * (marked + 1) * (size + 1)
    b = odds * (marked + size + 2) + others - size
    root = ops.sqrt(ops.maximum(ops.square(b) - 4 * a * c, 0.0))
    return ops.where(b > 0, ops.divide(2 * c, b + root), ops.divide(b - root, 2 * a))


def _bulk(first: Number, last: Number, *urn: Number) -> tuple[Number, Number]:
    """The part of a range whose weights count.

    With n + 1 possible values, weights fall at least as fast as exp(-2 d^2 / n) at a distance d
    from the greatest.
    """
    least, greatest = Hypergeometric().support(*urn)
    first, last = ops.maximum(first, least), ops.minimum(last, greatest)
    peak = ops.minimum(ops.maximum(ops.floor(_mode(*urn)), first), last)
    reach = ops.floor(5 * ops.sqrt(greatest - least)) + 3
    return ops.maximum(first, peak - reach), ops.minimum(last, peak + reach)


@looping
def _log_weights(first: Number, last: Number, *urn: Number) -> Number:
    return log_sum(lambda x: _log_weight(x, *urn), *_bulk(first, last, *urn))


@looping
def _count_at(share: Number, *urn: Number) -> Number:
    """The least count at which the cumulative probability passes the share."""
    first, last = _bulk(0.0, math.inf, *urn)
    log_total = _log_weights(first, last, *urn)

    def advance(x: Number, left: Number) -> list[Number]:
        left = left - ops.exp(_log_weight(x, *urn) - log_total)
        return [(left >= 0) & (x < last), x + 1, left]

    count = repeat(advance, [first, share], MOST_TERMS)[0]
    return ops.where(ops.is_finite(log_total), count, math.nan)


class Hypergeometric(Truncatable):
    """In proportion to choose(marked, x) choose(others, size - x) odds^x."""

    name = "dhyper"
    parameters = scalars("marked", "others", "size", "odds")
    discrete = True

    def support(
        self, marked: Number, others: Number, size: Number, odds: Number
    ) -> tuple[Number, Number]:
        return ops.maximum(0.0, size - others), ops.minimum(marked, size)

    def requirements(
        self, marked: Number, others: Number, size: Number, odds: Number
    ) -> Requirements:
        enough = {"size must be at most marked + others": size <= marked + others}
        return counting(marked=marked, others=others, size=size) | enough | positive(odds=odds)

    def log_density(self, x: Number, *urn: Number) -> Number:
        return _log_weight(x, *urn) - _log_weights(*self.support(*urn), *urn)

    def draw(self, *urn: Number) -> Number:
        return _count_at(random.uniform(), *urn)

    def centre_and_spread(self, *urn: Number) -> tuple[Number, Number]:
        least, greatest = self.support(*urn)
        return ops.floor(_mode(*urn)), ops.sqrt(greatest - least) / 2

    def log_tail(self, x: Number, *urn: Number, upper: bool) -> Number:
        least, greatest = self.support(*urn)
        part = (x + 1, greatest) if upper else (least, x)
        return _log_weights(*part, *urn) - _log_weights(least, greatest, *urn)


@looping
def _log_chances(first: Number, last: Number, a: Number, b: Number, size: Number) -> Number:
    return log_sum(
        lambda x: BetaBinomial().log_density(x, a, b, size),
        ops.maximum(first, 0.0),
        ops.minimum(last, size),
    )


class BetaBinomial(Truncatable):
    """dbin(p, size), for p ~ dbeta(a, b)."""

    name = "dbetabin"
    aliases = ("dbetabinom",)
    parameters = scalars("a", "b", "size")
    discrete = True

    def support(self, a: Number, b: Number, size: Number) -> tuple[Number, Number]:
        return 0.0, size

    def requirements(self, a: Number, b: Number, size: Number) -> Requirements:
        return positive(a=a, b=b) | counting(size=size)

    def log_density(self, x: Number, a: Number, b: Number, size: Number) -> Number:
        rising = ops.log_gamma(x + a) + ops.log_gamma(size - x + b) - ops.log_gamma(size + a + b)
        return log_choose(size, x) + rising - log_beta(a, b)

    def draw(self, a: Number, b: Number, size: Number) -> Number:
        return random.binomial(random.beta(a, b), size)

    def centre_and_spread(self, a: Number, b: Number, size: Number) -> tuple[Number, Number]:
        total = a + b
        return size * a / total, ops.sqrt(size * a * b * (total + size) / (total + 1)) / total

    def log_tail(self, x: Number, a: Number, b: Number, size: Number, upper: bool) -> Number:
        return _log_chances(*((x + 1, size) if upper else (0.0, x)), a, b, size)
