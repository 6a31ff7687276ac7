"""Models that are given as a program, and whose conditionals Gibbous derives."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from gibbous.bugs.parser import parse
from gibbous.compiler.kernel import CompiledGraph, GraphKernel
from gibbous.compiler.monitors import usual_monitors
from gibbous.errors import GibbousError, Source
from gibbous.formats.inputs import read_source, read_values
from gibbous.lowering.model import build_graph
from gibbous.modelling.specification import Specification
from gibbous.results.scalars import Dimension
from gibbous.program.syntax import Program
from gibbous.run.kernel import Kernel, Sampler


class ProgramModel(Sampler):
    def __init__(self, program: Program, data: Any) -> None:
        self._program = program
        self._compiled = CompiledGraph(build_graph(program, read_values(data, "data")))

    def explain(self) -> str:
        return self._compiled.explain()

    def _usual_monitors(self) -> Mapping[str, int]:
        return usual_monitors(self._program, self._compiled.graph)

    def _kernel(self, monitor: Sequence[str], scan: str) -> Kernel:
        return GraphKernel(self._compiled, monitor, scan)


class Model(Specification, Sampler):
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

    def explain(self) -> str:
        return self._built.explain()

    def _usual_monitors(self) -> Mapping[str, int]:
        graph, usual = self._built._compiled.graph, self._built._usual_monitors()
        variables = [graph.store.variables[name] for name in self._entries]
        # Whatever the user took the trouble to name is wanted, unless it is data.
        return {v.name: v.size for v in variables if v.name in usual or v.data is None}

    def _kernel(self, monitor: Sequence[str], scan: str) -> Kernel:
        kernel = GraphKernel(self._built._compiled, monitor, scan)
        for number, output in enumerate(kernel.outputs):
            names = self._entries[output.name].dims if output.name in self._entries else ()
            dims = tuple(Dimension(name, self._dims[name]) if name else None for name in names)
            traits = replace(output.traits, first_index=0, dims=dims)
            kernel.outputs[number] = replace(output, traits=traits)
        return kernel


def load_model(path: str | os.PathLike[str], data: Any = None) -> Sampler:
    """Build the model in a BUGS or JAGS file.

    `data` is the path of an R dump, a mapping from names to numbers and arrays, a DataFrame, or a
    list of those. NaN and masked entries are missing.
    """
    if not isinstance(path, str | os.PathLike) or "\n" in os.fspath(path):
        raise GibbousError("load_model needs the path of a file", fix="For text, use parse_model.")
    return ProgramModel(parse(read_source(path)), data)


def parse_model(text: str, data: Any = None) -> Sampler:
    """Build a model from BUGS or JAGS text. `data` is as for `load_model`."""
    if not isinstance(text, str):
        raise GibbousError("parse_model needs the model's text", fix="For a file, use load_model.")
    return ProgramModel(parse(Source("model", text)), data)
