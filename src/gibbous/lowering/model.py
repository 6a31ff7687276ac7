"""A whole program and its data to a graph."""

from __future__ import annotations

import math
import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import NoReturn

import numpy as np

from gibbous import limits
from gibbous.arrays import Floats
from gibbous.errors import GibbousError, GibbousWarning, Span, did_you_mean
from gibbous.graph.dependencies import Graph
from gibbous.graph.diagnosis import check_constants
from gibbous.graph.inlining import inline
from gibbous.graph.ordering import components
from gibbous.graph.relations import Origin, Relation
from gibbous.graph.store import Store, Variable
from gibbous.lowering.constants import settle
from gibbous.lowering.expressions import lower_scalar
from gibbous.lowering.scope import PAST_THE_LIMIT, Scope, describe
from gibbous.lowering.statements import Definition, instances_of
from gibbous.lowering.subscripts import fixed_whole
from gibbous.program.syntax import Program, Reference, Statement, references_in

FOLDING_ROUNDS = 500  # the rest of a deeper recursion among constants is left to compiled code
MOST_AXES = 30  # NumPy has a limit, and draws need two more

_NOT_BUILT_IN = {
    "NA": "Missing values belong in the data, and cannot be written in a model.",
    "pi": "It is not built in: add pi <- 3.141592653589793, or define it as you meant.",
    "TRUE": "Write 1 for true.",
    "FALSE": "Write 0 for false.",
}


def build_graph(
    program: Program, data: Mapping[str, Floats], anchored: Collection[str] = ()
) -> Graph:
    for name, values in data.items():
        _check_shape(name, values.shape)
    try:
        if program.preparation:
            data = _prepare(program, data)
        model = _Lowering(program.statements, program.declarations, data)
        model.run(FOLDING_ROUNDS)
        graph = Graph(inline(model.relations, model.store), model.store, anchored)
    except RecursionError:
        raise GibbousError("the model's definitions are nested too deeply") from None
    check_constants(graph)
    _warn_of_misspelt_data(program, data)
    return graph


def _warn_of_misspelt_data(program: Program, data: Mapping[str, Floats]) -> None:
    """Data under the wrong name would silently leave a variable to its prior."""
    statements = (*program.preparation, *program.statements)
    used = {r.name for s in statements for r in (s.target, *s.references())}
    unobserved = {s.target.name for s in statements if s.stochastic} - set(data)
    blind = not any(s.stochastic and s.target.name in data for s in statements)
    for name in data:
        if name not in used and unobserved and ((hint := did_you_mean(name, unobserved)) or blind):
            message = f"the data include {name!r}, which the model does not use. {hint}"
            warnings.warn(message.strip(), GibbousWarning, stacklevel=2)


def _prepare(program: Program, data: Mapping[str, Floats]) -> dict[str, Floats]:
    """The data, with the results of the data block."""
    for statement in program.preparation:
        if statement.stochastic:
            raise GibbousError("random draws in a data block are not supported", statement.span)
    block = _Lowering(program.preparation, program.declarations, data)
    block.run(math.inf)
    if block.relations:
        Graph(block.relations, block.store)  # reports a cycle
        span = block.relations[0].origin.statement.span
        raise GibbousError("this cannot be computed from the data: is an index out of range?", span)
    results = {
        v.name: block.store.known(v).reshape(v.shape) for v in block.store.variables.values()
    }
    return {**data, **results}


