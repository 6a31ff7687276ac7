"""A sweep through conditionals that are given as distributions, traced and compiled.

Each law is called once, on symbolic variables. It becomes a node "the new x" below placeholders
for the current values, and an update simulates that node and copies it to x.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

import numpy as np

from gibbous import dist, jit
from gibbous.arrays import Floats
from gibbous.compiler.kernel import CompiledGraph, GraphKernel
from gibbous.compiler.monitors import is_discrete, nodes_to_simulate
from gibbous.compiler.plan import Assignment
from gibbous.compiler.sweep import compile_scan
from gibbous.dist.base import Distribution
from gibbous.emit.chain import VALUES
from gibbous.emit.passes import emit_simulation
from gibbous.lowering.model import build_graph
from gibbous.modelling.specification import Specification
from gibbous.results.scalars import Traits

_PLACEHOLDER = dist.Laplace(location=0, rate=1e-300)  # under which any value is possible


def _new(name: str) -> str:
    return f"the new {name}"


class CompiledLaws(CompiledGraph):
    def __init__(
        self,
        laws: Mapping[str, Callable[[Mapping[str, Any]], Distribution]],
        shapes: Mapping[str, tuple[int, ...]],
        observed: Mapping[str, Floats],
    ) -> None:
        self.names, model = list(laws), Specification()
        state = {name: model.random(name, _PLACEHOLDER, shape=shapes[name]) for name in laws}
        for name, law in laws.items():
            model.random(
                _new(name), law(MappingProxyType({**observed, **state})), shape=shapes[name]
            )
        super().__init__(build_graph(*model._program(), anchored=self.names))

    @property
    def assignments(self) -> list[Assignment]:
        return []

    def _compile(self, scan: str) -> jit.Compiled:
        routines = [jit.Subroutine(self._update(name), inline=True) for name in self.names]
        return compile_scan(routines, [1] * len(routines), scan, self.faults)

    def _update(self, name: str) -> Callable[..., None]:
        old, new = (self.graph.store.variables[key] for key in (name, _new(name)))

        def write(*_: jit.Value) -> None:
            emit_simulation(self.graph, nodes_to_simulate(self.graph, [new]))
            with jit.loop(0, old.size) as k:
                VALUES[(old.base or 0) + k] = VALUES[(new.base or 0) + k]

        return write

    def kernel(self, names: Sequence[str], scan: str) -> GraphKernel:
        """Its chains need initial values for every variable."""
        kernel = GraphKernel(self, names, scan)
        for number, output in enumerate(kernel.outputs):
            discrete = is_discrete(self.graph, self.graph.store.variables[_new(output.name)])
            traits = Traits(discrete, np.full(output.shape, not discrete), first_index=0)
            kernel.outputs[number] = replace(output, traits=traits)
        return kernel
