import re

import numpy as np
import pytest
import xarray as xr

import xcausal
from xcausal.display.words import p_text
from xcausal.kernels.multiplicity import DIRECT_SHARE


def test_every_result_is_read_alike_when_lazy_and_is_computed_once(result, computes):
    text = str(result.chunk().causal.summary())
    assert computes.count == 1
    assert text == str(result.causal.summary())
    assert "nan" not in text.split()


def test_a_saved_result_reads_the_same(results, tmp_path):
    for name in ("irf seasons", "network", "perturb"):
        results[name].to_netcdf(tmp_path / f"{name}.nc")
        with xr.open_dataset(tmp_path / f"{name}.nc") as saved:
            assert str(saved.causal.summary()) == str(results[name].causal.summary())


def test_shares_are_of_the_area_that_has_data(known_map):
    summary = known_map.causal.summary()
    table, areas = summary.table.set_index("class"), np.cos(np.radians([0, 20, 60]))
    rows = ["x leads y", "y leads x", "not significant"]
    np.testing.assert_allclose(table.share[rows], areas / areas.sum())
    np.testing.assert_allclose(table["delay (days)"][rows[:2]], [3, -2], atol=0.2)
    assert "9 of 12 cells were analysed (no data: 3)" in str(summary)


def test_weights_replace_the_cosine_and_stations_count_equally(known_map):
    weights = xr.DataArray([2.0, 1, 1, 5], known_map.lat.coords)
    assert known_map.causal.summary(weights=weights).table.share[0] == 0.5
    stations = known_map.stack(station=["lat", "lon"]).reset_index("station")
    assert stations.causal.summary().table.share[0] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("row", "start"),
    [
        (0, "x leads y by 3 days: potentially causal"),
        (1, "y leads x by 2 days: potentially anticausal"),
        (2, "No significant link between x and y"),
        (3, "There is no estimate: the status is 'no data'"),
    ],
)
def test_one_pair_is_a_sentence(known_map, row, start):
    assert known_map.isel(lat=row, lon=0).causal.summary().sentences[0].startswith(start)


def test_lags_are_told_in_the_real_step(known):
    cell = known.isel(lat=0, lon=0).assign_coords(
        time=xr.date_range("2000", periods=1500, freq="6h")
    )
    assert "by 3 steps of 6 hours" in str(cell.causal.irf("x", "y").causal.summary())


def test_a_network_lists_its_links_with_their_signs(chain):
    table = chain.causal.summary().table
    assert {tuple(row) for row in table[["cause", "effect", "link", "effect is"]].values} == {
        ("a", "b", "direct", "raised"),
        ("b", "c", "direct", "lowered"),
        ("a", "c", "indirect", "lowered"),
    }


def test_names_stay_text_in_html_and_in_a_terminal(known_map):
    summary = known_map.assign_attrs(x="<b>x</b>", y="\x1b[31my").causal.summary()
    assert "<b>" not in summary._repr_html_()
    assert "&lt;b&gt;x&lt;/b&gt; leads" in summary._repr_html_()
    assert "\x1b" not in str(summary)


def test_what_is_not_a_whole_result_is_refused(known, known_map):
    with pytest.raises(ValueError, match="not the result of an analysis"):
        xcausal.summary(known)
    with pytest.raises(ValueError, match="lacks 'gain'"):
        known_map.drop_vars("gain").causal.summary()
    with pytest.raises(ValueError, match="use the whole result"):
        known_map.classification.causal.summary()


@pytest.fixture
def faint_lead():
    """x and y share most of their noise, and x also leads a little."""
    x, noise = xr.DataArray(np.random.default_rng(0).normal(size=(2, 2000)), dims=("k", "time"))
    return xr.Dataset({"x": x, "y": x + 0.25 * x.shift(time=1) + noise})


def test_a_lagged_link_does_not_borrow_the_p_value_of_the_same_step(faint_lead):
    result = faint_lead.causal.response(alpha=0.001)
    pair = result.sel(cause="x", effect="y")
    assert pair.link_p_value < 1e-100
    for part in (result, result.sel(lag=[1, 3]), result.sel(lag=1)):
        (shown,) = part.causal.summary().table.p
        np.testing.assert_allclose(shown, pair.p_value.sel(lag=1) / DIRECT_SHARE)
    assert result.sel(lag=[0, 2]).causal.summary().table.p.isna().all()


@pytest.mark.parametrize(("names", "test"), [("xy", "p_forward"), ("yx", "p_backward")])
def test_a_lead_does_not_borrow_the_p_value_of_the_same_step(faint_lead, names, test):
    result = faint_lead.causal.irf(*names)
    assert result.p_value < 1e-100 < 1e-30 < result[test]
    sentence = result.causal.summary().sentences[0]
    assert sentence.startswith("x leads y")
    assert p_text(float(result[test])) in sentence


def test_a_missing_logarithm_comes_with_its_cause_and_its_fix():
    u = xcausal.datasets.pacific().u
    few, many = (u.causal.field_response(modes=n).causal.dynamics() for n in (5, 8))
    advice = "dies out or changes sign.*fewer modes.*finer time step"
    for result in (many, many.expand_dims(cell=2)):
        assert re.search(advice, result.causal.summary().sentences[-1])
    assert "logarithm" not in str(few.causal.summary())