class _Lowering:
    """Lowers variables in the order in which they need one another, so that constants fold."""

    def __init__(
        self,
        statements: Sequence[Statement],
        declarations: Sequence[Reference],
        data: Mapping[str, Floats],
    ) -> None:
        self.store, self.data = Store(), data
        self.relations: list[Relation] = []
        self.declarations = {declaration.name: declaration for declaration in declarations}
        self.statements: dict[str, list[Statement]] = {}
        for statement in statements:
            self.statements.setdefault(statement.target.name, []).append(statement)
        self.definitions: dict[str, list[Definition]] = {}
        self.declaring: list[str] = []

    def run(self, rounds: float) -> None:
        needs = {
            name: {reference.name for statement in group for reference in statement.references()}
            | {r.name for r in references_in(self.declarations.get(name))}
            for name, group in self.statements.items()
        }
        for names in components(needs):
            done = len(self.relations)
            for name in names:
                self.declare(name, self.statements[name][0].target)
            for name in names:
                for definition in self.definitions[name]:
                    definition.lower(self.store.variables[name])
            self.relations[done:] = settle(self.relations[done:], self.store, rounds)
        for name, values in self.data.items():
            self.store.variables.setdefault(name, Variable(name, values.shape, values.ravel()))

    def variable(self, reference: Reference) -> Variable:
        self.declare(reference.name, reference)
        if reference.name not in self.store.variables:
            self.report_unknown(reference)
        return self.store.variables[reference.name]

    def report_unknown(self, reference: Reference) -> NoReturn:
        name = reference.name
        if name in self.statements:
            raise GibbousError(f"{name} is defined only in loops that are empty", reference.span)
        raise GibbousError(
            f"{name} is neither in the data nor defined by the model",
            reference.span,
            _NOT_BUILT_IN.get(name)
            or did_you_mean(name, [*self.data, *self.statements])
            or f"Add {name} to the data, or define it with ~ or <-.",
        )

    def declare(self, name: str, use: Reference) -> None:
        """Find a variable's shape, and which of its elements are defined."""
        if name in self.store.variables:
            return
        if name in self.data:
            self.declare_data(name)
        elif name in self.declaring:
            cycle = ", which needs ".join([*self.declaring[self.declaring.index(name) + 1 :], name])
            raise GibbousError(
                f"the model has a cycle: {name} needs {cycle}",
                use.span,
                "Statements are definitions, not steps: no element may depend on itself.",
            )
        self.declaring.append(name)
        scopes = [instances_of(statement, self) for statement in self.statements.get(name, ())]
        self.definitions[name] = found = [Definition(scope) for scope in scopes if scope.count]
        if found and name not in self.data:
            shape = self.declared_shape(name) or _implied_shape(found)
            _check_shape(name, shape, found[0].target.span)
            self.store.variables[name] = Variable(name, shape)
        self.declaring.pop()
        if found:
            self.store.variables[name].first_index = found[0].statement.first_index
            _mark_defined(self.store.variables[name], found)
            self.store.place(self.store.variables[name])

    def declare_data(self, name: str) -> None:
        values = self.data[name]
        missing = np.isnan(values).ravel()
        self.store.variables[name] = variable = Variable(name, values.shape, values.ravel())
        variable.holes = missing if missing.any() else None
        declared = self.declared_shape(name)
        if declared and declared != (values.shape or (1,)):
            raise GibbousError(
                f"{name} is declared as {describe(declared)}, but the data have "
                f"{describe(values.shape)}",
                self.declarations[name].span,
                "The transpose would fit." if declared == values.shape[::-1] else "",
            )

    def declared_shape(self, name: str) -> tuple[int, ...]:
        declaration = self.declarations.get(name)
        if declaration is None:
            return ()
        statement = Statement(declaration, declaration, False, declaration.span)
        scope, shape = Scope(self, Origin(statement, {}), 1), []
        for written in declaration.subscripts:
            if written is None:
                scope.fail(f"the declaration of {name} lacks a size", declaration.span)
            term = lower_scalar(scope, written, "a size")
            shape.append(int(fixed_whole(scope, term, written, "a size")))
            if shape[-1] < 1:
                scope.fail(f"a size must be at least 1, not {shape[-1]}", written.span)
        return tuple(shape)


def _check_shape(name: str, shape: tuple[int, ...], span: Span | None = None) -> None:
    if len(shape) > MOST_AXES:
        raise GibbousError(f"{name} has {len(shape)} axes, past the limit of {MOST_AXES}", span)
    if math.prod(shape) > limits.ELEMENTS:
        raise GibbousError(f"{name} is {describe(shape)}, {PAST_THE_LIMIT} elements", span)


def _implied_shape(definitions: Sequence[Definition]) -> tuple[int, ...]:
    """The largest index on each axis. A mismatch in the number of axes is reported later."""
    explicit = [d for d in definitions if d.runs and all(d.runs)]
    shapes = [d.extents() for d in definitions if d in explicit or not explicit or d.runs]
    rank = len(shapes[0])
    return tuple(max(s[axis] for s in shapes if len(s) == rank) for axis in range(rank))


def _mark_defined(variable: Variable, definitions: Sequence[Definition]) -> None:
    """Find the variable's holes, and any element that is defined twice."""
    nobody = len(definitions)
    definer = np.full(variable.size, nobody, np.min_scalar_type(nobody))
    given = np.zeros(variable.size, bool) if variable.data is None else ~np.isnan(variable.data)
    for number, definition in enumerate(definitions):
        scope, span = definition.scope, definition.target.span
        rows, offsets = definition.place_in(variable).cells(scope.count)
        if (taken := definer[offsets] != nobody).any():
            cell = int(np.argmax(taken))
            earlier, label = (
                definitions[definer[offsets[cell]]].target,
                variable.label(offsets[cell]),
            )
            bare = variable.size > 1 and not (earlier.subscripts and definition.target.subscripts)
            scope.fail(
                f"{label} is defined twice, on line {earlier.span.line} and here",
                span,
                f"Without subscripts, {variable.name} means the whole array."
                if bare
                else "Statements are definitions, not steps: give the new value another name.",
                int(rows[cell]),
            )
        before = np.count_nonzero(definer != nobody)
        definer[offsets] = number
        if np.count_nonzero(definer != nobody) - before < len(offsets):
            offset = int(np.argmax(np.bincount(offsets) > 1))
            first, second = rows[offsets == offset][:2]
            written = {r.name for r in references_in(definition.target)}
            absent = [name for name in scope.origin.counters if name not in written]
            scope.fail(
                f"{variable.label(offset)} is defined twice,{scope.origin.when(first)} and",
                span,
                f"Put {absent[0]} on the left side, or move the statement out of that loop."
                if absent
                else "",
                int(second),
            )
        if not definition.statement.stochastic and given[offsets].any():
            label = variable.label(offsets[np.argmax(given[offsets])])
            fix = "Only a node defined by ~ can be observed: remove it from the data."
            scope.fail(f"{label} is defined by <-, but the data give it a value too", span, fix)
    holes = (definer == nobody) & ~given
    variable.holes = holes if holes.any() else None
