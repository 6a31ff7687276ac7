"""ESS and R-hat, from arviz-stats, of finite draws shaped (scalar, chain, draw)."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from gibbous.arrays import Floats


def bulk_ess(draws: Floats) -> Floats:
    return _statistic("ess", draws, method="bulk")


def tail_ess(draws: Floats) -> Floats:
    return _statistic("ess", draws, method="tail", prob=(0.05, 0.95))


def mean_ess(draws: Floats) -> Floats:
    """That of the draws as they are, which sets the Monte Carlo error of their mean."""
    # Unscaled, draws that span less than 1e-15 would be taken for a constant.
    return _statistic("ess", draws / np.abs(draws).max(axis=(1, 2), keepdims=True), method="mean")


def r_hat(draws: Floats) -> Floats:
    """A lone chain is taken as two."""
    if draws.shape[1] == 1:
        draws = draws[:, 0, : draws.shape[2] // 2 * 2].reshape(len(draws), 2, -1)
    return _statistic("rhat", draws)


def _statistic(name: str, draws: Floats, **options: Any) -> Floats:
    from arviz_stats.base import array_stats  # slow to import

    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return np.asarray(getattr(array_stats, name)(draws, **options), np.float64)
