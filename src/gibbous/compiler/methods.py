"""Which methods that move many nodes at once a model gets."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from gibbous.arrays import Ints
from gibbous.errors import GibbousWarning, did_you_mean
from gibbous.graph.dependencies import Graph
from gibbous.graph.footprints import Reach, search_actions
from gibbous.methods.censoring import censored_values
from gibbous.methods.collapsed import collapsed_draws
from gibbous.methods.gaussian.finding import joint_draws
from gibbous.methods.gaussian.joint import JointGaussian
from gibbous.methods.grouping import LARGEST_BLOCK, Grouping, summable
from gibbous.methods.interweaving import non_centred
from gibbous.methods.rebalancing import rebalancings
from gibbous.methods.summing import DiscreteStates
from gibbous.updates.moves import Choice, Move

JOINT, TUNED, SUMMING, INTERWEAVING, COLLAPSED = METHODS = (
    "joint-gaussian",
    "tuned-block",
    "summing-out",
    "interweaving",
    "collapsed-dirichlet",
)


def warn_of_unknown(names: Collection[str]) -> None:
    for name in names:
        if name not in METHODS:
            hint = did_you_mean(name, METHODS) or f"The methods are {', '.join(METHODS)}."
            message = f"there is no method called {name!r} to switch off. {hint}"
            warnings.warn(message, GibbousWarning, stacklevel=4)


def improve(graph: Graph, plain: Sequence[Move], methods: Collection[str]) -> list[Move]:
    """The moves of a sweep, given those that would update one node at a time."""
    choices = [move for move in plain if isinstance(move, Choice) and move.footprint.children]
    collapsed = list(collapsed_draws(choices, LARGEST_BLOCK)) if COLLAPSED in methods else []
    counted = {choice for move in collapsed for choice in (move.categories, *move.weights)}
    choices = [choice for choice in choices if choice not in counted]
    joints = dict(joint_draws(choices)) if JOINT in methods else {}
    taken = counted | {choice for covered in joints.values() for choice in covered}
    forest, states = (SUMMING in methods and summable(choices)) or (None, [])
    censored = list(filter(None, map(censored_values, choices))) if SUMMING in methods else []
    grouping = Grouping(
        graph,
        choices,
        {
            c: joint.pattern.size > LARGEST_BLOCK // 2
            for joint, covered in joints.items()
            for c in covered
        },
        forest,
        censored,
    )
    moves: list[Move] = [*collapsed, *joints, *(grouping.blocks() if TUNED in methods else ())]
    taken |= {values.choice for values in censored if values in grouping.summed}
    if any(isinstance(summed, DiscreteStates) for summed in grouping.summed):
        taken.update(states)
    elif forest and forest.branches:
        taken.update(states)
        moves.insert(0, DiscreteStates(forest))
    for move in plain:
        if move not in taken:
            moves += (
                _without(move, grouping.replaced[move]) if move in grouping.replaced else [move]
            )
    if INTERWEAVING in methods:
        latent = {choice.footprint.draw for choice in choices}
        apart = [choice for choice in choices if not _with_effects(choice, joints)]
        moves += filter(None, (non_centred(choice, latent) for choice in apart))
        for parameter, effects in permutations(choices, 2):
            together = any(parameter in group and effects in group for group in joints.values())
            moves += rebalancings(parameter, effects, shifts=not together)
    return moves


def _without(choice: Choice, members: Sequence[Ints]) -> list[Choice]:
    near = choice.footprint
    rows = np.delete(near.rows, np.concatenate(members))
    if not len(rows):
        return []
    footprint = Reach(near.graph, near.draw, search_actions(near.graph)).footprint(rows)
    return [replace(choice, footprint=footprint, example=footprint)]


def _with_effects(choice: Choice, joints: Collection[JointGaussian]) -> bool:
    """Whether a parameter is already drawn together with some of its children."""
    children = {touch.relation for touch in choice.footprint.children}
    blocks = ({draw for draw, _ in joint.pieces} for joint in joints)
    return any(choice.footprint.draw in block and block & children for block in blocks)
