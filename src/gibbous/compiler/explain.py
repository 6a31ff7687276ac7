"""A plan in words."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gibbous.arrays import Ints
from gibbous.compiler.plan import Assignment
from gibbous.errors import printable
from gibbous.graph.dependencies import Graph
from gibbous.graph.relations import Draw
from gibbous.program.printing import phrase
from gibbous.updates.conjugate import Conjugate


def explain(graph: Graph, assignments: Sequence[Assignment]) -> str:
    draws = [r for r in graph.relations if isinstance(r, Draw)]
    observed = sum(draw.count for draw in draws if draw.observed)
    unknown = sum(len(a.footprint.rows) for a in assignments)
    blocks = [f"{_counted(observed, 'observed node')}, {_counted(unknown, 'unknown')} to update."]
    if assignments:
        blocks[0] += " A sweep takes them in this order."
    blocks += [_entry(graph, assignment) for assignment in assignments]
    for draw in draws:
        if len(rows := np.flatnonzero(~graph.active[graph.nodes_of(draw)])):
            law = phrase(draw.origin.statement.value).text
            blocks.append(
                f"{_members(graph, draw, rows)}: simulated from {law}\n"
                "    nothing observed depends on it, so it is drawn only when monitored"
            )
    return printable("\n\n".join(blocks))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _members(graph: Graph, draw: Draw, rows: Ints) -> str:
    first, last = (graph.label(draw, int(rows[k])) for k in (0, -1))
    if len(rows) <= 2:
        return ", ".join(dict.fromkeys([first, last]))
    return f"{first} ... {last} ({len(rows):,} nodes)"


def _entry(graph: Graph, assignment: Assignment) -> str:
    update, footprint = assignment.update, assignment.footprint
    lines = update.describe(footprint)
    if not isinstance(update, Conjugate) and not lines:
        reasons = assignment.reasons[:3] or [f"no rule covers a {footprint.draw.law.name} prior"]
        lines = [f"not conjugate: {reason}" for reason in reasons]
    heading = f"{_members(graph, footprint.draw, footprint.rows)}: {update.title}"
    return "\n    ".join([heading, *lines])
