"""Summaries of draws, and reasons not to trust them."""

from __future__ import annotations

import math
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtri

from gibbous.arrays import Bools, Floats
from gibbous.results import mixing
from gibbous.results.scalars import Scalars
from gibbous.results.stored import BLOCK

if TYPE_CHECKING:
    import pandas as pd

QUANTILES = {"q2.5": 0.025, "q50": 0.5, "q97.5": 0.975}
COLUMNS = ("mean", "sd", *QUANTILES, "mcse_mean", "ess_bulk", "ess_tail", "r_hat")
FEWEST_DRAWS = 8  # in a chain, for ESS and R-hat to be computed
WANTED_ESS, WANTED_R_HAT = 400, 1.01  # Vehtari and others (2021)
FALSE_ALARM = 0.01  # the chance that the R-hat of any scalar of a healthy run is called high
ESS_NOISE = 1 / 6  # simulation: of n estimates of one ESS, all nearly always exceed ESS / n^this
EXAMINED = 100  # of many scalars, so many of the most suspect are examined in full
NAMED = 3
SCREENED = 5000  # draws of a long chain that are looked at first


def varies(draws: Floats) -> Bools:
    """A constant would have a perfect ESS, so constants are set aside."""
    changes = (draws != draws[:, :1, :1]).any(axis=(1, 2))
    return np.asarray(changes & np.isfinite(draws).all(axis=(1, 2)))


def _describe(draws: Floats) -> Floats:
    pooled, table = draws.reshape(len(draws), -1), np.full((len(draws), len(COLUMNS)), np.nan)
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        table[:, 0], table[:, 1] = pooled.mean(axis=1), pooled.std(axis=1, ddof=1)
        table[:, 2:5] = np.quantile(pooled, list(QUANTILES.values()), axis=1).T
    if pooled.shape[1] > 1:  # spare constants the rounding of sums, and infinities the NaN
        constant = (pooled == pooled[:, :1]).all(axis=1)
        table[constant, :5] = pooled[constant, :1]
        table[constant, 1] = 0
    varying = varies(draws)
    if varying.any() and draws.shape[2] >= FEWEST_DRAWS:
        draws = draws[varying]
        table[varying, 5] = table[varying, 1] / np.sqrt(mixing.mean_ess(draws))
        table[varying, 6], table[varying, 7] = mixing.bulk_ess(draws), mixing.tail_ess(draws)
        table[varying, 8] = mixing.r_hat(draws)
    return table


def summary(variables: Sequence[Scalars]) -> pd.DataFrame:
    import pandas as pd

    labels, tables = list[str](), [np.empty((0, len(COLUMNS)))]
    for variable in variables:
        for offsets, draws in variable.blocks():
            labels += map(variable.label, offsets)
            tables.append(_describe(draws))
    return pd.DataFrame(np.concatenate(tables), index=labels, columns=list(COLUMNS))


