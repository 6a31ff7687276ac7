"""`sample`: from a model and options to a Fit."""

from __future__ import annotations

import operator
import os
import warnings
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from gibbous.arrays import Floats
from gibbous.errors import GibbousError, GibbousWarning
from gibbous.results.fit import Fit
from gibbous.results.scalars import Traits
from gibbous.run.kernel import (
    SCANS,
    Accumulating,
    Chain,
    Kernel,
    Output,
    Proposing,
    Sampler,
    Threaded,
)
from gibbous.run.loop import Schedule, run_chains
from gibbous.run.progress import progress_display

USUAL_BYTES = 512 * 2**20  # for the draws of variables that the user did not ask for
USUAL_SCALARS = 5000
MOST_SWEEPS = 10**15
MOST_CHAINS = 10_000


def sample(
    model: Sampler,
    *,
    draws: int = 1000,
    burn_in: int = 1000,
    chains: int = 4,
    thin: int = 1,
    seed: int | None = None,
    monitor: Iterable[str] | None = None,
    inits: Any = None,
    scan: str = "systematic",
    without: Iterable[str] = (),
    jobs: int | None = None,
    device: str = "cpu",
    progress: bool = False,
) -> Fit:
    """Run Gibbs chains on a model, and warn if their draws should not be trusted.

    Args:
        draws: How many draws each chain keeps.
        burn_in: How many sweeps each chain makes first. All tuning happens in them.
        chains: How many independent chains to run.
        thin: How many sweeps are made for each kept draw.
        seed: Gives the same draws whatever `jobs` is. If None, one is chosen; see `Fit.settings`.
        monitor: The names of the variables to keep. By default, the parameters and the values
            derived from them, as far as they fit a memory budget.
        inits: Initial values: a mapping, a path, or a function of a NumPy generator that returns
            a mapping; or a list with one of those for each chain. The rest are chosen at random.
        scan: "systematic" updates each unknown in turn, "symmetric" then goes back over them, and
            "random" makes as many uniform picks as there are unknowns.
        without: The names of methods that the planner must not use, such as "interweaving".
        jobs: The most threads to use. By default, one for each available core.
        device: "cpu", or "cuda" for an Ising or Potts field on a GPU.
        progress: Whether to show progress on standard error.

    Raises:
        GibbousError: If a chain fails on the way, the error's `fit` holds the draws so far.
    """
    if not isinstance(model, Sampler):
        raise GibbousError(f"sample needs a model, as from load_model, not {type(model).__name__}")
    chains = _count("chains", chains, 1, MOST_CHAINS)
    schedule = Schedule(
        _count("burn_in", burn_in, 0), _count("draws", draws, 1), _count("thin", thin, 1)
    )
    _count("the number of sweeps", schedule.sweeps, 1)
    cap = None if jobs is None else _count("jobs", jobs, 1)
    if not isinstance(scan, str) or scan not in SCANS:
        raise GibbousError(f"scan must be one of {', '.join(SCANS)}, not {scan!r}")
    seed = int.from_bytes(os.urandom(4)) if seed is None else _count("seed", seed, 0, 2**128)

    streams = [stream.spawn(2) for stream in np.random.SeedSequence(seed).spawn(chains)]
    starts = model._starts(inits, [np.random.default_rng(stream) for stream, _ in streams])
    model = model._on(device)._starting_at(starts[0])._without(_names(without, "without", "method"))
    names, notes = _monitors(model, monitor, chains * schedule.draws)
    kernel = model._kernel(names, scan)
    record, kept = _allocate(kernel.outputs, chains, schedule.draws), [0] * chains
    started = [kernel.start(n + 1, streams[n][1], starts[n]) for n in range(chains)]
    settings = {"seed": seed, "burn_in": schedule.burn_in, "thin": schedule.thin, "scan": scan}
    jobs = min(cap or _cores(), chains) if model._threadsafe else 1
    if isinstance(kernel, Threaded):
        kernel.use_threads((cap or _cores()) // jobs)
    try:
        with _blas_threads(cap), progress_display(chains, schedule, progress) as report:
            run_chains(started, schedule, record, jobs, report, kept)
    except GibbousError as error:
        error.fit = _fit(_so_far(record, kept), kernel, started, settings)
        raise

    fit = _fit(record, kernel, started, settings)
    for message in (*notes, *fit.warnings):
        warnings.warn(message, GibbousWarning, stacklevel=2)
    return fit


def _count(name: str, value: Any, least: int, most: int = MOST_SWEEPS) -> int:
    try:
        count = operator.index(
            int(value) if isinstance(value, float) and value.is_integer() else value
        )
    except TypeError:
        raise GibbousError(f"{name} must be a whole number, not {value!r}") from None
    if not least <= count <= most:
        limit = f"at least {least}" if count < least else f"at most {most:,}"
        raise GibbousError(f"{name} must be {limit}, not {count}")
    return count


def _blas_threads(most: int | None) -> AbstractContextManager[Any]:
    """Compiled sweeps use no BLAS, but a user's own updates may."""
    return nullcontext() if most is None else threadpool_limits(most)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _memory() -> int:
    import psutil  # slow to import

    return int(psutil.virtual_memory().total)


def _names(given: Any, option: str, kind: str) -> list[str]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(name, str) for name in names):
        raise GibbousError(f"{option} must be a list of {kind} names")
    return list(dict.fromkeys(names))


