"""The pictures hold the draws that were asked for, under the user's own labels."""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest

import gibbous as gb
from gibbous.results.scalars import Dimension, Traits

DRAWS = np.arange(2 * 50 * 4, dtype=float).reshape(2, 50, 4)
FIT = gb.Fit(
    {"mu": -DRAWS[:, :, 0], "beta": DRAWS.reshape(2, 50, 2, 2), "cost": DRAWS[:, :, :2]},
    {
        "mu": Traits(),
        "beta": Traits(undefined=np.array([[False, True], [False, False]])),
        "cost": Traits(dims=(Dimension("band", (r"$\low to $5", "a, b")),)),
    },
    {},
)


@pytest.fixture(autouse=True)
def without_a_screen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def test_trace_has_a_panel_for_each_row_of_the_summary():
    assert [ax.get_ylabel() for ax in gb.plot.trace(FIT).axes] == list(FIT.summary().index)


def test_trace_shows_the_first_draws_of_each_chain():
    figure = gb.plot.trace(FIT, ["beta[2, 1]", "cost[a, b]", "mu"], draws=7)
    shown = [[line.get_ydata() for line in ax.lines] for ax in figure.axes]
    assert np.array_equal(shown, [DRAWS[:, :7, 2], DRAWS[:, :7, 1], -DRAWS[:, :7, 0]])
    assert [text.get_text() for text in figure.legends[0].texts] == ["chain 0", "chain 1"]


def test_path_moves_along_one_axis_at_a_time():
    ax = gb.plot.path(FIT, "beta[2,2]", "mu", chain=1, draws=3)
    corners = [[203, -200], [207, -200], [207, -204], [211, -204], [211, -208]]
    assert ax.lines[0].get_xydata().tolist() == corners
    assert ax.lines[1].get_xydata().tolist() == corners[:1]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("beta[2,2]", "mu")


def test_path_draws_on_given_axes_and_stops_with_the_chain():
    figure, ax = plt.subplots()
    assert gb.plot.path(FIT, "mu", "beta[1,1]", draws=1000, ax=ax) is ax
    assert len(ax.lines[0].get_xdata()) == 99
    assert plt.get_fignums() == [figure.number]


def test_names_are_not_read_as_mathematics():
    label = r"cost[$\low to $5]"
    for ax in (gb.plot.trace(FIT, label).axes[0], gb.plot.path(FIT, label, label)):
        ax.figure.canvas.draw()
        assert ax.get_ylabel() == label and not ax.yaxis.label.get_parse_math()


def wide_fit():
    return gb.Fit({"z": np.zeros((1, 2, 1000))}, {"z": Traits()}, {})


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: gb.plot.trace({"mu": DRAWS}), "needs a fit"),
        (lambda: gb.plot.trace(FIT, "betta"), "Did you mean beta"),
        (lambda: gb.plot.trace(FIT, "beta[0,0]"), r"from beta\[1,1\] to beta\[2,2\]"),
        (lambda: gb.plot.trace(FIT, 3), "must be text"),
        (lambda: gb.plot.trace(FIT, []), "would have none"),
        (lambda: gb.plot.trace(wide_fit()), "would have more"),
        (lambda: gb.plot.trace(FIT, draws=0), "draws must be"),
        (lambda: gb.plot.path(FIT, "mu", "beta"), r"such as beta\[1,1\]"),
        (lambda: gb.plot.path(FIT, "mu", "mu", chain=2), "from 0 to 1"),
        (lambda: gb.plot.path(FIT, "mu", "mu", draws=2.5), "draws must be"),
        (lambda: gb.plot.path(FIT, "mu", "mu", ax=[]), "one matplotlib Axes"),
    ],
)
def test_mistakes_leave_no_figure(mistake, message):
    with pytest.raises(gb.GibbousError, match=message):
        mistake()
    assert not plt.get_fignums()


def test_without_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(gb.GibbousError, match="plot extra"):
        gb.plot.trace(FIT)
