"""Terms: scalar expressions over the rows of a table, with everything known already folded."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from gibbous.arrays import Column, Floats, Ints, compact, distinct, spread, take, unroll, whole
from gibbous.functions import ops
from gibbous.functions.ops import Number, Op, Symbolic
from gibbous.graph.facts import Facts, facts_of_result, facts_of_values
from gibbous.program.syntax import Expression

LOOKAHEAD = 5  # how deep a rule looks into a term, whose parts may be shared many times over


class Label(NamedTuple):
    """How the user wrote a term."""

    expression: Expression
    counters: tuple[str, ...]


class Term(Symbolic):
    label: Label | None = None

    @property
    def facts(self) -> Facts:
        raise NotImplementedError

    @property
    def parts(self) -> Sequence[Term]:
        return ()

    def apply(self, op: Op, arguments: Sequence[Number]) -> Term:
        return _simplified(op, *map(as_term, arguments))

    def labelled(self, label: Label | None) -> Self:
        if label is self.label or label is None:
            return self
        twin = copy.copy(self)
        twin.label = label
        return twin


class Known(Term):
    """A column of numbers."""

    def __init__(self, values: ArrayLike) -> None:
        self.values: Floats = compact(np.asarray(values, np.float64))

    @cached_property
    def facts(self) -> Facts:
        return facts_of_values(self.values)


class Apply(Term):
    def __init__(self, op: Op, arguments: Sequence[Term]) -> None:
        self.op, self.arguments = op, arguments
        self._facts = facts_of_result(op, [argument.facts for argument in arguments])

    @property
    def facts(self) -> Facts:
        return self._facts

    @property
    def parts(self) -> Sequence[Term]:
        return self.arguments


class Axis(NamedTuple):
    extent: Ints
    stride: Ints


class Pick(NamedTuple):
    """A subscript, from 1 to `extent`, that depends on unknowns."""

    term: Term
    stride: int
    extent: int


@dataclass(eq=False)
class Read(Term):
    """The element of a chain's values at ``base + sum((pick.term - 1) * pick.stride)``.

    With `axes` it is the strided box that starts there. A box is not a scalar: it appears only as
    a whole argument of a distribution or an array function.
    """

    base: Ints
    axes: tuple[Axis, ...] = ()
    picks: tuple[Pick, ...] = ()
    known: Facts = field(default_factory=Facts)
    may_be_undefined: bool = False  # a pick can select a hole in a ragged array
    label: Label | None = None

    @property
    def facts(self) -> Facts:
        return self.known

    @property
    def parts(self) -> Sequence[Term]:
        return [pick.term for pick in self.picks]

    @property
    def length(self) -> Known:
        return Known(self.axes[0].extent)

    @property
    def plain(self) -> bool:
        """Whether it is one element at a fixed address."""
        return not self.axes and not self.picks

    def columns(self) -> list[Ints]:
        return [self.base, *(column for axis in self.axes for column in axis)]

    def reach(self) -> Read:
        """The box of everything that it can read, whatever its picks select."""
        base, axes = self.base, []
        for index, stride, extent in self.picks:
            first = int(np.clip(np.ceil(index.facts.low), 1, extent))
            last = int(np.clip(np.floor(index.facts.high), first, extent))
            base = whole(base + (first - 1) * stride)
            axes.append(Axis(whole(last - first + 1), whole(stride)))
        return Read(base, (*axes, *self.axes))

    def cells(self, count: int) -> tuple[Ints, Ints]:
        """The row and address of each element of each of `count` boxes, the last axis fastest."""
        rows, addresses = np.arange(count, dtype=np.int32), spread(self.base, count)
        for extent, stride in self.axes:
            parent, position = unroll(spread(extent, count)[rows])
            rows = rows[parent]
            addresses = addresses[parent] + position * take(stride, rows)
        return rows, addresses

    def take(self, rows: Ints | None) -> Read:
        result = at_rows(self, rows)
        assert isinstance(result, Read)
        return result

    def distinct_cells(self, count: int) -> tuple[Ints, Ints, Ints]:
        """Number the different boxes that `count` rows can reach.

        Gives each row's box, and the box and address of each of their elements.
        """
        box = self.reach()
        first, kind = distinct(box.columns(), count)
        return kind, *box.take(first).cells(len(first))

    def with_indices(self, indices: Sequence[Term]) -> Read:
        """With other terms as its picks. Those that are known and in range join the base."""
        base, picks = self.base, []
        for pick, index in zip(self.picks, indices, strict=True):
            facts = index.facts
            valid = facts.whole and facts.finite and facts.low >= 1 and facts.high <= pick.extent
            if isinstance(index, Known) and valid and not self.may_be_undefined:
                base = whole(base + (index.values - 1) * pick.stride)
            else:
                picks.append(pick._replace(term=index))
        return replace(self, base=base, picks=tuple(picks))


def as_term(number: Number) -> Term:
    return number if isinstance(number, Term) else Known(number)


def walk(terms: Iterable[Term]) -> Iterator[Term]:
    """The terms and everything inside them, each once."""
    seen: set[int] = set()
    pending = list(terms)[::-1]
    while pending:
        term = pending.pop()
        if id(term) not in seen:
            seen.add(id(term))
            yield term
            pending.extend(term.parts[::-1])


def reads_in(terms: Iterable[Term]) -> list[Read]:
    return [term for term in walk(terms) if isinstance(term, Read)]


def cost_of(terms: Iterable[Term]) -> int:
    return sum(term.op.cost for term in walk(terms) if isinstance(term, Apply))


def columns_in(term: Term) -> list[Column]:
    """Rows that agree in all of these columns have the same value."""
    columns: list[Column] = []
    for part in walk([term]):
        if not isinstance(part, Apply):
            columns += part.columns() if isinstance(part, Read) else [part.values]  # type: ignore[attr-defined]
    return columns


def rewriter(
    change: Callable[[Read], Term] = lambda read: read, rows: Ints | None = None
) -> Callable[[Term], Term]:
    """A function that keeps some rows of terms and then changes their reads, simplifying again.

    What the terms share, their results share.
    """
    done: dict[int, tuple[Term, Term]] = {}

    def rebuild(term: Term) -> Term:
        if isinstance(term, Apply):
            return _simplified(term.op, *map(rewrite, term.arguments))
        if isinstance(term, Known):
            return term if rows is None or not term.values.ndim else Known(term.values[rows])
        assert isinstance(term, Read)
        axes = tuple(Axis(take(extent, rows), take(stride, rows)) for extent, stride in term.axes)
        kept = replace(term, base=take(term.base, rows), axes=axes)
        return change(kept.with_indices([rewrite(index) for index in term.parts]))

    def rewrite(term: Term) -> Term:
        if id(term) not in done:
            done[id(term)] = term, rebuild(term).labelled(term.label)
        return done[id(term)][1]

    return rewrite


def at_rows(term: Term, rows: Ints | None) -> Term:
    return term if rows is None else rewriter(rows=rows)(term)


def evaluate(term: Term, values: Floats) -> Floats:
    """The term's column, given a chain's values. An index out of range gives NaN."""

    def look_up(read: Read) -> Term:
        address = read.base.astype(np.float64)
        for index, stride, extent in read.picks:
            position = evaluate(index, values)
            valid = (position >= 1) & (position <= extent) & (position == np.floor(position))
            address = address + np.where(valid, (position - 1) * stride, np.nan)
        lost = np.isnan(address)
        return Known(np.where(lost, np.nan, values[np.where(lost, 0, address).astype(np.int64)]))

    result = rewriter(look_up)(term)
    assert isinstance(result, Known)
    return result.values


def numbers_at(term: Term, row: int, values: Floats) -> Floats:
    """One row of a term, given a chain's values: a number, or an array for a box."""
    term = at_rows(term, np.array([row]))
    if not isinstance(term, Read) or not term.axes:
        return evaluate(term, values)
    elements = evaluate(replace(term, base=term.cells(1)[1], axes=()), values)
    shape = [int(axis.extent) for axis in term.axes]
    return spread(elements, math.prod(shape)).reshape(shape)


