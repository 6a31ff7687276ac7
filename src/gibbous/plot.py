"""Pictures of a run. They need matplotlib, which the `plot` extra installs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from gibbous.arrays import Floats
from gibbous.errors import GibbousError, did_you_mean, printable
from gibbous.results.fit import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = ["path", "trace"]

_MOST_PANELS = 40
_LEGEND_CHAINS = 10  # matplotlib's colours repeat after this many
_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # a name may hold $ or _


def trace(
    fit: Fit, names: str | Iterable[str] | None = None, *, draws: int | None = None
) -> Figure:
    """Each chain's draws in order, in a panel for each scalar.

    Args:
        names: Variables, or scalars as `fit.summary()` labels them. By default, all variables.
        draws: How many of the first draws to show. By default, all.
    """
    _check_fit(fit)
    stop = None if draws is None else _whole("draws", draws, 1)
    if names is None:
        names = list(fit)
    elif isinstance(names, str) or not isinstance(names, Iterable):
        names = [names]
    panels = list(islice((s for name in names for s in _scalars(fit, name)), _MOST_PANELS + 1))
    if not 0 < len(panels) <= _MOST_PANELS:
        raise GibbousError(
            f"a trace shows from 1 to {_MOST_PANELS} scalars, and this would have "
            f"{'more' if panels else 'none'}",
            fix='Choose some by name, as in trace(fit, ["mu", "beta[1]"]).',
        )
    figure = _figure(7, 0.9 + 1.4 * len(panels))
    axes = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for ax, (label, values) in zip(axes, panels, strict=True):
        for number, chain in enumerate(values[:, :stop]):
            marker = "o" if len(chain) == 1 else ""  # one point makes no line
            ax.plot(chain, linewidth=0.8, alpha=0.85, marker=marker, label=f"chain {number}")
        ax.set_ylabel(printable(label), **_PLAIN)
        ax.margins(x=0.01)
    axes[-1].set_xlabel("draw")
    axes[-1].locator_params(axis="x", integer=True)
    if 1 < len(lines := axes[0].lines) <= _LEGEND_CHAINS:
        figure.legend(handles=list(lines), loc="outside upper center", ncols=5, frameon=False)
    return figure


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
    _check_fit(fit)
    (x_label, across), (y_label, up) = _scalar(fit, x), _scalar(fit, y)
    if _whole("chain", chain, 0) >= len(across):
        raise GibbousError(f"chain must be from 0 to {len(across) - 1}, not {chain}")
    shown = np.s_[int(chain), : _whole("draws", draws, 1)]
    if ax is None:
        ax = _figure(5, 5).subplots()
    elif not hasattr(ax, "set_xlabel"):
        raise GibbousError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    xs, ys = np.repeat(across[shown], 2)[1:], np.repeat(up[shown], 2)[:-1]
    (line,) = ax.plot(xs, ys, linewidth=0.9, marker="o", markersize=3, markevery=2)
    ax.plot(xs[0], ys[0], marker="o", markersize=9, fillstyle="none", color=line.get_color())
    ax.set_xlabel(printable(x_label), **_PLAIN)
    ax.set_ylabel(printable(y_label), **_PLAIN)
    return ax


def _figure(width: float, height: float) -> Figure:
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise GibbousError(
            "plots need matplotlib", fix="Install it, or install Gibbous with its plot extra."
        ) from error
    return plt.figure(figsize=(width, height), layout="constrained")


def _scalars(fit: Fit, name: Any) -> Iterator[tuple[str, Floats]]:
    """The labels and draws of all of a variable's scalars, or of the one with this label."""
    if not isinstance(name, str):
        raise GibbousError(f'a name must be text, such as "beta[1]", not {name!r:.60}')
    variables = {variable.name: variable for variable in fit._scalars()}
    if (whole := variables.get(name)) is not None:
        yield from ((whole.label(i), whole.flat[:, :, i]) for i in whole.defined())
        return
    hint = did_you_mean(name, fit) or "Name a variable in monitor to keep its draws."
    for variable in variables.values():
        if name.startswith(f"{variable.name}[") and len(offsets := variable.defined()):
            for offset in offsets:
                if (label := variable.label(offset)) in (name, name.replace(", ", ",")):
                    yield label, variable.flat[:, :, offset]
                    return
            hint = f"Labels run from {variable.label(offsets[0])} to {label}."
    raise GibbousError(f"this fit has nothing called {name}", fix=hint)


def _scalar(fit: Fit, name: str) -> tuple[str, Floats]:
    found = list(islice(_scalars(fit, name), 2))
    if len(found) != 1:
        hint = f"Name one element, such as {found[0][0]}." if found else ""
        raise GibbousError(f"a path needs scalars, and {name} is not one", fix=hint)
    return found[0]


def _check_fit(fit: Any) -> None:
    if not isinstance(fit, Fit):
        raise GibbousError(f"a plot needs a fit, as from sample, not {type(fit).__name__}")


def _whole(name: str, value: Any, least: int) -> int:
    if not isinstance(value, int | np.integer) or value < least:
        raise GibbousError(f"{name} must be a whole number from {least} up, not {value!r:.60}")
    return int(value)
