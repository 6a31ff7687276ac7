"""The few functions of R that build values in a dump. Arrays are filled column by column."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from gibbous import limits
from gibbous.arrays import Floats, Ints


@dataclass(frozen=True)
class Text:
    strings: tuple[str, ...]


@dataclass(frozen=True)
class List:
    """A list or a data frame. An entry without a name has an empty one."""

    entries: Arguments


RValue: TypeAlias = Floats | Text | List
Arguments: TypeAlias = list[tuple[str, RValue]]

_ONE = np.ones(1)
_MEANINGFUL = {"", ".Data", ".Dim", "dim", ".Names", "names"}


def is_ignored(function: str, argument: str) -> bool:
    """Whether an argument, such as labels or a class, has no bearing on the numbers."""
    if function == "structure":
        return argument not in _MEANINGFUL
    return function in ("matrix", "array") and argument == "dimnames"


class Builder:
    """Its methods raise ValueError, with a message for the user."""

    def __init__(self) -> None:
        self._generated = 0.0
        self._general: dict[str, Callable[[Arguments], RValue]] = {
            "c": _concatenate,
            "structure": _structure,
            "list": List,
            "character": lambda _: Text(()),
        }
        self._numeric: dict[str, Callable[..., Floats]] = {
            **dict.fromkeys(("as.numeric", "as.double", "as.vector"), _flat),
            **dict.fromkeys(("numeric", "double", "integer", "logical"), self._zeros),
            "as.integer": lambda x: np.trunc(_flat(x)),
            "rep": self._repeat,
            "matrix": self._matrix,
            "array": self._array,
        }

    def knows(self, name: str) -> bool:
        return name in self._general or name in self._numeric

    def call(self, name: str, arguments: Arguments) -> RValue:
        if name in self._general:
            return self._general[name](arguments)
        function = self._numeric[name]
        signature = inspect.signature(function)
        # As in R, arguments without names fill the places that the named ones leave.
        named = {key: value for key, value in arguments if key}
        places = [place for place in signature.parameters if place not in named]
        named |= zip(places, (value for key, value in arguments if not key), strict=False)
        needed = {p.name for p in signature.parameters.values() if p.default is p.empty}
        if len(named) < len(arguments) or not needed <= set(named) <= set(signature.parameters):
            raise ValueError(f"in data, {name}() takes {', '.join(signature.parameters)}")
        return function(**{key: _numbers(value, name) for key, value in named.items()})

    def range(self, first: float, last: float) -> Floats:
        self._reserve(abs(last - first) + 1)
        return first + math.copysign(1, last - first) * np.arange(int(abs(last - first)) + 1)

    def _reserve(self, size: float) -> None:
        self._generated += size
        if not self._generated <= limits.ELEMENTS:
            raise ValueError(f"the data would be past the limit of {limits.ELEMENTS:,} elements")

    def _zeros(self, length: Floats | None = None) -> Floats:
        return np.empty(0) if length is None else self._repeat(np.zeros(1), length)

    def _repeat(self, x: Floats, times: Floats = _ONE, each: Floats = _ONE) -> Floats:
        self._reserve(x.size * _count(each))
        values, counts = np.repeat(_flat(x), _count(each)), _counts(times)
        if len(counts) == 1:
            self._reserve(values.size * int(counts[0]))
            return np.tile(values, counts[0])
        if len(counts) != values.size:
            raise ValueError(f"rep() has {values.size} values, but {len(counts)} counts")
        self._reserve(int(counts.sum()))
        return np.repeat(values, counts)

    def _array(self, data: Floats, dim: Floats) -> Floats:
        if data.size == 1:
            size = math.prod(map(float, _counts(dim)))
            self._reserve(size)
            data = np.full(int(size), data.item())
        return _shaped(data, dim)

    def _matrix(
        self,
        data: Floats,
        nrow: Floats | None = None,
        ncol: Floats | None = None,
        byrow: Floats | None = None,
    ) -> Floats:
        columns = 1 if ncol is None else _count(ncol)
        rows = math.ceil(data.size / max(columns, 1)) if nrow is None else _count(nrow)
        if ncol is None:
            columns = math.ceil(data.size / max(rows, 1))
        if byrow is not None and _count(byrow):
            return self._array(data, np.array([columns, rows], float)).T
        return self._array(data, np.array([rows, columns], float))


def _numbers(value: RValue, function: str) -> Floats:
    if isinstance(value, Text | List):
        raise ValueError(f"{function}() needs numbers here, not text or a list")
    return value


def _flat(x: Floats) -> Floats:
    return x.ravel(order="F")


def _counts(values: Floats) -> Ints:
    flat = _flat(values)
    wrong = ~((flat >= 0) & (flat <= limits.ELEMENTS) & (flat == np.floor(flat)))
    if wrong.any():
        raise ValueError(
            f"a size must be a whole number from 0 to {limits.ELEMENTS:,}, not {flat[wrong][0]:g}"
        )
    return flat.astype(np.int64)


def _count(value: Floats) -> int:
    if value.size != 1:
        raise ValueError(f"expected one number as a size, found {value.size}")
    return int(_counts(value)[0])


def _concatenate(arguments: Arguments) -> RValue:
    parts = [value for _, value in arguments]
    if texts := [part for part in parts if isinstance(part, Text)]:
        return Text(tuple(string for text in texts for string in text.strings))
    return np.concatenate([np.empty(0), *(_flat(_numbers(part, "c")) for part in parts)])


def _structure(arguments: Arguments) -> RValue:
    contents = [value for key, value in arguments if key in ("", ".Data")]
    if len(contents) != 1:
        raise ValueError("structure() takes one value, and attributes such as .Dim = c(2, 3)")
    value, attributes = contents[0], dict(arguments)
    names = attributes.get(".Names", attributes.get("names"))
    shape = attributes.get(".Dim", attributes.get("dim"))
    if isinstance(value, List) and isinstance(names, Text):
        if len(names.strings) != len(value.entries):
            raise ValueError(f"{len(value.entries)} entries have {len(names.strings)} names")
        return List(list(zip(names.strings, (entry for _, entry in value.entries), strict=True)))
    if isinstance(value, Text | List) or shape is None:
        return value
    return _shaped(value, _numbers(shape, "structure"))


def _shaped(values: Floats, extents: Floats) -> Floats:
    shape = [int(extent) for extent in _counts(extents)]
    if not shape:
        return values
    if math.prod(shape) != values.size:
        raise ValueError(f"{values.size} values do not fit {' x '.join(map(str, shape))} places")
    return _flat(values).reshape(shape, order="F")