def _constant(term: Term) -> float | None:
    return float(term.values) if isinstance(term, Known) and not term.values.ndim else None


def _inside(term: Term, *candidates: Op) -> Sequence[Term]:
    """The term's arguments, if it applies one of the operations."""
    return term.arguments if isinstance(term, Apply) and term.op in candidates else ()


def _same(a: Term, b: Term, depth: int = LOOKAHEAD) -> bool:
    if a is b or not depth:
        return a is b
    if isinstance(a, Known) and isinstance(b, Known):
        return np.array_equal(a.values, b.values)
    if isinstance(a, Read) and isinstance(b, Read):
        alike = [p.stride for p in a.picks] == [p.stride for p in b.picks]
        alike = alike and np.array_equal(a.base, b.base)
    else:
        alike = isinstance(a, Apply) and isinstance(b, Apply) and a.op is b.op
    return alike and all(_same(x, y, depth - 1) for x, y in zip(a.parts, b.parts, strict=True))


def _simplified(op: Op, *arguments: Term) -> Term:
    known = [argument.values for argument in arguments if isinstance(argument, Known)]
    if len(known) == len(arguments):
        return Known(op.compute(*known))
    simpler = _RULES[op](*arguments) if op in _RULES else None
    return Apply(op, arguments) if simpler is None else as_term(simpler)


