"""A digest that tells whether two models are the same, whatever their layout and comments."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from gibbous.errors import Span


def fingerprint(*parts: Any) -> str:
    """The SHA-256 of programs, arrays, and mappings and sequences of those."""
    digest, pending = hashlib.sha256(), [*parts]
    while pending:
        part = pending.pop()
        if isinstance(part, np.ndarray):
            digest.update(f"{part.shape}".encode())
            # NaN has many bit patterns.
            digest.update(np.where(np.isnan(part), np.nan, part).astype("<f8").tobytes())
        elif isinstance(part, Mapping):
            pending.append(sorted(part.items(), key=lambda pair: pair[0]))
        elif isinstance(part, list | tuple):
            digest.update(f"[{len(part)}".encode())
            pending += part
        elif not dataclasses.is_dataclass(part):
            digest.update(f"{part!a};".encode())
        elif not isinstance(part, Span):
            values = (getattr(part, field.name) for field in dataclasses.fields(part))
            pending.append([type(part).__name__, *values])
    return digest.hexdigest()
