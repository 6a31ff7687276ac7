"""Which continuous nodes form tuned blocks, and which latent nodes those sum out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gibbous.arrays import Bools, Ints, distinct, offsets
from gibbous.distributions.real import LocationScale
from gibbous.graph.blocks import block_of
from gibbous.graph.dependencies import Graph
from gibbous.graph.forests import Forest, forest_of, states_of
from gibbous.graph.relations import Draw
from gibbous.graph.steps import Part
from gibbous.methods.base import indices_are_safe, merged
from gibbous.methods.censoring import CensoredValues
from gibbous.methods.coordinates import scale_of
from gibbous.methods.summing import DiscreteStates
from gibbous.methods.tuned import Summed, TunedBlock
from gibbous.updates.enumeration import Enumeration
from gibbous.updates.moves import Choice
from gibbous.updates.slice import PathSlice

LARGEST_BLOCK = 30
FEW_EFFECTS = 4  # more nodes than this with unknown parents are random effects, not parameters
FEWEST_SUMMED = 8  # fewer nodes have many children each, and so are costly to sum and seldom stick
MOST_STATES, MOST_WEIGHTS = 40, 4_000_000  # of a node that is summed out, and of all of them


def summable(choices: Sequence[Choice]) -> tuple[Forest, list[Choice]] | None:
    """As many of the enumerated nodes as can be summed out together, the most numerous first."""
    found = None
    for choice in sorted(choices, key=lambda c: -c.count):
        states, near = (
            len(states_of(choice.footprint.draw)) if _is_enumerated(choice) else 0,
            choice.footprint,
        )
        if not 2 <= states <= MOST_STATES or near.stored:
            continue
        group = [*(found[1] if found else ()), choice]
        forest = forest_of(near.graph, merged(piece for c in group for piece in c.pieces))
        if forest and forest.size * states <= MOST_WEIGHTS:
            factors = (*forest.leaves, *forest.branches)
            found = (forest, group) if indices_are_safe([f.touch for f in factors]) else found
    return found if found and found[0].size >= FEWEST_SUMMED else None


def _is_enumerated(choice: Choice) -> bool:
    return isinstance(choice.update, Enumeration)


@dataclass
class Grouping:
    """Forms the blocks. `elsewhere` has the updates that a joint draw has replaced, and says
    whether random effects are drawn with each.

    `replaced` gathers, for each update, the members that a block now moves in its place.
    """

    graph: Graph
    choices: Sequence[Choice]
    elsewhere: Mapping[Choice, bool]
    forest: Forest | None
    censored: Sequence[CensoredValues]
    replaced: dict[Choice, list[Ints]] = field(default_factory=dict)
    summed: list[Summed] = field(default_factory=list)

    def blocks(self) -> Iterator[TunedBlock]:
        parameters, effects, room = list[Choice](), list[Choice](), LARGEST_BLOCK
        usable = [choice for choice in self.choices if self._size(choice)]
        for choice in sorted(usable, key=lambda c: (not self._needs_block(c), self._size(c))):
            draw = choice.footprint.draw
            local = draw.count > FEW_EFFECTS and self.graph.parents(draw) - {draw}
            if not local and self._size(choice) <= room and self._is_wanted(choice):
                parameters.append(choice)
                room -= self._size(choice)
            elif self._needs_block(choice):
                effects.append(choice)
        if parameters:
            yield from self._blocks_of(parameters, self._by_shared_children(parameters))
        if effects:
            yield from self._blocks_of(effects, self._by_equal_children(effects))

    def _size(self, choice: Choice) -> int:
        """How many free numbers it has; none if it cannot be in a block."""
        near = choice.footprint
        scale = scale_of(self.graph, near.draw)
        if not scale or not indices_are_safe(near.touches):
            return 0
        nodes = self.graph.nodes_of(near.draw).start + near.rows
        if any(marks[nodes].any() for _, marks in self._sums()):
            return 0
        return choice.count * (scale.elements - scale.lost)

    def _is_wanted(self, choice: Choice) -> bool:
        """Many nodes that have a good update of their own would only burden a block."""
        summed = any(m[n].any() for _, m in self._sums() for _, n, _ in self._children(choice))
        few = choice.count <= FEW_EFFECTS and not self.elsewhere.get(choice, False)
        return summed or few or self._needs_block(choice)

    def _needs_block(self, choice: Choice) -> bool:
        return isinstance(choice.update, PathSlice) and choice not in self.elsewhere

    def _sums(self) -> list[tuple[Summed, Bools]]:
        """What can be summed out, with the nodes whose densities each sum stands for."""
        sums: list[tuple[Summed, Bools]] = []
        taken = self.forest.nodes if self.forest else np.zeros(self.graph.edges.nodes, bool)
        if self.forest:
            sums.append((DiscreteStates(self.forest), taken))
        for values in self.censored:
            (draw, rows), marks = values.pieces[0], np.zeros_like(taken)
            marks[self.graph.nodes_of(draw).start + rows] = True
            if not (marks & taken).any():
                sums.append((values, marks))
        return sums

    def _children(self, choice: Choice) -> Iterator[tuple[Part, Ints, bool]]:
        """Their nodes, and whether only their spread is concerned, which says little of a mean."""
        for step in choice.footprint.child_steps:
            part = step.parts[0]
            draw = part.touch.relation
            assert isinstance(draw, Draw)
            symmetric = isinstance(draw.law, LocationScale) and not draw.truncation
            spread_only = symmetric and not part.touch.moves(draw.arguments[0])
            yield part, self.graph.nodes_of(draw).start + part.rows, spread_only

    def _by_shared_children(self, choices: Sequence[Choice]) -> Ints:
        """A label for each member of each choice. Those that touch a sum all share one."""
        starts, sums = offsets(np.array([choice.count for choice in choices])), self._sums()
        count, nodes = int(starts[-1]), self.graph.edges.nodes
        members, columns = [], []
        for choice, start in zip(choices, starts, strict=False):
            for part, children, spread_only in self._children(choice):
                column = children + nodes * spread_only
                for _, marks in sums:
                    column = np.where(marks[children], 2 * nodes, column)
                gated = any(read.picks for read in part.touch.reads) and choice.count > 1
                if part.members is not None:
                    members.append(start + part.members)
                    columns.append(column)
                elif not gated or (column == 2 * nodes).any():
                    members += [np.full(len(column), start), start + np.arange(choice.count)]
                    columns += [column, np.full(choice.count, column[0])]
        if not members:
            return np.arange(count)
        ends = np.concatenate(members), count + np.concatenate(columns)
        links = sparse.coo_array(
            (np.ones(len(ends[0]), bool), ends), shape=(count + 2 * nodes + 1,) * 2
        )
        return np.asarray(connected_components(links, directed=False)[1][:count])

    def _by_equal_children(self, choices: Sequence[Choice]) -> Ints:
        """Equal for members that have the same children, and hardly ever otherwise."""
        salt = np.random.default_rng(0).integers(2**24, size=self.graph.edges.nodes)
        keys = []
        for number, choice in enumerate(choices):
            key = np.zeros(choice.count)
            for part, children, _ in self._children(choice):
                if part.members is not None:
                    key += np.bincount(part.members, salt[children], choice.count)
                elif any(read.picks for read in part.touch.reads):
                    key += (np.arange(choice.count) + 1) / (choice.count + 2 + number)
                else:
                    key += salt[children].sum()
            keys.append(key)
        return np.unique(np.concatenate(keys), return_inverse=True)[1]

    def _blocks_of(self, choices: Sequence[Choice], labels: Ints) -> Iterator[TunedBlock]:
        """Blocks with as many members of each choice as one another share their code."""
        starts = offsets(np.array([choice.count for choice in choices]))
        each = np.split(labels, starts[1:-1])
        counts = np.array([np.bincount(own, minlength=labels.max() + 1) for own in each])
        first, kind = distinct(list(counts), counts.shape[1])
        for number, example in enumerate(first):
            chosen = {}
            for choice, own, count in zip(choices, each, counts[:, example], strict=True):
                if count:
                    members = np.flatnonzero(kind[own] == number)
                    chosen[choice] = members[np.argsort(own[members], kind="stable")].reshape(
                        -1, count
                    )
            if chosen:
                yield from self._block(chosen)

    def _block(self, chosen: dict[Choice, Ints]) -> Iterator[TunedBlock]:
        sizes = {c: self._size(c) // c.count * members.shape[1] for c, members in chosen.items()}
        children = [nodes for choice in chosen for _, nodes, _ in self._children(choice)]
        alone = all(len(members) == 1 for members in chosen.values())
        whole = alone and all(members.size == c.count for c, members in chosen.items())
        sums = [pair for pair in self._sums() if whole and any(pair[1][n].any() for n in children)]
        sliced = sum(size for choice, size in sizes.items() if self._needs_block(choice))
        if not sums and not (sliced and 2 <= sum(sizes.values()) <= LARGEST_BLOCK):
            return
        pieces = [(c.footprint.draw, c.footprint.rows[members]) for c, members in chosen.items()]
        apart = np.any([marks for _, marks in sums], axis=0) if sums else None
        block = block_of(self.graph, pieces, apart)
        if block is None or not indices_are_safe(block.touches):
            return
        others = [c for c in chosen if not self._needs_block(c) and c not in self.elsewhere]
        standby = others if whole else []
        for choice, members in chosen.items():
            if self._needs_block(choice) or choice in standby:
                self.replaced.setdefault(choice, []).append(members.ravel())
        self.summed += [summed for summed, _ in sums]
        yield TunedBlock(block, sliced, [summed for summed, _ in sums], standby)
