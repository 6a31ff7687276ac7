"""The inline functions against libm and SciPy."""

import math
import sys
from fractions import Fraction

import numpy as np
import pytest
import scipy.special

from gibbous import jit
from gibbous.jit import elementary, special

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


@pytest.mark.parametrize("lanes", [1, 4])
def test_log_gamma(lanes):
    near = np.logspace(-15, -3, 50)
    x = np.abs(np.r_[arguments(), np.linspace(0, 12, 4000), 2 + near, 2 - near, 8 - near, 8 + near])
    found, expected = computed(special.log_gamma, x, lanes), scipy.special.gammaln(x)
    # SciPy overflows early at both ends, and loses its relative accuracy beside the zeros.
    tiny, huge = (x > 0) & (x < 1e-300), (x > 1e305) & (x < np.inf)
    expected[tiny] = -np.log(x[tiny])
    with np.errstate(over="ignore"):
        expected[huge] = x[huge] * (np.log(x[huge]) - 1)
    for zero in (1, 2):
        close, k = np.abs(x - zero) < 0.25, np.arange(2, 30)
        series = [0, scipy.special.digamma(zero), *(-1.0) ** k * scipy.special.zeta(k, zero) / k]
        expected[close] = np.polynomial.polynomial.polyval(x[close] - zero, series)
    np.testing.assert_allclose(found, expected, rtol=1e-14)


@pytest.mark.parametrize("lanes", [1, 4])
def test_log_gamma_at_its_poles_and_between(lanes):
    found = computed(special.log_gamma, np.array([-0.0, -3, -0.5, np.nan]), lanes)
    np.testing.assert_array_equal(found, [np.inf, np.inf, np.nan, np.nan])


def normal_tail(distance):
    """SciPy's ndtr rounds the square, which costs three digits far out."""
    half_square = Fraction(distance) ** 2 / 2
    lost = float(half_square - Fraction(float(half_square)))
    scaled = scipy.special.erfcx(distance / math.sqrt(2)) / 2
    return math.exp(-half_square) * (1 - lost) * scaled


@pytest.mark.parametrize("lanes", [1, 4])
def test_normal_tails_keep_their_digits(lanes):
    distance = np.r_[np.logspace(-20, 0, 500), np.linspace(0, 37.5, 3500)]
    tail, x = np.array([normal_tail(d) for d in distance]), np.r_[-distance, distance]
    found = computed(special.normal_cdf, x, lanes)
    np.testing.assert_allclose(found, np.r_[tail, 1 - tail], rtol=1e-14)
    found = computed(special.log_normal_cdf, x, lanes)
    np.testing.assert_allclose(found, np.r_[np.log(tail), np.log1p(-tail)], rtol=1e-14)


@pytest.mark.parametrize("lanes", [1, 4])
def test_normal_edges(lanes):
    x = np.array([0, np.nan, np.inf, -np.inf, MOST, -MOST, 39, -39, -1e3, -1e20, -1e35, -1e150])
    np.testing.assert_array_equal(computed(special.normal_cdf, x, lanes), scipy.special.ndtr(x))
    found = computed(special.log_normal_cdf, x, lanes)
    np.testing.assert_allclose(found, scipy.special.log_ndtr(x), rtol=1e-14)
