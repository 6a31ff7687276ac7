"""The bytes and the text of a file, within the limit on size."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gibbous import limits
from gibbous.errors import GibbousError, Source

_PIECE = 1 << 22
# The three ways in which R packs a file, by how the result starts.
_PACKINGS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\x00": lzma.open,
}


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """The contents, unpacked if they were compressed."""
    name = os.fspath(path)[:200]
    try:
        with Path(path).open("rb") as file:
            check_size(name, os.fstat(file.fileno()).st_size)
            content = _drain(name, file)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise GibbousError(f"cannot read {name}: {reason}") from None
    for start, unpack in _PACKINGS.items():
        if content.startswith(start):
            try:
                with unpack(io.BytesIO(content)) as stream:
                    return _drain(f"{name}, when unpacked,", stream)
            except (OSError, EOFError, zlib.error, lzma.LZMAError):
                raise GibbousError(f"cannot unpack {name}: it is damaged or cut short") from None
    return content


def as_source(name: str, content: bytes) -> Source:
    return Source(name, io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace").read())


def check_size(name: str, size: int) -> None:
    if size > limits.FILE_BYTES:
        raise GibbousError(
            f"{name} is past the limit of {limits.FILE_BYTES:,} bytes for a file",
            fix="Split it into several files, or give the arrays from Python.",
        )


def _drain(name: str, stream: Any) -> bytes:
    """A pipe or a packed stream tells its size only by being read."""
    gathered = io.BytesIO()
    while piece := stream.read(_PIECE):
        check_size(name, gathered.tell() + len(piece))
        gathered.write(piece)
    return gathered.getvalue()
