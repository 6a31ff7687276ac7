"""A field's kernel and chains, on whichever device."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gibbous.arrays import Floats
from gibbous.errors import GibbousError, did_you_mean
from gibbous.fields.layout import Array, Batch, Device, Layout, Levels
from gibbous.results.scalars import Traits
from gibbous.run.kernel import Output

SPINS, ENERGY, MAGNETISATION = VARIABLES = ("spins", "energy", "magnetisation")
BATCH_ENTRIES = 2**16  # steps and tallies, which bounds the memory of a batch


@dataclass(frozen=True)
class Spins:
    """The field as the user sees it: `values` has the spin for each level."""

    shape: tuple[int, ...]
    values: range

    def of(self, levels: Levels) -> Array:
        spins = levels.astype(np.min_scalar_type(-self.values.stop))
        spins *= self.values.step
        spins += self.values.start
        return spins

    def levels(self, spins: Array) -> Levels:
        if spins.shape not in ((), self.shape):
            raise GibbousError(
                f"the initial spins have the shape {spins.shape}, and the model {self.shape}",
                fix="Give one for each site, or one number for all.",
            )
        if not (valid := np.isin(spins, self.values)).all():
            first, last = self.values[0], self.values[-1]
            allowed = "-1 or 1" if first < 0 else f"a whole number from 0 to {last}"
            raise GibbousError(f"an initial spin must be {allowed}, not {spins[~valid][0]:g}")
        levels = ((spins - self.values.start) // self.values.step).astype(np.uint8)
        return np.broadcast_to(levels.ravel(), math.prod(self.shape))


class FieldKernel:
    def __init__(
        self, layout: Layout, device: Device, spins: Spins, monitor: Sequence[str], scan: str
    ) -> None:
        self.layout, self.device, self.spins, self.threads = layout, device, spins, 1
        field = Output(SPINS, spins.shape, Traits(discrete=True, first_index=0))
        self.outputs = [field if name == SPINS else Output(name, (), Traits()) for name in monitor]
        self._random = scan == "random"
        forward = np.arange(len(layout.bounds) - 1, dtype=np.int32)
        self.order = np.concatenate([forward, forward[-2::-1]]) if scan == "symmetric" else forward

    def use_threads(self, count: int) -> None:
        self.threads = count

    def colours(self, key: int, first_sweep: int, count: int) -> NDArray[np.int32]:
        """The colour to update at each step of some sweeps."""
        if not self._random:
            return np.tile(self.order, (count, 1))
        steps = len(self.order)
        blocks = -(-steps // 4)  # of NumPy's Philox4x64, for each sweep
        stream = np.random.Philox(key=key % 2**64, counter=first_sweep * blocks)
        return (stream.random_raw((count, 4 * blocks))[:, :steps] % steps).astype(np.int32)

    def start(
        self, number: int, seed: np.random.SeedSequence, inits: Mapping[str, Floats]
    ) -> FieldChain:
        for name in inits.keys() - {SPINS}:
            raise GibbousError(
                f"the initial values give {name}, but a field starts from its spins alone",
                fix=did_you_mean(name, [SPINS]),
            )
        generator = np.random.default_rng(seed)
        key = int(generator.integers(-(2**63), 2**63))
        state = self.layout.random_state(generator)
        if (given := inits.get(SPINS)) is not None:
            missing = np.isnan(given)
            levels = self.spins.levels(np.where(missing, self.spins.values[0], given))
            if missing.any():
                levels = np.where(missing.ravel(), self.layout.decode(state[None])[0], levels)
            state = self.layout.encode(levels)
        return FieldChain(self, key, state)


class FieldChain:
    def __init__(self, kernel: FieldKernel, key: int, state: Array) -> None:
        self._kernel, self._key, self._sweeps = kernel, key, 0
        self._state = kernel.device.upload(state)
        self._most = max(1, BATCH_ENTRIES // (len(kernel.order) + kernel.layout.code.tallies))

    def burn(self, count: int) -> None:
        for done in range(0, count, self._most):
            self._advance(np.full(min(self._most, count - done), -1, np.int32), None, None)

    def sample(self, count: int, since: int, thin: int, into: Floats) -> None:
        for first in range(since, since + count, self._most):
            stop = min(first + self._most, since + count)
            draws, rest = np.divmod(np.arange(first, stop) + 1, thin)
            rows = np.where(rest == 0, draws - 1 - first // thin, -1).astype(np.int32)
            self._record(rows, into[first // thin : stop // thin])

    def _record(self, rows: NDArray[np.int32], into: Floats) -> None:
        kernel, layout = self._kernel, self._kernel.layout
        names = {output.name for output in kernel.outputs}
        tallies = states = None
        if names - {SPINS}:
            tallies = np.zeros((len(into), layout.code.tallies), np.int64)
        if SPINS in names:
            states = np.empty((len(into), self._state.size), self._state.dtype)
        self._advance(rows, tallies, states)
        found: dict[str, Array] = {}
        if tallies is not None:
            found[ENERGY], found[MAGNETISATION] = layout.statistics(tallies)
        if states is not None:
            found[SPINS] = kernel.spins.of(layout.decode(states))
        column = 0
        for output in kernel.outputs:
            width = output.width
            into[:, column : column + width] = found[output.name].reshape(len(into), width)
            column += width

    def _advance(
        self, rows: NDArray[np.int32], tallies: NDArray[np.int64] | None, states: Array | None
    ) -> None:
        kernel = self._kernel
        colours = kernel.colours(self._key, self._sweeps, len(rows))
        batch = Batch(self._key, self._sweeps, colours, rows, tallies, states)
        kernel.device.advance(self._state, batch, kernel.threads)
        self._sweeps += len(rows)

    def state(self) -> dict[str, Array]:
        kernel = self._kernel
        levels = kernel.layout.decode(kernel.device.download(self._state)[None])
        return {
            f"values/{SPINS}": kernel.spins.of(levels).reshape(kernel.spins.shape),
            "generator": np.array([self._key, self._sweeps], np.int64),
        }

    def restore(self, state: Mapping[str, Array], exact: bool) -> None:
        kernel = self._kernel
        levels = kernel.spins.levels(np.asarray(state[f"values/{SPINS}"]))
        self._state = kernel.device.upload(kernel.layout.encode(levels))
        if exact or np.shape(state.get("generator", ())) == (2,):
            self._key, self._sweeps = map(int, state["generator"])
