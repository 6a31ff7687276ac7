"""Blocks: scalar unknowns, perhaps of several statements, that are moved together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gibbous.arrays import Ints, spread
from gibbous.graph.dependencies import Graph
from gibbous.graph.footprints import Footprint, found_by_relation, search_actions
from gibbous.graph.relations import Draw
from gibbous.graph.steps import Step, in_order


@dataclass(frozen=True, eq=False)
class Block(Footprint):
    """The footprint of one member: a vector, made of some rows of each of some relations."""

    pieces: Sequence[tuple[Draw, Ints]]

    @cached_property
    def addresses(self) -> Ints:
        return np.concatenate([spread(d.target.base, d.count)[rows] for d, rows in self.pieces])

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return self.addresses.shape

    def cells(self, member: int) -> Ints:
        return self.addresses


def block_of(graph: Graph, pieces: Sequence[tuple[Draw, Ints]]) -> Block | None:
    """None if one of the nodes is a child of another."""
    seeds = np.concatenate([graph.nodes_of(draw).start + rows for draw, rows in pieces])
    nodes, masks, _ = graph.edges.search(seeds, search_actions(graph), together=True, budget=0)
    if np.isin(nodes, seeds, kind="table").any():
        return None
    parts = [found.part(exact=True) for found in found_by_relation(graph, nodes, masks, None)]
    stored = [part for part in parts if not isinstance(part.touch.relation, Draw)]
    children = [Step([part]) for part in parts if part not in stored]
    (draw, rows), touches = pieces[0], [part.touch for part in parts]
    return Block(graph, draw, rows[:1], touches, in_order(graph, stored), children, pieces)
