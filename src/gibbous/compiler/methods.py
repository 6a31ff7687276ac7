"""Which methods that move many nodes at once a model gets."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Sequence

from gibbous.errors import GibbousWarning, did_you_mean
from gibbous.graph.dependencies import Graph
from gibbous.updates.moves import Move

METHODS: tuple[str, ...] = ()


def warn_of_unknown(names: Collection[str]) -> None:
    for name in names:
        if name not in METHODS:
            hint = did_you_mean(name, METHODS) or f"The methods are {', '.join(METHODS)}."
            message = f"there is no method called {name!r} to switch off. {hint}"
            warnings.warn(message, GibbousWarning, stacklevel=4)


def improve(graph: Graph, plain: Sequence[Move], methods: Collection[str]) -> list[Move]:
    """The moves of a sweep, given those that would update one node at a time."""
    return list(plain)
