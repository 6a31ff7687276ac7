"""Initial values, however they are given, as a mapping for each chain."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gibbous.errors import GibbousError
from gibbous.formats.inputs import read_sets, read_values
from gibbous.formats.roles import INITS


def initial_values(
    inits: Any,
    generators: Sequence[np.random.Generator],
    read: Callable[[Any, str], Mapping[str, Any]] = read_values,
    array_order: str | None = None,
) -> list[Mapping[str, Any]]:
    """A file may hold a set for each chain, and so counts as a list of its sets."""
    listed = isinstance(inits, list | tuple)
    sets = [one for given in (inits if listed else [inits]) for one in _sets(given, array_order)]
    if not listed and len(sets) == 1:
        if not callable(sets[0]):
            return [read(sets[0], INITS)] * len(generators)
        sets *= len(generators)
    if len(sets) != len(generators):
        raise GibbousError(
            f"there are {len(sets)} sets of initial values for {len(generators)} chains",
            fix="Give one set for each chain, or a single set for all.",
        )
    return [
        read(_called(given, generator) if callable(given) else given, INITS)
        for given, generator in zip(sets, generators, strict=True)
    ]


def _sets(given: Any, array_order: str | None) -> list[Any]:
    if not isinstance(given, str | os.PathLike):
        return [given]
    # Each goes in a list, which tells a reader that its floats were not the user's choice of type.
    return [[values] for values in read_sets(given, array_order)]


def _called(function: Callable[..., Any], generator: np.random.Generator) -> Any:
    try:
        return function(generator)
    except Exception as error:
        problem = f"the function inits(rng) failed: {type(error).__name__}: {error}"
        raise GibbousError(problem) from error
