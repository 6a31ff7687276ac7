"""A graph as a Kernel, which the run loop can drive."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import numpy as np

from gibbous import jit
from gibbous.arrays import Floats
from gibbous.compiler import monitors
from gibbous.compiler.explain import explain
from gibbous.compiler.plan import Choice, plan
from gibbous.compiler.starting import Starter
from gibbous.compiler.state import State
from gibbous.compiler.sweep import compile_sweep, tuning_starts
from gibbous.emit import chain as arrays
from gibbous.emit.chain import ChainModule, Fault
from gibbous.emit.passes import emit_simulation
from gibbous.emit.rounding import rounding_message
from gibbous.errors import GibbousWarning
from gibbous.graph.dependencies import Graph
from gibbous.graph.store import Variable
from gibbous.jit import INT, Value
from gibbous.results.scalars import Traits
from gibbous.run.kernel import Output
from gibbous.updates import UPDATES
from gibbous.updates.base import Update

# Stepping out more than doubles the cost of a slice move, and tuned intervals seldom need it.
STEP_OUT_UNTIL, STEP_OUT_EVERY = 100, 16


class CompiledGraph:
    """The code for a graph that does not depend on what is monitored. It is built when needed."""

    def __init__(
        self,
        graph: Graph,
        candidates: Sequence[type[Update]] = UPDATES,
        manual: Collection[str] = (),
    ) -> None:
        """The variables named in `manual` are left out of the sweep."""
        self.graph, self._candidates, self._manual = graph, candidates, manual
        self.faults: list[Fault] = []
        self.starter = Starter(graph, self.faults)
        self._sweeps: dict[str, jit.Compiled] = {}

    @cached_property
    def assignments(self) -> list[Choice]:
        return plan(self.graph, self._candidates, self._manual)

    def explain(self) -> str:
        return explain(self.graph, self.assignments)

    def sweep(self, scan: str) -> jit.Compiled:
        if scan not in self._sweeps:
            self._sweeps[scan] = self._compile(scan)
        return self._sweeps[scan]

    def _compile(self, scan: str) -> jit.Compiled:
        return compile_sweep(self.assignments, scan, self.faults)

    def new_state(self, seed: np.random.SeedSequence) -> State:
        return State(self.graph.store.size, tuning_starts(self.assignments)[-1], seed)


class GraphKernel:
    def __init__(self, compiled: CompiledGraph, names: Sequence[str], scan: str) -> None:
        self.compiled, graph = compiled, compiled.graph
        variables = [monitors.find(graph, name) for name in names]
        self.outputs = [_output(graph, variable) for variable in variables]
        self._kept = [
            v for v, output in zip(variables, self.outputs, strict=True) if output.fixed is None
        ]
        self._sweep = compiled.sweep(scan)
        module = ChainModule(compiled.faults)
        jit.entry_point(module, "advance", [INT] * 5, self._emit_advance)
        self.code = jit.Compiled(module)

    def _emit_advance(
        self, count: Value, done: Value, tune: Value, since: Value, thin: Value
    ) -> None:
        """Run with the spare stream as `generator`; the sweep is handed the chain's own."""
        period = jit.at_least(thin, 1)
        draw, waited = jit.Cell(since // period), jit.Cell(since % period)
        with jit.block() as leave_if, jit.loop(0, count) as k:
            sweep = done + k
            arrays.STATUS[arrays.SWEEP] = sweep + 1
            # This rate forgets the start quickly, and averages about the last tenth of the sweeps.
            arrays.TUNING[arrays.LEARNING_RATE] = jit.where(tune, 10 / (20 + sweep), 0.0)
            arrays.TUNING[arrays.STEPPING_OUT] = (sweep < STEP_OUT_UNTIL) | (
                sweep % STEP_OUT_EVERY == 0
            )
            self._sweep.call("sweep", generator=arrays.SWEEP_GENERATOR)
            waited.add(1)
            with jit.when(waited.get() == thin):
                self._emit_record(draw.get())
                draw.add(1)
                waited.set(0)
            leave_if(arrays.STATUS[0] != 0)

    def _emit_record(self, draw: Value) -> None:
        graph = self.compiled.graph
        emit_simulation(graph, monitors.nodes_to_simulate(graph, self._kept))
        place = draw * sum(variable.size for variable in self._kept)
        for variable in self._kept:
            with jit.loop(0, variable.size) as k:
                arrays.OUTPUT[place + k] = arrays.VALUES[(variable.base or 0) + k]
            place += variable.size

    def start(
        self, number: int, seed: np.random.SeedSequence, inits: Mapping[str, Floats]
    ) -> GraphChain:
        state = self.compiled.new_state(seed)
        self.compiled.starter.start(state, inits, self._sweep, f" at the start of chain {number}")
        return GraphChain(self, number, state)


class GraphChain:
    def __init__(self, kernel: GraphKernel, number: int, state: State) -> None:
        self.kernel, self.number, self.state = kernel, number, state
        self.sweeps, self._warned = 0, False

    def burn(self, count: int) -> None:
        self._advance(count, True, 0, 0, None)

    def sample(self, count: int, since: int, thin: int, into: Floats) -> None:
        self._advance(count, False, since, thin, into)

    def _advance(self, count: int, tune: bool, since: int, thin: int, into: Floats | None) -> None:
        state = self.state
        state.run(
            self.kernel.code,
            "advance",
            count,
            self.sweeps,
            tune,
            since,
            thin,
            output=into,
            spare=True,
        )
        self.sweeps += count
        context = f" in sweep {state.status[arrays.SWEEP]:.0f} of chain {self.number}"
        if error := state.fault(self.kernel.compiled.faults, context):
            raise error
        if state.status[arrays.ROUNDED] and not self._warned:
            label = self.kernel.compiled.graph.store.label(int(state.status[arrays.ROUNDED]) - 1)
            warnings.warn(rounding_message(label.split("[")[0]), GibbousWarning, stacklevel=2)
            self._warned = True


def _output(graph: Graph, variable: Variable) -> Output:
    if not monitors.is_varying(graph, variable):
        fixed = graph.store.known(variable).reshape(variable.shape).copy()
        return Output(variable.name, variable.shape, Traits(), fixed)
    holes = None if variable.holes is None else variable.holes.reshape(variable.shape)
    traits = Traits(
        monitors.is_discrete(graph, variable), monitors.is_sampled(graph, variable), holes
    )
    return Output(variable.name, variable.shape, traits)
