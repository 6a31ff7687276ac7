import pytest
from updates import harness

DATA = {"y": [1, 0, 1], "x": [1.0, 2.0, 4.0], "R": [[1, 0], [0, 1]], "Y": [[1, 2], [3, 4], [0, 0]]}


@pytest.mark.parametrize(
    ("priors", "child", "expected"),
    [
        (
            "t ~ dgamma(0.001, 0.001); a ~ dnorm(0, 1)",
            "mu[i] <- a * x[i]; y[i] ~ dnorm(mu[i], t)",
            "t | rest ~ Gamma(0.001 + 3/2, 0.001 + sum((y - mu)^2)/2)",
        ),
        (
            "a ~ dnorm(1, 2); b ~ dnorm(0, 1)",
            "y[i] ~ dnorm(a * x[i] + b, 1)",
            "a | rest ~ Normal(mean = (2 + sum(x*(y - b)))/P, precision P = 2 + sum(x^2))",
        ),
        (
            "s ~ dunif(0, 5)",
            "y[i] ~ dnorm(0, pow(s, -2))",
            "s^-2 | rest ~ Gamma(-0.5 + 3/2, sum(y^2)/2)\n    truncated to 0 <= s <= 5",
        ),
        (
            "p ~ dunif(0, 1)",
            "z[i] ~ dbern(0.5); y[i] ~ dbern(z[i] * p)",
            "p | rest ~ Beta(1 + sum(z*y), 1 + sum(z*(1 - y)))",
        ),
        (
            "r ~ dexp(2); k ~ dbin(0.5, 3)",
            "y[i] ~ dpois(ifelse(i <= k, r, 7))",
            "r | rest ~ Gamma(1 + sum(ifelse(i <= k, y, 0)), 2 + sum(ifelse(i <= k, 1, 0)))",
        ),
        (
            "P ~ dwish(R, 2); m ~ dmnorm(x[1:2], R)",
            "Y[i,] ~ dmnorm(m, P)",
            "P | rest ~ Wishart(R + sum((Y - m) %*% t(Y - m)), 2 + 3)",
        ),
        (
            "a ~ dnorm(0, 1)",
            "y[i] ~ dnorm(exp(a), 1)",
            "a: slice sampling\n    not conjugate: the mean of y is not linear in it",
        ),
        (
            "a ~ dnorm(0, 1); new ~ dnorm(a, 1)",
            "y[i] ~ dnorm(a, 1)",
            "new: simulated from dnorm(a, 1)",
        ),
    ],
)
def test_conditionals_are_written_out(priors, child, expected):
    assert expected in harness.model_of(f"{priors}; for (i in 1:3) {{ {child} }}", DATA).explain()
