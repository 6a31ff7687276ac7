import numpy as np
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from gibbous.results import diagnostics
from gibbous.results.scalars import Scalars, Traits


def test_the_error_of_a_mean_does_not_depend_on_its_units():
    slow = lfilter([1], [1, -0.99], np.random.default_rng(1).normal(size=(2, 1000)))
    errors = diagnostics.summary([Scalars("x", slow * unit, Traits()) for unit in (1, 1e-20)])
    assert_allclose(errors["mcse_mean"] / [1, 1e-20], array_stats.mcse(slow))
