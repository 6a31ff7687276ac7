"""A model as Python states it: named variables, each with a distribution or a formula."""

from __future__ import annotations

import inspect
import linecache
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import gibbous.modelling.functions  # noqa: F401  (it teaches expressions their functions)
from gibbous.arrays import Floats
from gibbous.dist.base import Distribution
from gibbous.distributions import DISTRIBUTIONS
from gibbous.errors import GibbousError, Source, Span, did_you_mean
from gibbous.formats.inputs import read_values
from gibbous.modelling.expressions import (
    Expr,
    as_expr,
    broadcast_shape,
    define,
    element_of,
    variable,
)
from gibbous.modelling.writer import Writer
from gibbous.program.syntax import Program

Dims = str | Sequence[str | None] | None


@dataclass(frozen=True)
class Entry:
    """A name in the model. `write` adds its statements and data to a program."""

    span: Span
    dims: tuple[str | None, ...]
    write: Callable[[Writer], None]


class Law:
    """A distribution as expressions, with the shapes of one value and of the batch of them."""

    def __init__(self, distribution: Any, name: str) -> None:
        if not isinstance(distribution, Distribution):
            raise GibbousError(
                f"{name} needs a distribution from gb.dist, not {distribution!r:.60}"
            )
        self.name, self.family = distribution._family, DISTRIBUTIONS[distribution._family]
        self.arguments = [as_expr(argument) for argument in distribution._arguments]
        self.bounds = [
            None if b is None else as_expr(b) for b in (distribution._lower, distribution._upper)
        ]
        extents, batches = dict[str, int](), [b.shape for b in self.bounds if b is not None]
        for (role, letters), x in zip(self.family.parameters.items(), self.arguments, strict=True):
            leading = x.ndim - len(letters)
            own = zip(letters, x.shape[max(leading, 0) :], strict=False)
            if leading < 0 or any(extents.setdefault(letter, n) != n for letter, n in own):
                kind = "vector" if len(letters) == 1 else "square matrix"
                raise GibbousError(
                    f"the {role} of {name} must be a {kind} that fits, not of shape {x.shape}"
                )
            batches.append(x.shape[:leading])
        self.event = tuple(extents[letter] for letter in self.family.shape)
        self.shape = (*broadcast_shape(*batches), *self.event)

    def check_fits(self, name: str, shape: tuple[int, ...]) -> None:
        pairs = zip(self.shape[::-1], shape[::-1], strict=False)
        fits = len(self.shape) <= len(shape) and all(own in (1, n) for own, n in pairs)
        if not fits or shape[len(shape) - len(self.event) :] != self.event:
            raise GibbousError(
                f"{name} has shape {shape}, but its distribution has shape {self.shape}"
            )

    def write(
        self, writer: Writer, name: str, shape: tuple[int, ...], steps: range | None = None
    ) -> None:
        """For all of a variable, or for a stretch of its first axis."""
        batch = shape[: len(shape) - len(self.event)]
        loops, index = writer.loops(batch if steps is None else (len(steps), *batch[1:]))
        place = index if steps is None else [writer.shifted(index[0], steps.start), *index[1:]]
        target = writer.reference(name, shape, [*place, *(writer.run(0, n) for n in self.event)])
        ranks = map(len, self.family.parameters.values())
        arguments = (
            element_of(writer, x, index, r) for x, r in zip(self.arguments, ranks, strict=True)
        )
        bounds = (None if b is None else element_of(writer, b, index) for b in self.bounds)
        writer.draw(loops, target, writer.call(self.name, *arguments), *bounds)


