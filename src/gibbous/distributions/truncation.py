"""Any scalar distribution confined to an interval. Both bounds are inclusive."""

from __future__ import annotations

import math
from collections.abc import Sequence

from gibbous import jit
from gibbous.distributions.base import Invertible, Truncatable
from gibbous.distributions.improper import Flat
from gibbous.functions import ops
from gibbous.functions.ops import Number
from gibbous.jit import Cell, Value, random

SEARCH_STEPS = 128  # doubling up to 2^64, then halving
LEAST_LOG_TAIL = (
    -660.0
)  # any share of such a probability that a uniform draw picks is still a float


def log_tail(law: Truncatable, x: Number, parameters: Sequence[Number], upper: bool) -> Number:
    """As the distribution's own, for any x."""
    least, greatest = law.support(*parameters)
    inside = law.log_tail(ops.floor(x) if law.discrete else x, *parameters, upper=upper)
    before, after = (0.0, -math.inf) if upper else (-math.inf, 0.0)
    return ops.where(x < least, before, ops.where(x >= greatest, after, inside))


def _just_below(law: Truncatable, lower: Number) -> Number:
    return -ops.floor(-lower) - 1 if law.discrete else lower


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
    """An exact draw, or NaN if the interval's probability is too small to represent.

    An ordinary draw is kept if it lands inside. Otherwise the nearer tail is inverted.
    """
    if isinstance(law, Flat):
        return jit.stage(law.draw_between(lower, upper))
    result = Cell(law.draw(*parameters))
    with jit.when(
        ~((result.get() >= lower) & (result.get() <= upper) & ops.is_finite(result.get()))
    ):
        below = _just_below(law, lower)
        high = log_tail(law, below, parameters, upper=False) > math.log(0.5)
        share = 1 - random.uniform()
        for side, near, far in ((True, below, upper), (False, upper, below)):
            with jit.when(high == side):
                large = log_tail(law, near, parameters, side)
                small = log_tail(law, far, parameters, side)
                log_p = large + ops.log(share + (1 - share) * ops.exp(small - large))
                possible = large > small
                if isinstance(law, Invertible):
                    if not law.inverts_any_tail:
                        possible &= large > LEAST_LOG_TAIL
                    x = law.tail_inverse(log_p, *parameters, upper=side)
                    x = jit.at_most(jit.at_least(x, lower), upper)
                else:
                    x = _search(law, parameters, log_p, side, below, upper)
                result.set(jit.where(possible & ops.is_finite(x), x, math.nan))
    return result.get()


def _search(
    law: Truncatable,
    parameters: Sequence[Value],
    log_p: Value,
    side: bool,
    below: Value,
    top: Value,
) -> Value:
    """The least count in (below, top] that the tail probability has reached."""
    low, high, stride = Cell(jit.at_least(below, -1.0)), Cell(ops.floor(top)), Cell(1.0)
    with jit.block() as leave_if, jit.loop(0, SEARCH_STEPS):
        leave_if(high.get() - low.get() <= 1)
        middle = jit.at_most(low.get() + stride.get(), ops.floor((low.get() + high.get()) / 2))
        tail = log_tail(law, middle, parameters, side)
        reached = tail < log_p if side else tail >= log_p
        high.set(jit.where(reached, middle, high.get()))
        low.set(jit.where(reached, low.get(), middle))
        stride.set(2 * stride.get())
    return high.get()
