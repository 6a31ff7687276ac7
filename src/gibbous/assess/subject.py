"""A model as the checks see it: its observations, under the user's names and labels."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from gibbous.arrays import Ints
from gibbous.assess import layout
from gibbous.assess.layout import Dimensions, Layout
from gibbous.compiler.observations import Observations, name_of
from gibbous.compiler.replay import Input
from gibbous.errors import GibbousError, GibbousWarning
from gibbous.functions.internal import typeable
from gibbous.graph.dependencies import Graph
from gibbous.graph.relations import Draw
from gibbous.graph.store import Variable
from gibbous.lowering.model import build_graph
from gibbous.models import Model, ProgramModel
from gibbous.program.syntax import Statement, references_in
from gibbous.results.fit import Fit
from gibbous.results.scalars import Traits
from gibbous.run.kernel import Output

Arrange = Callable[[Variable, Dimensions, Sequence[Draw]], Layout]


class Subject:
    def __init__(self, model: Any, task: str) -> None:
        if not isinstance(model, Model | ProgramModel):
            raise GibbousError(
                f"{task} needs a model from load_model, parse_model or Model, not "
                f"{type(model).__name__}",
                fix="If you sampled model.with_updates(...), give the model itself.",
            )
        self.model, self.graph = model, model._compiled.graph
        self.observations = Observations(self.graph, self._is_users)

    def _is_users(self, name: str) -> bool:
        if isinstance(self.model, Model):  # whose names may have spaces
            return name in self.model._entries
        return bool(typeable([name]))

    def dims(self, name: str) -> Dimensions:
        built = self.model._built if isinstance(self.model, Model) else self.model
        assert isinstance(built, ProgramModel)
        return built._traits_of(Output(name, self.graph.store.variables[name].shape, Traits())).dims

    @property
    def replicable(self) -> list[Draw]:
        """A term that is added to the log density has no values to draw."""
        return [draw for draw in self.observations.data if draw.law.name != "dloglik"]

    def layouts(self, draws: Iterable[Draw], arrange: Arrange) -> list[Layout]:
        by_name: dict[str, list[Draw]] = {}
        for draw in draws:
            by_name.setdefault(name_of(draw), []).append(draw)
        variables = self.graph.store.variables
        return [arrange(variables[n], self.dims(n), by_name[n]) for n in sorted(by_name)]

    def observed_data(self) -> xr.Dataset:
        """With NaN for a censored value."""
        layouts = self.layouts(self.replicable, layout.of_elements)
        return layout.as_dataset(layouts, self.graph.store.values[addresses(self.graph, layouts)])

    def inputs(self, fit: Any) -> list[Input]:
        """What the observations read, from a fit."""
        if not isinstance(fit, Fit):
            raise GibbousError(f"this needs a fit, as from sample, not {type(fit).__name__}")
        inputs, variables = self.observations.inputs, self.graph.store.variables
        draws = {variable.name: variable.draws for variable in fit._scalars()}
        if absent := [name for name in inputs if name not in draws]:
            wanted = sorted({*inputs, *(name for name in draws if name in variables)})
            raise GibbousError(
                f"the likelihood depends on {', '.join(absent)}, which the fit lacks",
                fix=f"Sample again with monitor={wanted}.",
            )
        for name in inputs:
            if (shape := draws[name].shape[2:]) != variables[name].shape:
                raise GibbousError(
                    f"this fit does not come from this model: {name} has shape {shape} in the "
                    f"fit, and {variables[name].shape} in the model"
                )
        if not all(fit._size):
            raise GibbousError("this fit has no draws")
        return [Input(fit[n], offsets, variables[n].base or 0) for n, offsets in inputs.items()]

    def without_observations(self) -> Graph:
        """The graph, were the observations missing. Data are folded into a graph's constants, so
        only in this one does an outcome follow the simulated values of earlier ones."""
        program = (self.model._built if isinstance(self.model, Model) else self.model)._program
        variables = self.graph.store.variables
        named = {r.name for s in program.statements for r in (s.target, *s.references())}
        named |= {r.name for each in program.declarations for r in references_in(each)}
        data = {n: v.data.copy() for n, v in variables.items() if v.data is not None and n in named}
        for part in self.layouts(self.replicable, layout.of_elements):
            if part.name in data:
                data[part.name][part.offsets] = np.nan
        # Bounds that do not truncate say how a value was observed, and go with the observations.
        censoring = {d.origin.statement.span for d in self.replicable if not d.truncation}
        statements = tuple(
            replace(s, bounds=None) if s.span in censoring and not _is_truncated(s) else s
            for s in program.statements
        )
        try:
            with warnings.catch_warnings(action="ignore", category=GibbousWarning):
                return build_graph(
                    replace(program, statements=statements, preparation=()),
                    {name: flat.reshape(variables[name].shape) for name, flat in data.items()},
                )
        except GibbousError as error:
            raise GibbousError(
                f"the data cannot be simulated, as the model is built from them. Without them:\n"
                f"{error}",
                fix="Give whatever shapes the model, such as a total, as data of its own.",
            ) from None


def _is_truncated(statement: Statement) -> bool:
    return statement.bounds is not None and statement.bounds.keyword == "T"


def addresses(graph: Graph, layouts: Sequence[Layout]) -> Ints:
    variables = graph.store.variables
    parts = [(variables[part.name].base or 0) + part.offsets for part in layouts]
    return np.concatenate([np.empty(0, np.int64), *parts])
