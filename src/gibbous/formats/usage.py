"""How a program uses the names of its data."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator

from gibbous.errors import GibbousWarning, did_you_mean, printable
from gibbous.program.syntax import Expression, Program, Statement, references_in

LISTED = 12  # names in a warning


def statements_of(program: Program) -> tuple[Statement, ...]:
    return (*program.preparation, *program.statements)


def expressions_of(statement: Statement) -> Iterator[Expression]:
    """All but its target."""
    bounds = (statement.bounds.lower, statement.bounds.upper) if statement.bounds else ()
    parts = (statement.value, *bounds, *(loop.values for loop in statement.loops))
    return (part for part in parts if part is not None)


def names_in(program: Program) -> set[str]:
    """The variables that a program defines, reads or declares."""
    return {r.name for s in statements_of(program) for r in (s.target, *s.references())} | {
        r.name for declaration in program.declarations for r in references_in(declaration)
    }


def warn_of_unused(program: Program, names: Collection[str]) -> None:
    """Data under the wrong name would silently leave a variable to its prior."""
    used = names_in(program)
    unobserved = {s.target.name for s in statements_of(program) if s.stochastic} - set(names)
    unused = [name for name in names if name not in used]
    if not unused:
        return
    hints = {name: hint for name in unused[:1000] if (hint := did_you_mean(name, unobserved))}
    unused.sort(key=lambda name: name not in hints)
    listed = ", ".join(repr(name[:40]) for name in unused[:LISTED])
    more = f" and {len(unused) - LISTED:,} more" if len(unused) > LISTED else ""
    advice = [
        hint if len(unused) == 1 else f"{hint[:-1]} for {name!r}?" for name, hint in hints.items()
    ]
    message = f"the data include {listed}{more}, which the model does not use."
    warnings.warn(printable(" ".join([message, *advice[:LISTED]])), GibbousWarning, stacklevel=2)
