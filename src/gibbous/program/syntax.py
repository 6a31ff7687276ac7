"""The statements and expressions of a model, each with its place in the source."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from gibbous.errors import Span


@dataclass(frozen=True)
class Literal:
    value: float
    span: Span = field(compare=False, repr=False)


@dataclass(frozen=True)
class Reference:
    """A variable or loop counter. No subscripts, like an empty one (None), means all of it."""

    name: str
    subscripts: tuple[Expression | None, ...]
    span: Span = field(compare=False, repr=False)


@dataclass(frozen=True)
class Call:
    """A function, or an operator under its own symbol."""

    name: str
    arguments: tuple[Expression, ...]
    span: Span = field(compare=False, repr=False)


Expression: TypeAlias = Literal | Reference | Call


@dataclass(frozen=True)
class Loop:
    counter: str
    values: Expression


@dataclass(frozen=True)
class Bounds:
    """``T(lower, upper)``, or the ``I(lower, upper)`` of older programs."""

    keyword: str
    lower: Expression | None
    upper: Expression | None
    span: Span = field(compare=False, repr=False)


@dataclass(frozen=True, eq=False)
class Statement:
    """``target <- value``, or ``target ~ value`` where the value is a call of a distribution."""

    target: Reference
    value: Expression
    stochastic: bool
    span: Span
    loops: tuple[Loop, ...] = ()
    bounds: Bounds | None = None
    first_index: int = 1  # with which the user counts the target's elements

    def references(self) -> Iterator[Reference]:
        """Everything that the statement reads, its own loop counters aside."""
        counters: set[str] = set()
        for loop in self.loops:
            yield from (r for r in references_in(loop.values) if r.name not in counters)
            counters.add(loop.counter)
        limits = (self.bounds.lower, self.bounds.upper) if self.bounds else ()
        for part in (*self.target.subscripts, self.value, *limits):
            yield from (r for r in references_in(part) if r.name not in counters)


@dataclass(frozen=True)
class Program:
    """A model. The statements of `preparation` run once, and their results become data."""

    statements: tuple[Statement, ...]
    preparation: tuple[Statement, ...] = ()
    declarations: tuple[Reference, ...] = ()


def parts_of(expression: Expression) -> tuple[Expression, ...]:
    if isinstance(expression, Reference):
        return tuple(part for part in expression.subscripts if part is not None)
    return expression.arguments if isinstance(expression, Call) else ()


def references_in(expression: Expression | None) -> Iterator[Reference]:
    pending = [] if expression is None else [expression]
    while pending:
        current = pending.pop()
        if isinstance(current, Reference):
            yield current
        pending.extend(reversed(parts_of(current)))
