"""Initial values, however they are given, as a mapping for each chain."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gibbous.errors import GibbousError
from gibbous.formats.inputs import read_values


def initial_values(
    inits: Any,
    generators: Sequence[np.random.Generator],
    read: Callable[[Any, str], Mapping[str, Any]] = read_values,
) -> list[Mapping[str, Any]]:
    if not isinstance(inits, list | tuple):
        if not callable(inits):
            return [read(inits, "initial values")] * len(generators)
        inits = [inits] * len(generators)
    if len(inits) != len(generators):
        raise GibbousError(
            f"there are {len(inits)} sets of initial values for {len(generators)} chains",
            fix="Give one set for each chain, or a single set for all.",
        )
    return [
        read(_called(given, generator) if callable(given) else given, "initial values")
        for given, generator in zip(inits, generators, strict=True)
    ]


def _called(function: Callable[..., Any], generator: np.random.Generator) -> Any:
    try:
        return function(generator)
    except Exception as error:
        problem = f"the function inits(rng) failed: {type(error).__name__}: {error}"
        raise GibbousError(problem) from error
