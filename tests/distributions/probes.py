"""Compiled densities and forward draws, and a test of draws against a known law."""

import math

import numpy as np

from gibbous.distributions.base import NEARLY_ONE, TINY

DRAWS = 20_000
FALSE_ALARM = 1e-6  # for each comparison of draws with a law


def log_densities(model, values):
    """With the unknowns set to `values`, the log density of the node behind each element."""
    compiled = model._compiled
    graph, state = compiled.graph, compiled.new_state(np.random.SeedSequence(0))
    given, addresses = graph.store.values.copy(), {}
    for name, value in values.items():
        variable = graph.store.variables[name]
        addresses[name] = variable.base + np.arange(variable.size)
        given[addresses[name]] = np.ravel(value)
    compiled.starter.complete(state, given, 0.0)
    densities = compiled.starter.densities(state)
    return {name: densities[graph.nodes_at(where)] for name, where in addresses.items()}


def forward_draws(model, names, count=DRAWS):
    """As `sample`, without diagnostics, which would take far longer than the draws."""
    kernel = model._kernel(names, "systematic")
    widths = [output.width for output in kernel.outputs]
    record = np.empty((count, sum(widths)))
    kernel.start(1, np.random.SeedSequence(1), {}).sample(count, 0, 1, record)
    parts = np.split(record, np.cumsum(widths)[:-1], axis=1)
    return {o.name: p.reshape(count, *o.shape) for o, p in zip(kernel.outputs, parts, strict=True)}


def assert_follows(draws, cdf, discrete=False):
    """By the Dvoretzky-Kiefer-Wolfowitz bound, which holds for discrete laws too."""
    assert np.isfinite(draws).all()
    ordered = np.sort(draws)
    points = np.unique(ordered[:: len(ordered) // 200])
    points = np.concatenate([points, points - 1 if discrete else np.nextafter(points, -np.inf)])
    # Mass that floats cannot tell from 0 or 1 is gathered just inside them.
    points = np.where((points > 0) & (points < TINY), TINY, points)
    points = np.where(points == NEARLY_ONE, 1 - 1e-15, points)
    shares = np.searchsorted(ordered, points, "right") / len(ordered)
    distance = np.abs(shares - cdf(points)).max()
    assert distance < math.sqrt(math.log(2 / FALSE_ALARM) / (2 * len(ordered)))
