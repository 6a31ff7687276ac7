"""Running a posterior's chains for what a restoration needs of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gibbous.arrays import Floats
from gibbous.images.chain import IMAGE, ImageChain
from gibbous.images.posterior import MOMENTS, ImageKernel, Posterior
from gibbous.run.loop import Schedule, run_chains
from gibbous.run.progress import progress_display

CHAINS = 2  # so that a variance includes what one stuck chain would hide
CLIMBING_SWEEPS = 8


def _run(
    kernel: ImageKernel, count: int, schedule: Schedule, seed: int, progress: bool = False
) -> tuple[Sequence[ImageChain], Floats]:
    """As `sample`, without diagnosing every pixel of every trial."""
    streams = np.random.SeedSequence(seed).spawn(count)
    chains = [kernel.start(n + 1, stream, {}) for n, stream in enumerate(streams)]
    record = np.empty((count, schedule.draws, sum(output.width for output in kernel.outputs)))
    with progress_display(count, schedule, progress) as report:
        run_chains(chains, schedule, record, count, report)
    return chains, record


def draws(posterior: Posterior, schedule: Schedule, seed: int) -> Floats:
    """A stack of images from the posterior."""
    _, record = _run(posterior._kernel([IMAGE], "systematic"), CHAINS, schedule, seed)
    return record.reshape(-1, *posterior.seen.shape)


def moments(posterior: Posterior, sweeps: int, seed: int, progress: bool) -> tuple[Floats, Floats]:
    """Each pixel's posterior mean and standard deviation. No draw is stored."""
    kernel = posterior._kernel([], "systematic")
    schedule = Schedule(sweeps // 4, sweeps - sweeps // 4, 1)
    found = kernel.findings(_run(kernel, CHAINS, schedule, seed, progress)[0]).groups[MOMENTS]
    return found["mean"].to_numpy(), found["sd"].to_numpy()


def anneal(posterior: Posterior, sweeps: int, seed: int, progress: bool) -> Floats:
    """The most probable image that annealing finds."""
    kernel = replace(posterior, cooling=sweeps)._kernel([IMAGE], "systematic")
    _, record = _run(kernel, 1, Schedule(sweeps + CLIMBING_SWEEPS, 1, 1), seed, progress)
    return record.reshape(posterior.seen.shape)
