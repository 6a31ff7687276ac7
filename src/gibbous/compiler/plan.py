"""Which update each unknown gets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gibbous.arrays import Ints
from gibbous.graph.dependencies import Graph
from gibbous.graph.footprints import Footprint, Neighbourhood, reaches
from gibbous.updates import UPDATES
from gibbous.updates.base import Declined, Update


@dataclass(frozen=True)
class Assignment:
    """An update, the members that get it, and what ruled out a closed form, if anything did."""

    update: Update
    footprint: Footprint
    reasons: Sequence[str]


def plan(graph: Graph, candidates: Sequence[type[Update]] = UPDATES) -> list[Assignment]:
    """In the order of a sweep."""
    assignments = []
    for reach in reaches(graph):
        members: dict[Update, list[Ints]] = {}
        reasons: dict[Update, dict[str, None]] = {}
        for near in reach.kinds():
            update, declined = _choose(near, candidates)
            members.setdefault(update, []).append(near.rows)
            reasons.setdefault(update, {}).update(dict.fromkeys(declined[:1]))
        for update, rows in members.items():
            footprint = reach.footprint(np.sort(np.concatenate(rows)))
            assignments.append(Assignment(update, footprint, list(reasons[update])))
    return assignments


def _choose(near: Neighbourhood, candidates: Sequence[type[Update]]) -> tuple[Update, list[str]]:
    declined = []
    for candidate in candidates:
        answer = candidate.match(near)
        if isinstance(answer, Update):
            return answer, declined
        if isinstance(answer, Declined):
            declined.append(answer.reason)
    raise AssertionError(f"no update suits {near.draw.law.name}")
