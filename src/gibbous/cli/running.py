"""What the commands that run chains share: options, the cluster, and handing over the fit."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import gibbous as gb
from gibbous.cli import printing

if TYPE_CHECKING:
    from gibbous.results.fit import Fit

CONNECT_SECONDS = 10

Jobs = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="The most threads.", show_default="all cores")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run the chains on this Dask cluster.")
]
Output = Annotated[
    Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Save the draws as netCDF.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]


def check_output(output: Path | None, inputs: list[Path]) -> None:
    from gibbous.run.storage import check_writable

    if output:
        check_writable(output)
        if os.path.realpath(output) in map(os.path.realpath, inputs):
            raise gb.GibbousError(f"--output would overwrite {output}, which is an input")


@contextmanager
def cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        fix = 'Install it with: pip install "gibbous[cluster]"'
        raise gb.GibbousError("--scheduler needs Dask", fix=fix) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise gb.GibbousError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client


def deliver(make: Callable[[], "Fit"], output: Path | None, json: bool) -> None:
    """Save and print a fit. If the run stops early, that is the draws so far."""
    try:
        fit = make()
    except (gb.GibbousError, KeyboardInterrupt) as stop:
        so_far = getattr(stop, "fit", None)
        if so_far is not None and (so_far._size[1] or so_far._findings.groups):
            try:
                _hand_over(so_far, output, json)
            except gb.GibbousError as error:
                printing.notice("Error", str(error))
            for message in so_far.warnings:
                printing.notice("Warning", message)
        raise
    _hand_over(fit, output, json)


def _hand_over(fit: "Fit", output: Path | None, json: bool) -> None:
    try:
        if output:
            fit.save(output)
    finally:
        print(printing.as_json(fit) if json else printing.as_table(fit), flush=True)
