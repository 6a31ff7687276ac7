"""R's dump format, in which JAGS takes data and initial values. Nothing in it is executed."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from gibbous import limits
from gibbous.arrays import Floats
from gibbous.errors import GibbousError, Source, Span

_GAP = re.compile(r"(?:[\s\ufeff]|#[^\n]*)*+")
_TOKEN = re.compile(
    r"""(?P<number>[-+]?\s*(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?|Inf\b))
      | (?P<name>[A-Za-z.][A-Za-z0-9._]*)
      | (?P<text>"[^"]*"|'[^']*'|`[^`]*`)
      | (?P<symbol><-|[=(),:;])
      | (?P<end>\Z)""",
    re.VERBOSE,
)
_PLAIN_NUMBERS = re.compile(r"[-+0-9.eELNA,\s]*+\)")
_CONSTANTS = {
    **dict.fromkeys(("NA", "NA_real_", "NA_integer_", "NaN"), math.nan),
    **{"TRUE": 1.0, "T": 1.0, "FALSE": 0.0, "F": 0.0},
}
_CONVERSIONS = {"as.numeric", "as.double", "as.vector"}

Arguments = list[tuple[str | None, Any]]


def read_dump(source: Source) -> dict[str, Floats]:
    """The numeric variables of a dump, with NaN for NA. A later value replaces an earlier one."""
    return _Reader(source).variables()


class _Reader:
    """Recursive descent, which hands runs of plain numbers to NumPy."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.start = self.stop = self.depth = 0
        self.kind = self.token = ""
        self.advance()

    def fail(self, problem: str, fix: str = "", start: int | None = None) -> NoReturn:
        first = self.start if start is None else start
        raise GibbousError(problem, Span(self.source, first, max(self.stop, first + 1)), fix)

    def advance(self) -> str:
        passed, text = self.token, self.source.text
        gap = _GAP.match(text, self.stop)
        assert gap
        self.start = gap.end()
        match = _TOKEN.match(text, self.start)
        if not match:
            self.fail(f"unexpected '{text[self.start]}'", "Data must be in R's dump format.")
        self.kind, self.token, self.stop = str(match.lastgroup), match[0], match.end()
        return passed

    def expect(self, *symbols: str, fix: str = "") -> None:
        if self.token not in symbols:
            found = f"'{self.token[:40]}'" if self.token else "the end of the file"
            self.fail(f"expected {' or '.join(map(repr, symbols))}, found {found}", fix)
        self.advance()

    def variables(self) -> dict[str, Floats]:
        found = {}
        form = "Data must be in R's dump format: name <- value."
        while self.kind != "end":
            if self.token == ";":
                self.advance()
                continue
            if self.kind not in ("name", "text"):
                self.fail(f"expected a variable's name, found '{self.token[:40]}'", form)
            start, name = self.start, self.advance().strip("\"'`")
            if name == "list" and self.token == "(":
                self.fail("this is a list(...), as WinBUGS takes, and not an R dump", form, start)
            self.expect("<-", "=", fix=form)
            value = self.value()
            if name.startswith(".RNG."):
                continue
            if not isinstance(value, np.ndarray):
                self.fail(f"{name} is not made of numbers", "Give each variable numbers.", start)
            if value.size:
                found[name] = value
        return found

    def value(self) -> Any:
        """An array of numbers, or None for text and lists, which only attributes may hold."""
        if self.kind == "number":
            first = self.number()
            if self.token != ":":
                return np.array(first)
            self.advance()
            last = self.number()
            self.check_size(abs(last - first))
            return first + math.copysign(1, last - first) * np.arange(int(abs(last - first)) + 1)
        if self.kind == "text":
            self.advance()
            return None
        if self.kind != "name":
            self.fail(f"expected a value, found {repr(self.token) if self.token else 'nothing'}")
        start, name = self.start, self.advance()
        if self.token == "(":
            return self.call(name, start)
        if name not in _CONSTANTS and name != "NULL":
            self.fail(f"{name} is not a value", "A missing value is written NA.", start)
        return np.empty(0) if name == "NULL" else np.array(_CONSTANTS[name])

    def number(self) -> float:
        if self.kind != "number":
            self.fail("expected a number")
        return float("".join(self.advance().rstrip("L").split()))

    def check_size(self, size: float) -> None:
        if not size <= limits.ELEMENTS:
            self.fail(f"an array may have at most {limits.ELEMENTS:,} elements")

    def call(self, name: str, start: int) -> Any:
        if name == "c" and (numbers := self.plain_numbers()) is not None:
            return numbers
        builders: dict[str, Callable[..., Any]] = {
            "c": _concatenate,
            "structure": _structure,
            "list": lambda *_: None,
        }
        numeric: dict[str, Callable[..., Any]] = {
            **dict.fromkeys(_CONVERSIONS, np.ravel),
            **dict.fromkeys(("numeric", "integer"), lambda n=0: self.repeat(np.zeros(1), n)),
            "as.integer": lambda x: np.trunc(x).ravel(),
            "rep": self.repeat,
            "matrix": self.matrix,
            "array": lambda data, dim: _shaped(data, dim),
        }
        if name not in builders and name not in numeric:
            self.fail(f"{name}() cannot be used in data", "Write the data with R's dump().", start)
        arguments = self.arguments()
        try:
            if name in builders:
                return builders[name](arguments)
            named = {key: value for key, value in arguments if key}
            return numeric[name](*(value for key, value in arguments if not key), **named)
        except (TypeError, IndexError, AttributeError, OverflowError, ZeroDivisionError):
            self.fail(f"these are not the arguments that {name}() takes", start=start)
        except ValueError as error:
            self.fail(str(error), start=start)

    def plain_numbers(self) -> Floats | None:
        """The rest of a ``c(...)`` that holds only numbers and NA, in one call to NumPy."""
        match = _PLAIN_NUMBERS.match(self.source.text, self.stop)
        if not match:
            return None
        text = match[0][:-1].replace("L", "").replace("NA", "nan").replace("\n", " ")
        try:
            numbers = np.loadtxt([text], delimiter=",", ndmin=1) if text.strip() else None
        except ValueError:
            return None  # the slow path finds the place
        if numbers is not None:
            self.stop = match.end()
            self.advance()
        return numbers

    def arguments(self) -> Arguments:
        self.depth += 1
        if self.depth > limits.NESTING:
            self.fail(f"this value is nested more than {limits.NESTING} deep")
        self.advance()
        found: Arguments = []
        while self.token != ")":
            if found:
                self.expect(",", ")")
            key, before = None, (self.start, self.stop, self.kind, self.token)
            if self.kind in ("name", "text"):
                key = self.advance().strip("\"'`")
                if self.token == "=":
                    self.advance()
                else:
                    key, (self.start, self.stop, self.kind, self.token) = None, before
            found.append((key, self.value()))
        self.advance()
        self.depth -= 1
        return found

    def repeat(self, x: Floats, times: Any = 1, each: Any = 1) -> Floats:
        counts = np.ravel(times)
        self.check_size(float(x.size * counts.max() * np.max(each)))
        values = np.repeat(x, int(np.ravel(each)[0]))
        if counts.size > 1:
            return np.repeat(values, counts.astype(int))
        return np.tile(values, int(counts[0]))

    def matrix(self, data: Floats, nrow: Any = None, ncol: Any = None, byrow: Any = 0) -> Floats:
        if nrow is None:
            nrow = data.size if ncol is None else data.size // ncol.item()
        shape = np.array([np.ravel(nrow)[0], data.size // nrow if ncol is None else ncol], float)
        self.check_size(shape.prod())
        if data.size == 1:
            data = np.full(int(shape.prod()), data.item())
        return _shaped(data, shape[::-1]).T if byrow else _shaped(data, shape)


def _concatenate(arguments: Arguments) -> Floats | None:
    parts = [value for _, value in arguments]
    if any(part is None for part in parts):
        return None
    return np.concatenate([np.empty(0), *(part.ravel(order="F") for part in parts)])


def _structure(arguments: Arguments) -> Any:
    attributes = dict(arguments)
    values = attributes.get(".Data", arguments[0][1])
    shape = attributes.get(".Dim", attributes.get("dim"))
    return values if values is None or shape is None else _shaped(values, shape)


def _shaped(values: Floats, extents: Floats) -> Floats:
    shape = [int(extent) for extent in extents.ravel()]
    if math.prod(shape) != values.size or min(shape) < 0:
        raise ValueError(f"{values.size} values cannot fill {' x '.join(map(str, shape))} places")
    return values.ravel(order="F").reshape(shape, order="F")
