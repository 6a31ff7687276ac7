"""How terms simplify. Each rule gives a simpler or steadier form of an operation, or None."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from gibbous.functions import ops
from gibbous.functions.ops import Number, Op

if TYPE_CHECKING:
    from gibbous.graph.terms import Term

LOOKAHEAD = 5  # how deep a rule looks into a term, whose parts may be shared many times over


def _add(a: Term, b: Term) -> Number:
    return b if a.constant == 0 else a if b.constant == 0 else None


def _multiply(a: Term, b: Term) -> Number:
    if a.constant == 1 or b.constant == 1:
        return b if a.constant == 1 else a
    return ops.square(a) if a.same_as(b) else None


def _times(a: Term, b: Term) -> Number:
    if 0 in (a.constant, b.constant):
        return 0.0
    x, y = a.facts, b.facts
    plain = (x.finite and (y.finite or x.nonzero)) or (y.finite and y.nonzero)
    return a * b if plain else _multiply(a, b)


def _power(base: Term, exponent: Term) -> Number:
    k = exponent.constant
    if k in (-4, -3, -2, -1, -0.5):
        return 1 / ops.power(base, -exponent)
    if k in (0, 0.5, 1):
        return 1.0 if k == 0 else base if k == 1 else ops.sqrt(base)
    if k in (2, 3, 4):
        return (
            ops.square(base) * ops.power(base, exponent - 2) if k < 4 else ops.square(base * base)
        )
    # Quicker, but a little inexact, which matters if the result could be a round number.
    round_result = exponent.facts.whole and (base.folded or base.facts.whole)
    if k is None and base.facts.low >= 0 and exponent.facts.finite and not round_result:
        return ops.exp(ops.times(exponent, ops.log(base)))
    return None


def _log(x: Term) -> Number:
    if inner := x.inside(ops.exp):
        return inner[0]
    if inner := x.inside(ops.ilogit):
        return ops.log_ilogit(*inner)
    if inner := x.inside(ops.normal_cdf):
        return ops.log_probit_chance(*inner)
    factors = x.inside(ops.multiply, ops.times)
    if factors and all(f.facts.low >= 0 for f in factors) and _has_exponential_factor(x):
        return ops.log(factors[0]) + ops.log(factors[1])
    return None


def _has_exponential_factor(term: Term, depth: int = LOOKAHEAD) -> bool:
    factors = term.inside(ops.multiply, ops.times) if depth else ()
    return bool(term.inside(ops.exp)) or any(_has_exponential_factor(f, depth - 1) for f in factors)


def _log_complement(p: Term) -> Number:
    if inner := p.inside(ops.ilogit):
        return ops.minimum(-inner[0], 0.0) - ops.logistic_excess(inner[0])
    if inner := p.inside(ops.normal_cdf):
        return ops.log_probit_chance(-inner[0])
    if inner := p.inside(ops.icloglog):
        return -ops.exp(inner[0])
    return None


def _chance_of(outcome: Term, p: Term) -> Number:
    for symmetric in (ops.ilogit, ops.normal_cdf):
        if inner := p.inside(symmetric):
            return symmetric(ops.where(outcome, 1.0, -1.0) * inner[0])
    return None


def _where(condition: Term, a: Term, b: Term) -> Number:
    truth = condition.constant
    return None if truth is None else a if truth else b


def _both(a: Term, b: Term) -> Number:
    for known, other in ((a, b), (b, a)):
        if known.constant == 1 and other.facts.binary and other.facts.finite:
            return other
    return None


def _less(a: Term, b: Term) -> Number:
    if not (a.facts.finite or a.folded) or not (b.facts.finite or b.folded):
        return None
    if a.facts.high < b.facts.low or b.constant == math.inf or a.constant == -math.inf:
        return 1.0
    return 0.0 if a.facts.low >= b.facts.high else None


def _less_equal(a: Term, b: Term) -> Number:
    # NaN may be overlooked here: whatever asks goes on to use the value, or tests for NaN.
    return 1.0 if a.facts.high <= b.facts.low else None


RULES: dict[Op, Callable[..., Number]] = {
    ops.add: _add,
    ops.subtract: lambda a, b: a if b.constant == 0 else None,
    ops.multiply: _multiply,
    ops.times: _times,
    ops.divide: lambda a, b: a if b.constant == 1 else None,
    ops.absolute: lambda x: ops.absolute(*inner) if (inner := x.inside(ops.negative)) else None,
    ops.unless_negative: lambda x: x if x.facts.low >= 0 else None,
    ops.power: _power,
    ops.log: _log,
    ops.log_complement: _log_complement,
    ops.chance_of: _chance_of,
    ops.where: _where,
    ops.both: _both,
    ops.less: _less,
    ops.less_equal: _less_equal,
    ops.is_nan: lambda x: 0.0 if x.facts.finite else None,
    ops.is_whole: lambda x: 1.0 if x.facts.whole else None,
}
