"""Effective draws per CPU-second, beside JAGS, on a folder of cases.

    python benchmarks/speed.py FOLDER... [--seconds 1] [--glm]

A case is a folder with model.bug, perhaps data.R and inits.R, and case.json, whose "monitor" lists
the variables of interest. The figure is the smallest bulk ESS among their scalars, over the CPU
time of the sweeps after burn-in, on one thread. Both programs make the same number of sweeps, keep
every one, and start from the same initial values.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import jags
import numpy as np
from arviz_stats.base import array_stats
from building import build

import gibbous as gb

BURN_IN = 2000
CHAINS = 2
FEWEST_SWEEPS, MOST_SWEEPS = 2000, 100_000


def smallest_ess(chains):
    """Of an array shaped (scalar, chain, draw). Constants are set aside."""
    varying = [x for x in chains if np.isfinite(x).all() and np.ptp(x) > 0]
    return min(float(array_stats.ess(x, method="bulk")) for x in varying)


def ours(case, monitor, sweeps):
    kernel, chains = build(case, monitor, CHAINS)
    record = np.empty((CHAINS, sweeps, sum(output.width for output in kernel.outputs)))
    seconds = 0.0
    for chain, rows in zip(chains, record, strict=True):
        chain.burn(BURN_IN)
        began = time.process_time()
        chain.sample(sweeps, 0, 1, rows)
        seconds += time.process_time() - began
    return smallest_ess(np.moveaxis(record, 2, 0)), seconds


def theirs(case, monitor, sweeps, glm):
    commands = [
        *(f"adapt {BURN_IN // 2}", f"update {BURN_IN // 2}"),
        *(f"monitor {name}" for name in monitor),
        *(jags.NOTE_TIME, f"update {sweeps}", jags.NOTE_TIME, "coda *"),
    ]
    seconds, chains = 0.0, []
    for seed in range(1, CHAINS + 1):
        with tempfile.TemporaryDirectory() as folder:
            jags.run(case, folder, commands, glm=glm, seed=seed)
            seconds += jags.noted_seconds(folder)
            chains.append(list(jags.read_coda(folder).values()))
    return smallest_ess(np.swapaxes(chains, 0, 1)), seconds


def sweeps_for(case, monitor, seconds):
    """As many as JAGS makes in about that time."""
    with tempfile.TemporaryDirectory() as folder:
        each = jags.run(case, folder, ["update 200"]).cpu_seconds / 200
        if each * FEWEST_SWEEPS < seconds:
            each = jags.run(case, folder, ["update 5000"]).cpu_seconds / 5000
    return int(np.clip(seconds / each, FEWEST_SWEEPS, MOST_SWEEPS))


def fresh_seconds(preparation, work):
    """How long some code takes in a new interpreter, where nothing is cached."""
    code = f"import time; {preparation}; t = time.perf_counter(); {work}"
    command = [sys.executable, "-W", "ignore", "-c", code + "; print(time.perf_counter() - t)"]
    return float(subprocess.check_output(command, cwd=Path(__file__).parent))


def build_seconds(case, monitor):
    imports = "from building import build; import gibbous.models"
    return fresh_seconds(imports, f"build({str(case.resolve())!r}, {monitor!r}, 1)")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seconds", type=float, default=1, help="of sampling, for a JAGS chain")
    parser.add_argument("--glm", action="store_true", help="count JAGS at its better setting")
    options = parser.parse_args()
    warnings.simplefilter("ignore", gb.GibbousWarning)
    print("| case | sweeps | µs a sweep | JAGS | ESS a second | JAGS | ratio | build, s |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    ratios, builds = {}, []
    for marker in sorted(m for folder in options.folders for m in folder.rglob("case.json")):
        case, monitor = marker.parent, json.loads(marker.read_text())["monitor"]
        sweeps = sweeps_for(case, monitor, options.seconds)
        ess, seconds = ours(case, monitor, sweeps)
        settings = [theirs(case, monitor, sweeps, glm) for glm in {False, options.glm}]
        peer_ess, peer_seconds = max(settings, key=lambda result: result[0] / result[1])
        ratios[case.name] = ratio = (ess / seconds) / (peer_ess / peer_seconds)
        builds.append(build_seconds(case, monitor))
        micro = 1e6 / (CHAINS * sweeps)
        print(
            f"| {case.name} | {sweeps:,} | {seconds * micro:,.2f} | {peer_seconds * micro:,.1f} "
            f"| {ess / seconds:,.0f} | {peer_ess / peer_seconds:,.1f} | {ratio:.1f} "
            f"| {builds[-1]:.2f} |",
            flush=True,
        )
    imports = statistics.median(
        fresh_seconds("pass", "import numpy, scipy, xarray") for _ in range(5)
    )
    worst = min(ratios, key=ratios.get)
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios.values()):.1f} times JAGS.")
    print(f"Worst case: {worst}, {ratios[worst]:.1f} times.")
    print(f"Median build: {statistics.median(builds):.2f} s; slowest {max(builds):.2f} s.")
    print(f"Importing NumPy, SciPy and xarray: {imports:.2f} s.")


if __name__ == "__main__":
    main()
