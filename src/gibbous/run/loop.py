"""Advance chains on threads, in batches short enough for progress and interruption."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass

from gibbous.arrays import Floats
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
) -> None:
    """Fill ``record[chain, draw]``. `report` is told each chain's sweeps, in this thread."""
    done, stop = [0] * len(chains), threading.Event()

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
                chains[number].sample(count, since, schedule.thin, record[number])
            done[number] += count
            seconds = max(time.perf_counter() - began, 1e-6)
            batch = max(1, int(count * min(BATCH_SECONDS / seconds, 10)))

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
