"""Runs that ended early, whose shorter chains are padded with NaN."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gibbous.arrays import Bools, Floats, Ints
from gibbous.results.findings import Findings
from gibbous.results.fit import Fit


def chain_lengths(arrays: Sequence[Floats]) -> Ints:
    """Of arrays shaped (chain, draw, ...): how many draws each chain has before its padding."""
    chains, draws = arrays[0].shape[:2]
    lengths, short = np.full(chains, draws), np.full(chains, draws > 0)
    for array in arrays:
        if short.any():
            short &= _blank(array[:, -1])
    if short.all():  # padding needs a whole chain to be padded to
        return lengths
    for chain in np.flatnonzero(short):
        blank = np.all([_blank(array[chain]) for array in arrays], axis=0)
        if blank[blank.argmax() :].all():  # NaN that come and go are the draws' own
            lengths[chain] = blank.argmax()
    return lengths


def _blank(rows: Floats) -> Bools:
    return np.asarray(np.isnan(rows).reshape(len(rows), -1).all(axis=1))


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
