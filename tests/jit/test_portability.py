import numpy as np

import gibbous as gb
from gibbous.jit import machine

MODEL = """model {
    for (i in 1:N) {
        y[i] ~ dbern(ilogit(a + b * x[i]))
        n[i] ~ dpois(rate[z[i]])
        z[i] ~ dcat(w)
    }
    a ~ dnorm(0, 1)
    b ~ dnorm(0, 1)
    w ~ ddirch(c(1, 1))
    for (k in 1:2) { rate[k] ~ dgamma(k, 1) }
}"""


def test_a_cpu_without_vector_extensions_gives_the_same_draws(monkeypatch):
    rng = np.random.default_rng(1)
    data = {"N": 37, "x": rng.normal(size=37), "y": rng.random(37) < 0.4, "n": rng.poisson(3, 37)}

    def run():
        return gb.sample(gb.parse_model(MODEL, data), draws=5, burn_in=10, chains=1, seed=1)

    native, asked = run(), []
    monkeypatch.setattr(machine, "host", lambda: asked.append(True) or ("generic", ""))
    generic = run()
    assert asked
    # Sums round differently, but in so short a run that changes no decision.
    for name in ("a", "b", "rate", "w", "z"):
        np.testing.assert_allclose(generic[name], native[name], rtol=1e-8)