def suspicion(draws: Floats) -> Floats:
    """A quick stand-in for both diagnostics: the share of variance between stretches of chain."""
    stretches = 2 * (draws.shape[2] // 2)
    halves = draws[:, :, :stretches].reshape(len(draws), -1, stretches // 2)
    with np.errstate(all="ignore"):
        centred = halves - halves.mean(axis=(1, 2), keepdims=True)
        centred /= np.abs(centred).max(axis=(1, 2), keepdims=True)
        sticky = (centred[:, :, 1:] * centred[:, :, :-1]).mean(axis=(1, 2))
        # R-hat compares the stretches in location and in spread.
        between = centred.mean(axis=2).var(axis=1) + np.abs(centred).mean(axis=2).var(axis=1)
        shares = (10 * between + sticky) / centred.var(axis=(1, 2))
    return np.where(np.isnan(shares), np.inf, shares)


def listed(labels: Sequence[str], more: bool = False) -> str:
    rest = len(labels) - NAMED
    others = f" and {'at least ' * more}{rest:,} more" if rest > 0 else ""
    return ", ".join(labels[:NAMED]) + others


def concerns(variables: Sequence[Scalars]) -> Iterator[str]:
    variables = [variable for variable in variables if not variable.traits.constant]
    if not variables:
        return
    # Ranking a million draws takes far longer than making them, and a healthy subset vouches for
    # the whole: thinning does not raise the ESS.
    stride = variables[0].draws.shape[1] // SCREENED
    finite = (np.isfinite(draws).all() for v in variables for _, draws in v.blocks())
    if stride > 1 and all(finite) and not any(_concerns([v.thinned(stride) for v in variables])):
        return
    yield from _concerns(variables)


def _concerns(variables: Sequence[Scalars]) -> Iterator[str]:
    length = variables[0].draws.shape[1]
    broken, stuck, trapped = list[str](), list[str](), list[str]()
    suspects: list[tuple[float, Scalars, int]] = []
    for variable in variables:
        should_move = variable.traits.should_move
        for offsets, draws in variable.blocks():
            broken += map(variable.label, offsets[~np.isfinite(draws).all(axis=(1, 2))])
            if length < FEWEST_DRAWS:
                continue
            if should_move is not None:
                still = (draws == draws[:, :, :1]).all(axis=2).any(axis=1)
                unmoved = trapped if variable.traits.discrete else stuck
                unmoved += map(variable.label, offsets[still & should_move.ravel()[offsets]])
            if (varying := varies(draws)).any():
                scores = zip(suspicion(draws[varying]), offsets[varying], strict=True)
                suspects += [(score, variable, offset) for score, offset in scores]
    if broken:
        yield (
            f"Some draws of {listed(broken)} are NaN or infinite. Look in the definition for an "
            "overflow, a division by zero, or the log or square root of a negative number."
        )
    if stuck:
        yield (
            f"{listed(stuck)} never moved in at least one chain, although continuous. The chain "
            "is stuck, and its draws say nothing about the posterior."
        )
    if trapped:
        yield (
            f"{listed(trapped)} never moved in any chain. Unless only one value is likely, the "
            "chain is stuck or reducible: update the variables that fix one another as a block."
        )
    if length < FEWEST_DRAWS:
        few = f"{length} draw{'s' * (length != 1)}"
        yield f"With only {few} in a chain, convergence cannot be checked."
    elif suspects:
        worst = sorted(suspects, key=lambda suspect: -suspect[0])[:EXAMINED]
        ess, r_hat = _mixing([(variable, offset) for _, variable, offset in worst])
        # Each variable has an equal claim, so that a long array does not excuse a lone parameter.
        sizes = Counter(variable.name for _, variable, _ in suspects)
        rivals = np.array([len(sizes) * sizes[v.name] for _, v, _ in worst], np.float64)
        labels = [variable.label(offset) for _, variable, offset in worst]
        chains, unexamined = len(variables[0].draws), len(suspects) > EXAMINED
        yield from _mixing_concerns(labels, ess, r_hat, chains, rivals, unexamined)


def _mixing(scalars: Sequence[tuple[Scalars, int]]) -> Floats:
    """The bulk ESS of each, and the R-hat."""
    size, parts = max(1, BLOCK // math.prod(scalars[0][0].draws.shape[:2])), []
    for start in range(0, len(scalars), size):
        draws = np.stack([v.flat[:, :, offset] for v, offset in scalars[start : start + size]])
        parts.append([mixing.bulk_ess(draws), mixing.r_hat(draws)])
    return np.concatenate(parts, axis=1)


def _mixing_concerns(
    labels: Sequence[str], ess: Floats, r_hat: Floats, chains: int, rivals: Floats, unexamined: bool
) -> Iterator[str]:
    """The more `rivals` a scalar has, the worse the worst of them looks by chance alone."""
    # In a healthy run, ESS (R-hat^2 - 1) is about a multiple of a chi-squared variable.
    halves = 2 * max(chains, 2)
    excess = chdtri(halves - 1, FALSE_ALARM / rivals) * halves / (halves - 1)
    r_hat_limit = np.maximum(WANTED_R_HAT, np.sqrt(1 + excess / np.fmax(ess, WANTED_ESS)))
    ess_limit = WANTED_ESS / rivals**ESS_NOISE
    high = [
        f"{labels[k]} ({r_hat[k]:.3g})" for k in np.argsort(-r_hat) if r_hat[k] > r_hat_limit[k]
    ]
    low = [f"{labels[k]} ({ess[k]:.0f})" for k in np.argsort(ess) if ess[k] < ess_limit[k]]
    if high:
        yield (
            f"The chains have not converged: R-hat, which should be close to 1, is high for "
            f"{listed(high, unexamined)}. Do not use these results. Run a longer burn-in and more "
            "draws; if that does not help, the posterior may have several modes or be improper. "
            "If the traces show a chain held at implausible values, give initial values."
        )
    if low:
        factor = math.ceil(WANTED_ESS / max(np.nanmin(ess), 1))
        yield (
            f"The effective sample size (ESS) is low for {listed(low, unexamined)}, so these "
            f"estimates are imprecise. Run at least {factor} times as long to reach {WANTED_ESS}."
        )
