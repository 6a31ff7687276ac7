"""A plan in words."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gibbous.arrays import Ints
from gibbous.compiler.plan import Choice
from gibbous.errors import printable
from gibbous.graph.dependencies import Graph
from gibbous.graph.relations import Draw
from gibbous.program.printing import phrase
from gibbous.updates.conjugate import Conjugate


def explain(graph: Graph, choices: Sequence[Choice]) -> str:
    draws = [r for r in graph.relations if isinstance(r, Draw)]
    observed = sum(draw.count for draw in draws if draw.observed)
    unknown = sum(len(rows) for choice in choices for _, rows in choice.pieces)
    blocks = [f"{_counted(observed, 'observed node')}, {_counted(unknown, 'unknown')} to update."]
    if choices:
        blocks[0] += " A sweep takes them in this order."
    blocks += [_entry(graph, choice) for choice in choices]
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


def _entry(graph: Graph, choice: Choice) -> str:
    example = choice.example
    lines, draw = choice.update.describe(example), example.draw
    if not lines:
        reasons = choice.reasons[:3] or [f"no rule covers a {draw.law.name} prior"]
        lines = [f"not conjugate: {reason}" for reason in reasons]
    elif example is not choice.footprint and isinstance(choice.update, Conjugate):
        lines.append(f"as shown for {graph.label(draw, int(example.rows[0]))}; the rest are alike")
    members = ", ".join(_members(graph, *piece) for piece in choice.pieces)
    return "\n    ".join([f"{members}: {choice.update.title}", *lines])
