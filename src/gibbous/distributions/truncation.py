"""Any scalar distribution confined to an interval. Both bounds are inclusive."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache

from gibbous import jit
from gibbous.distributions.base import Invertible, Truncatable
from gibbous.distributions.improper import Flat
from gibbous.functions import ops
from gibbous.functions.loops import looping
from gibbous.functions.ops import Number, Op
from gibbous.functions.searches import least_count, root
from gibbous.jit import Cell, Value, random

CLOSE_ENOUGH = 4e-15  # a relative error in a log tail that is no more than rounding
# Any share of such a probability that a uniform draw picks is still a float.
LEAST_LOG_TAIL = -660.0


def log_tail(law: Truncatable, x: Number, parameters: Sequence[Number], upper: bool) -> Number:
    """As the distribution's own, for any x."""
    least, greatest = law.support(*parameters)
    inside = law.log_tail(ops.floor(x) if law.discrete else x, *parameters, upper=upper)
    before, after = (0.0, -math.inf) if upper else (-math.inf, 0.0)
    return ops.where(x < least, before, ops.where(x >= greatest, after, inside))


def _just_below(law: Truncatable, lower: Number) -> Number:
    return ops.ceiling(lower) - 1 if law.discrete else lower


def log_mass(
    law: Truncatable, parameters: Sequence[Number], lower: Number | None, upper: Number | None
) -> Number:
    """log P(lower <= X <= upper), from whichever tail keeps its digits."""
    if isinstance(law, Flat):
        return law.log_length(lower, upper)
    if lower is None:
        return log_tail(law, upper, parameters, upper=False)
    lower = _just_below(law, lower)
    if upper is None:
        return log_tail(law, lower, parameters, upper=True)

    def between(near: Number, far: Number, side: bool) -> Number:
        large, small = log_tail(law, near, parameters, side), log_tail(law, far, parameters, side)
        return large + ops.log(-ops.expm1(small - large))

    high = log_tail(law, lower, parameters, upper=False) > math.log(0.5)
    return ops.where(high, between(lower, upper, True), between(upper, lower, False))


def draw_between(
    law: Truncatable, parameters: Sequence[Value], lower: Value, upper: Value
) -> Value:
    """An exact draw, or NaN if the interval has no probability.

    An ordinary draw is kept if it lands inside. Otherwise the nearer tail is inverted.
    """
    if isinstance(law, Flat):
        return jit.stage(law.draw_between(lower, upper))
    result = Cell(law.draw(*parameters))
    with jit.when(
        ~((result.get() >= lower) & (result.get() <= upper) & ops.is_finite(result.get()))
    ):
        below = _just_below(law, lower)
        before = log_tail(law, below, parameters, upper=False)
        high, share = before > math.log(0.5), 1 - random.uniform()
        result.set(math.nan)
        for side, near in ((True, below), (False, upper)):
            with jit.when(high == side):
                large = log_tail(law, near, parameters, side)
                small = log_tail(law, upper, parameters, side) if side else before
                log_p = large + ops.log(share + (1 - share) * ops.exp(small - large))
                with jit.when(large > small):
                    x = _invert(law, parameters, log_p, large, side, (below, upper))
                    x = jit.at_most(jit.at_least(x, lower), upper)
                    result.set(jit.where(ops.is_finite(x), x, math.nan))
    return result.get()


def _invert(
    law: Truncatable,
    parameters: Sequence[Value],
    log_p: Value,
    log_whole: Value,
    side: bool,
    ends: tuple[Value, Value],
) -> Value:
    """By formula if there is one, and it can represent the tail of which log_p is a share."""
    search = _search(type(law), side)
    if not isinstance(law, Invertible):
        return jit.stage(search(log_p, *ends, *parameters))
    result = Cell(law.tail_inverse(log_p, *parameters, upper=side))
    if not law.inverts_any_tail:
        with jit.when(log_whole <= LEAST_LOG_TAIL):
            result.set(search(log_p, *ends, *parameters))
    return result.get()


def searched_inverse(
    law: Truncatable, log_p: Number, parameters: Sequence[Number], upper: bool
) -> Number:
    """The least x at which `log_tail` has reached log_p, for a law with no formula for that."""
    least, greatest = law.support(*parameters)
    return _search(type(law), upper)(log_p, _just_below(law, least), greatest, *parameters)


@cache
def _search(family: type[Truncatable], upper: bool) -> Op:
    law = family()

    def quantile(log_p: Number, below: Number, top: Number, *parameters: Number) -> Number:
        def excess(x: Number) -> Number:
            tail = log_tail(law, x, parameters, upper)
            return log_p - tail if upper else tail - log_p

        if law.discrete:
            return least_count(excess, below, top)
        return root(excess, below, top, CLOSE_ENOUGH * ops.absolute(log_p))

    return looping(quantile)
