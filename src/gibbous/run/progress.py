"""The progress display, on standard error."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from gibbous.run.loop import Schedule

MOST_BARS = 8  # more chains than this share one


@contextmanager
def progress_display(
    chains: int, schedule: Schedule, shown: bool
) -> Iterator[Callable[[Sequence[int]], None]]:
    if not shown:
        yield lambda _: None
        return
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[phase]:8}"),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    names = (
        [f"chain {n + 1}" for n in range(chains)] if chains <= MOST_BARS else [f"{chains} chains"]
    )
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as display:
        bars = [display.add_task(name, total=schedule.sweeps, phase="waiting") for name in names]

        def report(done: Sequence[int]) -> None:
            for bar, sweeps in zip(
                bars, done if chains <= MOST_BARS else [sum(done) // chains], strict=True
            ):
                display.update(bar, completed=sweeps, phase=_phase(sweeps, schedule))

        yield report


def _phase(sweeps: int, schedule: Schedule) -> str:
    if sweeps in (0, schedule.sweeps):
        return "done" if sweeps else "waiting"
    return "burn-in" if sweeps < schedule.burn_in else "sampling"
