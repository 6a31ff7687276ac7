"""The format of the UAI inference competitions, and its evidence files."""

from __future__ import annotations

import itertools
import math
import os
import re

from gibbous.errors import GibbousError, Source, Span
from gibbous.networks.building import Builder
from gibbous.networks.readers.text import as_source, blaming, read_bytes
from gibbous.networks.variables import Variables

_COMMENT = re.compile(r"(?:#|//)[^\n]*")


class _Words:
    """A file is mostly numbers, so a word's place is only found for an error."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._text = _COMMENT.sub(lambda comment: " " * len(comment[0]), source.text)
        self.words, self.taken = self._text.split(), 0

    @property
    def left(self) -> int:
        return len(self.words) - self.taken

    def span(self, word: int) -> Span:
        matches = re.finditer(r"\S+", self._text)
        found = next(itertools.islice(matches, max(min(word, len(self.words) - 1), 0), None), None)
        return Span(self._source, *(found.span() if found else (0, 0)))

    def unexpected(self, wanted: str) -> GibbousError:
        found = f"found {self.words[self.taken][:40]}" if self.left else "the file ends"
        return GibbousError(f"expected {wanted}, but {found}", self.span(self.taken))

    def whole(self, what: str, below: int | None = None) -> int:
        word = self.words[self.taken] if self.left else ""
        if not (word.isdecimal() and len(word) < 19) or (below and int(word) >= below):
            raise self.unexpected(f"{what} from 0 to {below - 1}" if below else what)
        self.taken += 1
        return int(word)

    def numbers(self, count: int) -> list[float]:
        found = []
        try:
            for word in self.words[self.taken : self.taken + count]:
                found.append(float(word))
        except ValueError:
            pass  # reported below, with its place
        self.taken += len(found)
        if len(found) < count:
            raise self.unexpected("a number")
        return found

    def finish(self) -> None:
        if self.left:
            raise self.unexpected("the end of the file")


def read_uai(source: Source) -> Builder:
    """Tables are taken as they are, even under BAYES, since such files often hold likelihoods."""
    words = _Words(source)
    if not words.left or words.words[0].upper() not in ("MARKOV", "BAYES"):
        raise words.unexpected("MARKOV or BAYES")
    words.taken += 1
    count = words.whole("the number of variables")
    sizes = [words.whole("a variable's number of states") for _ in range(count)]
    with blaming(words.span(1)):
        builder = Builder(Variables(enumerate(sizes)))
    scopes = [
        [words.whole("a variable", count) for _ in range(words.whole("the size of a scope"))]
        for _ in range(words.whole("the number of tables"))
    ]
    for scope in scopes:
        entries = math.prod(builder.reserve(scope))
        if words.whole("the size of a table") != entries:
            words.taken -= 1
            raise words.unexpected(f"{entries}, the size of the table over {scope}")
        builder.add_factor(scope, words.numbers(entries))
    words.finish()
    return builder


def read_evidence(path: str | os.PathLike[str], variables: Variables) -> list[tuple[int, int]]:
    """A count, then pairs of a variable and its state, both by position from 0."""
    words = _Words(as_source(path, read_bytes(path)))
    if not words.left:
        return []
    if words.left % 2 == 0 and words.words[0] == "1":  # older files first count their cases
        words.taken += 1
    pairs = []
    for _ in range(words.whole("the number of observed variables")):
        variable = words.whole("a variable", len(variables.names))
        pairs.append((variable, words.whole("a state", len(variables.states[variable]))))
    words.finish()
    return pairs
