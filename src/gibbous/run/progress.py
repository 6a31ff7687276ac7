"""The progress display, on standard error."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from gibbous.run.loop import Schedule

MOST_BARS = 8  # more chains than this share one


@contextmanager
def progress_display(
    chains: int, schedule: Schedule, shown: bool
) -> Iterator[Callable[[Sequence[int]], None]]:
    if not shown:
        yield lambda _: None
        return
    from rich import console, progress  # slow to import

    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(bar_width=24),  # on a full line, the echo of Ctrl-C would wrap and smear
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[phase]:8}"),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    names = (
        [f"chain {n + 1}" for n in range(chains)] if chains <= MOST_BARS else [f"{chains} chains"]
    )
    terminal = console.Console(stderr=True)
    with progress.Progress(*columns, console=terminal, redirect_stdout=False) as display:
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
