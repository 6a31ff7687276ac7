"""The distributions of the modelling language, each defined once."""

from gibbous.distributions import categorical, counts, improper, multivariate, positive, real
from gibbous.distributions.base import Distribution
from gibbous.functions.internal import CATEGORICAL_FROM_ZERO

_ALL: tuple[Distribution, ...] = (
    real.Normal(),
    real.Student(),
    real.Logistic(),
    real.Laplace(),
    real.Uniform(),
    real.Beta(),
    real.LogLikelihood(),
    improper.Flat(),
    improper.HalfFlat(),
    positive.Gamma(),
    positive.ChiSquared(),
    positive.Exponential(),
    positive.Weibull(),
    positive.Pareto(),
    positive.LogNormal(),
    positive.GeneralisedGamma(),
    positive.Fisher(),
    counts.Bernoulli(),
    counts.Binomial(),
    counts.Poisson(),
    counts.NegativeBinomial(),
    categorical.Categorical(),
    categorical.Multinomial(),
    categorical.Dirichlet(),
    categorical.Interval(),
    multivariate.MultivariateNormal(),
    multivariate.MultivariateNormalByCovariance(),
    multivariate.MultivariateStudent(),
    multivariate.Wishart(),
)

DISTRIBUTIONS = {name: law for law in _ALL for name in (law.name, *law.aliases)}
DISTRIBUTIONS[CATEGORICAL_FROM_ZERO] = categorical.Categorical(first=0)
