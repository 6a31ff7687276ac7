"""Slice sampling of a block along axes on which its nodes are uncorrelated."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from gibbous import jit
from gibbous.emit.chain import LEARNING_RATE, TUNING
from gibbous.emit.group import Member
from gibbous.functions import ops
from gibbous.graph.footprints import Footprint, Neighbourhood
from gibbous.jit import Operand, Value, linalg
from gibbous.jit.linalg import Array, Buffer
from gibbous.updates.slice import WIDTH_PER_MOVE, PathSlice

NUDGE = 0.02  # the step of a difference, in standard deviations
DAMPING = 0.001  # covers the error of the differences; later fits finish a very narrow ridge
FIRST_FIT, FIT_GROWTH = 20, 1.25  # the axes are fitted after so many sweeps, then ever less often


@dataclass(frozen=True)
class _Layout:
    """A block's tuning: n widths, n axes and a spare one, a countdown, and a count of sweeps."""

    start: int
    n: int

    def axis(self, number: Operand) -> Operand:
        return self.start + self.n + number * self.n

    @property
    def due(self) -> int:
        return self.start + self.n * (self.n + 2)

    @property
    def sweeps(self) -> int:
        """It holds minus the count, so a positive entry means that nothing is set up yet."""
        return self.due + 1


@dataclass(frozen=True)
class AxesSlice(PathSlice):
    """x(u) = x + u a_i, for each axis a_i in turn.

    The axes start as the coordinates. During burn-in, the curvature H of the log conditional is
    measured in their terms, by second differences. With H = L L', the
    axes A become A inverse(L'), along which a normal conditional has independent components.
    """

    title = "slice sampling of a block, along tuned axes"

    @classmethod
    def match(cls, near: Neighbourhood) -> None:
        """Blocks are formed by the planner, from nodes that would be sliced one by one."""

    def describe(self, footprint: Footprint) -> list[str]:
        return ["not conjugate; they have the same children, and so are likely to be correlated"]

    def tuning_size(self, footprint: Footprint) -> int:
        return _Layout(0, footprint.shape[0]).sweeps + 1

    def chance(self, member: Member, direction: Value) -> tuple[Value, ...]:
        return (jit.stage(_Layout(member.group.tuning_start, member.group.size).axis(direction)),)

    def path(self, x: Array, direction: Value, u: Value, *axis: Value) -> tuple[Array, Operand]:
        return x.vector(lambda k: x[k] + u * TUNING[axis[0] + k], u.lanes), 0.0

    def emit(self, member: Member) -> None:
        layout = _Layout(member.group.tuning_start, member.group.size)
        density, lanes = self.density(member)
        with jit.when(TUNING[layout.sweeps] > 0):
            TUNING[layout.sweeps], TUNING[layout.due] = 0.0, FIRST_FIT
            with jit.loop(0, layout.n) as i, jit.loop(0, layout.n) as k:
                TUNING[layout.axis(i) + k] = i == k
        self.move(member, density, lanes)

        def along_spare_axis(u: Value) -> Value:
            spare = jit.stage(layout.n)
            return density(u, member.number, spare, *self.chance(member, spare))

        with jit.when(TUNING[LEARNING_RATE] > 0):
            TUNING[layout.sweeps] -= 1
            with jit.when(-TUNING[layout.sweeps] >= TUNING[layout.due]):
                TUNING[layout.due] = FIT_GROWTH * TUNING[layout.due] + FIRST_FIT
                _fit_axes(layout, along_spare_axis, lanes)


def _fit_axes(layout: _Layout, log_density: Callable[[Value], Value], lanes: int) -> None:
    n = layout.n
    axes, curvature = Buffer((n, n), (n, n)), Buffer((n, n), (n, n))
    axes.fill(lambda i, k: TUNING[layout.axis(i) + k] * TUNING[layout.start + i] / WIDTH_PER_MOVE)
    with jit.loop(0, n) as i, jit.loop(0, i + 1) as step:
        j = i - step  # the diagonal comes first
        with jit.loop(0, n) as k:
            TUNING[layout.axis(n) + k] = axes[i, k] + jit.where(i == j, 0.0, axes[j, k])
        ahead, behind = (log_density(jit.pack([0.0, *[u] * (lanes - 1)])) for u in (NUDGE, -NUDGE))
        bend = (2 * ahead.lane(0) - ahead.lane(1) - behind.lane(1)) / NUDGE**2
        curvature[i, j] = bend
        with jit.when(i != j):
            curvature[i, j] = (bend - curvature[i, i] - curvature[j, j]) / 2
    with jit.loop(0, n) as i:
        curvature[i, i] *= 1 + DAMPING
    factor = linalg.cholesky(curvature)
    concave = jit.every(n, lambda i: ops.is_finite(factor[i, i]))
    with jit.when(concave), jit.loop(0, n) as i, jit.loop(0, n) as k:
        earlier = jit.total(i, lambda j: factor[i, j] * axes[j, k])
        TUNING[layout.axis(i) + k] = axes[i, k] = (axes[i, k] - earlier) / factor[i, i]
        TUNING[layout.start + i] = WIDTH_PER_MOVE
