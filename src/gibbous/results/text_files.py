"""What the writers of text files share."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from gibbous.arrays import Floats
from gibbous.errors import GibbousError


def in_r_notation(values: Floats) -> list[str]:
    """The shortest text for each number of a vector that reads back as the same number."""
    texts = [repr(value).removesuffix(".0") for value in values.tolist()]
    for k in np.flatnonzero(~np.isfinite(values)):
        texts[k] = {"nan": "NA", "inf": "Inf", "-inf": "-Inf"}[texts[k]]
    return texts


def write_files(files: Mapping[Path, Iterable[str]]) -> None:
    """Write some files of one folder. Those already there stay until all the new ones are whole."""
    path = next(iter(files))
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".gibbous") as folder:
            for number, (path, pieces) in enumerate(files.items()):
                if path.is_dir():
                    raise GibbousError(f"cannot write {path}: it is a folder")
                with Path(folder, str(number)).open("w", encoding="utf-8", newline="") as file:
                    file.writelines(pieces)
                    file.flush()
                    os.fsync(file.fileno())
            for number, path in enumerate(files):
                Path(folder, str(number)).replace(path)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise GibbousError(f"cannot write {path}: {reason}") from None
