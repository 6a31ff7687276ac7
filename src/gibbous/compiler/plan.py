"""Which update each unknown gets."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from gibbous.arrays import Ints
from gibbous.graph.dependencies import Graph
from gibbous.graph.footprints import Footprint, Neighbourhood, Reach, reaches
from gibbous.updates.base import Declined, Update


@dataclass(frozen=True)
class Choice:
    """An update, the kinds of member that get it, and what ruled out a closed form for them."""

    reach: Reach
    update: Update
    kinds: list[Neighbourhood] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)

    @property
    def rows(self) -> Ints:
        return np.sort(np.concatenate([near.rows for near in self.kinds]))


@dataclass(frozen=True)
class Assignment:
    update: Update
    footprint: Footprint


def choices(graph: Graph, candidates: Sequence[type[Update]]) -> Iterator[Choice]:
    """In the order of a sweep. Each node gets the first candidate that matches it."""
    for reach in reaches(graph):
        found: dict[Update, Choice] = {}
        for near in reach.kinds():
            update, reason = _first_match(near, candidates)
            choice = found.setdefault(update, Choice(reach, update))
            choice.kinds.append(near)
            if reason and reason not in choice.reasons:
                choice.reasons.append(reason)
        yield from found.values()


def plan(chosen: Iterable[Choice]) -> list[Assignment]:
    return [Assignment(c.update, c.reach.footprint(c.rows)) for c in chosen]


def _first_match(near: Neighbourhood, candidates: Sequence[type[Update]]) -> tuple[Update, str]:
    reason = ""
    for candidate in candidates:
        answer = candidate.match(near)
        if isinstance(answer, Declined):
            reason = answer.reason
        elif answer is not None:
            return answer, reason
    raise AssertionError(f"no update suits {near.draw.law.name}")
