"""ESS and R-hat (Vehtari and others, 2021) of finite draws shaped (scalar, chain, draw).

The tests hold these to arviz-stats, which takes one scalar at a time: too slow for thousands.
"""

from __future__ import annotations

import numpy as np
from scipy import fft
from scipy.special import ndtri

from gibbous.arrays import Floats

TAILS = (0.05, 0.95)


def bulk_ess(draws: Floats) -> Floats:
    return _ess(_normal_scores(_split(draws)))


@np.errstate(all="ignore")
def tail_ess(draws: Floats) -> Floats:
    ends = np.quantile(draws, TAILS, axis=(1, 2), keepdims=True)
    return np.minimum(*(_ess(_split((draws <= end).astype(np.float64))) for end in ends))


def mean_ess(draws: Floats) -> Floats:
    """That of the draws as they are, which sets the Monte Carlo error of their mean."""
    return _ess(_split(draws / np.abs(draws).max(axis=(1, 2), keepdims=True)))


@np.errstate(all="ignore")
def r_hat(draws: Floats) -> Floats:
    """The worse of those for location and for spread. A lone chain is taken as two."""
    halves = _split(_split(draws) if draws.shape[1] == 1 else draws)
    folded = np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))
    return np.fmax(_plain_r_hat(_normal_scores(halves)), _plain_r_hat(_normal_scores(folded)))


def _split(draws: Floats) -> Floats:
    half = draws.shape[2] // 2
    return np.concatenate([draws[:, :, :half], draws[:, :, -half:]], axis=1)


def _normal_scores(draws: Floats) -> Floats:
    """The normal quantile of each draw's rank among its scalar's. Ties share their mean rank."""
    pooled = draws.reshape(len(draws), -1)
    count, scores = pooled.shape[1], np.empty_like(pooled)
    by_half_rank = ndtri((np.arange(2 * count - 1) / 2 + 5 / 8) / (count + 1 / 4))
    for row, into in zip(pooled, scores, strict=True):
        _, which, ties = np.unique(row, return_inverse=True, return_counts=True)
        into[:] = by_half_rank[2 * np.cumsum(ties) - ties - 1][which]
    return scores.reshape(draws.shape)


def _plain_r_hat(draws: Floats) -> Floats:
    within = draws.var(axis=2, ddof=1).mean(axis=1)
    between = draws.mean(axis=2).var(axis=1, ddof=1) / within
    return np.asarray(np.sqrt(between + 1 - 1 / draws.shape[2]))


def _ess(draws: Floats) -> Floats:
    """By Geyer's rule: sums of two neighbouring autocorrelations count until one is not positive,
    and none counts for more than the one before."""
    size, length = draws[0].size, draws.shape[2]
    rho = _autocorrelations(draws)[:, : max(2, (length - 1) // 2 * 2)]
    even, pairs = rho[:, ::2], rho[:, ::2] + rho[:, 1::2]
    ends = pairs <= 0
    ends[:, -1] = True
    last = np.arange(len(draws)), ends.argmax(axis=1)
    counted = ~np.logical_or.accumulate(ends, axis=1)
    time = 2 * np.minimum.accumulate(pairs, axis=1).sum(axis=1, where=counted) - 1
    time += np.where((even[last] > 0) | (pairs[last] >= 0), even[last], 0)
    time = np.where(np.ptp(draws, axis=(1, 2)), np.maximum(time, 1 / np.log10(size)), 1)
    return np.asarray(size / time)


def _autocorrelations(draws: Floats) -> Floats:
    """Shaped (scalar, lag). Chains that disagree raise them all."""
    length, means = draws.shape[2], draws.mean(axis=2, keepdims=True)
    padded = fft.next_fast_len(2 * length, real=True)
    power = np.square(np.abs(fft.rfft(draws - means, padded))).mean(axis=1)
    covariances = fft.irfft(power, padded)[:, :length] / length
    within = covariances[:, :1]
    with np.errstate(all="ignore"):
        rho = 1 - (within * length / (length - 1) - covariances) / (within + means.var(1, ddof=1))
    rho[:, 0] = 1
    return np.asarray(rho)
