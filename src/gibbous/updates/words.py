"""Conditionals in print. The formulas that are compiled are run here on words instead."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from gibbous.distributions.base import ScalarDistribution
from gibbous.functions import ops
from gibbous.functions.ops import Number, Op, Symbolic
from gibbous.graph import forms
from gibbous.graph.footprints import Footprint
from gibbous.graph.relations import Draw
from gibbous.graph.steps import Step, Touch
from gibbous.graph.terms import Apply, Known, Read, Term
from gibbous.program.printing import Phrase, applied, number, phrase
from gibbous.updates.conjugate import is_bounded


class Words(Symbolic):
    def __init__(self, text: Phrase | str) -> None:
        self.phrase = text if isinstance(text, Phrase) else Phrase(text)

    def apply(self, op: Op, arguments: Sequence[Number]) -> Number:
        first, last = (None if isinstance(a, Words) else a for a in (arguments[0], arguments[-1]))
        if op in (ops.multiply, ops.times):
            if 0 in (first, last):
                return 0.0
            if {first, last} & {1, -1}:
                other = arguments[0] if first is None else arguments[1]
                return other if 1 in (first, last) else -other
        if (op in (ops.add, ops.subtract) and last == 0) or (op is ops.divide and last == 1):
            return arguments[0]
        if first == 0 and op in (ops.add, ops.subtract, ops.divide):
            return arguments[1] if op is ops.add else -arguments[1] if op is ops.subtract else 0.0
        if op is ops.square:
            return self.apply(ops.power, [arguments[0], 2.0])
        return Words(applied(op.name, [_phrase(argument) for argument in arguments]))


def _phrase(value: Number) -> Phrase:
    return value.phrase if isinstance(value, Words) else number(value)


def say(value: Number) -> str:
    return _phrase(value).text


def name_of(draw: Draw) -> str:
    return phrase(draw.origin.statement.target).text


class Wording:
    """A relation's terms as words, with the member, if it is involved, put at a value."""

    def __init__(self, footprint: Footprint, touch: Touch, at: float = 0.0) -> None:
        assert isinstance(touch.relation, Draw)
        self.footprint, self.touch, self.draw, self.at = footprint, touch, touch.relation, at

    def __getitem__(self, term: Term) -> Number:
        statement, counters = self.draw.origin.statement, tuple(self.draw.origin.counters)
        if term is self.draw.value:
            return Words(phrase(statement.target, counters))
        if isinstance(term, Known) and not term.values.ndim:
            return float(term.values)
        if self.touch.moves(term) and isinstance(term, Read):
            if self.footprint.is_direct(term) and not term.axes:
                return self.at
            return Words(f"({written(term).text} at {name_of(self.footprint.draw)} = {self.at:g})")
        if isinstance(term, Apply) and (self.touch.moves(term) or not term.label):
            return term.op(*(self[part] for part in term.parts))
        return Words(written(term))

    def slope(self, term: Term) -> Number:
        def of_read(read: Read) -> Number:
            if not self.touch.reaches(read):
                return None
            return 1.0 if self.footprint.is_direct(read) else Words(f"slope({written(read).text})")

        return forms.slope(term, self.__getitem__, of_read)

    def arguments(self) -> list[Number]:
        return [self[argument] for argument in self.draw.arguments]


def written(term: Term) -> Phrase:
    return phrase(*term.label) if term.label else Phrase("...")


def prior_of(footprint: Footprint) -> Wording:
    return Wording(footprint, Touch(footprint.draw))


def summed(footprint: Footprint, step: Step, share: Number) -> Number:
    """The total of a share over a member's children in one step."""
    touch = step.parts[0].touch
    counts = np.array([step.turns]) if step.starts is None else np.diff(step.starts)
    whole = all(touch.surely_reaches(r) or (r.axes and not r.picks) for r in touch.reads)
    count = float(counts[0]) if whole and np.ptp(counts) == 0 else None
    if isinstance(share, Words):
        return share if count == 1 else Words(f"sum({say(share)})")
    words = Words("n") if count is None else Words(number(count))
    return share if count == 1 else words / 2.0 if share == 0.5 else words * share


def statistics(
    footprint: Footprint,
    at: float,
    start: Iterable[Number],
    share: Callable[[Wording], Iterable[Number]],
) -> list[Number]:
    """The counterpart in words of `conjugate.accumulate`."""
    totals = list(start)
    for step in footprint.child_steps:
        touch = step.parts[0].touch
        if (
            len([read for read in touch.reads if footprint.is_direct(read)]) > 1
            and not touch.always
        ):
            # Members differ in the read by which they enter: show the first.
            touch = Touch(touch.relation, 0, touch.sometimes & -touch.sometimes)
        shares = share(Wording(footprint, touch, at))
        totals = [t + summed(footprint, step, s) for t, s in zip(totals, shares, strict=True)]
    return totals


def conditional_line(
    footprint: Footprint, law: str, family: ScalarDistribution | None = None, power: float = 1
) -> list[str]:
    """``x | rest ~ law``, with the prior's bounds and a note on what is summed over."""
    draw, prior = footprint.draw, prior_of(footprint)
    subject = name_of(draw) + f"^{power:g}" * (power != 1)
    lines = [f"{subject} | rest ~ {law}"]
    if family and is_bounded(draw, family):
        least, greatest = (say(prior[end]) for end in draw.support)
        lines.append(f"truncated so that {name_of(draw)} is between {least} and {greatest}")
    if any(read.picks for touch in footprint.children for read in touch.reads):
        lines.append("where sums and the count n are over the children that now select it")
    elif any(token == "n" for token in law.replace("/", " ").replace(",", " ").split()):
        lines.append("where n counts the children that depend on it")
    return lines
