"""Operations whose formulas loop: series and searches, written once for NumPy and compiled code.

Every loop has a bound. All lanes, or all rows, go round until the last has finished.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from gibbous import jit
from gibbous.functions import ops
from gibbous.functions.ops import Number, Op, Symbolic
from gibbous.jit import FLOAT, Cell, Value
from gibbous.jit.module import body

MOST_TERMS = 10_000_000  # a longer series is NaN
_BLOCK = 100_000  # numbers that NumPy works on at a time


class _Numbers(Symbolic):
    """A NumPy array inside a looping formula."""

    def __init__(self, values: Any) -> None:
        self.values = values

    def apply(self, op: Op, arguments: Sequence[Number]) -> _Numbers:
        return _Numbers(op.compute(*map(_plain, arguments)))


def _plain(number: Number) -> Any:
    return number.values if isinstance(number, _Numbers) else number


def looping(formula: Callable[..., Number]) -> Op:
    """One operation made of a formula that uses `repeat` or `log_sum`."""
    # The code is long, so a module holds it once for each width.
    routines = WeakKeyDictionary[jit.Module, dict[int, jit.Subroutine]]()

    def on_arrays(*arrays: Any) -> Any:
        return _plain(formula(*map(_Numbers, np.broadcast_arrays(*arrays))))

    def staged(*values: Value) -> Value:
        lanes = jit.lanes_of(*values)
        routine = routines.setdefault(body().module, {}).setdefault(lanes, jit.Subroutine(formula))
        return routine(*(value.to(FLOAT).widen(lanes) for value in values))

    return Op(formula.__name__, on_arrays, staged, 10 * ops.CALL_COST)


def repeat(
    step: Callable[..., Sequence[Number]], first: Sequence[Number], limit: int
) -> list[Number]:
    """The last state. ``step(*state)`` says whether to go on, and then gives the next state.

    One of the first state's numbers must come from the operation's arguments.
    """
    if not any(isinstance(number, Value) for number in first):
        state = list(first)
        for _ in range(limit):
            more, *following = step(*state)
            if not np.any(_plain(more)):
                break
            state = [ops.where(more, *pair) for pair in zip(following, state, strict=True)]
        return state
    cells = [Cell(jit.stage(number, FLOAT), jit.lanes_of(*first)) for number in first]
    with jit.block() as leave_if, jit.loop(0, limit):
        more, *following = step(*(cell.get() for cell in cells))
        leave_if(~more.any())
        for cell, number in zip(cells, following, strict=True):
            cell.set(jit.where(more, number, cell.get()))
    return [cell.get() for cell in cells]


def log_sum(log_term: Callable[[Number], Number], first: Number, last: Number) -> Number:
    """log(sum(exp(log_term(k)))) for k from first to last, which come from the arguments."""
    feasible = last - first < MOST_TERMS
    last = ops.where(feasible, last, math.nan)
    total = _in_blocks if isinstance(last, _Numbers) else _term_by_term
    return ops.where(feasible, total(log_term, first, last), math.nan)


def _term_by_term(log_term: Callable[[Number], Number], first: Number, last: Value) -> Number:
    def add(count: Value, peak: Value, total: Value) -> list[Number]:
        term = log_term(first + count)
        ratio, higher = ops.exp(-abs(term - peak)), term > peak
        total = jit.where(higher, total * ratio + 1, total + ratio)
        return [count <= last - first, count + 1, jit.where(higher, term, peak), total]

    zero = jit.stage(0.0).widen(last.lanes)
    _, peak, total = repeat(add, [zero, -sys.float_info.max, zero], MOST_TERMS)
    return peak + ops.log(total)


def _in_blocks(log_term: Callable[[Number], Number], first: Number, last: _Numbers) -> Number:
    spans = _plain(last - first)
    count = int(np.fmax.reduce(spans, axis=None, initial=-1.0)) + 1
    total, block = np.full(spans.shape, -np.inf), max(1, _BLOCK // max(spans.size, 1))
    for start in range(0, count, block):
        steps = np.arange(start, min(start + block, count)).reshape(-1, *[1] * spans.ndim)
        terms = np.where(steps <= spans, _plain(log_term(first + _Numbers(steps))), -np.inf)
        total = np.logaddexp(total, np.logaddexp.reduce(terms, axis=0))
    return _Numbers(total)
