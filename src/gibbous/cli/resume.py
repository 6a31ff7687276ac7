"""gibbous resume"""

import sys
from pathlib import Path
from typing import Annotated

import typer

import gibbous as gb
from gibbous.cli.reporting import reporting
from gibbous.cli.running import (
    Coda,
    Csv,
    Destinations,
    Jobs,
    Json,
    Output,
    Report,
    Scheduler,
    cluster,
    deliver,
)


def resume(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="As given to --checkpoint.")],
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    output: Output = None,
    csv: Csv = None,
    coda: Coda = None,
    report: Report = None,
    json: Json = False,
) -> None:
    """Finish a run from its checkpoint, and print a summary."""
    with reporting(folder), cluster(scheduler) as executor:
        destinations = Destinations(output, csv, coda, report, json)
        destinations.check([*folder.glob("checkpoint*")])
        deliver(
            lambda: gb.resume(folder, jobs=jobs, executor=executor, progress=sys.stderr.isatty()),
            destinations,
        )
