"""Pictures of where the draws lie."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gibbous.errors import GibbousError, printable
from gibbous.plot.canvas import PLAIN, new_figure, wrapped
from gibbous.plot.choosing import Names, check_fit, chosen, scalar
from gibbous.results.fit import Fit
from gibbous.run import arguments

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_INTERVALS = 200


def intervals(fit: Fit, names: Names = None, *, ax: Axes | None = None) -> Axes:
    """A row for each scalar, with its median and its central 50% and 95% intervals.

    Args:
        names: Variables, or scalars as `fit.summary()` labels them. By default, all variables.
        ax: Axes to draw on. By default, those of a new figure.
    """
    rows = chosen(fit, names, MOST_INTERVALS, "intervals")
    ax = _axes(ax, 6, 1 + 0.25 * len(rows))
    quantiles = np.full((5, len(rows)), np.nan)
    for k, (_, draws) in enumerate(rows):
        if len(numbers := draws[~np.isnan(draws)]):
            with np.errstate(invalid="ignore"):
                quantiles[:, k] = np.quantile(numbers, (0.025, 0.25, 0.5, 0.75, 0.975))
    lowest, low, median, high, highest = quantiles
    places = np.arange(len(rows))
    (dots,) = ax.plot(median, places, "o", markersize=5, markerfacecolor="white", zorder=3)
    ax.hlines(places, lowest, highest, colors=dots.get_color(), linewidth=1)
    ax.hlines(places, low, high, colors=dots.get_color(), linewidth=3.5)
    ax.set_yticks(places, [wrapped(label, 40) for label, _ in rows], **PLAIN)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.set_xlabel("median, with 50% and 95% intervals", **PLAIN)
    ax.grid(axis="x", alpha=0.3)
    return ax


def path(
    fit: Fit, x: str, y: str, *, chain: int = 0, draws: int = 30, ax: Axes | None = None
) -> Axes:
    """The zigzag of a chain's first draws: from each, along `x` and then along `y` to the next.

    It is the route that the sampler took if each sweep updates `x` and then `y`, without thinning.

    Args:
        x, y: Scalars, as `fit.summary()` labels them.
        chain: Which chain, counted from 0.
        draws: How many of the first draws to show. The very first is ringed.
        ax: Axes to draw on. By default, those of a new figure.
    """
    check_fit(fit)
    (x_label, across), (y_label, up) = scalar(fit, x), scalar(fit, y)
    if arguments.count("chain", chain, 0) >= len(across):
        raise GibbousError(f"chain must be from 0 to {len(across) - 1}, not {chain}")
    shown = np.s_[int(chain), : arguments.count("draws", draws, 1)]
    ax = _axes(ax, 5, 5)
    xs, ys = np.repeat(across[shown], 2)[1:], np.repeat(up[shown], 2)[:-1]
    (line,) = ax.plot(xs, ys, linewidth=0.9, marker="o", markersize=3, markevery=2)
    ax.plot(xs[0], ys[0], marker="o", markersize=9, fillstyle="none", color=line.get_color())
    ax.set_xlabel(printable(x_label), **PLAIN)
    ax.set_ylabel(printable(y_label), **PLAIN)
    return ax


def _axes(ax: Axes | None, width: float, height: float) -> Axes:
    if ax is None:
        return new_figure(width, height).subplots()
    if not hasattr(ax, "set_xlabel"):
        raise GibbousError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    return ax
