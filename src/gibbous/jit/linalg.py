"""Staged vectors and matrices, and the algorithms on them that need no branch on a value."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from gibbous.jit import elementary
from gibbous.jit.control import every, loop, total, when
from gibbous.jit.memory import Cell, scratch
from gibbous.jit.values import FLOAT, Operand, Value, intrinsic, stage, where

SYMMETRY_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class Array:
    """Elements given by a function of their index. `capacity` bounds a shape that varies."""

    shape: tuple[Operand, ...]
    capacity: tuple[int, ...]
    element: Callable[..., Value]
    lanes: int = 1

    @property
    def length(self) -> Operand:
        return self.shape[0]

    def __getitem__(self, index: Operand | tuple[Operand, ...]) -> Value:
        return self.element(*index) if isinstance(index, tuple) else self.element(index)

    def vector(self, element: Callable[[Value], Operand], lanes: int = 1) -> Buffer:
        """A stored vector as long as this array's first axis."""
        return Buffer(self.shape[:1], self.capacity[:1], max(lanes, self.lanes)).fill(element)

    def square(self, element: Callable[[Value, Value], Operand], lanes: int = 1) -> Buffer:
        """A stored square matrix with as many rows as this array."""
        shape, capacity = self.shape[:1] * 2, self.capacity[:1] * 2
        return Buffer(shape, capacity, max(lanes, self.lanes)).fill(element)


class Buffer(Array):
    """An array in scratch memory."""

    def __init__(self, shape: tuple[Operand, ...], capacity: tuple[int, ...], lanes: int = 1):
        self.memory = scratch(math.prod(capacity), FLOAT, lanes)
        super().__init__(shape, capacity, lambda *index: self.memory[self._offset(index)], lanes)

    def _offset(self, index: tuple[Operand, ...]) -> Operand:
        return index[0] if len(index) == 1 else index[0] * self.capacity[1] + index[1]

    def __setitem__(self, index: Operand | tuple[Operand, ...], value: Operand) -> None:
        self.memory[self._offset(index if isinstance(index, tuple) else (index,))] = value

    def fill(self, element: Callable[..., Operand]) -> Buffer:
        for_each(self.shape, lambda *index: self.__setitem__(index, element(*index)))
        return self

    def add(self, element: Callable[..., Operand]) -> None:
        self.fill(lambda *index: self[index] + element(*index))


def for_each(shape: tuple[Operand, ...], visit: Callable[..., None], *outer: Value) -> None:
    """Visit every index of a shape, the last fastest."""
    if not shape:
        visit(*outer)
        return
    with loop(0, shape[0]) as i:
        for_each(shape[1:], visit, *outer, i)


def is_symmetric(matrix: Array) -> Value:
    def mirrored(i: Value, j: Value) -> Value:
        scale = intrinsic("sqrt", abs(matrix[i, i] * matrix[j, j]))
        return abs(matrix[i, j] - matrix[j, i]) <= SYMMETRY_TOLERANCE * scale

    return every(matrix.length, lambda i: every(i, lambda j: mirrored(i, j)))


def cholesky(matrix: Array) -> Buffer:
    """Lower-triangular L with L L' = matrix; NaN unless that is positive definite.

    Only the lower triangles are read and written.
    """
    factor = Buffer(matrix.shape, matrix.capacity, matrix.lanes)
    with loop(0, matrix.length) as j:
        pivot = matrix[j, j] - total(j, lambda k: factor[j, k] * factor[j, k])
        factor[j, j] = root = intrinsic("sqrt", where(pivot > 0, pivot, math.nan))
        reciprocal = 1 / root
        with loop(j + 1, matrix.length) as i:
            rest = matrix[i, j] - total(j, lambda k: factor[i, k] * factor[j, k])
            factor[i, j] = rest * reciprocal
    return factor


def log_determinant(matrix: Array) -> Value:
    """NaN unless the matrix is symmetric and positive definite."""
    factor = cholesky(matrix)
    result = 2 * total(matrix.length, lambda i: elementary.log(factor[i, i]))
    return where(is_symmetric(matrix), result, math.nan)


def solve_lower(factor: Array, vector: Buffer) -> None:
    """Replace b by the x with L x = b."""
    with loop(0, vector.length) as i:
        vector[i] = (vector[i] - total(i, lambda k: factor[i, k] * vector[k])) / factor[i, i]


def solve_upper(factor: Array, vector: Buffer) -> None:
    """Replace b by the x with L' x = b."""
    with loop(0, vector.length) as step:
        i = vector.length - 1 - step
        later = total(vector.length, lambda k: factor[k, i] * vector[k], start=i + 1)
        vector[i] = (vector[i] - later) / factor[i, i]


def invert_lower(factor: Array) -> Buffer:
    """The lower triangle of the inverse of a lower-triangular matrix."""
    result = Buffer(factor.shape, factor.capacity, factor.lanes)
    with loop(0, factor.length) as i:
        result[i, i] = reciprocal = 1 / factor[i, i]
        with loop(0, i) as j:
            result[i, j] = -reciprocal * total(i, lambda k: factor[i, k] * result[k, j], start=j)
    return result


def inverse(matrix: Array) -> Buffer:
    """NaN unless the matrix is symmetric and positive definite."""
    half, symmetric = invert_lower(cholesky(matrix)), is_symmetric(matrix)
    result = Buffer(matrix.shape, matrix.capacity, matrix.lanes)
    with loop(0, matrix.length) as i, loop(0, i + 1) as j:
        entry = total(matrix.length, lambda k: half[k, i] * half[k, j], start=i)
        result[i, j] = result[j, i] = where(symmetric, entry, math.nan)
    return result


def quadratic_form(matrix: Array, vector: Array) -> Value:
    count = vector.length
    return total(count, lambda i: vector[i] * total(count, lambda j: matrix[i, j] * vector[j]))


def sort_together(keys: Buffer, tags: Buffer) -> None:
    """Sort by key and then by tag, with Batcher's merge-exchange network.

    The comparisons do not depend on the values, so each lane is sorted on its own.
    """
    rounds = max(1, (keys.capacity[0] - 1).bit_length())

    def exchange(i: Value, j: Value) -> None:
        swap = (keys[i] > keys[j]) | ((keys[i] == keys[j]) & (tags[i] > tags[j]))
        for array in (keys, tags):
            array[i], array[j] = where(swap, array[j], array[i]), where(swap, array[i], array[j])

    with loop(0, rounds) as outer:
        bit = stage(1 << (rounds - 1)) >> outer
        distance, wanted = Cell(bit), Cell(0)
        with loop(0, outer + 1) as inner:
            with loop(0, keys.length - distance.get()) as i, when((i & bit) == wanted.get()):
                exchange(i, i + distance.get())
            distance.set((stage(1 << (rounds - 1)) >> inner) - bit)
            wanted.set(bit)
