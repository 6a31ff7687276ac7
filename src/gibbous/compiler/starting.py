"""A chain's first state: the user's initial values, completed at random."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from gibbous import jit
from gibbous.arrays import Floats, Ints
from gibbous.compiler.state import State
from gibbous.emit import passes
from gibbous.emit.chain import LEARNING_RATE, STEPPING_OUT, ChainModule, Fault
from gibbous.errors import GibbousError, GibbousWarning, Span, did_you_mean
from gibbous.graph.dependencies import Graph
from gibbous.graph.diagnosis import node_error
from gibbous.graph.relations import Draw, Formula
from gibbous.graph.store import NOBODY, Variable
from gibbous.graph.terms import Read, numbers_at

DISPERSIONS = (1.0, 0.3, 0.1, 0.01, 0.001)
FURTHER_TRIES = 20
REPAIR_ROUNDS, REPAIR_PATIENCE = 30, 8
# A dispersed start is sane if its log density falls short of the central one's, l, by no more
# than SANE_RATIO |l| + SANE_MARGIN.
SANE_RATIO, SANE_MARGIN = 2, 100


class Starter:
    def __init__(self, graph: Graph, faults: list[Fault]) -> None:
        self.graph, self.faults = graph, faults

    @cached_property
    def _code(self) -> jit.Compiled:
        module, graph = ChainModule(self.faults), self.graph
        jit.entry_point(
            module, "start", [jit.FLOAT], lambda spread: passes.emit_start(graph, spread)
        )
        jit.entry_point(module, "densities", [], lambda: passes.emit_densities(graph))
        return jit.Compiled(module, hot=False)

    def densities(self, state: State) -> Floats:
        """The log density of each node, with zero for those that have none."""
        result = np.zeros(self.graph.edges.nodes)
        state.run(self._code, "densities", output=result)
        return result

    def complete(self, state: State, given: Floats, dispersion: float) -> float:
        """Fill in what is not given. Returns the log density, or -inf for any kind of failure."""
        state.values[:], state.status[:] = given, 0
        state.run(self._code, "start", dispersion)
        with np.errstate(all="ignore"):
            total = float(self.densities(state).sum())
        return total if np.isfinite(total) and not state.status[0] else -np.inf

    def start(
        self, state: State, inits: Mapping[str, Floats], sweep: jit.Compiled, context: str
    ) -> None:
        given = self.graph.store.values.copy()
        for name, values in inits.items():
            self._enter(name, values, given)
        central = self.complete(state, given, 0.0)
        if central == -np.inf:
            central = self.complete(state, given, DISPERSIONS[-1])
        floor = central - SANE_RATIO * abs(central) - SANE_MARGIN
        for dispersion in DISPERSIONS:
            if self.complete(state, given, dispersion) > floor:
                return
        for dispersion in (0.0, 1.0) * (FURTHER_TRIES // 2):
            if self.complete(state, given, dispersion) > -np.inf:
                return
        if not self._repair(state, given, sweep):
            self.complete(state, given, 0.0)
            raise self.failure(state, context)

    def _repair(self, state: State, given: Floats, sweep: jit.Compiled) -> bool:
        """Let sweeps look for a possible state, with what the user gave put back after each.

        An update moves a node to a possible value if it meets one, as when a censored time must
        pass its limit, or a site with a sighting must be occupied. Slices widen at every round.
        """
        fewest, idle, width = np.inf, 0, 1.0
        self.complete(state, given, DISPERSIONS[-1])
        for _ in range(REPAIR_ROUNDS):
            state.tuning[:] = width
            state.tuning[[LEARNING_RATE, STEPPING_OUT]] = 0
            state.run(sweep, "sweep")
            swept = np.where(np.isnan(given), state.values, given)
            if self.complete(state, swept, 0.0) > -np.inf:
                state.tuning[:] = 1
                return True
            conflicts = int(np.count_nonzero(~np.isfinite(self.densities(state))))
            fewest, idle = (conflicts, 0) if conflicts < fewest else (fewest, idle + 1)
            if idle == REPAIR_PATIENCE:
                break
            width *= 3
        return False

    def failure(self, state: State, context: str) -> GibbousError:
        """Why `complete` failed."""
        graph = self.graph
        bad = np.flatnonzero(~np.isfinite(self.densities(state)))
        if len(bad) and not (state.status[0] and not np.isnan(state.status[2])):
            draw, row = graph.locate(int(bad[np.argmin(graph.rank[bad])]))
            assert isinstance(draw, Draw)
            error = node_error(graph, draw, row, state.values, context)
            fixed = (numbers_at(term, row, graph.store.values) for term in draw.inputs)
            if not any(np.isnan(numbers).any() for numbers in fixed):
                return error
            return GibbousError(
                f"{error}\nIf the model and data are right, give initial values that fit them."
            )
        return state.fault(self.faults, context) or GibbousError(
            f"the log density overflows{context}"
        )

    def _definition_of(self, name: str) -> Span | None:
        statements = (relation.origin.statement for relation in self.graph.relations)
        return next((s.span for s in statements if s.target.name == name), None)

    def _enter(self, name: str, values: Floats, given: Floats) -> None:
        graph = self.graph
        variable = graph.store.variables.get(name)
        if variable is None:
            hint = did_you_mean(name, graph.store.variables)
            message = f"the initial values include {name!r}, which is not in the model. {hint}"
            warnings.warn(message.strip(), GibbousWarning, stacklevel=2)
            return
        if np.squeeze(values).shape != tuple(n for n in variable.shape if n != 1):
            given_size, size = (
                " x ".join(map(str, s or [1])) for s in (values.shape, variable.shape)
            )
            raise GibbousError(
                f"the initial value of {name} has size {given_size}, but {name} has size {size}",
                self._definition_of(name),
                "Give the whole array, with NA or NaN for elements that need no initial value."
                if variable.size > 1
                else "Give one number. For a value in each chain, give a list of sets of values.",
            )
        flat = values.ravel()
        offsets = np.flatnonzero(~np.isnan(flat) & (flat != graph.store.known(variable)))
        owners = np.full(len(offsets), NOBODY)
        if variable.base is not None:
            owners = graph.owners.relation_of[variable.base + offsets]
        for number in np.unique(owners):
            mine = offsets[owners == number]
            self._enter_part(variable, int(number), mine, flat[mine], given)

    def _enter_part(
        self, variable: Variable, owner: int, offsets: Ints, values: Floats, given: Floats
    ) -> None:
        graph, label = self.graph, variable.label(int(offsets[0]))
        relation = None if owner == NOBODY else graph.relations[owner]
        addresses = (variable.base or 0) + offsets
        if isinstance(relation, Formula):
            # JAGS lists plain copies of parameters among the values that it writes.
            source = relation.arguments[0]
            if isinstance(source, Read) and source.plain:
                sources = np.broadcast_to(source.base, relation.count)[
                    graph.owners.row_of[addresses]
                ]
                given[sources] = np.where(np.isnan(given[sources]), values, given[sources])
                return
        if not isinstance(relation, Draw):
            constant = relation is None and not np.isnan(graph.store.known(variable)[offsets[0]])
            why = "computed by the model" if relation else "not defined"
            if constant:
                why = (
                    f"fixed at {graph.store.known(variable)[offsets[0]]:g} by the data or the model"
                )
            raise GibbousError(
                f"{label} cannot have the initial value {values[0]:g}, because it is {why}",
                relation.origin.statement.span if relation else self._definition_of(variable.name),
                "Leave it out of the initial values, or put NA or NaN in its place.",
            )
        span = relation.origin.statement.span
        wrong = ~np.isfinite(values) | (relation.law.discrete & (values != np.floor(values)))
        if wrong.any():
            label = variable.label(int(offsets[np.argmax(wrong)]))
            kind = "whole" if relation.law.discrete else "finite"
            problem = f"the initial value {label} = {values[wrong][0]:g} must be a {kind} number"
            raise GibbousError(problem, span)
        given[addresses] = values
        rows = np.unique(graph.owners.row_of[addresses])
        node, cells = relation.target.take(rows).cells(len(rows))
        if (absent := np.isnan(given[cells])).any():
            label = graph.label(relation, int(rows[node[np.argmax(absent)]]))
            raise GibbousError(f"{label} needs initial values for all its elements or none", span)
