"""Which variables are drawn together.

The evidence cuts a network into connected parts. A *narrow* part is one block with no boundary.
A *wide* one gets several *covers*. Each holds as many variables as the budget allows, given the
others, and each connected piece of a cover is a block.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from gibbous.arrays import Bools, Floats, Ints
from gibbous.networks.factors import Factors
from gibbous.networks.ordering import Neighbours, partial_order, whole_order
from gibbous.networks.ties import STRONG, Ties, barren_factors, ties_of

# Tables that are computed once can be far larger than those that every sweep computes.
NARROW_BUDGET, NARROW_ENTRIES, ENTRIES_EACH = 2**23, 2**26, 64
WIDE_BUDGETS = ((2_000, 2**10), (30_000, 2**8), (np.inf, 2**6))  # by the number of variables
SMALL = 2_000  # variables, up to which sweeps are cheap enough for more covers
MOST_COVERS = 8
REACH = 3  # in links, of a late cover around the variables that still need one


@dataclass(frozen=True)
class Blocks:
    """Blocks list their variables in the order of elimination."""

    barren: list[int]  # factors, whose last variables are drawn from them after all else
    narrow: list[list[int]]
    wide: list[list[int]]
    budget: int  # of the wide blocks
    moving: Bools  # the variables of the wide parts
    ties: Ties
    split_by_zeros: Bools  # variables that are tied into a cluster which no block holds whole
    split_by_strength: Bools


def choose_blocks(factors: Factors, free: Bools, budget: int | None, prune: bool) -> Blocks:
    ties, barren = ties_of(factors), barren_factors(factors) if prune else []
    kept, rest = np.ones(len(factors.scopes), bool), free.copy()
    kept[barren] = False
    rest[[factors.scopes[factor][-1] for factor in barren]] = False
    links, bits = factors.links(kept), np.log2(factors.sizes).tolist()

    narrow, moving = [], np.zeros(len(free), bool)
    neighbours, allowance = _neighbours(links, rest), float(NARROW_ENTRIES)
    for part in sorted(_pieces(links, np.flatnonzero(rest)), key=len):
        allowance += ENTRIES_EACH * len(part)
        graph = {variable: neighbours[variable] for variable in part}
        if found := whole_order(graph, bits, budget or NARROW_BUDGET, allowance):
            narrow.append(found[0])
            allowance -= found[1]
        else:
            moving[part] = True

    budget = budget or next(size for most, size in WIDE_BUDGETS if moving.sum() <= most)
    by_zeros = _Clusters(factors.links(kept & ties.hard), moving)
    by_strength = _Clusters(factors.links(kept & (ties.strength > STRONG)), moving)
    wide, drawn = list[list[int]](), np.zeros(len(free), bool)
    if budget > 1 and moving.any():
        # Dobrushin: where the influences on a variable add up to less than 1, it mixes well alone.
        tied = moving & (factors.incidence.T @ (kept * np.tanh(ties.strength)) >= 1 - 1e-3)
        pull = factors.incidence.T @ (kept * ties.strength)
        for order in _covers(links, bits, budget, tied, pull, [by_zeros, by_strength]):
            wide += [block for block in _pieces(links, order) if len(block) > 1 or not drawn[block]]
            drawn[order] = True
    wide += [[variable] for variable in np.flatnonzero(moving & ~drawn).tolist()]
    return Blocks(barren, narrow, wide, budget, moving, ties, by_zeros.split, by_strength.split)


class _Clusters:
    """Sets of variables that can hardly move but together."""

    def __init__(self, links: Any, moving: Bools) -> None:
        self._labels = connected_components(links, directed=False)[1]
        self.split: Bools = moving & (np.bincount(self._labels)[self._labels] > 1)

    def note_cover(self, covered: Bools) -> bool:
        """Whether it is the first to hold some cluster whole."""
        before = self.split.sum()
        self.split &= np.bincount(self._labels, ~covered)[self._labels] > 0
        return bool(self.split.sum() < before)


def _covers(
    links: Any, bits: list[float], budget: int, tied: Bools, pull: Floats, kinds: list[_Clusters]
) -> Iterator[Ints]:
    """Each avoids leaving out what earlier ones left out, and above all the split clusters."""
    general = 4 if tied.sum() <= SMALL else 2
    left_out, members, progress = np.zeros(len(tied)), tied, True
    for number in range(MOST_COVERS):
        if number >= general:
            members = np.any([kind.split for kind in kinds], axis=0)
            if not progress or not members.any():
                return
            for _ in range(REACH):
                members = tied & (links @ members > 0)
        prices = pull * 8.0**left_out
        for kind in kinds:
            prices[kind.split] *= 1e4
        order = np.array(partial_order(_neighbours(links, members), bits, budget, prices.tolist()))
        if not len(order):
            return
        yield order
        covered = np.zeros(len(tied), bool)
        covered[order] = True
        progress = sum(kind.note_cover(covered) for kind in kinds) > 0 or number < general
        if covered[tied].all():
            return
        left_out += members & ~covered


def _neighbours(links: Any, members: Bools) -> Neighbours:
    chosen = np.flatnonzero(members)
    among = links[chosen][:, chosen]
    near, spans = chosen[among.indices].tolist(), itertools.pairwise(among.indptr.tolist())
    return {v: set(near[a:b]) - {v} for v, (a, b) in zip(chosen.tolist(), spans, strict=True)}


def _pieces(links: Any, variables: Ints) -> list[list[int]]:
    """The connected pieces, each in the order given."""
    count, labels = connected_components(links[variables][:, variables], directed=False)
    pieces: list[list[int]] = [[] for _ in range(count)]
    for variable, label in zip(variables.tolist(), labels.tolist(), strict=True):
        pieces[label].append(variable)
    return pieces
