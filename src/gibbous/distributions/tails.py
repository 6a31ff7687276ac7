"""Logarithms of the incomplete gamma and beta functions, even where those underflow.

A truncated likelihood divides by such a tail, and can be large where the tail is 1e-1000. That far
out, a few levels of the usual continued fractions give every digit that matters.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from gibbous.functions import ops
from gibbous.functions.ops import Number

FAR = 1e-290
LEVELS = 4


def log_beta(a: Number, b: Number) -> Number:
    return ops.log_gamma(a) + ops.log_gamma(b) - ops.log_gamma(a + b)


def log_choose(n: Number, k: Number) -> Number:
    return ops.log_factorial(n) - ops.log_factorial(k) - ops.log_factorial(n - k)


def _fraction(numerators: Sequence[Number], denominators: Sequence[Number]) -> Number:
    """d0 + n0 / (d1 + n1 / (d2 + ...))"""
    if not numerators:
        return denominators[0]
    return denominators[0] + ops.divide(numerators[0], _fraction(numerators[1:], denominators[1:]))


def _log_near_or_far(tail: Number, log_far: Number) -> Number:
    return ops.where(tail < FAR, log_far, ops.log(tail))


def log_gamma_tail(shape: Number, x: Number, upper: bool) -> Number:
    """Of a gamma distribution with rate 1."""
    numerators = [k * (shape - k if upper else x) for k in range(1, LEVELS)]
    denominators = [x - shape + (2 * k + 1) if upper else shape - x + k for k in range(LEVELS)]
    return _log_near_or_far(
        (ops.gamma_tail if upper else ops.gamma_cdf)(shape, x),
        shape * ops.log(x)
        - x
        - ops.log_gamma(shape)
        - ops.log(_fraction(numerators, denominators)),
    )


def log_beta_tail(a: Number, b: Number, x: Number, upper: bool) -> Number:
    """The lower tail is about ten times as quick as the upper."""
    tail = (ops.beta_tail if upper else ops.beta_cdf)(a, b, x)
    logs = ops.log(x), ops.log_complement(x)
    far = _log_far_beta(b, a, 1 - x, *logs[::-1]) if upper else _log_far_beta(a, b, x, *logs)
    return _log_near_or_far(tail, far)


def log_student_cdf(df: Number, t: Number) -> Number:
    """Below zero it is half of a beta's lower tail, at df / (df + t^2)."""
    log_odds = ops.log(df) - 2 * ops.log(ops.absolute(t))
    logs = ops.log_ilogit(log_odds), ops.log_ilogit(-log_odds)
    far = _log_far_beta(df / 2, 0.5, ops.ilogit(log_odds), *logs) - math.log(2)
    return _log_near_or_far(ops.student_cdf(df, t), far)


def _log_far_beta(a: Number, b: Number, x: Number, log_x: Number, log_rest: Number) -> Number:
    numerators = [
        ops.divide(numerator * x, (a + step) * (a + step + 1))
        for k in range(LEVELS)
        for step, numerator in (
            (2 * k, -(a + k) * (a + b + k)),
            (2 * k + 1, (k + 1) * (b - k - 1)),
        )
    ]
    fraction = a * _fraction(numerators, [1.0] * (2 * LEVELS + 1))
    return a * log_x + b * log_rest - log_beta(a, b) - ops.log(fraction)
