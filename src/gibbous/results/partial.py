"""Runs that ended early, whose shorter chains are padded with NaN."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gibbous.arrays import Floats, Ints
from gibbous.results.findings import Findings
from gibbous.results.fit import Fit


def chain_lengths(arrays: Sequence[Floats]) -> Ints:
    """Of arrays shaped (chain, draw, ...): each chain's draws, up to the last that has a number."""
    chains, draws = arrays[0].shape[:2]
    lengths = np.zeros(chains, np.int64)
    for array in arrays:
        if draws and (lengths < draws).any():  # the last draw usually settles it
            lengths[~np.isnan(array[:, -1]).reshape(chains, -1).all(axis=1)] = draws
    for array in arrays:
        for chain in np.flatnonzero(lengths < draws):
            filled = np.flatnonzero(~np.isnan(array[chain]).reshape(draws, -1).all(axis=1))
            lengths[chain] = max(lengths[chain], filled.max(initial=-1) + 1)
    # Padding is relative to a chain that is whole. Without one, the NaN are the draws' own.
    return lengths if lengths.max(initial=0) == draws else np.full(chains, draws)


def largest_rectangle(arrays: Sequence[Floats]) -> tuple[Ints, int]:
    """Which chains to cut to what common length, so as to keep the most draws."""
    lengths = chain_lengths(arrays)
    length = max(np.unique(lengths), key=lambda n: n * np.count_nonzero(lengths >= n), default=0)
    return np.flatnonzero(lengths >= length), int(length)


def without_padding(fit: Fit) -> Fit:
    """The part of a fit on which statistics can be computed, with a warning if that is not all."""
    varying = [v.draws for v in fit._scalars() if not v.traits.constant and v.draws.size]
    if not varying:
        return fit
    chains, draws = largest_rectangle(varying)
    if (len(chains), draws) == varying[0].shape[:2]:
        return fit
    warning = (
        f"The run ended early, and its chains differ in length. Only the first {draws:,} draws of "
        f"{len(chains):,} of the {len(varying[0]):,} chains are used here."
    )
    kept = {name: array[chains, :draws] for name, array in fit.items()}
    findings = Findings(warnings=(warning,)) | fit._findings
    return Fit(kept, fit._traits, fit.settings, fit.acceptance, findings)
