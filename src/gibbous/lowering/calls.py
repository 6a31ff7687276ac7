"""Calls of functions, once their arguments are lowered."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce

import numpy as np

from gibbous import limits
from gibbous.arrays import Ints, distinct, offsets, spread, take, whole
from gibbous.distributions import DISTRIBUTIONS
from gibbous.errors import did_you_mean
from gibbous.functions import ops
from gibbous.functions.array import ARRAY_FUNCTIONS, ArrayFunction
from gibbous.functions.ops import Op
from gibbous.functions.scalar import SCALAR_FUNCTIONS, ScalarFunction
from gibbous.graph.relations import ArrayCall
from gibbous.graph.terms import Known, Read, Term, as_term, columns_in, numbers_at
from gibbous.lowering import reductions
from gibbous.lowering.scope import (
    Lowered,
    Scope,
    Shape,
    Tensor,
    as_tensor,
    describe,
    first_difference,
    row_major_axes,
    shape_of,
    squeezed,
)
from gibbous.lowering.subscripts import fixed_whole, listing, run
from gibbous.program.printing import applied, number, phrase
from gibbous.program.syntax import Call

_RANKS = ("a scalar", "a vector", "a square matrix")
_ELSEWHERE = {"expit": "ilogit", "lgamma": "loggam", "solve": "inverse", "floor": "trunc"}


def check_known(scope: Scope, call: Call) -> None:
    names = [*SCALAR_FUNCTIONS, *ARRAY_FUNCTIONS, *_STRUCTURAL]
    if call.name in names:
        return
    if call.name in DISTRIBUTIONS:
        scope.fail(f"{call.name} is a distribution, not a function", call.span, "Did you mean ~ ?")
    hint = did_you_mean(_ELSEWHERE.get(call.name, call.name) + " ", names)
    scope.fail(f"there is no function called {call.name}", call.span, hint)


def check_count(scope: Scope, call: Call, parameters: Sequence[str]) -> None:
    if len(call.arguments) != len(parameters) and "..." not in parameters:
        scope.fail(
            f"{call.name}({', '.join(parameters)}) takes {len(parameters)} "
            f"argument{'s' * (len(parameters) > 1)}, not {len(call.arguments)}",
            call.span,
        )


def apply(scope: Scope, call: Call, arguments: Sequence[Lowered]) -> Lowered:
    if call.name in SCALAR_FUNCTIONS:
        return _elementwise(scope, call, SCALAR_FUNCTIONS[call.name], arguments)
    if call.name in ARRAY_FUNCTIONS:
        return _array_call(scope, call, ARRAY_FUNCTIONS[call.name], arguments)
    parameters, build = _STRUCTURAL[call.name]
    check_count(scope, call, parameters.split())
    result = build(scope, call, *arguments)
    if isinstance(result, Known) and np.isnan(result.values).any() and not scope.forgiving:
        row = int(np.argmax(np.isnan(result.values)))
        scope.fail(f"{phrase(call).text} is undefined", call.span, instance=row)
    return result


def conform(
    scope: Scope, call: Call, parameters: Mapping[str, str], arguments: Sequence[Lowered]
) -> tuple[tuple[Term, ...], dict[str, Ints]]:
    """Arguments as scalars and boxes of the declared shapes, and each axis letter's extent."""
    check_count(scope, call, list(parameters))
    terms, extents = list[Term](), dict[str, Ints]()
    for (name, letters), value, written in zip(
        parameters.items(), arguments, call.arguments, strict=True
    ):
        tensor, what = as_tensor(value, len(letters)), f"the {name} of {call.name}"
        if len(tensor.shape) != len(letters):
            scope.fail(
                f"{what} must be {_RANKS[len(letters)]}, not {describe(tensor.shape)}",
                written.span,
                "" if letters else "Distributions are not vectorised: use a loop and a subscript.",
            )
        wanted = tuple(
            extents.setdefault(*pair) for pair in zip(letters, tensor.shape, strict=True)
        )
        if (row := first_difference(wanted, tensor.shape)) is not None:
            problem = f"{what} must be {describe(wanted, row)}, not {describe(tensor.shape, row)}"
            scope.fail(problem, written.span, instance=row)
        if np.any(tensor.size == 0):
            scope.fail(f"{what} is empty", written.span, instance=int(np.argmin(tensor.size)))
        if len(letters) == 2 and wanted[0].max() > limits.MATRIX_SIDE:
            scope.fail(f"a matrix may have at most {limits.MATRIX_SIDE:,} rows here", written.span)
        terms.append(value if isinstance(value, Term) and not letters else scope.stored(tensor))
    return tuple(terms), extents