class Specification:
    def __init__(self, dims: Mapping[str, Iterable[Any] | int] | None = None) -> None:
        """`dims` names axes, giving each its labels or its length."""
        self._dims = {name: _labels(name, labels) for name, labels in (dims or {}).items()}
        self._entries: dict[str, Entry] = {}

    def random(
        self,
        name: str,
        distribution: Distribution,
        *,
        shape: int | Sequence[int] | None = None,
        dims: Dims = None,
        observed: Any = None,
        right_censored: Any = None,
        left_censored: Any = None,
    ) -> Expr:
        """Add a variable whose elements are independent, given the distribution's parameters.

        Its shape is that of `shape`, `dims` or `observed`, or else of the distribution. NaN in
        `observed` is missing. Where the mask `right_censored` is true, the value is known only to
        be above the observed one; where `left_censored` is, to be at most that.
        """
        law, data = Law(distribution, name), _observations(name, observed)
        size = self._shape(name, shape, dims, data)
        size = law.shape if size is None else size
        law.check_fits(name, size)
        censoring = _censoring(name, law, data, left_censored, right_censored)

        def write(writer: Writer) -> None:
            _write_variable(writer, name, size, data)
            law.write(writer, name, size)
            censoring(writer)

        return self._add(name, size, dims, write)

    def series(
        self,
        name: str,
        *,
        first: Distribution | Sequence[Distribution],
        step: Callable[[Expr, Any], Distribution],
        shape: int | Sequence[int] | None = None,
        dims: Dims = None,
        observed: Any = None,
    ) -> Expr:
        """Add a variable x whose first axis is time, and whose values depend on earlier ones.

        `first` is the distribution of x[0], or a list of those of x[0], x[1], ... For all later
        times at once, as an array t, ``step(x, t)`` gives that of x[t], from such as x[t - 1].
        """
        data = _observations(name, observed)
        size = self._shape(name, shape, dims, data)
        laws = [Law(d, name) for d in (first if isinstance(first, list | tuple) else [first])]
        if not size or size[0] <= len(laws):
            raise GibbousError(
                f"the series {name} needs a shape, dims or data with more than {len(laws)} steps"
            )
        for law in laws:
            law.check_fits(f"a step of {name}", size[1:])
        later = range(len(laws), size[0])
        rest = Law(step(self._variable(name, size, dims), np.array(later)), name)
        rest.check_fits(f"the later part of {name}", (len(later), *size[1:]))

        def write(writer: Writer) -> None:
            _write_variable(writer, name, size, data)
            for time, law in enumerate(laws):
                law.write(writer, name, size, range(time, time + 1))
            rest.write(writer, name, size, later)

        return self._add(name, size, dims, write)

    def derived(self, name: str, value: Any, *, dims: Dims = None) -> Expr:
        """Name an expression, so that it can be monitored."""
        formula = as_expr(value, name)
        if (size := self._shape(name, None, dims, None)) not in (None, formula.shape):
            raise GibbousError(f"{name} has shape {formula.shape}, but its dims give {size}")
        return self._add(name, formula.shape, dims, lambda writer: define(writer, name, formula))

    def log_likelihood(self, name: str, value: Any) -> None:
        """Add the sum of an expression's elements to the model's log density."""
        law = Law(Distribution("dloglik", as_expr(value)), name)

        def write(writer: Writer) -> None:
            _write_variable(writer, name, law.shape, np.zeros(law.shape))
            law.write(writer, name, law.shape)

        self._add(name, law.shape, None, write)

    def _shape(
        self, name: str, shape: Any, dims: Dims, data: Floats | None
    ) -> tuple[int, ...] | None:
        if shape is not None:
            shape = tuple(np.ravel(shape).tolist())
            if not all(isinstance(n, int) and n > 0 for n in shape):
                raise GibbousError(
                    f"the shape of {name} must be positive whole numbers, not {shape}"
                )
        named = [None if d is None else len(self._labels(d)) for d in _as_tuple(dims)]
        from_dims = tuple(named) if named and None not in named else None
        given = [
            s for s in (shape, from_dims, None if data is None else data.shape) if s is not None
        ]
        fits = not named or (given and len(named) == len(given[0]))
        if (
            len(set(given)) > 1
            or not fits
            or any(n not in (None, m) for s in given for n, m in zip(named, s, strict=False))
        ):
            raise GibbousError(
                f"the shape, dims and data of {name} disagree: {given}, dims {named}"
            )
        return given[0] if given else None

    def _labels(self, dim: str) -> tuple[Any, ...]:
        if dim not in self._dims:
            hint = did_you_mean(str(dim), self._dims) or "Give it in Model(dims={name: labels})."
            raise GibbousError(f"the model has no dimension called {dim}", fix=hint)
        return self._dims[dim]

    def _variable(self, name: str, shape: tuple[int, ...], dims: Dims) -> Expr:
        return variable(name, shape, self, [d and self._labels(d) or None for d in _as_tuple(dims)])

    def _add(
        self, name: str, shape: tuple[int, ...], dims: Dims, write: Callable[[Writer], None]
    ) -> Expr:
        if not isinstance(name, str) or not name or not name.isprintable() or "/" in name:
            raise GibbousError(f"a variable's name must be text without a slash, not {name!r:.60}")
        if name in self._entries:
            raise GibbousError(
                f"the model already has a variable called {name}", self._entries[name].span
            )
        self._entries[name] = Entry(_caller(), _as_tuple(dims), write)
        return self._variable(name, shape, dims)

    def _program(self) -> tuple[Program, dict[str, Floats]]:
        writer = Writer(self, self._entries, _caller())
        for entry in self._entries.values():
            writer.span = entry.span
            entry.write(writer)
        return writer.finish(), writer.data


