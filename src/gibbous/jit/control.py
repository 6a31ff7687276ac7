"""Staged control flow. Every loop has a bound."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gibbous.jit.memory import Cell
from gibbous.jit.module import body, do
from gibbous.jit.values import BOOL, FLOAT, INT, Operand, Value, stage

UNROLLED_TURNS, UNROLLED_LINES = 8, 150
VECTORISED_TURNS, VECTORISED_CALLS = 48, 4  # the second for a body that calls exp, log or the like


def _branch(condition: Operand, if_true: str, if_false: str) -> None:
    do(f"br {stage(condition, BOOL)}, label %{if_true}, label %{if_false}")


def _fall_into(label: str) -> None:
    do(f"br label %{label}\n{label}:")


@contextmanager
def when(condition: Operand) -> Iterator[None]:
    """``if condition:``"""
    inside, after = body().fresh(), body().fresh()
    _branch(condition, inside, after)
    do(f"{inside}:")
    yield
    _fall_into(after)


@contextmanager
def block() -> Iterator[Callable[[Operand], None]]:
    """Code that can be left early: calling the yielded function with a true value jumps out."""
    after = body().fresh()

    def leave_if(condition: Operand) -> None:
        onward = body().fresh()
        _branch(condition, after, onward)
        do(f"{onward}:")

    yield leave_if
    _fall_into(after)


@contextmanager
def loop(start: Operand, stop: Operand, usual: float | None = None) -> Iterator[Value]:
    """``for i in range(start, stop):``, which makes the `usual` number of turns if that varies.

    Only a short loop with a small body may be unrolled, and in a thrifty module only a long one
    vectorised: more would cost compile time for nothing.
    """
    if isinstance(start, int) and isinstance(stop, int) and stop == start + 1:
        yield stage(start)
        return
    counter, top = Cell(stage(start, INT)), body().fresh()
    with when(counter.get() < stop):
        _fall_into(top)
        index, written = counter.get(), len(body().lines)
        yield index
        counter.set(index + 1)
        after, more = body().fresh(), counter.get() < stop
        lines = body().lines[written:]
        calls = any(" call " in line and "@llvm" not in line for line in lines)
        small = len(lines) <= UNROLLED_LINES and not calls
        fixed = isinstance(start, int) and isinstance(stop, int)
        turns = stop - start if isinstance(start, int) and isinstance(stop, int) else usual or 0
        thrifty, hints = body().module.thrifty, []
        if not small or (turns > UNROLLED_TURNS if fixed else thrifty):
            hints.append('!{!"llvm.loop.unroll.disable"}')
        if thrifty and turns < (VECTORISED_CALLS if calls else VECTORISED_TURNS):
            hints.append('!{!"llvm.loop.isvectorized", i32 1}')
        do(f"br {more}, label %{top}, label %{after}{_hinted(hints)}\n{after}:")


def _hinted(hints: list[str]) -> str:
    if not hints:
        return ""
    notes = body().module.notes
    name = f"!{len(notes)}"
    notes.append(f"{name} = distinct !{{{', '.join([name, *hints])}}}")
    return f", !llvm.loop {name}"


@contextmanager
def earlier() -> Iterator[Callable[[Callable[[], Cell]], Cell]]:
    """Lets code inside the block declare a cell as if just before the block."""
    lines, mark = body().lines, len(body().lines)

    def declare_cell(make: Callable[[], Cell]) -> Cell:
        written = len(lines)
        cell = make()
        lines[mark:] = lines[written:] + lines[mark:written]
        return cell

    yield declare_cell


def total(count: Operand, term: Callable[[Value], Operand], start: Operand = 0) -> Value:
    """``sum(term(k) for k in range(start, count))``, with as many lanes as the terms have."""
    with earlier() as declare_cell, loop(start, count) as k:
        value = stage(term(k), FLOAT)
        result = declare_cell(lambda: Cell(0.0, value.lanes))
        result.add(value)
    return result.get()


def every(count: Operand, test: Callable[[Value], Value]) -> Value:
    """``all(test(k) for k in range(count))``, lane by lane."""
    with earlier() as declare_cell, loop(0, count) as k:
        value = test(k)
        result = declare_cell(lambda: Cell(True, value.lanes))
        result.set(result.get() & value)
    return result.get()
