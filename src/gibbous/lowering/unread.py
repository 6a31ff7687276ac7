"""Observations at the foot of a table that no statement reaches, as when N is out of date."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from gibbous.errors import warn_at
from gibbous.graph.dependencies import Graph
from gibbous.graph.relations import Draw


def warn_of_unread_rows(graph: Graph, columns: Collection[str]) -> None:
    draws = [relation for relation in graph.relations if isinstance(relation, Draw)]
    for name in columns:
        own = [draw for draw in draws if draw.origin.statement.target.name == name]
        variable = graph.store.variables.get(name)
        if not own or not variable or variable.data is None or variable.base is None:
            continue
        last = max(int(draw.target.cells(draw.count)[1].max(initial=0)) for draw in own)
        rows = variable.shape[0] if variable.shape else 1
        width = variable.size // rows
        reached = (last - variable.base) // width + 1
        if reached > 0 and not np.isnan(variable.data[reached * width :]).all():
            warn_at(
                own[0].origin.statement.target.span,
                f"the table has {rows:,} rows, but {name} is observed only up to row {reached:,}",
                "The rest are left out. If they should not be, correct the loop's bounds.",
            )
