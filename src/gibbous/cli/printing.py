"""Results as text."""

from __future__ import annotations

import json
import math
import sys
from typing import TYPE_CHECKING

from gibbous.errors import printable

if TYPE_CHECKING:
    from gibbous.results.fit import Fit

_FORMATS = {"mcse_mean": ".2g", "ess_bulk": ".0f", "ess_tail": ".0f", "r_hat": ".3f"}
_HEADINGS = {"mcse_mean": "mcse", "ess_bulk": "ESS", "ess_tail": "tail ESS", "r_hat": "R-hat"}


def notice(kind: str, message: str) -> None:
    from rich.console import Console  # slow to import
    from rich.text import Text

    text = Text.assemble((f"{kind}: ", "bold red" if kind == "Error" else "bold yellow"), message)
    console = Console(stderr=True)
    # An error may point at a column of the source, and a log is best left unbroken.
    console.print(text, soft_wrap=kind == "Error" or not sys.stderr.isatty())


def as_table(fit: Fit) -> str:
    summary = fit.summary()
    if summary.empty:
        return "Nothing was monitored."
    rows = [["", *(_HEADINGS.get(column, column) for column in summary.columns)]]
    for label, values in zip(summary.index, summary.to_numpy(), strict=True):
        located = f".{_digits(*values[:2])}g"
        formats = [_FORMATS.get(c, ".3g" if c == "sd" else located) for c in summary.columns]
        cells = [
            "-" if math.isnan(v) else format(v, f) for v, f in zip(values, formats, strict=True)
        ]
        rows.append([printable(label), *cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]
    chains, draws = next(iter(fit.values())).shape[:2]
    about = "{burn_in:,} sweeps of burn-in, thinned by {thin}, seed {seed}".format(**fit.settings)
    return "\n".join([*lines, "", f"{chains} x {draws:,} draws after {about}."])


def _digits(mean: float, sd: float) -> int:
    """Enough that a spread which is small beside the mean still shows."""
    ratio = abs(mean) / sd if sd > 0 else 1e3
    return min(12, max(4, 3 + int(math.log10(ratio)))) if 1 < ratio < math.inf else 4


def as_json(fit: Fit) -> str:
    summary = {
        label: {key: value if math.isfinite(value) else None for key, value in row.items()}
        for label, row in fit.summary().to_dict("index").items()
    }
    return json.dumps(
        {"summary": summary, "warnings": fit.warnings, "settings": fit.settings}, indent=2
    )
