"""Time the inline special functions beside calls into SciPy, four lanes at a time.

python benchmarks/special.py
"""

import time

import numpy as np

from gibbous import jit
from gibbous.jit import foreign, special

COUNT, LANES, PASSES = 2**17, 4, 50
FUNCTIONS = {
    "log Gamma": (special.log_gamma, "gammaln", (0, 30)),
    "normal cdf": (special.normal_cdf, "ndtr", (-4, 4)),
    "log normal cdf": (special.log_normal_cdf, "log_ndtr", (-4, 4)),
}


def nanoseconds(function, x):
    def write():
        source, target = (jit.ambient(name).with_lanes(LANES) for name in ("x", "y"))
        with jit.loop(0, COUNT // LANES) as k:
            target[k] = function(source[k])

    module, arrays = jit.Module(["x", "y"]), {"x": x, "y": np.empty(COUNT)}
    jit.entry_point(module, "apply", [], write)
    code, start = jit.Compiled(module), time.process_time()
    for _ in range(PASSES):
        code.run("apply", arrays)
    return (time.process_time() - start) / (COUNT * PASSES) * 1e9


if __name__ == "__main__":
    print("| Function | Inline, ns | SciPy, ns | Ratio |\n|---|---|---|---|")
    for name, (inline, library, ends) in FUNCTIONS.items():
        x = np.random.default_rng(1).uniform(*ends, COUNT)
        ours, theirs = (nanoseconds(f, x) for f in (inline, foreign.special(library)))
        print(f"| {name} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.1f} |")
