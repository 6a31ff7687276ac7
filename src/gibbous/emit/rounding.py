"""Noticing when a node's distribution has mass closer to 0 or 1 than a float can get."""

from __future__ import annotations

from gibbous import jit
from gibbous.distributions.base import TINY
from gibbous.emit.chain import LEARNING_RATE, ROUNDED, STATUS, TUNING
from gibbous.emit.group import Member
from gibbous.graph.terms import Known

ALMOST_ONE = 1 - 1e-15


def note_rounding(member: Member, exact: bool) -> None:
    """The rounding biases an unknown shape, which sees log x, and any move that is not exact."""
    draw = member.group.footprint.draw
    shapes = {"dbeta": draw.arguments, "dgamma": draw.arguments[:1]}.get(draw.law.name, ())
    beta = draw.law.name == "dbeta"
    if all(isinstance(shape, Known) for shape in shapes) and (exact or not beta):
        return
    x = member.current()
    with jit.when((x <= TINY) | (beta & (x >= ALMOST_ONE))), jit.when(TUNING[LEARNING_RATE] == 0):
        STATUS[ROUNDED] = jit.stage(member.site().address(draw.target)) + 1


def rounding_message(label: str) -> str:
    return (
        f"{label} came closer to 0 or 1 than floating point can represent, so estimates of it and "
        "of its shape parameters may be biased. Keep the shapes above about 0.3 by their priors, "
        "or truncate it, as in dbeta(a, b) T(0.0001, 0.9999)."
    )
