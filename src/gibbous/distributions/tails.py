"""Logarithms of the incomplete gamma and beta functions, even where those underflow.

A truncated likelihood divides by such a tail, and can be large where the tail is 1e-1000. That far
out, a few levels of the usual continued fractions give every digit that matters.
"""

from __future__ import annotations

from collections.abc import Sequence

from gibbous.functions import ops
from gibbous.functions.ops import Number

FAR = 1e-290
LEVELS = 4


def log_beta(a: Number, b: Number) -> Number:
    return ops.log_gamma(a) + ops.log_gamma(b) - ops.log_gamma(a + b)


def _fraction(numerators: Sequence[Number], denominators: Sequence[Number]) -> Number:
    """d0 + n0 / (d1 + n1 / (d2 + ...))"""
    if not numerators:
        return denominators[0]
    return denominators[0] + ops.divide(numerators[0], _fraction(numerators[1:], denominators[1:]))


def _log_near_or_far(tail: Number, log_factor: Number, fraction: Number) -> Number:
    return ops.where(tail < FAR, log_factor - ops.log(fraction), ops.log(tail))


def log_gamma_tail(shape: Number, x: Number, upper: bool) -> Number:
    """Of a gamma distribution with rate 1."""
    numerators = [k * (shape - k if upper else x) for k in range(1, LEVELS)]
    denominators = [x - shape + (2 * k + 1) if upper else shape - x + k for k in range(LEVELS)]
    return _log_near_or_far(
        (ops.gamma_tail if upper else ops.gamma_cdf)(shape, x),
        shape * ops.log(x) - x - ops.log_gamma(shape),
        _fraction(numerators, denominators),
    )


def log_beta_tail(a: Number, b: Number, x: Number, upper: bool) -> Number:
    """The lower tail is about ten times as quick as the upper."""
    tail = (ops.beta_tail if upper else ops.beta_cdf)(a, b, x)
    log_factor = a * ops.log(x) + b * ops.log_complement(x) - log_beta(a, b)
    if upper:
        a, b, x = b, a, 1 - x
    numerators = [
        ops.divide(numerator * x, (a + step) * (a + step + 1))
        for k in range(LEVELS)
        for step, numerator in (
            (2 * k, -(a + k) * (a + b + k)),
            (2 * k + 1, (k + 1) * (b - k - 1)),
        )
    ]
    return _log_near_or_far(tail, log_factor, a * _fraction(numerators, [1.0] * (2 * LEVELS + 1)))