def _same_shapes(scope: Scope, call: Call, a: Shape, b: Shape, shown: Sequence[Lowered]) -> None:
    if (row := first_difference(a, b)) is not None:
        shapes = " and ".join(describe(shape_of(value), row) for value in shown)
        scope.fail(f"{call.name} cannot combine {shapes}", call.span, instance=row)


def _elementwise(
    scope: Scope, call: Call, function: ScalarFunction, arguments: Sequence[Lowered]
) -> Lowered:
    check_count(scope, call, function.parameters)

    def formula(*terms: Term, scalar: bool = False) -> Term:
        result = as_term(function.formula(*terms))
        if isinstance(result, Known) and np.isnan(result.values).any() and not scope.forgiving:
            row = int(np.argmax(np.isnan(result.values)))
            values = [number(float(numbers_at(term, row, scope.store.values))) for term in terms]
            problem = f"{phrase(call).text} is undefined: it is {applied(call.name, values).text}"
            scope.fail(problem, call.span, instance=row if scalar else None)
        return result

    arrays = [value for value in arguments if isinstance(value, Tensor)]
    if not arrays:
        return formula(*(value for value in arguments if isinstance(value, Term)), scalar=True)
    for other in arrays[1:]:
        _same_shapes(scope, call, arrays[0].shape, other.shape, [arrays[0], other])
    return reductions.mapped(formula, [as_tensor(value) for value in arguments])


def _array_call(
    scope: Scope, call: Call, function: ArrayFunction, arguments: Sequence[Lowered]
) -> Lowered:
    terms, extents = conform(scope, call, function.parameters, arguments)
    first, kind = distinct([column for term in terms for column in columns_in(term)], scope.count)
    shape = tuple(extents[letter] for letter in function.result)
    sizes = spread(math.prod(take(extent, first) for extent in shape), len(first))
    scope.check_size(sizes, len(first))
    starts = offsets(sizes) + scope.store.allocate(int(sizes.sum()))
    result = Read(whole(starts[kind]), row_major_axes(shape))
    relation = ArrayCall(scope.origin, scope.count, result, terms, function).take(first)
    if not _fold(scope, call, relation):
        scope.workshop.relations.append(relation)
    return squeezed(scope.view(result))


def _fold(scope: Scope, call: Call, relation: ArrayCall) -> bool:
    """Compute the results now, if the arguments are all known."""
    values = scope.store.values
    if any(r.picks or np.isnan(values[r.cells(relation.count)[1]]).any() for r in relation.reads):
        return False
    for row in range(relation.count):
        try:
            result = relation.function.on_arrays(
                *(numbers_at(t, row, values) for t in relation.inputs)
            )
        except ValueError as error:
            problem = f"{phrase(call).text} is undefined{relation.origin.when(row)}: {error}"
            scope.fail(problem, call.span)
        start = int(spread(relation.target.base, relation.count)[row])
        values[start : start + np.size(result)] = np.ravel(result)
    return True


def _range(scope: Scope, call: Call, *ends: Lowered) -> Lowered:
    bounds = []
    for end, written in zip(ends, call.arguments, strict=True):
        if isinstance(end, Tensor):
            scope.fail(f"a range cannot end at {describe(end.shape)}", written.span)
        bounds.append(fixed_whole(scope, end, written, "the end of a range"))
    length = whole(np.maximum(bounds[1] - bounds[0] + 1, 0))
    return Known(bounds[0]) if np.all(length == 1) else run(bounds[0], length)


def _reduce(op: Op, scope: Scope, call: Call, *values: Lowered) -> Term:
    return reduce(op, (reductions.reduction(scope, op, value) for value in values))


def _inner_product(scope: Scope, call: Call, a: Lowered, b: Lowered) -> Lowered:
    left, right = as_tensor(a, 1), as_tensor(b, 1)
    _same_shapes(scope, call, (left.size,), (right.size,), [a, b])
    return reductions.inner_product(scope, left, right)


