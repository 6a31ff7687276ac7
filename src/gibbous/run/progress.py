"""The progress display, on standard error."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from gibbous.errors import printable
from gibbous.run.position import Position

Report: TypeAlias = Callable[[Position, str], None]  # with a word for the phase


@contextmanager
def progress_display(chains: int, shown: bool) -> Iterator[Report]:
    if not shown:
        yield lambda position, phase: None
        return
    from rich import console, live, progress, text  # slow to import

    terminal = console.Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn(f"{chains} chain{'s' * (chains > 1)}"),
        progress.BarColumn(bar_width=20),  # on a full line, the echo of Ctrl-C would wrap and smear
        progress.TextColumn("{task.completed:,}/{task.total:,} sweeps"),
        progress.TextColumn("{task.description:8}"),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=terminal,
    )
    task = bar.add_task("starting", visible=False)
    with live.Live(bar, console=terminal, refresh_per_second=8, redirect_stdout=False) as display:

        def report(position: Position, phase: str) -> None:
            done, total = position.sweeps, position.stage.sweeps
            bar.update(task, completed=done, total=total, description=phase, visible=True)
            if position.standing:
                words = printable(f"last check: {position.standing}")
                display.update(console.Group(bar, text.Text(words, "dim")))

        yield report
