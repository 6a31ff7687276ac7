"""A compiled model in which some variables are updated by the user's own Python."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gibbous import jit
from gibbous.arrays import Floats
from gibbous.compiler import monitors
from gibbous.compiler.kernel import CompiledGraph, GraphChain, GraphKernel
from gibbous.custom.steps import Target, Update, as_update, label, names_of
from gibbous.emit.chain import ChainModule
from gibbous.emit.passes import emit_simulation
from gibbous.errors import GibbousError, did_you_mean
from gibbous.graph.dependencies import Graph
from gibbous.graph.relations import Draw
from gibbous.graph.store import NOBODY, Variable
from gibbous.run.kernel import Kernel, Output, Sampler


class Hybrid(Sampler):
    """Each sweep makes the user's updates, in the order given, and then scans the other nodes."""

    def __init__(
        self,
        base: Sampler,
        graph: Graph,
        updates: Mapping[Target, Any],
        kernel_for: Callable[[CompiledGraph, Sequence[str], str], GraphKernel],
    ) -> None:
        if not isinstance(updates, Mapping):
            raise GibbousError("with_updates needs a mapping from variables' names to updates")
        self._base, self._kernel_for = base, kernel_for
        self._updates = {target: as_update(given, target) for target, given in updates.items()}
        names = [name for target in updates for name in names_of(target)]
        self._unknowns = {name: _unknowns(graph, name) for name in names}
        self._compiled = CompiledGraph(graph, manual=names)
        self._reader = _Reader(self._compiled)

    @property
    def _threadsafe(self) -> bool:
        return False

    def explain(self) -> str:
        own = [f"{label(target)}: {update._describe()}" for target, update in self._updates.items()]
        return "\n\n".join(["Each sweep starts with your updates.", *own, self._compiled.explain()])

    def _usual_monitors(self) -> Mapping[str, int]:
        return self._base._usual_monitors()

    def _kernel(self, monitor: Sequence[str], scan: str) -> Kernel:
        return _HybridKernel(self, self._kernel_for(self._compiled, monitor, scan))


def _unknowns(graph: Graph, name: str) -> Any:
    """Which of a variable's elements a sweep must update. Observed and computed ones stay."""
    if name not in graph.store.variables:
        hint = did_you_mean(str(name), graph.store.variables)
        raise GibbousError(f"the model has no variable called {name}", fix=hint)
    variable = graph.store.variables[name]
    sampled = graph.active & graph.marking(r for r in graph.relations if isinstance(r, Draw))
    nodes = np.full(variable.size, NOBODY)
    if variable.base is not None:
        nodes = graph.nodes_at(variable.base + np.arange(variable.size))
    if not (mask := (nodes != NOBODY) & sampled[nodes]).any():
        raise GibbousError(
            f"{name} cannot be given an update: it is observed or computed, or no data depend on it"
        )
    return mask


class _Reader:
    """Reads variables from a chain, first computing those that sweeps do not keep up to date."""

    def __init__(self, compiled: CompiledGraph) -> None:
        self.compiled = compiled
        self._plans: dict[str, tuple[jit.Compiled | None, bool]] = {}

    def _plan(self, variable: Variable) -> tuple[jit.Compiled | None, bool]:
        graph = self.compiled.graph
        if not monitors.is_varying(graph, variable):
            return None, False
        code, stale = None, monitors.nodes_to_simulate(graph, [variable])
        if stale.any():
            module = ChainModule(self.compiled.faults)
            jit.entry_point(module, "compute", [], lambda: emit_simulation(graph, stale))
            code = jit.Compiled(module)
        return code, monitors.is_discrete(graph, variable)

    def read(self, chain: GraphChain, name: str) -> Any:
        store = self.compiled.graph.store
        variable = store.variables[name]
        if name not in self._plans:
            self._plans[name] = self._plan(variable)
        code, discrete = self._plans[name]
        if code:
            chain.state.run(code, "compute")
        if variable.base is None:
            values = store.known(variable)
        else:
            values = chain.state.values[variable.base : variable.base + variable.size]
        whole = discrete and not np.isnan(values).any()
        return values.astype(np.int64 if whole else np.float64).reshape(variable.shape)[()]


class _ChainState(Mapping[str, Any]):
    """What the user's function sees: a copy of each variable that it asks for."""

    def __init__(self, reader: _Reader, chain: GraphChain) -> None:
        self._reader, self._chain = reader, chain

    def __getitem__(self, name: str) -> Any:
        return self._reader.read(self._chain, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._reader.compiled.graph.store.variables)

    def __len__(self) -> int:
        return len(self._reader.compiled.graph.store.variables)


class _HybridKernel:
    def __init__(self, model: Hybrid, automatic: GraphKernel) -> None:
        self.model, self.automatic = model, automatic

    @property
    def outputs(self) -> Sequence[Output]:
        return self.automatic.outputs

    def start(
        self, number: int, seed: np.random.SeedSequence, inits: Mapping[str, Floats]
    ) -> _HybridChain:
        chain = self.automatic.start(number, seed, inits)
        return _HybridChain(self.model, chain, self.model._updates)


class _HybridChain:
    def __init__(self, model: Hybrid, chain: GraphChain, updates: Mapping[Target, Update]) -> None:
        self.model, self.chain = model, chain
        self.steps = {target: update._step(target) for target, update in updates.items()}
        self.rng = np.random.Generator(chain.state.generator)
        self.view = _ChainState(model._reader, chain)

    def burn(self, count: int) -> None:
        for _ in range(count):
            self._own_updates(tuning=True)
            self.chain.burn(1)

    def sample(self, count: int, since: int, thin: int, into: Floats) -> None:
        for done in range(since, since + count):
            self._own_updates(tuning=False)
            self.chain.sample(1, done, thin, into)

    def acceptance(self) -> Mapping[str, float]:
        rates = {label(target): step.acceptance() for target, step in self.steps.items()}
        return {name: rate for name, rate in rates.items() if rate is not None}

    def _own_updates(self, tuning: bool) -> None:
        state, starter = self.chain.state, self.model._compiled.starter
        for target, step in self.steps.items():
            context = f" in sweep {self.chain.sweeps + 1} of chain {self.chain.number}"
            try:
                drawn = step(self.view, self.rng, tuning)
                values = [drawn] if isinstance(target, str) else list(drawn)
                for name, value in zip(names_of(target), values, strict=True):
                    self._store(name, np.asarray(value, np.float64))
            except Exception as error:
                kind = "" if isinstance(error, GibbousError) else f"{type(error).__name__}: "
                problem = f"your update of {label(target)} failed{context}: {kind}{error}"
                raise GibbousError(problem) from error
            if starter.complete(state, state.values.copy(), 0.0) == -np.inf:
                raise starter.failure(state, f" after your update of {label(target)}{context}")

    def _store(self, name: str, value: Floats) -> None:
        graph, unknown = self.model._compiled.graph, self.model._unknowns[name]
        variable = graph.store.variables[name]
        if value.shape != variable.shape:
            raise GibbousError(f"it gave the shape {value.shape}, and not {variable.shape}")
        new = value.ravel()[unknown]
        if not np.isfinite(new).all():
            raise GibbousError("it gave NaN or infinity")
        if (new != np.floor(new)).any() and monitors.is_discrete(graph, variable):
            raise GibbousError("it gave a number that is not whole")
        self.chain.state.values[(variable.base or 0) + np.flatnonzero(unknown)] = new
