"""NumPy's rules of indexing, where an index may be one of the model's variables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gibbous.errors import GibbousError
from gibbous.modelling.expressions import Expr, Labels, as_expr, broadcast_shape, element_of
from gibbous.modelling.writer import Index, Writer
from gibbous.program.syntax import Expression


class BadIndex(GibbousError, IndexError):
    pass


def getitem(value: Any, key: Any) -> Expr:
    x = as_expr(value)
    keys = _one_per_axis(x, key if isinstance(key, tuple) else (key,))
    axes = iter(range(x.ndim))
    # Each entry is (axis of x, a range or an array of positions); a new axis is (None, range(1)).
    entries: list[tuple[int | None, range | Expr]] = []
    for part in keys:
        axis = None if part is None else next(axes)
        if axis is None:
            entries.append((None, range(1)))
        elif isinstance(part, slice):
            entries.append((axis, range(x.shape[axis])[part]))
        else:
            entries.append((axis, _positions(part, x.shape[axis], x._labels[axis])))
    gathers = [k for k, (_, part) in enumerate(entries) if isinstance(part, Expr)]
    gathered = broadcast_shape(*(part.shape for _, part in entries if isinstance(part, Expr)))
    sliced = [(axis, part) for axis, part in entries if isinstance(part, range)]
    # The gathered axes stand where their indices did if those are adjacent, and otherwise first.
    place = gathers[0] if gathers and gathers[-1] - gathers[0] == len(gathers) - 1 else 0

    def arranged(of_slices: Sequence[Any], of_gathered: Any) -> list[Any]:
        return [*of_slices[:place], *of_gathered, *of_slices[place:]]

    def element(writer: Writer, index: Index) -> Expression:
        shared = index[place : place + len(gathered)]
        own = iter([*index[:place], *index[place + len(gathered) :]])
        inner = [
            element_of(writer, part, shared)
            if isinstance(part, Expr)
            else writer.shifted(next(own), part.start, part.step)
            for _, part in entries
        ]
        kept = [part for part, (axis, _) in zip(inner, entries, strict=True) if axis is not None]
        return x._element(writer, kept)

    shape = tuple(arranged([len(part) for _, part in sliced], gathered))
    if 0 in shape:
        raise BadIndex(f"this index selects nothing from an array of shape {x.shape}")
    strided = [axis is not None and part.step == 1 and x._strided[axis] for axis, part in sliced]
    labels = [None if axis is None else _sliced(x._labels[axis], part) for axis, part in sliced]
    return Expr(
        shape,
        element,
        arranged(strided, [False] * len(gathered)),
        x._operations * max([1, *(p._operations for _, p in entries if isinstance(p, Expr))]),
        arranged(labels, [None] * len(gathered)),
    )


def _sliced(labels: Labels, positions: range) -> Labels:
    return labels and tuple(labels[k] for k in positions)


def _one_per_axis(x: Expr, keys: tuple[Any, ...]) -> list[Any]:
    used = sum(key is not None and key is not Ellipsis for key in keys)
    if used > x.ndim:
        raise BadIndex(f"{used} indices are too many for an array of shape {x.shape}")
    gap = next((k for k, key in enumerate(keys) if key is Ellipsis), len(keys))
    return [*keys[:gap], *[slice(None)] * (x.ndim - used), *keys[gap + 1 :]]


def _positions(key: Any, extent: int, labels: Labels) -> Expr:
    """Whole numbers are positions and text is labels, as are the values of a pandas category."""
    if isinstance(key, Expr):
        return as_expr(key)
    array, stem = np.asarray(key), getattr(key, "name", None)
    if array.dtype.kind in "OUS" or str(getattr(key, "dtype", "")) == "category":
        array = _look_up(array, labels)
    elif array.dtype.kind == "b":
        if array.shape != (extent,):
            raise BadIndex(f"a mask of shape {array.shape} does not fit an axis of length {extent}")
        array = np.flatnonzero(array)
    elif array.dtype.kind not in "iuf" or np.any(array != np.floor(array)):
        raise BadIndex("an index must be made of whole numbers, labels or booleans")
    if (wrong := (array < -extent) | (array >= extent)).any():
        raise BadIndex(
            f"index {array[wrong].flat[0]:g} is out of range for an axis of length {extent}",
            fix="Indices start at 0.",
        )
    return as_expr(array % extent, stem)


def _look_up(array: Any, labels: Labels) -> Any:
    if labels is None:
        raise BadIndex(
            "labels can index only an axis that has them",
            fix="Give the model dims={name: labels}, and the variable dims=name.",
        )
    positions = {label: k for k, label in enumerate(labels)}
    if unknown := [label for label in array.ravel().tolist() if label not in positions]:
        raise BadIndex(f"{unknown[0]!r} is not among the labels of this axis: {labels!r:.200}")
    return np.array([positions[label] for label in array.ravel().tolist()]).reshape(array.shape)
