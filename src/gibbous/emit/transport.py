"""A stochastic node that follows its parents, keeping its standardised residual."""

from __future__ import annotations

import math

from gibbous import jit
from gibbous.distributions.real import LocationScale
from gibbous.emit.site import Site
from gibbous.functions import ops
from gibbous.graph.relations import Draw
from gibbous.graph.steps import Touch
from gibbous.jit import Value, linalg
from gibbous.jit.linalg import Array


def can_be_carried(touch: Touch) -> bool:
    """Whether the law of the residual is free of what changes, but for a truncation."""
    draw = touch.relation
    if not isinstance(draw, Draw) or draw.observed or draw.is_tightly_truncated:
        return False
    suitable = isinstance(draw.law, LocationScale) or draw.law.name in ("dlnorm", "dmnorm")
    return suitable and not any(map(touch.moves, draw.arguments[2:]))


def transported(old: Site, new: Site) -> tuple[Value | Array, Value]:
    """The value under the new parameters, and the log density of its residual up to a constant.

    A truncated residual has the usual density within its bounds, over the probability of those.
    """
    draw, (value, valid), height = old.draw, _moved(old, new), jit.stage(0.0)
    if draw.truncation:
        assert isinstance(value, Value)
        least, greatest = (new[end] for end in draw.support)
        valid, height = valid & (value >= least) & (value <= greatest), -new[draw.log_mass]
    return value, jit.where(valid, height, -math.inf)


def _moved(old: Site, new: Site) -> tuple[Value | Array, Value]:
    """The value under the new parameters, and whether those are valid."""
    draw = old.draw
    x, (location, tau, *_), (moved, new_tau, *_) = old[draw.value], old.arguments(), new.arguments()
    rescaled = new.moves(draw.arguments[1])
    if draw.law.shape:
        return _vector(x, location, moved, tau, new_tau if rescaled else None)
    rate = draw.law.rate if isinstance(draw.law, LocationScale) else ops.sqrt
    ratio = rate(tau / new_tau) if rescaled else 1.0
    if draw.law.name == "dlnorm":
        value = ops.exp(moved + (ops.log(x) - location) * ratio)
        return value, new.valid() & (value > 0) & ops.is_finite(value)
    value = moved + (x - location) * ratio
    return value, new.valid() & ops.is_finite(value)


def _vector(
    x: Array, mean: Array, new_mean: Array, precision: Array, new_precision: Array | None
) -> tuple[Array, Value]:
    """With precision L L', what is kept is L' (x - mean)."""
    lanes = max(new_mean.lanes, new_precision.lanes if new_precision else 1)
    residual = x.vector(lambda i: x[i] - mean[i], lanes)
    if new_precision:
        factor = linalg.cholesky(precision)
        residual.fill(lambda i: jit.total(x.length, lambda k: factor[k, i] * residual[k], start=i))
        linalg.solve_upper(linalg.cholesky(new_precision), residual)
    residual.add(lambda i: new_mean[i])
    return residual, jit.every(x.length, lambda i: ops.is_finite(residual[i]))
