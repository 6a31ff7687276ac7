"""Results go to standard output; progress, warnings and errors to standard error."""

import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

import gibbous as gb
from gibbous.cli import printing
from gibbous.errors import printable


@contextmanager
def reporting(checkpoint: Path | None = None) -> Iterator[None]:
    """Print warnings once the results are out, and a user's mistake without a traceback."""
    failure, interrupted = "", False
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", gb.GibbousWarning)
        try:
            yield
        except (gb.GibbousError, MemoryError) as error:
            failure = str(error) if isinstance(error, gb.GibbousError) else "out of memory"
        except KeyboardInterrupt as interrupt:
            interrupted, checkpoint = True, checkpoint if hasattr(interrupt, "fit") else None
    sys.stdout.flush()
    for message in dict.fromkeys(printable(str(warning.message)) for warning in caught):
        printing.notice("Warning", message)
    if failure:
        printing.notice("Error", failure)
        raise typer.Exit(1)
    if interrupted:
        advice = f" To go on: gibbous resume {shlex.quote(str(checkpoint))}" if checkpoint else ""
        print(printable(f"Interrupted.{advice}"), file=sys.stderr)
        raise typer.Exit(130)