def _as_tuple(dims: Dims) -> tuple[str | None, ...]:
    return (dims,) if isinstance(dims, str) else tuple(dims or ())


def _labels(dim: str, given: Any) -> tuple[Any, ...]:
    labels = tuple(
        range(given)
        if isinstance(given, int | np.integer)
        else np.asarray(given, object).ravel().tolist()
    )
    if dim in ("chain", "draw") or not labels or len(set(labels)) < len(labels):
        raise GibbousError(
            f"the dimension {dim} needs labels that all differ, and a name other than chain or draw"
        )
    return labels


def _observations(name: str, observed: Any) -> Floats | None:
    if observed is None:
        return None
    if isinstance(observed, Expr):
        raise GibbousError(
            f"the observations of {name} must be data, not one of the model's variables"
        )
    found = read_values({name: observed}, "observations")
    if not found:
        raise GibbousError(f"the observations of {name} are empty")
    return found[name]


def _write_variable(writer: Writer, name: str, shape: tuple[int, ...], data: Floats | None) -> None:
    writer.declare(name, shape)
    if data is not None:
        writer.data[name] = data


def _censoring(
    name: str, law: Law, data: Floats | None, left: Any, right: Any
) -> Callable[[Writer], None]:
    """Make the censored observations missing, and return what writes their intervals."""
    if left is None and right is None:
        return lambda writer: None
    if data is None or law.event:
        raise GibbousError(f"to be censored, {name} needs observed= and a distribution of scalars")
    masks = [np.zeros(data.shape, bool) if m is None else np.asarray(m) for m in (left, right)]
    if (
        any(m.shape != data.shape or not np.isin(m, (0, 1)).all() for m in masks)
        or (masks[0] * masks[1]).any()
    ):
        raise GibbousError(
            f"the censoring of {name} needs true or false for each observation, on one side only"
        )
    censored = np.logical_or(*masks) & ~np.isnan(data)
    if not censored.any():
        return lambda writer: None
    limits, above = as_expr(data[censored], "limit"), masks[1][censored].astype(float)
    places = [as_expr(positions) for positions in np.argwhere(censored).T]
    data[censored] = np.nan

    def write(writer: Writer) -> None:
        flag = writer.name_for(
            above, f"{name}.censored", lambda flag: writer.data.update({flag: above})
        )
        loops, index = writer.loops(above.shape)
        value = writer.reference(name, data.shape, [p._element(writer, index) for p in places])
        interval = writer.call("dinterval", value, limits._element(writer, index))
        writer.draw(loops, writer.reference(flag, above.shape, index), interval)

    return write


def _caller() -> Span:
    """The line of the user's Python that is being run."""
    frame = inspect.currentframe()
    while frame and frame.f_back and frame.f_globals.get("__name__", "").startswith("gibbous."):
        frame = frame.f_back
    path, number = (frame.f_code.co_filename, frame.f_lineno) if frame else ("model", 1)
    text = "\n" * (number - 1) + linecache.getline(path, number).strip()
    return Span(Source(path, text), number - 1, len(text))
