"""The errors and warnings that a user can meet."""

from __future__ import annotations

import difflib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

EXCERPT_WIDTH = 100
MOST_ERRORS = 20  # reported at once


@dataclass(frozen=True)
class Source:
    """A text that a user wrote, and the name by which they know it."""

    name: str
    text: str


@dataclass(frozen=True)
class Span:
    """A stretch of a source, as character offsets."""

    source: Source
    start: int
    stop: int

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def excerpt(self) -> str:
        """The line on which the span starts, underlined, and cut down if it is very long."""
        text = self.source.text
        first = max(text.rfind("\n", 0, self.start) + 1, self.start - EXCERPT_WIDTH)
        line = text[first : self.start + EXCERPT_WIDTH].split("\n")[0].replace("\t", " ").rstrip()
        indent = min(len(line) - len(line.lstrip()), self.start - first)
        column = self.start - first - indent
        width = max(1, min(self.stop - self.start, len(line) - indent - column))
        return f"    {line[indent:]}\n    {' ' * column}{'^' * width}"


class GibbousError(Exception):
    """Base of every error that a user can cause."""

    fit: Any = None  # if a run failed on the way, a Fit of the draws so far
    span: Span | None = None

    def __init__(self, problem: str, span: Span | None = None, fix: str = "") -> None:
        if span is not None:
            self.span = span
            problem = f"{span.source.name}, line {span.line}: {problem}\n{span.excerpt()}"
        super().__init__(printable(f"{problem}\n{fix}" if fix else problem))


class GibbousWarning(UserWarning):
    """The run finished, but something about it deserves a look."""


def warn_at(span: Span, problem: str, fix: str = "") -> None:
    """A warning that gives its place on one line, since a terminal may wrap it."""
    message = f"{span.source.name}, line {span.line}: {problem}. {fix}"
    warnings.warn(printable(message.strip()), GibbousWarning, stacklevel=2)


class Errors:
    """Gathers independent errors, so that a user can mend them all in one go."""

    def __init__(self) -> None:
        self._found: dict[object, GibbousError] = {}

    def __len__(self) -> int:
        return len(self._found)

    @property
    def full(self) -> bool:
        return len(self._found) >= MOST_ERRORS

    def add(self, error: GibbousError, cause: object = None) -> None:
        """Only the first error with a given cause is kept."""
        if not self.full:
            self._found.setdefault(cause or str(error), error)

    @contextmanager
    def gathering(self) -> Iterator[None]:
        try:
            yield
        except GibbousError as error:
            self.add(error)

    def raise_any(self) -> None:
        """As one error, in the order of the text."""
        found = sorted(self._found.values(), key=lambda e: e.span.start if e.span else -1)
        if len(found) == 1:
            raise found[0] from None
        if found:
            total = f"Stopped after {len(found)} errors." if self.full else f"{len(found)} errors."
            raise GibbousError("\n\n".join([*map(str, found), total])) from None


def printable(text: str) -> str:
    """Replace control characters, so that quoted input cannot steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest spellings, or nothing."""
    spellings = {candidate.lower(): candidate for candidate in known if candidate != name}
    close = difflib.get_close_matches(name.lower(), spellings, n=2, cutoff=0.7)
    return f"Did you mean {' or '.join(spellings[match] for match in close)}?" if close else ""