def _matrix_product(scope: Scope, call: Call, a: Lowered, b: Lowered) -> Lowered:
    """A vector is a row on the left and a column on the right."""
    left, right = as_tensor(a, 1), as_tensor(b, 1)
    inner = right.shape[:1] if max(len(left.shape), len(right.shape)) <= 2 else ()
    _same_shapes(scope, call, left.shape[-1:], inner, [a, b])
    if len(left.shape) == len(right.shape) == 1:
        return reductions.inner_product(scope, left, right)
    row = Tensor((whole(1), *left.shape), lambda rows, i: left.at(rows, i[1:]), left.keys)
    column = Tensor((*right.shape, whole(1)), lambda rows, i: right.at(rows, i[:1]), right.keys)
    return reductions.matrix_product(
        scope, row if len(left.shape) == 1 else left, column if len(right.shape) == 1 else right
    )


def _transpose(scope: Scope, call: Call, value: Lowered) -> Lowered:
    if not isinstance(value, Tensor) or len(value.shape) == 1:
        return value
    if len(value.shape) > 2:
        scope.fail(f"t() needs a matrix, not {describe(value.shape)}", call.span)
    return Tensor(value.shape[::-1], lambda rows, i: value.at(rows, i[::-1]), value.keys)


def concatenate(scope: Scope, call: Call, *values: Lowered) -> Lowered:
    parts = [as_tensor(value, 1).flattened() for value in values]
    first, kind = distinct([key for p in parts for key in (*p.keys, *p.shape)], scope.count)
    length = sum((part.size for part in parts), np.asarray(0))
    sizes = spread(take(np.asarray(length), first), len(first))
    scope.check_size(sizes, len(first))
    starts = offsets(sizes)[:-1] + scope.store.allocate(int(sizes.sum()))
    filled = starts
    for part in parts:
        slot, position = scope.unroll(take(part.size, first), len(first))
        if len(slot):
            scope.assign(filled[slot] + position, part.at(first[slot], [position]), first[slot])
        filled = filled + take(part.size, first)
    return squeezed(scope.view(Read(whole(starts[kind]), row_major_axes((whole(length),)))))


def _repeat(scope: Scope, call: Call, value: Lowered, times: Lowered) -> Lowered:
    """A scalar count repeats the whole vector, and a vector of counts each element."""
    vector, role = as_tensor(value, 1).flattened(), "a number of repeats"
    instances, positions, counts = listing(scope, as_tensor(times, 1), call.arguments[1], role)
    if (counts < 0).any():
        scope.fail(f"{role} cannot be negative", call.arguments[1].span)
    if isinstance(times, Term):
        scope.check_size(vector.size * counts, scope.count)
        return squeezed(
            Tensor(
                (whole(vector.size * counts),),
                lambda rows, i: vector.at(rows, [i[0] % take(vector.size, rows)]),
                [*vector.keys, vector.size],
            )
        )
    _same_shapes(scope, call, vector.shape, times.shape, [value, times])
    sources = positions[scope.unroll(counts, len(counts))[0]]
    lengths = np.bincount(instances, counts, scope.count).astype(np.int32)
    starts = offsets(lengths)[:-1]

    def at(rows: Ints | None, index: Sequence[Ints]) -> Term:
        return vector.at(rows, [sources[take(starts, rows) + index[0]]])

    return squeezed(Tensor((whole(lengths),), at, [*vector.keys, *times.keys]))


def _dimensions(scope: Scope, call: Call, value: Lowered) -> Lowered:
    return concatenate(scope, call, *map(Known, as_tensor(value, 1).shape))


_STRUCTURAL: dict[str, tuple[str, Callable[..., Lowered]]] = {
    ":": ("from to", _range),
    "sum": ("...", partial(_reduce, ops.add)),
    "prod": ("...", partial(_reduce, ops.times)),
    "min": ("...", partial(_reduce, ops.minimum)),
    "max": ("...", partial(_reduce, ops.maximum)),
    "mean": ("x", lambda scope, _, x: reductions.mean(scope, x)),
    "sd": ("x", lambda scope, _, x: reductions.standard_deviation(scope, x)),
    "inprod": ("x y", _inner_product),
    "%*%": ("x y", _matrix_product),
    "t": ("matrix", _transpose),
    "c": ("...", concatenate),
    "rep": ("x times", _repeat),
    "length": ("x", lambda scope, _, x: Known(as_tensor(x).size)),
    "dim": ("x", _dimensions),
}
