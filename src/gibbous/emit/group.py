"""The one emitter of footprints, on which every update is built.

A `Trial` asks what the children would be if a member had another value. It writes nothing to the
chain, and it tries several values at once, one in each lane. Only a `Member` changes the state.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gibbous import jit
from gibbous.arrays import Floats
from gibbous.emit.chain import SLOTS, VALUES, fail_if
from gibbous.emit.cursor import Cursor, lookup, visit
from gibbous.emit.site import Site
from gibbous.errors import GibbousError
from gibbous.functions import ops
from gibbous.graph import forms
from gibbous.graph.blocks import Block
from gibbous.graph.footprints import Footprint
from gibbous.graph.relations import Draw
from gibbous.graph.steps import Part, Step, Touch
from gibbous.graph.terms import Read, Term, reads_in
from gibbous.jit import INT32, Cell, Operand, Pointer, Value
from gibbous.jit.linalg import Array


class Group:
    """Members that share one update. Their tuning starts at ``TUNING[tuning_start]``."""

    def __init__(self, footprint: Footprint, tuning_start: int) -> None:
        self.footprint, self.tuning_start = footprint, tuning_start
        self.count, self.size = len(footprint.rows), math.prod(footprint.shape)
        # Values on trial are found by slot, unless there is only a scalar member's own.
        self.slotted = bool(footprint.stored_steps or footprint.shape)
        self.buckets: dict[Step, tuple[Pointer, Pointer]] = {}
        self._memories: dict[tuple[int, int], Pointer] = {}

    @cached_property
    def slots(self) -> int:
        """How many a member can need, with the unused slot 0."""

        def elements(part: Part) -> int:
            return math.prod(int(np.max(axis.extent)) for axis in part.touch.relation.target.axes)

        steps = self.footprint.stored_steps
        return 1 + self.size + sum(s.most_turns * max(map(elements, s.parts)) for s in steps)

    def member(self, number: Value) -> Member:
        return (BlockMember if isinstance(self.footprint, Block) else Member)(self, number)

    def trial_memory(self, stride: int, lanes: int) -> Pointer:
        if (stride, lanes) not in self._memories:
            self._memories[stride, lanes] = jit.shared_scratch(self.slots * stride, lanes=lanes)
        return self._memories[stride, lanes]

    def sort_gated_rows(self) -> None:
        """Sort rows by the member that they now select, so that a mixture costs N + K."""
        for step in self.footprint.child_steps:
            if step.gate:
                self.buckets[step] = self._counting_sort(step, step.gate)

    def _counting_sort(self, step: Step, gate: Read) -> tuple[Pointer, Pointer]:
        members, addresses = self.footprint.draw.target.take(self.footprint.rows).cells(self.count)
        first, span = int(addresses.min()), int(np.ptp(addresses)) + 1
        member_at = np.full(span + 1, self.count, np.int32)  # one more bucket for all the rest
        member_at[addresses - first] = members
        chosen, rows = jit.shared_scratch(step.turns, INT32), jit.shared_scratch(step.turns, INT32)
        starts = jit.shared_scratch(self.count + 3, INT32)

        def tally(part: Part, cursor: Cursor) -> None:
            place = Site(part.touch.relation, cursor).address(gate) - jit.stage(first)
            member = jit.table(member_at)[jit.where((place >= 0) & (place < span), place, span)]
            chosen[cursor.position] = member
            starts[member + 2] += 1

        with jit.loop(0, self.count + 3) as k:
            starts[k] = 0
        visit(step, 0, tally)
        with jit.loop(2, self.count + 2) as k:
            starts[k + 1] += starts[k]
        with jit.loop(0, step.turns) as turn:
            bucket = chosen[turn] + 1
            place = starts[bucket]
            rows[place], starts[bucket] = turn, place + 1
        return starts, rows


@dataclass(frozen=True)
class Member:
    """One node of a group."""

    group: Group
    number: Value

    def site(self) -> Site:
        """For the member's own parameters and current value."""
        footprint = self.group.footprint
        return Site(footprint.draw, Cursor(footprint.rows, self.number))

    def current(self) -> Any:
        site = self.site()
        return site[site.draw.value]

    def each_own(self, value: Value | Array, action: Callable[[Operand, Value], None]) -> None:
        """Pair the addresses of the member's elements with those of a value."""
        self.site().each_element(value, action)

    def log_prior(self, point: Value | Array) -> Value:
        site = self.site()
        return _PriorSite(site.draw, site.cursor, point).log_density()

    def visit_stored(self, action: Callable[[Part, Cursor], None]) -> None:
        for step in self.group.footprint.stored_steps:
            visit(step, self.number, action)

    @contextmanager
    def in_hand(self) -> Iterator[None]:
        """Number the elements that a change to this member would alter, for use by trials."""
        self._mark(counting=True)
        yield
        self._mark(counting=False)

    def _mark(self, counting: bool) -> None:
        if not self.group.slotted:
            return
        slot = Cell(0)

        def mark(address: Operand) -> None:
            slot.add(int(counting))
            SLOTS[address] = slot.get()

        self._each_address(mark)

    def _each_address(self, action: Callable[[Operand], None]) -> None:
        """Of the member, and of what is stored below it."""

        def of_node(site: Site) -> None:
            site.each_element(
                site.elements(site.relation.target, jit.stage), lambda a, _: action(a)
            )

        self.each_own(self.current(), lambda address, _: action(address))
        self.visit_stored(lambda part, cursor: of_node(Site(part.touch.relation, cursor)))

    def adopt(self, lane: Value, lanes: int) -> None:
        """Make one lane of the latest trial real, without computing it again. Needs slots."""
        tried = self.group.trial_memory(1, lanes).with_lanes(1)
        self._each_address(lambda a: VALUES.__setitem__(a, tried[SLOTS[a] * lanes + lane]))

    def assign(self, value: Value | Array) -> None:
        """Give the member a new value, and recompute what is stored below it."""

        def refresh(part: Part, cursor: Cursor) -> None:
            site = Site(part.touch.relation, cursor)
            site.write(site.computed())

        self.each_own(value, VALUES.__setitem__)
        self.visit_stored(refresh)

    def assign_if_finite(self, value: Value | Array) -> None:
        finite, site = Cell(True), self.site()
        site.each_element(value, lambda _, x: finite.set(finite.get() & ops.is_finite(x)))
        with jit.when(finite.get()):
            self.assign(value)
        fail_if(~finite.get(), self._fault, site.cursor.row)

    def _fault(self, row: int, _: float, values: Floats, context: str) -> GibbousError:
        footprint = self.group.footprint
        return GibbousError(
            f"{footprint.graph.label(footprint.draw, row)} could not be updated{context}: its "
            "conditional distribution is undefined, or overflows",
            footprint.draw.origin.statement.span,
            "The posterior may be improper. Try firmer priors, or data on a smaller scale.",
        )