# Each rule gives a simpler or steadier form of an operation, or None.


def _add(a: Term, b: Term) -> Number:
    return b if _constant(a) == 0 else a if _constant(b) == 0 else None


def _multiply(a: Term, b: Term) -> Number:
    if _constant(a) == 1 or _constant(b) == 1:
        return b if _constant(a) == 1 else a
    return ops.square(a) if _same(a, b) else None


def _times(a: Term, b: Term) -> Number:
    if 0 in (_constant(a), _constant(b)):
        return 0.0
    x, y = a.facts, b.facts
    plain = (x.finite and (y.finite or x.nonzero)) or (y.finite and y.nonzero)
    return a * b if plain else _multiply(a, b)


def _power(base: Term, exponent: Term) -> Number:
    k = _constant(exponent)
    if k in (-4, -3, -2, -1, -0.5):
        return 1 / ops.power(base, -exponent)
    if k in (0, 0.5, 1):
        return 1.0 if k == 0 else base if k == 1 else ops.sqrt(base)
    if k in (2, 3, 4):
        return (
            ops.square(base) * ops.power(base, exponent - 2) if k < 4 else ops.square(base * base)
        )
    # Quicker, but a little inexact, which matters if the result could be a round number.
    round_result = exponent.facts.whole and (isinstance(base, Known) or base.facts.whole)
    if k is None and base.facts.low >= 0 and exponent.facts.finite and not round_result:
        return ops.exp(ops.times(exponent, ops.log(base)))
    return None


def _log(x: Term) -> Number:
    if inner := _inside(x, ops.exp):
        return inner[0]
    if inner := _inside(x, ops.ilogit):
        return ops.log_ilogit(*inner)
    if inner := _inside(x, ops.normal_cdf):
        return ops.log_probit_chance(*inner)
    factors = _inside(x, ops.multiply, ops.times)
    if factors and all(f.facts.low >= 0 for f in factors) and _has_exponential_factor(x):
        return ops.log(factors[0]) + ops.log(factors[1])
    return None


def _has_exponential_factor(term: Term, depth: int = LOOKAHEAD) -> bool:
    factors = _inside(term, ops.multiply, ops.times) if depth else ()
    return bool(_inside(term, ops.exp)) or any(
        _has_exponential_factor(f, depth - 1) for f in factors
    )


def _log_complement(p: Term) -> Number:
    if inner := _inside(p, ops.ilogit):
        return ops.minimum(-inner[0], 0.0) - ops.logistic_excess(inner[0])
    if inner := _inside(p, ops.normal_cdf):
        return ops.log_probit_chance(-inner[0])
    if inner := _inside(p, ops.icloglog):
        return -ops.exp(inner[0])
    return None


def _chance_of(outcome: Term, p: Term) -> Number:
    if isinstance(p, Apply) and p.op in (ops.ilogit, ops.normal_cdf):
        return p.op(ops.where(outcome, 1.0, -1.0) * p.arguments[0])
    return None


def _where(condition: Term, a: Term, b: Term) -> Number:
    truth = _constant(condition)
    return None if truth is None else a if truth else b


def _both(a: Term, b: Term) -> Number:
    for known, other in ((a, b), (b, a)):
        if _constant(known) == 1 and other.facts.binary and other.facts.finite:
            return other
    return None


def _less(a: Term, b: Term) -> Number:
    if not (a.facts.finite or isinstance(a, Known)) or not (b.facts.finite or isinstance(b, Known)):
        return None
    if a.facts.high < b.facts.low or _constant(b) == math.inf or _constant(a) == -math.inf:
        return 1.0
    return 0.0 if a.facts.low >= b.facts.high else None


def _less_equal(a: Term, b: Term) -> Number:
    # NaN may be overlooked here: whatever asks goes on to use the value, or tests for NaN.
    return 1.0 if a.facts.high <= b.facts.low else None


_RULES: dict[Op, Callable[..., Number]] = {
    ops.add: _add,
    ops.subtract: lambda a, b: a if _constant(b) == 0 else None,
    ops.multiply: _multiply,
    ops.times: _times,
    ops.divide: lambda a, b: a if _constant(b) == 1 else None,
    ops.absolute: lambda x: ops.absolute(*inner) if (inner := _inside(x, ops.negative)) else None,
    ops.unless_negative: lambda x: x if x.facts.low >= 0 else None,
    ops.power: _power,
    ops.log: _log,
    ops.log_complement: _log_complement,
    ops.chance_of: _chance_of,
    ops.where: _where,
    ops.both: _both,
    ops.less: _less,
    ops.less_equal: _less_equal,
    ops.is_nan: lambda x: 0.0 if x.facts.finite else None,
    ops.is_whole: lambda x: 1.0 if x.facts.whole else None,
}
