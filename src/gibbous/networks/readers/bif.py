"""The Bayesian Interchange Format, as bnlearn, pgmpy, pyAgrum and JavaBayes write it."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field

import numpy as np

from gibbous.arrays import Floats
from gibbous.errors import GibbousError, Source, Span
from gibbous.networks.building import Builder
from gibbous.networks.readers.text import Tokens, blaming
from gibbous.networks.variables import Variables

_TOKEN = re.compile(
    r'(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))|"(?P<quoted>[^"\n]*)"'
    r'|(?P<word>(?:[^\s{}()\[\],;|"/]|/(?![/*]))++)|\S',
    re.DOTALL,
)
_FREE_TEXT = re.compile(r'(?:"[^"\n]*"|[^;])*+;')


@dataclass
class _Probability:
    span: Span
    names: list[str]  # the variable, then its parents
    rows: list[tuple[Span, list[str], list[float]]] = field(default_factory=list)
    table: list[float] | None = None
    default: list[float] | None = None


def read_bif(source: Source) -> Builder:
    tokens, declared, probabilities = Tokens(source, _TOKEN), [], []
    while tokens.next:
        if tokens.accept("network"):
            tokens.names()
            tokens.expect("{")
            while not tokens.accept("}"):
                _property(tokens, "property or }")
        elif tokens.accept("variable"):
            declared.append(_variable(tokens))
        elif tokens.accept("probability"):
            probabilities.append(_probability(tokens))
        elif not tokens.accept(";"):
            raise tokens.unexpected("network, variable or probability")
    builder = Builder(Variables(declared))
    for probability in probabilities:
        with blaming(probability.span):
            child, *parents = map(builder.variables.number, probability.names)
            shape = builder.reserve([*parents, child])
        table = _table(probability, builder.variables, parents, shape)
        with blaming(probability.span):
            builder.add_conditional([*parents, child], table)
    builder.require_conditionals()
    return builder


def _property(tokens: Tokens, wanted: str) -> None:
    """Its text is free, so the // of a web address starts no comment."""
    span = tokens.span
    if tokens.next != "property" or not (text := _FREE_TEXT.match(span.source.text, span.stop)):
        raise tokens.unexpected(wanted)
    tokens.go_to(text.end())


def _states(tokens: Tokens, closing: str) -> list[list[str]]:
    """The words between commas."""
    groups: list[list[str]] = [[]]
    while not tokens.accept(closing):
        if tokens.accept(","):
            groups.append([])
        elif tokens.at_name:
            groups[-1].append(tokens.name())
        else:
            raise tokens.unexpected(f"a state or {closing}")
    return [words for words in groups if words]


def _as_names(groups: list[list[str]], count: int) -> list[str]:
    """Spaces separate states in some files, and are part of their names in others."""
    if len(groups) == count:
        return [" ".join(words) for words in groups]
    return [word for words in groups for word in words]


def _variable(tokens: Tokens) -> tuple[str, list[str]]:
    name, states = " ".join([tokens.name(), *tokens.names()]), []
    tokens.expect("{")
    while not tokens.accept("}"):
        if not tokens.accept("type"):
            _property(tokens, "type, property or }")
            continue
        tokens.expect("discrete")
        tokens.expect("[")
        if not re.fullmatch("[0-9]{1,18}", tokens.next):
            raise tokens.unexpected("the number of states")
        span, count = tokens.span, int(tokens.name())
        tokens.expect("]")
        tokens.expect("{")
        states = _as_names(_states(tokens, "}"), count)
        if len(states) != count:
            raise GibbousError(f"{name} should have {count} states, and lists {len(states)}", span)
        tokens.accept(";")
    return name, states


def _probability(tokens: Tokens) -> _Probability:
    tokens.expect("(")
    found = _Probability(tokens.span, [tokens.name()])
    tokens.accept("|", ",")
    found.names += tokens.names()
    tokens.expect(")")
    tokens.expect("{")
    while not tokens.accept("}"):
        span = tokens.span
        if tokens.accept("("):
            states = _as_names(_states(tokens, ")"), len(found.names) - 1)
            found.rows.append((span, states, tokens.numbers(",")))
        elif found.table is None and tokens.accept("table"):
            found.table = tokens.numbers(",")
        elif found.default is None and tokens.accept("default"):
            found.default = tokens.numbers(",")
        else:
            _property(tokens, "a row of probabilities or }")
    return found


def _table(
    given: _Probability, variables: Variables, parents: list[int], shape: tuple[int, ...]
) -> Floats:
    name = given.names[0]

    def counted(numbers: list[float], count: int, span: Span) -> list[float]:
        if len(numbers) != count:
            raise GibbousError(f"{name} needs {count:,} numbers here, not {len(numbers):,}", span)
        return numbers

    table, filled = np.zeros(shape), np.zeros(shape[:-1], bool)
    if given.default is not None:
        table[...] = counted(given.default, shape[-1], given.span)
    if given.table is not None:  # in which the variable itself changes slowest
        numbers = counted(given.table, math.prod(shape), given.span)
        table[...] = np.moveaxis(np.reshape(numbers, (shape[-1], *shape[:-1])), 0, -1)
    for span, states, numbers in given.rows:
        if len(states) != len(parents):
            raise GibbousError(f"a row of {name} must name {len(parents)} parents' states", span)
        with blaming(span):
            row = tuple(map(variables.state_number, parents, states))
        if filled[row]:
            raise GibbousError(f"{name} has two rows for ({', '.join(states)})", span)
        table[row], filled[row] = counted(numbers, shape[-1], span), True
    if given.table is None and given.default is None and not filled.all():
        missing = np.unravel_index(filled.argmin(), filled.shape)
        states = [variables.states[v][state] for v, state in zip(parents, missing, strict=True)]
        raise GibbousError(f"{name} has no row for ({', '.join(states)})", given.span)
    return table
