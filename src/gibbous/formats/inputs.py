"""Data and initial values, however they are given, as arrays of floats with NaN for missing."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gibbous.arrays import Floats
from gibbous.errors import GibbousError, Source
from gibbous.formats.rdump import read_dump


def read_source(path: str | os.PathLike[str]) -> Source:
    try:
        return Source(os.fspath(path), Path(path).read_text(encoding="utf-8-sig", errors="replace"))
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise GibbousError(f"cannot read {str(path)[:200]}: {reason}") from None


def read_values(given: Any, what: str, array_order: str | None = None) -> dict[str, Floats]:
    """Read a path, a mapping, a DataFrame, or a list of those. `what` names them in errors."""
    if given is None:
        return {}
    if isinstance(given, str | os.PathLike):
        return read_dump(read_source(given))
    if isinstance(given, list | tuple):
        merged: dict[str, Floats] = {}
        for part in given:
            for name, value in read_values(part, what).items():
                if not np.array_equal(merged.setdefault(name, value), value, equal_nan=True):
                    raise GibbousError(f"the {what} give {name} twice, with different values")
        return merged
    if not isinstance(given, Mapping) and not (
        hasattr(given, "columns") and hasattr(given, "items")
    ):
        raise GibbousError(
            f"the {what} must be a path, a mapping from names to values, a DataFrame or a list of "
            f"those, not {type(given).__name__}"
        )
    arrays: dict[str, Floats] = {}
    for key, value in given.items():
        if (name := str(key)) in arrays:
            raise GibbousError(f"the {what} give {name} twice")
        if not name.startswith(".RNG."):
            arrays[name] = _as_floats(value, f"{name} in the {what}")
    return {name: array for name, array in arrays.items() if array.size}


def _as_floats(value: Any, label: str) -> Floats:
    try:
        if hasattr(value, "isna"):
            # pandas has several marks for a missing value, and NumPy knows only NaN.
            value = np.ma.masked_array(value.to_numpy(), np.asarray(value.isna()))
        plain = np.ma.asarray(value)
        if plain.dtype.kind not in "biufO":
            raise TypeError
        numbers, present = np.full(plain.shape, np.nan), ~np.ma.getmaskarray(plain)
        np.copyto(numbers, np.ma.getdata(plain), casting="unsafe", where=present)
        return numbers
    except (TypeError, ValueError, OverflowError):
        raise GibbousError(
            f"{label} is not a number or a rectangular array of numbers",
            fix="Code categories as 1, 2, 3, ..., pad ragged rows with NaN, and leave out text.",
        ) from None
