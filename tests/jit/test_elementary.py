"""The inline exp and log against libm."""

import sys

import numpy as np
import pytest

from gibbous import jit
from gibbous.jit import elementary

LEAST, MOST = sys.float_info.min, sys.float_info.max
SMALL = [0, 5e-324, 1e-310, LEAST, 1e-17, 2.0**-53, 0.5, 1 - 2.0**-53, 1, 1 + 2.0**-52, 2]
LARGE = [707.9, 708.4, 709.78, 709.79, 720, 745.1, 745.2, 1e10, MOST, np.inf, np.nan]
REFERENCES = {
    "exp": np.exp,
    "log": np.log,
    "log1p": np.log1p,
    "logistic_excess": lambda x: np.log1p(np.exp(-np.abs(x))),
}
LAST_PLACES = 4


def arguments():
    rng, count = np.random.default_rng(1), 20_000
    bits = rng.integers(0, 2**63 - 2**52, count).view(np.float64)
    near_one = 1 + rng.normal(size=count) * 10 ** rng.uniform(-16, 0, count)
    sizes = np.r_[
        SMALL, LARGE, bits, near_one, rng.uniform(0, 750, count), rng.uniform(0, 2, count)
    ]
    return np.r_[sizes, -sizes]


def computed(function, x, lanes):
    def write():
        source, target = (jit.ambient(name).with_lanes(lanes) for name in ("x", "y"))
        with jit.loop(0, len(x) // lanes) as k:
            target[k] = function(source[k])

    module, y = jit.Module(["x", "y"]), np.full(len(x), 12345.0)
    jit.entry_point(module, "apply", [], write)
    jit.Compiled(module).run("apply", {"x": x, "y": y})
    return y


@pytest.mark.parametrize("lanes", [1, 4])
@pytest.mark.parametrize("name", REFERENCES)
def test_agrees_with_libm(name, lanes):
    x = arguments()
    with np.errstate(all="ignore"):
        expected = REFERENCES[name](x)
    found = computed(getattr(elementary, name), x, lanes)
    # logistic_excess is a term of a sum, and stops just short of the subnormals.
    floor = 2 * LEAST if name == "logistic_excess" else 5e-324
    np.testing.assert_allclose(found, expected, rtol=LAST_PLACES * 2.0**-52, atol=floor)


@pytest.mark.parametrize("lanes", [1, 4])
def test_is_exact_where_the_answer_is_plain(lanes):
    x = np.array([0, 1, -1, -np.inf])
    np.testing.assert_array_equal(computed(elementary.exp, x, lanes)[[0, 3]], [1, 0])
    np.testing.assert_array_equal(computed(elementary.log, x, lanes), [-np.inf, 0, np.nan, np.nan])
    np.testing.assert_array_equal(computed(elementary.log1p, x, lanes)[[0, 2]], [0, -np.inf])
