"""Conditionals in print. The formulas that are compiled are run here on words instead."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from gibbous.distributions.base import ScalarDistribution
from gibbous.functions import ops
from gibbous.functions.internal import typeable
from gibbous.functions.ops import Number, Op, Symbolic
from gibbous.graph import forms
from gibbous.graph.footprints import Footprint
from gibbous.graph.relations import Draw
from gibbous.graph.steps import Step, Touch
from gibbous.graph.terms import Apply, Known, Read, Term, reads_in
from gibbous.program.printing import Phrase, applied, number, phrase
from gibbous.updates.conjugate import is_bounded

COUNT = "count()"
LONGEST = 150


class Words(Symbolic):
    def __init__(self, text: Phrase | str, choice: Sequence[Number] = ()) -> None:
        self.phrase = text if isinstance(text, Phrase) else Phrase(text)
        self.choice = choice  # the condition and branches, if it is an ifelse
        self.opposite: Words | None = None  # x, if it is -x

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
        if op is ops.add and last is not None and last < 0:
            return self.apply(ops.subtract, [arguments[0], -last])
        if op is ops.where:
            return _chosen(*arguments)
        if op is ops.square:
            return self.apply(ops.power, [self.opposite or self, 2.0])
        result = Words(applied(op.name, [_phrase(argument) for argument in arguments]))
        result.opposite = self if op is ops.negative else None
        return result


def _chosen(condition: Number, if_true: Number, if_false: Number) -> Number:
    if not isinstance(condition, Words):
        return if_true if condition else if_false
    branches = [if_true, if_false]
    for side, branch in enumerate(branches):
        if isinstance(branch, Words) and branch.choice and say(branch.choice[0]) == say(condition):
            branches[side] = branch.choice[1 + side]
    choice = [condition, *branches]
    return Words(applied(ops.where.name, [_phrase(part) for part in choice]), choice)


def if_involved(slope: Number, amount: Number) -> Number:
    """The amount, in whichever branches of an ifelse the member appears."""
    if isinstance(slope, Words) and slope.choice:
        condition, *branches = slope.choice
        return _chosen(condition, *(if_involved(branch, amount) for branch in branches))
    return amount if isinstance(slope, Words) or slope else 0.0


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
        # The observations that stand for a joint prior's factors have no name to show.
        if term is self.draw.value and typeable([statement.target.name]):
            return Words(phrase(statement.target, counters))
        if isinstance(term, Known) and not term.values.ndim:
            return float(term.values)
        if self._is_opaque(term):
            return Words(f"({written(term).text} at {name_of(self.footprint.draw)} = {self.at:g})")
        if isinstance(term, Read) and self.touch.reaches(term):
            return self.at
        if isinstance(term, Apply) and (self.touch.moves(term) or not term.label):
            return term.op(*(self[part] for part in term.parts))
        return Words(written(term))

    def _is_opaque(self, term: Term) -> bool:
        """Whether the member enters a term in a way that its text does not show."""
        reads = [read for read in reads_in([term]) if self.touch.reaches(read)]
        unsure = [read for read in reads if not self.touch.surely_reaches(read)]
        if any(not self.footprint.is_direct(read) for read in reads) or (reads and _is_long(term)):
            return True
        if any(read.axes for read in reads):
            return not all(self.footprint.is_whole(self.touch, read) for read in reads)
        return bool(reads and self.footprint.shape) or (len(reads) > 1 and bool(unsure))

    def slope(self, term: Term) -> Number:
        if self._is_opaque(term):
            return Words(f"slope({written(term).text})")
        return forms.slope(term, self.__getitem__, lambda r: 1.0 if self.touch.reaches(r) else None)

    def arguments(self) -> list[Number]:
        return [self[argument] for argument in self.draw.arguments]


def _is_long(term: Term) -> bool:
    """Whether it would print as more than LONGEST operations, counting shared parts each time."""
    pending, count = [term], 0
    while pending and count <= LONGEST:
        pending, count = [*pending[1:], *pending[0].parts], count + 1
    return count > LONGEST


def written(term: Term) -> Phrase:
    return phrase(*term.label) if term.label else Phrase("...")


def prior_of(footprint: Footprint) -> Wording:
    return Wording(footprint, Touch(footprint.draw))


def _count(step: Step) -> Number:
    """How many children a member has in a step."""
    touch = step.parts[0].touch
    counts = np.array([step.turns]) if step.starts is None else np.diff(step.starts)
    fixed = all(touch.surely_reaches(r) or (r.axes and not r.picks) for r in touch.reads)
    return float(counts[0]) if fixed and np.ptp(counts) == 0 else Words(COUNT)


def summed(step: Step, share: Number) -> Number:
    """The total of a share over a member's children in one step."""
    count = _count(step)
    if not isinstance(count, Words) and count == 1:
        return share
    if not isinstance(share, Words):
        return Words(_phrase(count)) / 2.0 if share == 0.5 else Words(_phrase(count)) * share
    if (
        share.phrase.text.endswith("/2")
        and share.phrase.binding == (Words("x") / 2.0).phrase.binding
    ):
        return Words(f"sum({say(share).removesuffix('/2')})") / 2.0
    return Words(f"sum({say(share)})")


def statistics(
    footprint: Footprint,
    at: float,
    start: Iterable[Number],
    share: Callable[[Wording], Iterable[Number]],
) -> list[Number]:
    """The counterpart in words of `conjugate.accumulate`."""
    totals = list(start)
    for step in footprint.child_steps:
        shares = share(Wording(footprint, step.parts[0].touch, at))
        totals = [t + summed(step, s) for t, s in zip(totals, shares, strict=True)]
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
        limits = [*[least] * (least != "-inf"), name_of(draw), *[greatest] * (greatest != "inf")]
        lines.append(f"truncated to {' <= '.join(limits)}")
    reads = [read for touch in footprint.children for read in touch.reads]
    if COUNT in law or any(read.picks and footprint.is_direct(read) for read in reads):
        lines.append("taken over the children that depend on it at the time")
    return lines
