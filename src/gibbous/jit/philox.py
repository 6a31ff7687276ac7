"""Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw (2011).

Its output is a function of a counter and a key, so any thread can make any part of a stream.
"""

from __future__ import annotations

from collections.abc import Sequence

from gibbous.jit.words import Word

WORDS = 4  # in a counter, and in what it gives

_ROUNDS = 10
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)


def philox(counter: Sequence[Word], key: Sequence[Word]) -> list[Word]:
    a, b, c, d = counter
    for _ in range(_ROUNDS):
        a_high, a_low = a.times(_MULTIPLIERS[0])
        c_high, c_low = c.times(_MULTIPLIERS[1])
        a, b, c, d = c_high ^ (b ^ key[0]), c_low, a_high ^ (d ^ key[1]), a_low
        key = [half + step for half, step in zip(key, _KEY_STEPS, strict=True)]
    return [a, b, c, d]
