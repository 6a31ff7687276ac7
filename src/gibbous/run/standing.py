"""How far the draws are from a target of ESS and R-hat."""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gibbous.arrays import Bools, Floats
from gibbous.results import mixing
from gibbous.results.diagnostics import FEWEST_DRAWS, SCREENED, suspicion, varies
from gibbous.results.scalars import Scalars

SUSPECTS = 10
DRIFT = 1.2  # the later half of the draws is worth this many times the whole


@dataclass(frozen=True)
class Standing:
    """Of the worst scalar that was examined."""

    words: str
    shortfall: float = math.inf  # about how many times as many draws it needs
    r_hat: float = 1.0
    drifting: bool = False  # the early draws do more harm than good
    finite: bool = True


def assess(
    variables: Sequence[Scalars], ess: float, r_hat: float, pause: Callable[[], None]
) -> Standing:
    """A pass takes all the draws of every scalar. `pause` is called often, and may raise.

    Ranking draws takes longer than making them, so a few suspects, thinned, are examined first.
    Thinning does not raise the ESS, and leaves several times as many draws as the target.
    """
    variables = [v for v in variables if not v.traits.constant]
    chains, length = variables[0].draws.shape[:2]
    if length < FEWEST_DRAWS:
        return Standing("the draws are too few to judge")
    stride = max(1, length // max(SCREENED, math.ceil(4 * ess / chains)))
    suspects: list[tuple[float, str, Floats]] = []
    for labels, draws, should_move in _blocks([v.thinned(stride) for v in variables], pause):
        if fault := _fault(labels, draws, should_move):
            return fault
        if len(varying := np.flatnonzero(varies(draws))):
            scores = suspicion(draws[varying])
            worst = np.argsort(-scores, kind="stable")[:SUSPECTS]
            suspects += [(scores[k], labels(varying[k]), draws[varying[k]].copy()) for k in worst]
            suspects = heapq.nlargest(SUSPECTS, suspects, key=lambda suspect: suspect[0])
    if not suspects:
        return Standing("no monitored value has changed")
    screened = np.stack([draws for _, _, draws in suspects])
    standing = _worst(lambda k: suspects[k][1], screened, ess, r_hat)
    if standing.shortfall > 1 or (stride == 1 and len(suspects) < SUSPECTS):
        return standing
    for labels, draws, should_move in _blocks(variables, pause):
        found = _fault(labels, draws, should_move) or _worst(labels, draws, ess, r_hat)
        if found.shortfall > 1:
            return found
    return standing


def _blocks(
    variables: Sequence[Scalars], pause: Callable[[], None]
) -> Iterator[tuple[Callable[[int], str], Floats, Bools]]:
    for variable in variables:
        mask = variable.traits.should_move
        for offsets, draws in variable.blocks():
            pause()
            should_move = np.zeros(len(offsets), bool) if mask is None else mask.ravel()[offsets]
            yield (lambda k: variable.label(offsets[k])), draws, should_move


def _fault(labels: Callable[[int], str], draws: Floats, should_move: Bools) -> Standing | None:
    if len(broken := np.flatnonzero(~np.isfinite(draws).all(axis=(1, 2)))):
        return Standing(f"{labels(broken[0])} is not always finite", finite=False)
    still = (draws == draws[:, :, :1]).all(axis=2).any(axis=1)
    if len(stuck := np.flatnonzero(still & should_move)):
        return Standing(f"{labels(stuck[0])} is stuck", r_hat=math.inf)
    return None


def _worst(labels: Callable[[int], str], draws: Floats, ess: float, r_hat: float) -> Standing:
    if not len(varying := np.flatnonzero(varies(draws))):
        return Standing("", 0.0)
    draws = draws[varying]
    bulk = mixing.bulk_ess(draws)
    least = np.fmin(bulk, mixing.tail_ess(draws))
    r_hats = mixing.r_hat(draws)
    r_hats[np.isnan(r_hats)] = math.inf  # no chain moves, and they differ
    with np.errstate(all="ignore"):  # both R-hat^2 - 1 and 1 / ESS fall as 1 / draws
        shortfalls = np.fmax(ess / least, (r_hats**2 - 1) / (r_hat**2 - 1))
    k = int(np.argmax(shortfalls))
    later = mixing.bulk_ess(draws[k : k + 1, :, draws.shape[2] // 2 :])[0]
    words = f"{labels(varying[k])} has ESS {least[k]:,.0f} and R-hat {r_hats[k]:.4g}"
    drifting = bool(later > DRIFT * bulk[k])
    return Standing(words, float(shortfalls[k]), float(r_hats.max()), drifting)