class BlockMember(Member):
    """Several scalar nodes, as one vector."""

    @property
    def _block(self) -> Block:
        assert isinstance(self.group.footprint, Block)
        return self.group.footprint

    def current(self) -> Array:
        address = lookup(self._block.addresses)
        return Array(self._block.shape, self._block.shape, lambda k: VALUES[address(k)])

    def each_own(self, value: Value | Array, action: Callable[[Operand, Value], None]) -> None:
        assert isinstance(value, Array)
        with jit.loop(0, self.group.size) as k:
            action(lookup(self._block.addresses)(k), value[k])

    def log_prior(self, point: Value | Array) -> Value:
        assert isinstance(point, Array)
        total, start = Cell(0.0, point.lanes), 0
        for draw, rows in self._block.pieces:
            with jit.loop(0, len(rows)) as k:
                total.add(_PriorSite(draw, Cursor(rows, k), point[start + k]).log_density())
            start += len(rows)
        return total.get()


class Trial:
    """The footprint of a member as it would be at another value, or at one in each lane.

    With `slopes`, derivatives with respect to the member's elements can be asked for too.
    """

    def __init__(self, member: Member, point: Value | Array, *, slopes: bool = False) -> None:
        self.member, self.point, self.lanes = member, point, point.lanes
        self.footprint = member.group.footprint
        self.own_address = member.site().address(self.footprint.draw.target)
        self.directions = member.group.size * slopes
        self.stride = 1 + self.directions
        if member.group.slotted:
            self.memory = member.group.trial_memory(self.stride, self.lanes)
            with jit.loop(0, self.stride) as k:
                self.memory[k] = 0.0
            member.each_own(point, self._enter_own)
            member.visit_stored(self._enter_stored)

    def _enter(self, address: Operand, value: Value, slope: Callable[[Value], Operand]) -> None:
        start = SLOTS[address] * self.stride
        self.memory[start] = value
        if self.directions:
            with jit.loop(0, self.directions) as direction:
                self.memory[start + 1 + direction] = slope(direction)

    def _enter_own(self, address: Operand, value: Value) -> None:
        self._enter(address, value, lambda direction: SLOTS[address] == direction + 1)

    def _enter_stored(self, part: Part, cursor: Cursor) -> None:
        site = TrialSite(self, part.touch, cursor)
        term = site.relation.arguments[0]
        site.each_element(
            site.computed(), lambda a, value: self._enter(a, value, lambda d: site.slope(term, d))
        )

    def each_child(self, action: Callable[[TrialSite], None]) -> None:
        def act(part: Part, cursor: Cursor, gate: Read | None = None) -> None:
            site = TrialSite(self, part.touch, cursor, gate)
            # A list that is shared can hold the member itself.
            listed_too = part.touch.relation is self.footprint.draw and part.members is None
            own = jit.stage(site.address(site.relation.target)) == self.own_address
            with jit.when(~own if listed_too else True):
                action(site)

        number = self.member.number
        for step in self.footprint.child_steps:
            if step.gate is None:
                visit(step, number, act)
                continue
            starts, rows = self.member.group.buckets[step]
            with jit.loop(starts[number], starts[number + 1]) as k:
                act(step.parts[0], Cursor(step.parts[0].rows, rows[k]), step.gate)

    def log_likelihood(self) -> Value:
        """Of the children, up to a constant."""
        total = Cell(0.0, self.lanes)
        self.each_child(lambda child: total.add(child.log_density()))
        return total.get()


