"""Warnings fire when they should, and only then."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import binom

import gibbous as gb
from gibbous.results.diagnostics import FALSE_ALARM
from gibbous.results.scalars import Traits


def autoregressive(correlation, scalars=1, chains=4, draws=1000, seed=1):
    """Stationary, with an ESS of (1 - correlation) / (1 + correlation) for each draw."""
    noise = np.random.default_rng(seed).normal(size=(scalars, chains, draws))
    noise[..., 0] /= np.sqrt(1 - correlation**2)
    return np.moveaxis(lfilter([1], [1, -correlation], noise), 0, -1)


def warnings_for(draws, **traits):
    return "\n".join(gb.Fit({"x": draws}, {"x": Traits(**traits)}, {}).warnings)


def test_chains_that_disagree():
    draws = autoregressive(0)
    draws[0] += 1
    assert "have not converged" in warnings_for(draws)


def test_a_single_chain_that_drifts():
    draws = autoregressive(0, chains=1) + np.linspace(0, 3, 1000)[:, None]
    assert "have not converged" in warnings_for(draws)


def test_discrete_chains_that_each_keep_their_own_state():
    draws = np.zeros((4, 1000))
    draws[2:] = 1
    assert "have not converged" in warnings_for(draws, discrete=True)


def test_few_effective_draws():
    assert "(ESS) is low for x[1]" in warnings_for(autoregressive(0.97))


@pytest.mark.parametrize("fault", ["shifted", "slow", "wide"])
def test_one_bad_scalar_is_found_among_many(fault):
    draws = autoregressive(0.5, scalars=1000)
    if fault == "shifted":
        draws[0, :, 616] += 1.5
    elif fault == "wide":
        draws[0, :, 616] *= 5
    else:
        draws[..., 616] = autoregressive(0.98)[..., 0]
    assert "x[617]" in warnings_for(draws)


def test_a_long_array_does_not_excuse_a_lone_parameter():
    """The true ESS of sigma is 150, which one of the thousand might show by chance."""
    draws = {"sigma": autoregressive(0.928)[..., 0], "u": autoregressive(0, 1000, seed=2)}
    fit = gb.Fit(draws, dict.fromkeys(draws, Traits()), {})
    assert "(ESS) is low for sigma" in fit.warnings[-1]


def test_a_continuous_unknown_that_never_moves():
    draws = autoregressive(0, scalars=2)
    draws[..., 1] = 3
    assert "x[2] never moved" in warnings_for(draws, should_move=np.array([True, True]))
    assert not warnings_for(draws, should_move=np.array([True, False]))


def test_nan_draws_are_reported_by_sample():
    model = gb.parse_model("model { x ~ dnorm(0, 1)  root <- sqrt(x) }")
    with pytest.warns(gb.GibbousWarning, match="Some draws of root are NaN"):
        gb.sample(model, seed=1)


def test_constants_are_no_cause_for_alarm():
    text = "model { for (i in 1:2) { y[i] ~ dnorm(0, 1) }  sure ~ dbern(1)  k <- 2 }"
    data = {"y": [1, np.nan], "cuts": [0, np.inf], "ragged": [1, np.nan]}
    fit = gb.sample(gb.parse_model(text, data), monitor=[*data, "sure", "k"], seed=1)
    assert fit.warnings == ()


def test_rare_events_are_no_cause_for_alarm():
    draws = np.random.default_rng(1).random((4, 1000, 300)) < np.geomspace(1e-4, 0.5, 300)
    assert not warnings_for(draws.astype(float), discrete=True)


def test_healthy_runs_of_thousands_of_scalars_do_not_cry_wolf():
    """Each scalar's true ESS is 500, not far above what is asked for."""
    runs = 6
    alarms = [warnings_for(autoregressive(0.6, 2000, draws=500, seed=seed)) for seed in range(runs)]
    assert sum(map(bool, alarms)) <= binom.isf(0.002, runs, FALSE_ALARM), alarms
