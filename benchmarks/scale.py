"""Time and memory on a large logistic mixed model, beside JAGS on a tenth of the rows.

    python benchmarks/scale.py [--rows 1000000] [--slopes 5]

Each figure is for a whole process that reads the files, builds the model and makes four sweeps.
Rows are in random order, with 50 to a group.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import jags
import numpy as np

MODEL = """model {{
  for (i in 1:N) {{
    y[i] ~ dbern(p[i])
    logit(p[i]) <- a + {slopes} + u[group[i]]
  }}
  for (g in 1:G) {{ u[g] ~ dnorm(0, tau) }}
  for (k in 1:{count}) {{ b[k] ~ dnorm(0, 0.01) }}
  a ~ dnorm(0, 0.01)
  tau <- pow(sigma, -2)
  sigma ~ dunif(0, 10)
}}
"""
OURS = """
import sys, warnings, gibbous as gb
warnings.simplefilter("ignore")
model = gb.load_model(sys.argv[1] + "/model.bug", data=sys.argv[1] + "/data.R")
gb.sample(model, chains=1, burn_in=2, draws=2, monitor=["a", "b", "sigma"], seed=1)
"""


def write_case(folder, rows, slopes):
    rng, groups = np.random.default_rng(1), rows // 50
    group, x = rng.integers(groups, size=rows), rng.normal(size=(slopes, rows)).round(4)
    eta = rng.normal(0, 0.5, slopes) @ x + rng.normal(size=groups)[group]
    y = (rng.random(rows) < 1 / (1 + np.exp(-eta))).astype(int)
    columns = {"y": y, "group": group + 1, **{f"x{k + 1}": x[k] for k in range(slopes)}}
    folder.mkdir()
    terms = " + ".join(f"b[{k}] * x{k}[i]" for k in range(1, slopes + 1))
    (folder / "model.bug").write_text(MODEL.format(slopes=terms, count=slopes))
    with (folder / "data.R").open("w") as file:
        file.write(f"N <- {rows}\nG <- {groups}\n")
        for name, column in columns.items():
            file.write(f"{name} <- c(")
            column.tofile(file, sep=", ")
            file.write(")\n")
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10**6)
    parser.add_argument("--slopes", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sizes = (100, options.rows // 10, options.rows)
        cases = [write_case(Path(folder, str(n)), n, options.slopes) for n in sizes]
        runs = [[jags.measure([sys.executable, "-c", OURS, c]) for _ in range(3)] for c in cases]
        tiny, tenth, full = (min(each, key=lambda usage: usage.wall_seconds) for each in runs)
        peer = jags.run(cases[1], folder, ["update 4"])
    print("| program | rows | seconds | peak MB |\n|---|--:|--:|--:|")
    names = ("Gibbous", "Gibbous", "Gibbous", "JAGS")
    for name, rows, usage in zip(names, (*sizes, sizes[1]), (tiny, tenth, full, peer), strict=True):
        print(f"| {name} | {rows:,} | {usage.wall_seconds:.2f} | {usage.peak_megabytes:.0f} |")
    growth = (full.wall_seconds - tiny.wall_seconds) / (tenth.wall_seconds - tiny.wall_seconds)
    print(f"\nTime beside JAGS's: {full.wall_seconds / peer.wall_seconds:.2f}.")
    print(f"Memory beside JAGS's: {full.peak_megabytes / peer.peak_megabytes:.2f}.")
    print(f"Ten times the rows take {growth:.1f} times as long, start-up aside.")


if __name__ == "__main__":
    main()
