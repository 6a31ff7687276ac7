"""Models that are given as a program, and whose conditionals Gibbous derives."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from gibbous.arrays import Floats
from gibbous.bugs.parser import parse
from gibbous.compiler.conditionals import conditional_at
from gibbous.compiler.kernel import CompiledGraph, GraphKernel
from gibbous.compiler.monitors import usual_monitors
from gibbous.custom.averaging import as_distribution
from gibbous.custom.hybrid import Hybrid
from gibbous.custom.steps import Target
from gibbous.errors import GibbousError, Source, did_you_mean
from gibbous.formats.inputs import read_source, read_values
from gibbous.lowering.model import build_graph
from gibbous.modelling.specification import Specification
from gibbous.program.syntax import Program
from gibbous.results.scalars import Dimension
from gibbous.run.kernel import Kernel, Sampler


class DerivedModel(Sampler):
    """A model whose conditionals Gibbous derives."""

    _compiled: CompiledGraph

    def explain(self) -> str:
        return self._compiled.explain()

    def with_updates(self, updates: Mapping[Target, Any]) -> Sampler:
        """A model in which you update some variables, and the rest stay automatic.

        `updates` is as for `Conditionals`. The state holds all the model's variables and data.
        """
        return Hybrid(self, self._compiled.graph, updates, self._kernel_for)

    def _kernel(self, monitor: Sequence[str], scan: str) -> Kernel:
        return self._kernel_for(self._compiled, monitor, scan)

    def _kernel_for(
        self, compiled: CompiledGraph, monitor: Sequence[str], scan: str
    ) -> GraphKernel:
        return GraphKernel(compiled, monitor, scan)

    def _conditional_laws(self, name: str, draws: Mapping[str, Floats]) -> Any:
        return as_distribution(conditional_at(self._compiled, name, draws))


class ProgramModel(DerivedModel):
    def __init__(self, program: Program, data: Any, array_order: str | None = None) -> None:
        self._program = program
        self._compiled = CompiledGraph(build_graph(program, read_values(data, "data", array_order)))

    def _without(self, methods: Sequence[str]) -> ProgramModel:
        twin = copy.copy(self)
        twin._compiled = self._compiled.without(methods)
        return twin

    def _usual_monitors(self) -> Mapping[str, int]:
        return usual_monitors(self._program, self._compiled.graph)


class Model(Specification, DerivedModel):
    """A model written in Python. Gibbous derives and compiles its conditionals.

    Add variables with `random`, `series`, `derived` and `log_likelihood`. Each returns an
    expression that takes NumPy's operators, indices and functions. Indices start at 0.
    """

    _latest: tuple[int, ProgramModel] | None = None

    @property
    def _built(self) -> ProgramModel:
        if self._latest is None or self._latest[0] != len(self._entries):
            self._latest = len(self._entries), ProgramModel(*self._program())
        return self._latest[1]

    @property
    def _compiled(self) -> CompiledGraph:  # type: ignore[override]
        return self._built._compiled

    def _without(self, methods: Sequence[str]) -> Model:
        twin = copy.copy(self)
        twin._latest = len(self._entries), self._built._without(methods)
        return twin

    def _usual_monitors(self) -> Mapping[str, int]:
        graph, usual = self._compiled.graph, self._built._usual_monitors()
        variables = [graph.store.variables[name] for name in self._entries]
        # Whatever the user took the trouble to name is wanted, unless it is data.
        return {v.name: v.size for v in variables if v.name in usual or v.data is None}

    def _kernel_for(
        self, compiled: CompiledGraph, monitor: Sequence[str], scan: str
    ) -> GraphKernel:
        for name in monitor:
            if name not in self._entries:
                hint = did_you_mean(name, self._entries)
                raise GibbousError(
                    f"cannot monitor {name}: the model has no such variable", fix=hint
                )
        kernel = GraphKernel(compiled, monitor, scan)
        for number, output in enumerate(kernel.outputs):
            names = self._entries[output.name].dims
            dims = tuple(Dimension(name, self._dims[name]) if name else None for name in names)
            traits = replace(output.traits, first_index=0, dims=dims)
            kernel.outputs[number] = replace(output, traits=traits)
        return kernel


def load_model(
    path: str | os.PathLike[str],
    data: Any = None,
    *,
    dialect: str = "jags",
    array_order: str | None = None,
) -> DerivedModel:
    """Build the model in a BUGS or JAGS file.

    `data` is the path of an R dump, a mapping from names to numbers and arrays, a DataFrame, or a
    list of those. NaN and masked entries are missing.
    """
    if not isinstance(path, str | os.PathLike) or "\n" in os.fspath(path):
        raise GibbousError("load_model needs the path of a file", fix="For text, use parse_model.")
    return ProgramModel(parse(read_source(path), dialect), data, array_order)


def parse_model(
    text: str, data: Any = None, *, dialect: str = "jags", array_order: str | None = None
) -> DerivedModel:
    """Build a model from BUGS or JAGS text. `data` is as for `load_model`."""
    if not isinstance(text, str):
        raise GibbousError("parse_model needs the model's text", fix="For a file, use load_model.")
    return ProgramModel(parse(Source("model", text), dialect), data, array_order)
