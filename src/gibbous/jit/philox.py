"""Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw (2011).

Its output is a function of a counter and a key, so any thread can make any part of a stream.
"""

from __future__ import annotations

from collections.abc import Sequence

from gibbous.jit.words import WORD_BITS, Word

WORDS = 4  # in a counter, and in what it gives

_LOW = 2**WORD_BITS - 1
_ROUNDS = 10
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)


def philox(counter: Sequence[Word], key: Sequence[Word]) -> list[Word]:
    # Each word is the low half of a 64-bit lane, where a CPU's widening multiplication wants it.
    a, b, c, d = (word.integer() for word in counter)
    for _ in range(_ROUNDS):
        first, second = (a & _LOW) * _MULTIPLIERS[0], (c & _LOW) * _MULTIPLIERS[1]
        a, b = second >> WORD_BITS ^ (b ^ key[0].integer()), second
        c, d = first >> WORD_BITS ^ (d ^ key[1].integer()), first
        key = [half + step for half, step in zip(key, _KEY_STEPS, strict=True)]
    return [Word(x) for x in (a, b, c, d)]
