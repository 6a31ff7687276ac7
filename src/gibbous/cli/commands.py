"""The commands. Results go to standard output; progress, warnings and errors to standard error."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

import gibbous as gb
from gibbous.cli import printing

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A BUGS or JAGS model file.")]
DataFiles = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="Data in R's dump format. Repeatable.")
]


@contextmanager
def _reporting() -> Iterator[None]:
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


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version  # slow to import

        print(f"gibbous {version('gibbous')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Gibbs sampling for BUGS and JAGS models, compiled to machine code."""


@app.command()
def run(
    model: ModelFile,
    data: DataFiles = None,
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
    with _reporting():
        if output:
            _check_output(output, [model, *(data or []), *(inits or [])])
        names = monitor and [name.strip() for part in monitor for name in part.split(",")]
        fit = gb.sample(
            gb.load_model(model, data=data),
            draws=draws,
            burn_in=burn_in,
            chains=chains,
            thin=thin,
            seed=seed,
            monitor=[name for name in names if name] if names else None,
            inits=inits[0] if inits and len(inits) == 1 else inits or None,
            scan=scan,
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


@app.command()
def explain(model: ModelFile, data: DataFiles = None) -> None:
    """Show how each variable is updated, with its conditional where that has a closed form."""
    with _reporting():
        print(gb.load_model(model, data=data).explain())
