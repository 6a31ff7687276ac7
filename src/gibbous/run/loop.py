"""Advance chains on threads, in batches short enough for progress and interruption."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass

import numpy as np

from gibbous.arrays import Floats
from gibbous.errors import GibbousError
from gibbous.run.kernel import Chain

BATCH_SECONDS = 0.1


@dataclass(frozen=True)
class Schedule:
    burn_in: int
    draws: int
    thin: int

    @property
    def sweeps(self) -> int:
        return self.burn_in + self.draws * self.thin


def run_chains(
    chains: Sequence[Chain],
    schedule: Schedule,
    record: Floats,
    jobs: int,
    report: Callable[[Sequence[int]], None],
    kept: list[int] | None = None,
) -> None:
    """Fill ``record[chain, draw]``. `report` is told each chain's sweeps, in this thread.

    `kept` counts the draws of each chain that are whole, even if the run fails.
    """
    rows = [0] * len(chains) if kept is None else kept
    done, stop = [0] * len(chains), threading.Event()

    def sample(number: int, count: int, since: int) -> None:
        first, last = since // schedule.thin, (since + count) // schedule.thin
        record[number, first:last] = np.nan
        try:
            chains[number].sample(count, since, schedule.thin, record[number])
        except GibbousError:
            rows[number] = _whole_rows(record[number, :last], first)
            raise
        rows[number] = last

    def run_chain(number: int) -> None:
        batch = 1
        while done[number] < schedule.sweeps and not stop.is_set():
            began, since = time.perf_counter(), done[number] - schedule.burn_in
            if since == 0:  # a sweep that is recorded can cost far more than one of burn-in
                batch = 1
            count = min(batch, -since if since < 0 else schedule.sweeps - done[number])
            if since < 0:
                chains[number].burn(count)
            else:
                sample(number, count, since)
            done[number] += count
            seconds = max(time.perf_counter() - began, 1e-6)
            batch = max(1, int(count * min(BATCH_SECONDS / seconds, 10)))
            if jobs == 1:
                report(done)

    if jobs == 1:  # in this thread, where a debugger and NumPy's error settings apply
        for number in range(len(chains)):
            run_chain(number)
        return
    with ThreadPoolExecutor(jobs, thread_name_prefix="gibbous") as pool:
        try:
            futures = [pool.submit(run_chain, number) for number in range(len(chains))]
            while True:
                finished, pending = wait(futures, BATCH_SECONDS, FIRST_EXCEPTION)
                report(done)
                if not pending or any(future.exception() for future in finished):
                    break
        finally:
            stop.set()
    for future in futures:
        future.result()


def _whole_rows(draws: Floats, known: int) -> int:
    """Rows that a failed batch did not reach, or spoiled, have more NaN than those before."""
    if not draws.size:
        return known
    gaps = np.isnan(draws[max(known - 1, 0) :]).sum(axis=1)
    whole = np.flatnonzero((gaps <= gaps[0]) & (gaps < draws.shape[1]))
    return max(known - 1, 0) + int(whole[-1]) + 1 if len(whole) else known
