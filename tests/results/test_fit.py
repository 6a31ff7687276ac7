"""A fit's summaries and files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gibbous as gb

MODEL = """model {
    draw ~ dnorm(3, 4)
    draw_ ~ dnorm(0, 1)
    chain ~ dbern(0.25)
    log.rate[1, 1] ~ dnorm(0, 1)
    log.rate[2, 3] ~ dnorm(10, 1)
    log.rate_dim_0 <- 0.1
    for (i in 1:2) { z[i] ~ dcat(w) }
}"""
NAMES = ["z", "draw", "draw_", "chain", "log.rate", "log.rate_dim_0", "w", "ragged"]
DRAWS = 4000


@pytest.fixture(scope="module")
def model():
    return gb.parse_model(MODEL, {"w": [1, 0, 3], "ragged": [np.nan, np.inf, 2]})


@pytest.fixture(scope="module")
def fit(model):
    return gb.sample(model, monitor=NAMES, seed=2**100)


def test_summary_describes_each_defined_scalar(fit):
    summary, draws = fit.summary(), fit["draw"]
    assert list(summary.index[:7]) == [
        "z[1]",
        "z[2]",
        "draw",
        "draw_",
        "chain",
        "log.rate[1,1]",
        "log.rate[2,3]",
    ]
    row = summary.loc["draw"]
    expected = [draws.mean(), draws.std(ddof=1), *np.quantile(draws, [0.025, 0.5, 0.975])]
    np.testing.assert_allclose(row[["mean", "sd", "q2.5", "q50", "q97.5"]], expected)
    assert abs(row["mean"] - 3) < 5 * row["mcse_mean"]
    assert row["mcse_mean"] == pytest.approx(row["sd"] / row["ess_bulk"] ** 0.5, rel=0.05)
    assert min(row["ess_bulk"], row["ess_tail"]) > DRAWS / 2 and abs(row["r_hat"] - 1) < 0.01
    assert summary.loc["log.rate[2,3]", "mean"] == pytest.approx(fit["log.rate"][..., 1, 2].mean())


def test_a_constant_has_its_value_and_no_diagnostics(fit):
    summary = fit.summary()
    for label, value in {"log.rate_dim_0": 0.1, "ragged[2]": np.inf}.items():
        assert list(summary.loc[label, :"q97.5"]) == [value, 0, value, value, value]
        assert summary.loc[label, "mcse_mean":].isna().all()


def test_marginals_cover_the_discrete_unknowns(fit):
    marginals, error = fit.marginals(), (0.25 * 0.75 / DRAWS) ** 0.5
    assert list(marginals) == ["z[1]", "z[2]", "chain"]
    assert marginals["z[2]"] == pytest.approx({1: 0.25, 3: 0.75}, abs=5 * error)
    assert marginals["chain"] == pytest.approx({0: 0.75, 1: 0.25}, abs=5 * error)


def test_an_unknown_name_gets_a_hint(fit):
    assert "log_rate" not in fit
    with pytest.raises(gb.GibbousError, match=r"Did you mean log\.rate"):
        fit["log_rate"]


def test_the_datatree_follows_arvizs_schema(fit):
    tree = fit.to_datatree()
    assert tree["posterior/log.rate"].dims == ("chain", "draw", "log.rate_dim_0", "log.rate_dim_1")
    assert list(tree["posterior/z_dim_0"]) == [1, 2]
    assert tree["posterior"].attrs["inference_library"] == "gibbous"
    np.testing.assert_array_equal(tree["posterior/draw_"], fit["draw_"])
    np.testing.assert_array_equal(tree["posterior/draw__"], fit["draw"])


@pytest.mark.parametrize("monitor", [NAMES, []], ids=["odd names", "nothing"])
def test_save_and_load_lose_nothing(model, monitor, tmp_path):
    fit = gb.sample(model, monitor=monitor, draws=20, seed=2**100)
    fit.save(tmp_path / "fit.nc")
    loaded = gb.load_fit(str(tmp_path / "fit.nc"))
    loaded.save(tmp_path / "fit.nc")
    assert [path.name for path in tmp_path.iterdir()] == ["fit.nc"]
    assert list(loaded) == monitor
    np.testing.assert_equal(dict(loaded), dict(fit))
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    assert (loaded.settings, loaded.warnings) == (fit.settings, fit.warnings)
    assert loaded.marginals() == fit.marginals()


def test_a_fit_saved_in_format_1_still_opens():
    """Never make this file again: it stands for the files that users have."""
    fit = gb.load_fit(Path(__file__).with_name("format-1.nc"))
    assert fit.settings == {"seed": 7, "burn_in": 5, "thin": 2, "scan": "systematic"}
    np.testing.assert_array_equal(fit["draw"], np.arange(20).reshape(2, 10))
    assert list(fit.summary().index) == ["draw", "b.x[1]", "b.x[3]", "z", "N"]
    assert fit.marginals() == {"z": {0: 0.5, 1: 0.5}}
    assert "b.x[1] never moved" in fit.warnings[0]


@pytest.mark.parametrize("place", ["absent/fit.nc", "."])
def test_a_place_that_cannot_be_written(fit, tmp_path, place):
    (tmp_path / "folder").mkdir()
    with pytest.raises(gb.GibbousError, match="cannot write"):
        fit.save(tmp_path / "folder" / place)


def test_files_that_are_not_fits(fit, tmp_path):
    def refused(message):
        with pytest.raises(gb.GibbousError, match=message):
            gb.load_fit(path)

    path = tmp_path / "fit.nc"
    refused("no such file")
    fit.save(path)
    for content in (path.read_bytes()[:5000], b"", b"model {}"):
        path.write_bytes(content)
        refused("not a whole netCDF file")
    for written, message in [("one", "not a fit"), (99, "later Gibbous"), (1, "damaged")]:
        xr.Dataset(attrs={"gibbous_format": written}).to_netcdf(path, engine="h5netcdf")
        refused(message)
