"""Sums, products and extremes of arrays, and the functions that are built from them.

A short reduction is written out. A long one becomes a tree of stored partial results, so that
changing one of n elements recomputes about log n nodes, and no rounding error accumulates.
Instances that reduce the same elements share one result.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from gibbous.arrays import Ints, distinct, offsets, selection, spread, take, whole
from gibbous.functions import ops
from gibbous.functions.ops import Op
from gibbous.graph.terms import Known, Read, Term, at_rows
from gibbous.lowering.scope import Lowered, Scope, Tensor, as_tensor, row_major_axes, squeezed

WRITTEN_OUT = 16  # the longest reduction that is one expression
BRANCHING = 8

IDENTITIES = {ops.add: 0.0, ops.times: 1.0, ops.minimum: np.inf, ops.maximum: -np.inf}

Elements = Callable[[Ints, Ints], Term]  # of slots and positions
Elementwise = Callable[[Ints | None, Sequence[Term]], Term]  # of instances and their arguments


def reduction(scope: Scope, op: Op, value: Lowered, *, hold: bool = False) -> Term:
    if not isinstance(value, Tensor):
        return value
    first, kind = distinct([*value.keys, *value.shape], scope.count)
    filled = spread(take(value.size, first) > 0, len(first))
    if not filled.any():
        return Known(IDENTITIES[op])
    instances = first[filled]
    lengths = spread(take(value.size, instances), len(instances))
    slots = np.arange(len(instances))

    def elements(slot: Ints, position: Ints) -> Term:
        return value.flat_at(selection(instances[slot], scope.count), position)

    level: Elements = elements
    while lengths.max() > WRITTEN_OUT:
        level, lengths = _partial_results(scope, op, level, lengths, instances)
    term = _written_out(op, level, slots, whole(0), lengths)
    if len(instances) == scope.count and not hold:
        return term
    addresses = scope.hold(term, instances) + np.cumsum(filled) - 1
    addresses[~filled] = scope.hold(Known(IDENTITIES[op]), instances[:1])
    return scope.fetch(addresses[kind])


def _written_out(op: Op, elements: Elements, slots: Ints, start: Ints, lengths: Ints) -> Term:
    def element(k: int) -> Term:
        term = elements(slots, whole(start + np.minimum(k, lengths - 1)))
        result: Term = ops.where(Known(k < lengths), term, IDENTITIES[op])
        return result

    return reduce(op, map(element, range(lengths.max())))


def _partial_results(
    scope: Scope, op: Op, elements: Elements, lengths: Ints, instances: Ints
) -> tuple[Elements, Ints]:
    """The next level of the tree, and its lengths."""
    scope.check_size(lengths, len(lengths))
    branches = -(-lengths // BRANCHING)
    slot, branch = scope.unroll(branches, len(lengths))
    start = branch * BRANCHING
    term = _written_out(op, elements, slot, start, np.minimum(lengths[slot] - start, BRANCHING))
    starts = offsets(branches)
    if isinstance(term, Known):
        return lambda slots, position: at_rows(term, starts[slots] + position), branches
    starts = starts + scope.hold(term, instances[slot], partial_sum=True)
    return lambda slots, position: Read(whole(starts[slots] + position)), branches


def mapped(formula: Elementwise, tensors: Sequence[Tensor]) -> Tensor:
    """A formula applied element by element to arrays of one shape, and to scalars."""

    def at(rows: Ints | None, index: Sequence[Ints]) -> Term:
        return formula(rows, [t.at(rows, index if t.shape else ()) for t in tensors])

    shape = max((t.shape for t in tensors), key=len)
    return Tensor(shape, at, [key for t in tensors for key in t.keys])


def mean(scope: Scope, value: Lowered, *, hold: bool = False) -> Term:
    result: Term = reduction(scope, ops.add, value, hold=hold) / Known(as_tensor(value).size)
    return result


def standard_deviation(scope: Scope, value: Lowered) -> Term:
    tensor, centre = as_tensor(value, 1), as_tensor(mean(scope, value, hold=True))
    squares = mapped(lambda _, pair: ops.square(pair[0] - pair[1]), [tensor, centre])
    result: Term = ops.sqrt(
        reduction(scope, ops.add, squares) / Known(np.maximum(tensor.size - 1, 0))
    )
    return result


def inner_product(scope: Scope, a: Tensor, b: Tensor) -> Term:
    products = mapped(lambda _, pair: ops.times(*pair), [a.flattened(), b.flattened()])
    return reduction(scope, ops.add, products)


def matrix_product(scope: Scope, a: Tensor, b: Tensor) -> Lowered:
    """Of matrices. Each element of the result is an instance of an inner product."""
    shape = (a.shape[0], b.shape[1])
    first, kind = distinct([*a.keys, *b.keys, *a.shape, *b.shape], scope.count)
    sizes = spread(take(np.asarray(shape[0].astype(np.int64) * shape[1]), first), len(first))
    slot, position = scope.unroll(sizes, len(first))
    instances = first[slot]
    row, column = np.divmod(position, take(shape[1], instances))

    def product(cells: Ints | None, index: Sequence[Ints]) -> Term:
        rows = take(instances, cells)
        left, right = (take(row, cells), index[0]), (index[0], take(column, cells))
        result: Term = ops.times(a.at(rows, left), b.at(rows, right))
        return result

    origin = scope.origin.take(instances)
    inner = Scope(scope.workshop, origin, len(slot), scope.forgiving)
    products = Tensor((take(a.shape[1], instances),), product, [np.arange(len(slot))])
    base = scope.hold(reduction(inner, ops.add, products), instances) + offsets(sizes)[kind]
    return squeezed(scope.view(Read(whole(base), row_major_axes(shape))))
