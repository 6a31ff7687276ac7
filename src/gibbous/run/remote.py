"""Chains on an executor's workers. A task is one batch of one chain, and carries its state.

So any worker can take any task, and a worker that dies costs one batch.
"""

from __future__ import annotations

import pickle
import threading
import uuid
from collections import OrderedDict
from concurrent.futures import Executor, Future
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any

import numpy as np

from gibbous.arrays import Floats
from gibbous.errors import GibbousError
from gibbous.run.job import Job
from gibbous.run.kernel import Threaded
from gibbous.run.states import Arrays
from gibbous.run.teams import Team, wait_for
from gibbous.run.walker import Batch, Failure, Walker

REMEMBERED_JOBS = 4  # by each worker


def as_executor(given: Any) -> Executor | None:
    if hasattr(given, "get_executor"):  # a Dask client
        given = given.get_executor(pure=False)
    if given is not None and not isinstance(given, Executor):
        raise GibbousError(
            f"executor must be from concurrent.futures, or a Dask Client, not {given!r:.60}"
        )
    return given


@dataclass(frozen=True)
class _Task:
    token: str  # names the job
    job: bytes | None  # sent only to a worker that may lack it
    index: int
    serial: int
    state: Arrays
    batch: Batch


@dataclass(frozen=True)
class _Result:
    state: Arrays
    rows: Floats
    failure: Failure | None


class Remote(Team):
    batch_seconds = 1.0  # long beside a round trip

    def __init__(self, job: Job, walkers: list[Walker], executor: Executor) -> None:
        import cloudpickle

        try:
            self._pickled: bytes = cloudpickle.dumps(job)
        except Exception as error:
            raise GibbousError(f"the model cannot be sent to a worker: {error}") from error
        self._job, self._executor, self._token = job, executor, uuid.uuid4().hex
        self._release = version("gibbous")
        self._states: list[Arrays] = [walker.state() for walker in walkers]
        self._futures: list[Future[_Result | None]] = []

    def advance(self, batch: Batch, into: Floats) -> list[Failure | None]:
        tasks = [
            _Task(self._token, None, index, self.batches, state, batch)
            for index, state in enumerate(self._states)
        ]
        found = self._results(tasks)
        lacking = [replace(task, job=self._pickled) for task in tasks if found[task.index] is None]
        found |= self._results(lacking)
        results = [result for result in found.values() if result is not None]
        for rows, result in zip(into, results, strict=True):
            rows[:] = result.rows
        self.batches += 1
        self._states = [result.state for result in results]
        return [result.failure for result in results]

    def _results(self, tasks: list[_Task]) -> dict[int, _Result | None]:
        try:
            self._futures = [self._executor.submit(_perform, self._release, t) for t in tasks]
            wait_for(self._futures)
            return {t.index: f.result() for t, f in zip(tasks, self._futures, strict=True)}
        except GibbousError:
            raise
        except Exception as error:
            raise GibbousError(f"the executor failed: {type(error).__name__}: {error}") from error

    def states(self) -> list[Arrays]:
        return self._states

    def disband(self) -> list[Walker]:
        for future in self._futures:
            future.cancel()
        walkers = [self._job.start(index) for index in range(len(self._states))]
        for walker, state in zip(walkers, self._states, strict=True):
            walker.restore(state, True)
        return walkers


@dataclass
class _Held:
    """A job on a worker, and the chains that last ran there, with the serial that each awaits."""

    job: Job
    walkers: dict[int, tuple[int, Walker]] = field(default_factory=dict)
    turn: threading.Lock = field(default_factory=threading.Lock)


_held: OrderedDict[str, _Held] = OrderedDict()
_holding = threading.Lock()


def _perform(release: str, task: _Task) -> _Result | None:
    """Runs on a worker. None asks for the task again, with its job."""
    with _holding:
        if task.token not in _held:
            if task.job is None:
                return None
            _held[task.token] = _Held(_unpacked(release, task.job))
            if len(_held) > REMEMBERED_JOBS:
                _held.popitem(last=False)
        _held.move_to_end(task.token)
        held = _held[task.token]
        awaited, walker = held.walkers.pop(task.index, (None, None))
        if walker is None or awaited != task.serial:
            walker = held.job.start(task.index)
            walker.restore(task.state, True)
    rows = np.empty((task.batch.draws, held.job.kept_width))
    with nullcontext() if held.job.threadsafe else held.turn:
        failure = walker.advance(task.batch, rows)
    result = _Result(walker.state(), rows, failure)
    held.walkers[task.index] = task.serial + 1, walker
    return result


def _unpacked(release: str, pickled: bytes) -> Job:
    if (own := version("gibbous")) != release:
        raise GibbousError(
            f"a worker has Gibbous {own}, and this machine has {release}",
            fix="Install the same release on all.",
        )
    job: Job = pickle.loads(pickled)
    if isinstance(job.kernel, Threaded):
        job.kernel.use_threads(job.options.jobs or 1)
    return job
