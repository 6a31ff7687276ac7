"""Check expressions against the values that JAGS gives them, folded from data and in compiled code.

    python benchmarks/values.py values.json

The file is a list of {"expr": ..., "data": ..., "value": ...}.
"""

import json
import re
import sys
import warnings
from pathlib import Path

import numpy as np

import gibbous as gb

TOLERANCE = 1e-10
MOST_RELATIVE_ERROR = 1e-6  # so that a tiny value, such as phi(-40), means something too
NUMBER_OR_NAME = re.compile(r"[A-Za-z][\w.]*|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


def evaluate(statements, data):
    model = gb.parse_model(f"model {{ {statements} }}", data)
    return gb.sample(model, draws=1, burn_in=0, chains=1, seed=1, monitor=["z"])["z"][0, 0]


def folded(expression, data):
    return evaluate(f"z <- {expression}", data)


def compiled(expression, data):
    """Multiplies the data and the literals by an unknown that is always 1, so that nothing folds.

    Ranges, subscripts and numbers of repeats must be known, so expressions with those keep their
    literals, and the data that they use there.
    """
    fixed = " ".join(re.findall(r"\[.*\]|\w+:|:\w+|rep\([^,]*(?:\(.*?\))?,.*", expression))
    hidden = [name for name in data if name not in NUMBER_OR_NAME.findall(fixed)]
    if not fixed:
        expression = NUMBER_OR_NAME.sub(
            lambda m: m[0] if m[0][0].isalpha() else f"(one*{m[0]})", expression
        )
    lines = ["one ~ dbern(1)", *(f"{name} <- one * given.{name}" for name in hidden)]
    given = {f"given.{name}" if name in hidden else name: value for name, value in data.items()}
    return evaluate("; ".join([*lines, f"z <- one * ({expression})"]), given)


def fault(way, check):
    expected = np.array(check["value"])
    try:
        found = way(check["expr"], check["data"] or {})
    except gb.GibbousError as error:
        return str(error).splitlines()[0]
    if np.squeeze(found).shape != np.squeeze(expected).shape:
        return f"has shape {found.shape}, not {expected.shape}"
    size = np.abs(expected)
    allowed = TOLERANCE * np.maximum(size, 1)
    allowed = np.where((size > 0) & (size < TOLERANCE), MOST_RELATIVE_ERROR * size, allowed)
    right = np.abs(np.reshape(found, expected.shape) - expected) <= allowed
    return "" if right.all() else f"is {found}, not {expected}"


def main(path):
    warnings.simplefilter("ignore", gb.GibbousWarning)
    checks, wrong = json.loads(Path(path).read_text("utf-8")), 0
    for way in (folded, compiled):
        faults = [(check["expr"], fault(way, check)) for check in checks]
        faults = [(expression, text) for expression, text in faults if text]
        for expression, text in faults:
            print(f"  {expression}: {text}")
        print(f"{way.__name__}: {len(checks) - len(faults)} of {len(checks)} agree")
        wrong += len(faults)
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
