"""The ways to update a node. Each says when it applies, writes its code and describes itself."""

from gibbous.updates.base import Update
from gibbous.updates.beta import ConjugateBeta
from gibbous.updates.censored import Censored
from gibbous.updates.dirichlet import ConjugateDirichlet
from gibbous.updates.enumeration import Enumeration
from gibbous.updates.gamma import ConjugateGamma
from gibbous.updates.imputation import MissingElement
from gibbous.updates.multivariate_normal import ConjugateMultivariateNormal
from gibbous.updates.normal import ConjugateNormal
from gibbous.updates.slice import CountSlice, PositiveSlice, ProportionSlice, RealSlice
from gibbous.updates.slice_arrays import DefiniteSlice, SimplexSlice, TransferSlice, VectorSlice
from gibbous.updates.wishart import ConjugateWishart

# Between them these suit every node.
GENERAL: tuple[type[Update], ...] = (
    Enumeration,
    CountSlice,
    ProportionSlice,
    PositiveSlice,
    RealSlice,
    SimplexSlice,
    DefiniteSlice,
    TransferSlice,
    VectorSlice,
)

# The first that matches a node is used.
UPDATES: tuple[type[Update], ...] = (
    MissingElement,
    ConjugateNormal,
    ConjugateGamma,
    ConjugateBeta,
    ConjugateMultivariateNormal,
    ConjugateDirichlet,
    ConjugateWishart,
    Censored,
    *GENERAL,
)
