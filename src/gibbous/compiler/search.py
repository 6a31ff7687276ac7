"""The search for a state of positive density: its rounds, its bound, and what it found."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order

from gibbous.arrays import Bools, Floats, Ints, unroll
from gibbous.compiler.state import State
from gibbous.emit import repair
from gibbous.emit.proposals import FIXED, Unknowns
from gibbous.graph.dependencies import Graph

# A search ends after so many rounds without progress, or after fewer if they took much work.
PATIENCE, LEAST_PATIENCE, PATIENCE_IN_WORK = 300, 40, 3e6
MOST_ROUNDS = 5000
PROGRESS = 1e-3  # the least fall in the total cost that counts
BEFORE_REALS, BEFORE_WANDERING = 2, 12  # rounds without progress
REACHES = (1.0, 2.0, 1.0, 4.0, 1.0, 8.0)  # in powers of ten, for rounds without progress
FEW_CHILDREN = 50  # a node with more of them does not make them neighbours


@dataclass(frozen=True)
class Outcome:
    """The best state met, and the nodes that were impossible at any time after that."""

    cost: float
    values: Floats
    conflicts: Bools
    work: float


class Search:
    """Making one compiles its code."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.unknowns = graph, Unknowns(graph)
        self._code = repair.compile_repair(self.unknowns)

    def run(self, state: State, given: Floats) -> Outcome:
        """From the chain's values. Those that are not NaN in `given` stay as they are."""
        unknowns, nodes = self.unknowns, self.graph.edges.nodes
        kinds, held = unknowns.kinds.copy(), unknowns.cells[~np.isnan(given[unknowns.cells])]
        kinds[self.graph.nodes_at(held)] = FIXED
        costs, weights, work = np.zeros(nodes), np.ones(nodes), np.zeros(1)
        arrays = {
            **{"values": state.values, "status": np.zeros_like(state.status)},
            **{"costs": costs, "weights": weights, "kinds": kinds, "work_done": work},
            **{"troubled": np.zeros(nodes, np.int8), "resting": np.zeros(nodes, np.int32)},
            **dict.fromkeys(["tuning", "slots", "output", "sweep_generator"], 0),
            "generator": state.generator.ctypes.bit_generator.value,
        }
        unknowns.fill_holes(state.values)
        self._code.run("survey", arrays)
        best = Outcome(costs.sum(), state.values.copy(), costs > 0, 0.0)
        idle, freedom = 0, repair.DISCRETE
        for number in range(MOST_ROUNDS):
            spent = idle >= LEAST_PATIENCE and work[0] - best.work > PATIENCE_IN_WORK
            if not best.cost or spent or idle == PATIENCE:
                break
            if idle >= BEFORE_REALS or freedom > repair.DISCRETE:
                freedom = repair.WANDER if idle >= BEFORE_WANDERING else repair.ANY
            reach = REACHES[max(idle - BEFORE_REALS, 0) % len(REACHES)]
            self._code.run("round", arrays, number, freedom, reach)
            work += nodes / 10  # for looking at each of them
            if (cost := costs.sum()) < best.cost - PROGRESS:
                best, idle = Outcome(cost, state.values.copy(), costs > 0, work[0]), 0
            else:
                best.conflicts[costs > 0], idle = True, idle + 1
        return Outcome(best.cost, best.values, best.conflicts, work[0])


def nearest(graph: Graph, node: int, among: Bools) -> Ints:
    """Those of the marked nodes that are linked to one node, the nearest first."""
    edges = graph.edges
    parents = unroll(np.diff(edges.starts))[0]
    local = np.bincount(parents, edges.length, edges.nodes)[parents] <= FEW_CHILDREN
    run, position = unroll(edges.length[local])
    pairs = parents[local][run], edges.first[local][run] + position
    links = coo_array((np.ones(len(run)), pairs), shape=(edges.nodes,) * 2).tocsr()
    found: Ints = breadth_first_order(links, node, directed=False, return_predecessors=False)
    return found[among[found]]
