"""ESS and R-hat are those of arviz-stats."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from gibbous.results import diagnostics, mixing
from gibbous.results.scalars import Scalars, Traits


def scalars(chains, length):
    noise = np.random.default_rng(length).normal(size=(6, chains, length))
    smooth = np.concatenate([lfilter([1], [1, -rho], noise) for rho in (-0.9, 0, 0.6, 0.99)])
    apart = noise + np.arange(chains)[:, None]
    draws = np.concatenate([smooth, apart, np.exp(3 * smooth), smooth.round(), smooth > 1])
    return draws[diagnostics.varies(draws)]


@pytest.mark.filterwarnings("ignore::RuntimeWarning:arviz_stats")
@pytest.mark.parametrize(("chains", "length"), [(2, 8), (1, 11), (3, 14), (4, 101), (2, 1000)])
def test_they_agree_with_arviz(chains, length):
    draws = scalars(chains, length)
    assert_allclose(mixing.bulk_ess(draws), array_stats.ess(draws, method="bulk"))
    assert_allclose(mixing.mean_ess(draws), array_stats.ess(draws, method="mean"))
    tail = array_stats.ess(draws, method="tail", prob=(0.05, 0.95))
    assert_allclose(mixing.tail_ess(draws), tail)
    if chains > 1:
        assert_allclose(mixing.r_hat(draws), array_stats.rhat(draws))


def test_the_error_of_a_mean_does_not_depend_on_its_units():
    slow = scalars(2, 1000)[20]
    errors = diagnostics.summary([Scalars("x", slow * unit, Traits()) for unit in (1, 1e-20)])
    assert_allclose(errors["mcse_mean"] / [1, 1e-20], array_stats.mcse(slow))
