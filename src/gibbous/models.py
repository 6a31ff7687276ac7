"""Models that are given as a program, and whose conditionals Gibbous derives."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from gibbous.bugs.parser import parse
from gibbous.compiler.kernel import CompiledGraph, GraphKernel
from gibbous.compiler.monitors import usual_monitors
from gibbous.errors import GibbousError, Source
from gibbous.formats.inputs import read_source, read_values
from gibbous.lowering.model import build_graph
from gibbous.program.syntax import Program
from gibbous.run.kernel import Kernel, Model


class ProgramModel(Model):
    def __init__(self, program: Program, data: Any) -> None:
        self._program = program
        self._compiled = CompiledGraph(build_graph(program, read_values(data, "data")))

    def explain(self) -> str:
        return self._compiled.explain()

    def _usual_monitors(self) -> Mapping[str, int]:
        return usual_monitors(self._program, self._compiled.graph)

    def _kernel(self, monitor: Sequence[str], scan: str) -> Kernel:
        return GraphKernel(self._compiled, monitor, scan)


def load_model(path: str | os.PathLike[str], data: Any = None) -> Model:
    """Build the model in a BUGS or JAGS file.

    `data` is the path of an R dump, a mapping from names to numbers and arrays, a DataFrame, or a
    list of those. NaN and masked entries are missing.
    """
    if not isinstance(path, str | os.PathLike) or "\n" in os.fspath(path):
        raise GibbousError("load_model needs the path of a file", fix="For text, use parse_model.")
    return ProgramModel(parse(read_source(path)), data)


def parse_model(text: str, data: Any = None) -> Model:
    """Build a model from BUGS or JAGS text. `data` is as for `load_model`."""
    if not isinstance(text, str):
        raise GibbousError("parse_model needs the model's text", fix="For a file, use load_model.")
    return ProgramModel(parse(Source("model", text)), data)
