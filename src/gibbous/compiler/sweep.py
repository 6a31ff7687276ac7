"""The machine code of one sweep."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gibbous import jit
from gibbous.arrays import offsets
from gibbous.compiler.plan import Choice
from gibbous.emit.chain import SHARED_TUNING, ChainModule, Fault
from gibbous.emit.group import Group
from gibbous.emit.rounding import note_rounding
from gibbous.jit import Value, random
from gibbous.updates.conjugate import Conjugate


def tuning_starts(assignments: Sequence[Choice]) -> list[int]:
    """Where each assignment's tuning starts, and last the size of the whole."""
    sizes = [a.update.tuning_size(a.footprint) * len(a.footprint.rows) for a in assignments]
    return [SHARED_TUNING + int(start) for start in offsets(np.array(sizes, np.int64))]


def compile_sweep(assignments: Sequence[Choice], scan: str, faults: list[Fault]) -> jit.Compiled:
    counts = [len(assignment.footprint.rows) for assignment in assignments]
    routines = [
        _routine(assignment, start)
        for assignment, start in zip(assignments, tuning_starts(assignments), strict=False)
    ]

    return compile_scan(routines, counts, scan, faults)


def compile_scan(
    routines: Sequence[jit.Subroutine], counts: Sequence[int], scan: str, faults: list[Fault]
) -> jit.Compiled:
    """``routine(first, count, step)`` updates so many of its members, `step` apart."""

    def forward() -> None:
        for routine, count in zip(routines, counts, strict=True):
            routine(0, count, 1)

    def forward_and_back() -> None:
        forward()
        for routine, count in zip(routines[::-1], counts[::-1], strict=True):
            routine(count - 1, count, -1)

    def at_random() -> None:
        with jit.loop(0, sum(counts)):
            pick = random.below(sum(counts))
            for routine, start, count in zip(
                routines, offsets(np.array(counts)), counts, strict=False
            ):
                with jit.when((pick >= start) & (pick < start + count)):
                    routine(pick - start, 1, 1)

    scans = {"systematic": forward, "symmetric": forward_and_back, "random": at_random}
    module = ChainModule(faults)
    jit.entry_point(module, "sweep", [], scans[scan])
    return jit.Compiled(module)


def _routine(assignment: Choice, tuning_start: int) -> jit.Subroutine:
    def update_members(first: Value, count: Value, step: Value) -> None:
        group = Group(assignment.footprint, tuning_start)
        group.sort_gated_rows()
        with jit.loop(0, count) as k:
            member = group.member(first + k * step)
            with member.in_hand():
                assignment.update.emit(member)
            note_rounding(member, exact=isinstance(assignment.update, Conjugate))

    return jit.Subroutine(update_members, inline=True)
