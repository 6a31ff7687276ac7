"""Results go to standard output; progress, warnings and errors to standard error."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

import gibbous as gb
from gibbous.cli import printing


@contextmanager
def reporting() -> Iterator[None]:
    """Print warnings once the results are out, and a user's mistake without a traceback."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", gb.GibbousWarning)
        try:
            yield
        except (gb.GibbousError, MemoryError) as error:
            failure = str(error) if isinstance(error, gb.GibbousError) else "out of memory"
        else:
            failure = ""
    sys.stdout.flush()
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        printing.notice("Warning", message)
    if failure:
        printing.notice("Error", failure)
        raise typer.Exit(1)
