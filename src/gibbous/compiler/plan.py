"""Which update each unknown gets."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from gibbous.arrays import Ints
from gibbous.graph.blocks import block_of
from gibbous.graph.dependencies import Graph
from gibbous.graph.footprints import Footprint, Neighbourhood, Reach, reaches
from gibbous.graph.relations import Draw
from gibbous.updates.axes import AxesSlice
from gibbous.updates.base import Declined, Update
from gibbous.updates.slice import RealSlice

LARGEST_BLOCK = 30


@dataclass(frozen=True)
class Choice:
    """An update, the nodes that get it, and what ruled out a closed form for them.

    The footprint of a block covers its `pieces`. Otherwise there is one piece, and `example` has
    those of its members that are like the first.
    """

    update: Update
    footprint: Footprint
    pieces: Sequence[tuple[Draw, Ints]]
    example: Footprint
    reasons: Sequence[str] = ()


@dataclass
class _Candidate:
    """The members of one relation that match one update."""

    rows: list[Ints] = field(default_factory=list)
    reasons: dict[str, None] = field(default_factory=dict)


def plan(
    graph: Graph, candidates: Sequence[type[Update]], manual: Iterable[str] = ()
) -> list[Choice]:
    """In the order of a sweep. Each node gets the first candidate that matches it.

    Real nodes that would be sliced, and have the same children, are then joined in blocks.
    The variables named in `manual` are left out.
    """
    choices: list[Choice] = []
    held: list[tuple[Reach, _Candidate]] = []
    for reach in reaches(graph, set(manual)):
        found: dict[Update, _Candidate] = {}
        for near in reach.kinds():
            update, reason = _first_match(near, candidates)
            candidate = found.setdefault(update, _Candidate())
            candidate.rows.append(near.rows)
            candidate.reasons.update({reason: None} if reason else {})
        for update, candidate in found.items():
            few = sum(map(len, candidate.rows)) <= LARGEST_BLOCK
            if isinstance(update, RealSlice) and few and AxesSlice in candidates:
                held.append((reach, candidate))
            else:
                choices.append(_choice(reach, update, candidate.rows, candidate.reasons))
    return [*choices, *_in_blocks(graph, held)]


def _choice(reach: Reach, update: Update, rows: Sequence[Ints], reasons: Iterable[str]) -> Choice:
    footprint = reach.footprint(np.sort(np.concatenate(rows)))
    example = reach.footprint(rows[0]) if len(rows) > 1 else footprint
    return Choice(update, footprint, [(reach.draw, footprint.rows)], example, list(reasons))


def _in_blocks(graph: Graph, held: Sequence[tuple[Reach, _Candidate]]) -> Iterator[Choice]:
    siblings: dict[Hashable, list[tuple[Draw, int]]] = {}
    for reach, candidate in held:
        for row in np.sort(np.concatenate(candidate.rows)).tolist():
            siblings.setdefault(reach.children_key(row), []).append((reach.draw, row))
    joined: set[tuple[Draw, int]] = set()
    for nodes in siblings.values():
        for start in range(0, len(nodes) - 1, LARGEST_BLOCK):
            some = nodes[start : start + LARGEST_BLOCK]
            draws = dict.fromkeys(draw for draw, _ in some)
            pieces = [(d, np.array([row for draw, row in some if draw is d])) for d in draws]
            if (block := block_of(graph, pieces)) is not None:
                joined.update(some)
                yield Choice(AxesSlice(), block, pieces, block)
    for reach, candidate in held:
        rows = [r for r in np.concatenate(candidate.rows).tolist() if (reach.draw, r) not in joined]
        if rows:
            yield _choice(reach, RealSlice(), [np.array(rows)], candidate.reasons)


def _first_match(near: Neighbourhood, candidates: Sequence[type[Update]]) -> tuple[Update, str]:
    reason = ""
    for candidate in candidates:
        answer = candidate.match(near)
        if isinstance(answer, Declined):
            reason = answer.reason
        elif answer is not None:
            return answer, reason
    raise AssertionError(f"no update suits {near.draw.law.name}")
