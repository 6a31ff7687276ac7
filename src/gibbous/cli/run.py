"""gibbous run"""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

import gibbous as gb
from gibbous.cli import printing
from gibbous.cli.loading import (
    ArrayOrder,
    DataFiles,
    Dialect,
    ModelFile,
    Settings,
    Without,
    load,
    names_in,
)
from gibbous.cli.reporting import reporting


def run(
    model: ModelFile,
    data: DataFiles = None,
    settings: Settings = None,
    array_order: ArrayOrder = None,
    dialect: Dialect = "jags",
    inits: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Initial values: one file for all chains, or one each."),
    ] = None,
    monitor: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="The variables to keep.", show_default="the parameters"),
    ] = None,
    draws: Annotated[
        int, typer.Option(metavar="N", min=1, help="Draws kept by each chain.")
    ] = 1000,
    burn_in: Annotated[
        int, typer.Option(metavar="N", min=0, help="Sweeps before the first draw.")
    ] = 1000,
    chains: Annotated[int, typer.Option(metavar="N", min=1, help="Independent chains.")] = 4,
    thin: Annotated[int, typer.Option(metavar="N", min=1, help="Sweeps for each kept draw.")] = 1,
    scan: Annotated[
        str,
        typer.Option(
            metavar="ORDER", help="The order of updates: systematic, symmetric or random."
        ),
    ] = "systematic",
    without: Without = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Makes the run repeatable.")
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="The most threads.", show_default="all cores"),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Save the draws as netCDF.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Sample a model's posterior and print a summary."""
    with reporting():
        if output:
            _check_output(output, [model, *(data or []), *(inits or [])])
        fit = gb.sample(
            load(model, data, settings, array_order, dialect),
            draws=draws,
            burn_in=burn_in,
            chains=chains,
            thin=thin,
            seed=seed,
            monitor=names_in(monitor) if monitor else None,
            inits=inits[0] if inits and len(inits) == 1 else inits or None,
            scan=scan,
            without=names_in(without),
            jobs=jobs,
            progress=sys.stderr.isatty(),
        )
        try:
            if output:
                fit.save(output)
        finally:
            print(printing.as_json(fit) if json else printing.as_table(fit))


def _check_output(output: Path, inputs: list[Path]) -> None:
    """Before the run, so that hours of sampling are not lost to a typing mistake."""
    if not os.access(output.parent, os.W_OK) or not output.parent.is_dir():
        raise gb.GibbousError(f"cannot write {output}: its folder is missing or read-only")
    if os.path.realpath(output) in map(os.path.realpath, inputs):
        raise gb.GibbousError(f"--output would overwrite {output}, which is an input")
