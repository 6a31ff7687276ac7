"""Runs the peer, JAGS, through its command line, and measures the process from outside."""

import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

# JAGS reports no times, so this command has it record the kernel's count of its CPU time.
NOTE_TIME = 'system "./note"'


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float


def measure(command, cwd=None):
    began = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(map(str, command))} failed")
    return Usage(
        usage.ru_utime + usage.ru_stime, time.perf_counter() - began, usage.ru_maxrss / 1024
    )


def run(case, folder, commands, *, glm=False, seed=1):
    """Compile the case's model for one chain, run the commands, and return the usage."""
    if not shutil.which("jags"):
        raise SystemExit("JAGS is not installed. On Debian: apt-get install jags")
    case = Path(case).resolve()
    Path(folder, "seed.R").write_text(
        f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {seed}\n'
    )
    script = [
        *["load glm"] * glm,
        f'model in "{case / "model.bug"}"',
        *[f'data in "{case / "data.R"}"'] * (case / "data.R").exists(),
        "compile",
        *[f'parameters in "{case / "inits.R"}"'] * (case / "inits.R").exists(),
        'parameters in "seed.R"',
        "initialize",
        *commands,
        "exit",
    ]
    Path(folder, "script").write_text("\n".join(script) + "\n")
    Path(folder, "note").write_text("#!/bin/sh\ncat /proc/$JAGS_PROCESS/schedstat >> clock\n")
    Path(folder, "note").chmod(0o700)
    return measure(["sh", "-c", "JAGS_PROCESS=$$ exec jags script"], folder)


def noted_seconds(folder):
    """The CPU time between the two NOTE_TIME commands of a run."""
    before, after = (
        int(line.split()[0]) for line in Path(folder, "clock").read_text().splitlines()
    )
    return (after - before) / 1e9


def read_coda(folder):
    """Each monitored scalar's draws, by label."""
    values = pd.read_csv(Path(folder, "CODAchain1.txt"), sep=r"\s+", header=None, usecols=[1])
    values = np.asarray(values[1], float)
    index = (line.split() for line in Path(folder, "CODAindex.txt").read_text().splitlines())
    return {label: values[int(first) - 1 : int(last)] for label, first, last in index}
