"""Functions of whole vectors and matrices that cannot be written element by element."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gibbous import jit
from gibbous.arrays import Floats
from gibbous.jit import Value, linalg
from gibbous.jit.linalg import Array, Buffer


@dataclass(frozen=True)
class ArrayFunction:
    """Shapes are spelt with a letter for each axis: "nn" is a square matrix, "" a scalar.

    `on_arrays` raises ValueError, with the reason, where `staged` gives NaN.
    """

    parameters: dict[str, str]
    result: str
    on_arrays: Callable[..., Any]
    staged: Callable[..., Array | Value]


def definiteness_problem(matrix: Floats) -> str:
    """Why the matrix is not symmetric and positive definite, or nothing."""
    if not np.isfinite(matrix).all():
        return "has entries that are not finite"
    scale = np.sqrt(np.abs(np.outer(matrix.diagonal(), matrix.diagonal())))
    lopsided = np.argwhere(np.abs(matrix - matrix.T) > linalg.SYMMETRY_TOLERANCE * scale)
    if len(lopsided):
        i, j = lopsided[0]
        return (
            f"is not symmetric: [{i + 1},{j + 1}] is {matrix[i, j]:g} "
            f"and [{j + 1},{i + 1}] is {matrix[j, i]:g}"
        )
    smallest = np.linalg.eigvalsh(matrix)[0]
    if smallest <= 0:
        return f"is not positive definite: its smallest eigenvalue is {smallest:g}"
    return ""


def _definite(matrix: Floats) -> Floats:
    if problem := definiteness_problem(matrix):
        raise ValueError(f"the matrix {problem}")
    return matrix


def _symmetric_inverse(matrix: Floats) -> Floats:
    inverse = np.linalg.inv(_definite(matrix))
    return (inverse + inverse.T) / 2


def _sorted(vector: Array) -> tuple[Buffer, Buffer]:
    keys, positions = vector.vector(lambda k: vector[k]), vector.vector(lambda k: k + 1)
    linalg.sort_together(keys, positions)
    return keys, positions


def _rank(vector: Array) -> Array:
    order, ranks = _sorted(vector)[1], vector.vector(lambda k: k + 1)
    linalg.sort_together(order, ranks)
    return ranks


def _interpolate(x: Value, knots: Array, heights: Array) -> Value:
    def climb(k: Value) -> Value:
        width = knots[k + 1] - knots[k]
        covered = jit.at_most(jit.at_least((x - knots[k]) / width, 0.0), 1.0)
        return jit.where(width > 0, covered * (heights[k + 1] - heights[k]), math.nan)

    return heights[0] + jit.total(knots.length - 1, climb)


def _interpolate_arrays(x: Floats, knots: Floats, heights: Floats) -> Any:
    if (np.diff(knots) <= 0).any():
        raise ValueError("the x values must increase")
    return np.interp(x, knots, heights)


def _order(vector: Floats) -> Any:
    return np.argsort(vector, kind="stable") + 1


ARRAY_FUNCTIONS = {
    "inverse": ArrayFunction({"matrix": "nn"}, "nn", _symmetric_inverse, linalg.inverse),
    "logdet": ArrayFunction(
        {"matrix": "nn"}, "", lambda a: np.linalg.slogdet(_definite(a))[1], linalg.log_determinant
    ),
    "sort": ArrayFunction({"vector": "n"}, "n", np.sort, lambda v: _sorted(v)[0]),
    "order": ArrayFunction({"vector": "n"}, "n", _order, lambda v: _sorted(v)[1]),
    "rank": ArrayFunction({"vector": "n"}, "n", lambda v: _order(_order(v)), _rank),
    "interp.lin": ArrayFunction(
        {"x": "", "xs": "n", "ys": "n"}, "", _interpolate_arrays, _interpolate
    ),
}