def _monitors(model: Sampler, monitor: Any, draws: int) -> tuple[list[str], list[str]]:
    """The names to keep, and a note if the budget left any out."""
    if monitor is not None:
        return _names(monitor, "monitor", "variable"), []
    sizes = model._usual_monitors()
    affordable, scalars, kept = max(1, USUAL_BYTES // (8 * draws)), 0, set[str]()
    for name in sorted(sizes, key=sizes.__getitem__):
        scalars += sizes[name]
        # A long summary is better than none, so the smallest variable need only fit in memory.
        if scalars <= affordable and (scalars <= USUAL_SCALARS or not kept):
            kept.add(name)
    left = ", ".join(f"{name} ({sizes[name]:,} elements)" for name in sizes if name not in kept)
    note = f"To save memory, no draws were kept of {left}. Name a variable in monitor to keep it."
    return [name for name in sizes if name in kept], [note] if left else []


def _allocate(outputs: Sequence[Output], chains: int, draws: int) -> Floats:
    width = sum(output.width for output in outputs)
    needed = 8 * chains * draws * width
    if needed > USUAL_BYTES and needed > (memory := _memory()):
        raise GibbousError(
            f"the draws would take {needed / 2**30:,.1f} GiB of memory, and this machine has "
            f"{memory / 2**30:,.1f} GiB",
            fix="Monitor fewer variables, or keep fewer draws and raise thin.",
        )
    return np.empty((chains, draws, width))


def _so_far(record: Floats, kept: Sequence[int]) -> Floats:
    """Up to the last chain that has draws, with NaN after the end of the shorter ones."""
    chains = max((n + 1 for n, rows in enumerate(kept) if rows), default=1)
    partial = record[:chains, : max(kept)].copy()
    for draws, rows in zip(partial, kept, strict=False):
        draws[rows:] = np.nan
    return partial


def _fit(record: Floats, kernel: Kernel, chains: Sequence[Chain], settings: dict[str, Any]) -> Fit:
    outputs = kernel.outputs
    draws = _split(record, outputs)
    traits = {output.name: _traits(output, draws[output.name]) for output in outputs}
    rates = [chain.acceptance() for chain in chains[: len(record)] if isinstance(chain, Proposing)]
    acceptance = {name: [each[name] for each in rates] for name in (rates[0] if rates else ())}
    findings = kernel.findings(chains) if isinstance(kernel, Accumulating) else None
    return Fit(draws, traits, settings, acceptance, findings)


def _traits(output: Output, draws: Floats) -> Traits:
    if output.fixed is None:
        return output.judge(draws) if output.judge else output.traits
    holes = np.isnan(output.fixed)
    return replace(output.traits, constant=True, undefined=holes if holes.any() else None)


def _split(record: Floats, outputs: Sequence[Output]) -> dict[str, Floats]:
    arrays, start = {}, 0
    for output in outputs:
        shape = (*record.shape[:2], *output.shape)
        if output.fixed is None:
            arrays[output.name] = record[:, :, start : start + output.width].reshape(shape)
        else:
            arrays[output.name] = np.broadcast_to(output.fixed, shape)
        start += output.width
    return arrays