class _PriorSite(Site):
    """A member's own row, with its value on trial."""

    def __init__(self, draw: Draw, cursor: Cursor, point: Value | Array) -> None:
        super().__init__(draw, cursor)
        self._results[self.draw.value] = point

    def moves(self, term: Term) -> bool:
        return any(read is self.draw.value for read in reads_in([term]))


def log_conditional(member: Member, point: Value | Array) -> Value:
    """The log density of the member given everything else, up to a constant, in each lane."""
    prior = member.log_prior(point)
    touches = member.group.footprint.touches
    if any(t.moves(index) for t in touches for read in t.relation.reads for index in read.parts):
        # A value that the prior rules out must not be reported as a bad index.
        possible, current, tried = prior > -math.inf, member.current(), point
        if isinstance(tried, Array):
            point = Array(
                tried.shape,
                tried.capacity,
                lambda *index: jit.where(possible, tried[index], current[index]),
                tried.lanes,
            )
        else:
            point = jit.where(possible, tried, current)
    total = prior + Trial(member, point).log_likelihood()
    return jit.where(total < math.inf, total, -math.inf)


class TrialSite(Site):
    """A row in a footprint, which sees the values on trial."""

    def __init__(self, trial: Trial, touch: Touch, cursor: Cursor, gate: Read | None = None):
        super().__init__(touch.relation, cursor)
        self.trial, self.touch, self.gate, self.lanes = trial, touch, gate, trial.lanes

    def moves(self, term: Term) -> bool:
        return self.touch.moves(term)

    def _sure(self, read: Read) -> bool:
        return read is self.gate or self.touch.surely_reaches(read)

    def _is_member(self, read: Read) -> bool:
        footprint = self.trial.footprint
        return self._sure(read) and not footprint.shape and footprint.is_direct(read)

    def load(self, read: Read, address: Operand) -> Value:
        trial = self.trial
        if not self.touch.reaches(read):
            return VALUES[address]
        if not isinstance(trial.point, Array):
            if self._is_member(read):
                return trial.point
            if not trial.member.group.slotted:
                return jit.where(self.is_own(address), trial.point, VALUES[address])
        slot = SLOTS[address]
        if slot.lanes == 1:
            tried = trial.memory[slot * trial.stride]
        else:
            tried = trial.memory.with_lanes(1)[slot * trial.lanes + jit.pack(range(trial.lanes))]
        return tried if self._sure(read) else jit.where(slot != 0, tried, VALUES[address])

    def is_own(self, address: Operand) -> Value:
        """Whether the member starts at this address."""
        return jit.stage(address) == self.trial.own_address

    def slope(self, term: Term, direction: Operand = 0) -> Any:
        """The derivative of a scalar or a box with respect to one element of the member."""

        def of_read(read: Read) -> Any:
            def at(address: Operand) -> Value:
                if self._is_member(read):
                    return jit.stage(1.0)
                if not self.trial.member.group.slotted:
                    return self.is_own(address).to(jit.FLOAT)
                return self.trial.memory[SLOTS[address] * self.trial.stride + 1 + direction]

            return self.elements(read, at) if self.touch.reaches(read) else None

        result = forms.slope(term, self.__getitem__, of_read)
        return jit.stage(0.0) if result is None else result
