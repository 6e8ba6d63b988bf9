"""perturb, sensitivity and strength."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from statsmodels.stats.multitest import multipletests

import xcausal
from tests.benchmarks.field_alarms import alarms
from tests.fields import STEP, markov, patch_field, patch_masks, smooth_field

GRID = ["lat", "lon"]


@pytest.fixture
def rng():
    return np.random.default_rng(4)


@pytest.fixture(scope="module")
def patches():
    return patch_field(np.random.default_rng(1), 5000).causal.field_response(max_lag=10)


def by_patch(maps):
    return maps.where(patch_masks()).mean(GRID)


@pytest.mark.parametrize("season", [None, "MAMJJA"])
def test_with_all_modes_a_field_is_the_network_of_its_cells(rng, season):
    u, v = smooth_field(rng, 900, lat=3, lon=2), 100 * smooth_field(rng, 900, lat=3, lon=2)
    data = xr.Dataset({"u": u, "v": v})
    field = data.causal.field_response(modes=6, season=season, max_lag=6)
    network = data.causal.response(over=GRID, season=season, max_lag=6).isel(cause=slice(0, 6))
    cells = xr.DataArray(np.eye(6).reshape(6, 3, 2), dims=("cell", *GRID))
    answer = field.causal.perturb({"u": cells})
    assert_allclose(answer.represented, 1)

    def as_network(ending):
        parts = [answer[name + ending].stack(effect=GRID).transpose(..., "cell") for name in "uv"]
        return np.concatenate(parts, axis=-2)

    assert_allclose(as_network(""), network.response, atol=1e-8)
    assert_allclose(as_network("_degree"), network.degree, atol=1e-7)
    assert_allclose(as_network("_degree_sum"), network.degree_sum, atol=1e-7)
    # The two estimate the same errors by different methods.
    ratio = as_network("_standard_error")[1:] / network.standard_error[1:]
    assert_allclose(np.percentile(ratio, [5, 50, 95]), 1, atol=0.2)


@pytest.mark.filterwarnings("ignore:The modes represent")
@pytest.mark.parametrize(("modes", "ridge"), [(96, 0), (5, 0), (9, 0.01)])
def test_sensitivity_is_the_adjoint_of_perturb(rng, modes, ridge):
    data = {"u": smooth_field(rng, 500), "v": 30 * smooth_field(rng, 500, lat=4, lon=5)}
    field = xcausal.field_response(data, modes=modes, ridge=ridge, max_lag=3)
    pattern = {
        name: array[0].copy(data=rng.normal(size=array[0].shape)) for name, array in data.items()
    }
    target = data["v"].lat > 0
    answer, adjoint = field.causal.perturb(pattern), field.causal.sensitivity({"v": target})
    inside = field.v_weight * target.values[:, None]
    for ending in ("", "_degree"):
        forward = answer["v" + ending].weighted(inside).mean(inside.dims)
        backward = sum(
            (adjoint[name + ending] * field[f"{name}_weight"]).values.reshape(*forward.shape, -1)
            @ pattern[name].values.ravel()
            for name in data
        )
        assert_allclose(backward, forward, atol=1e-7)


def test_one_patch_drives_a_second_and_a_third_is_independent(patches):
    masks = patch_masks()
    answer = patches.causal.perturb(masks).rename(region="cause")
    powers = [np.linalg.matrix_power(STEP, lag) for lag in range(11)]
    truth = np.einsum("lkj,kyx->jlyx", powers, masks.values)
    assert abs(answer.sst - truth).max() < 0.08
    assert (answer.represented > 0.99).all()
    significant = by_patch(answer.sst_p_value.sel(cause="driver", lag=1) < 0.001)
    assert significant.values.tolist() == [1, 1, 0]

    moves = patches.causal.sensitivity(masks.sel(region="driven")).sst.sel(lag=1)
    assert_allclose((moves * patches.sst_weight * masks).sum(GRID), STEP[1], atol=0.04)


@pytest.mark.parametrize("modes", [None, 3, 15])
def test_strength_peaks_on_the_driver(rng, modes):
    strength = patch_field(rng).causal.field_response(modes=modes).causal.strength()
    for name, patch in (("outgoing", "driver"), ("incoming", "driven")):
        inside = patch_masks().sel(region=patch)
        assert strength[name].where(inside).min() > 4 * strength[name].where(~inside).max()
        assert ((strength[name] > 0) == (strength[f"{name}_p_value"] <= 0.05)).all()


def test_strength_is_the_root_mean_square_over_the_other_cells(rng):
    step = np.array([[0.5, 0, 0, 0], [0.5, 0.2, 0, 0], [-0.4, 0, 0.3, 0], [0, 0, 0.5, 0.7]])
    data = xr.DataArray(markov(rng, step, 40_000), dims=("time", "cell"))
    area = xr.DataArray([0.1, 0.2, 0.3, 0.4], dims="cell")
    strength = data.causal.field_response(weights=area, max_lag=2).causal.strength()
    density = np.array([step, step @ step]) * (1 - np.eye(4)) / area.values
    outgoing = np.sqrt(np.einsum("k,lkj->lj", area, density**2)).sum(axis=0)
    incoming = np.sqrt(np.einsum("j,lkj->lk", area, density**2)).sum(axis=0)
    assert_allclose(strength.outgoing, outgoing, rtol=0.05, atol=0.05)
    assert_allclose(strength.incoming, incoming, rtol=0.05, atol=0.05)


@pytest.mark.parametrize("kind", ["shared noise", "seasonal"])
def test_false_alarms_are_near_alpha(rng, kind):
    # The cells and lags of one trial are far from independent: this rate varies by about 0.01.
    assert 0.02 < alarms(rng, kind, modes=3, trials=50).mean() < 0.08


def test_cells_outside_the_modes_borrow_no_significance(patches):
    outside = ~patch_masks().any("region")
    for result in (patches.causal.perturb, patches.causal.sensitivity):
        p_value = result(patch_masks()).sst_p_value.sel(lag=[1, 2])
        assert (p_value <= 0.05).where(outside).mean() < 0.08
    assert (patches.causal.strength().outgoing > 0).where(outside).mean() < 0.05


def test_a_pattern_outside_the_modes_does_not_pass(patches):
    driver = patch_masks()[0]
    elsewhere = ~patch_masks().any("region")
    share = (patches.sst_weight * driver).sum() / (patches.sst_weight * (driver | elsewhere)).sum()
    with pytest.warns(UserWarning, match=f"represent only {share:.0%} of the pattern"):
        answer = patches.causal.perturb(driver | elsewhere)
    assert abs(answer.represented - share) < 0.01
    with pytest.warns(UserWarning, match="zero in every cell"):
        assert patches.causal.sensitivity(driver * 0).sst.isnull().all()


def test_forms_of_a_pattern(patches):
    masks = patch_masks()
    driven = masks.sel(region="driven", drop=True)
    expected = patches.causal.perturb(driven)
    box = driven.where(driven, drop=True)
    for form in (box, driven.where(driven).T, driven[::-1], driven.to_dataset(name="sst")):
        xr.testing.assert_allclose(patches.causal.perturb(form), expected)
    flags = {"flag_values": [0, 1, 2], "flag_meanings": "driver driven idle"}
    labels = masks.argmax("region").where(masks.any("region")).assign_attrs(flags)
    xr.testing.assert_allclose(patches.causal.perturb(labels), patches.causal.perturb(masks))
    xr.testing.assert_allclose(patches.causal.perturb(labels == 1), expected)
    assert_allclose(patches.causal.perturb(-2 * driven).sst, -2 * expected.sst)


def test_a_stack_of_patterns_along_time_keeps_its_own_stamps(rng):
    data = smooth_field(rng)
    answer = data.causal.field_response().causal.perturb(data[[7, 3]])
    assert (answer.time == data.time[[7, 3]]).all()


def test_false_discovery_control(patches):
    driver, driven, _ = patch_masks()
    outside = ~patch_masks().any("region")
    answer = patches.causal.perturb(driver).causal.fdr(0.01)
    p_value = answer.sst_p_value.sel(lag=slice(1, None)).values
    expected = multipletests(p_value.ravel(), 0.01, "fdr_bh")[0].reshape(p_value.shape)
    assert (answer.sst_significant[1:] == expected).all()
    assert not answer.sst_significant[0].any()
    assert answer.sst_significant.sel(lag=1).where(driven, True).all()
    strength = patches.chunk().causal.strength().causal.fdr(0.01)
    assert ((strength.outgoing > 0) == driver).all()
    assert (strength.incoming.where(outside, 0) == 0).all()


def test_refusals(patches, rng):
    driver = patch_masks()[0]
    two = xcausal.field_response({"u": smooth_field(rng), "v": smooth_field(rng)})
    both = {"u": two.lat > 0, "v": two.lat > 0}
    for call, error, message in [
        (lambda: smooth_field(rng).to_dataset().causal.strength(), ValueError, "field_response"),
        (lambda: patches.isel(lag=[0, 2]).causal.strength(), ValueError, "cut along 'lag'"),
        (lambda: patches.drop_vars("sst_weight").causal.strength(), ValueError, "'sst_weight'"),
        (lambda: patches.causal.perturb(driver.values), TypeError, "must be a DataArray"),
        (lambda: patches.causal.perturb({"tos": driver}), ValueError, "names 'tos'"),
        (lambda: patches.causal.perturb(driver.rename(lon="x")), ValueError, "rename"),
        (lambda: patches.causal.perturb(driver[:, ::2]), ValueError, "differ along 'lon'"),
        (lambda: two.causal.perturb(two.lat > 0), ValueError, "Say which"),
        (lambda: two.causal.sensitivity(both), ValueError, "one variable"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_nino34_warms_the_tropical_troposphere_and_deepens_the_aleutian_low(shared_data):
    sst = xr.load_dataset(shared_data / "fields/oisst_1deg_tropical_pacific_1982-2010.nc").sst
    hgt = xr.load_dataset(shared_data / "fields/ncep_z200_global_1981-2024.nc").hgt
    nino34 = (abs(sst.lat) <= 5) & (sst.lon >= 190) & (sst.lon <= 240)
    answer = xcausal.field_response({"sst": sst, "hgt": hgt}).causal.perturb({"sst": nino34})
    assert answer.represented > 0.7
    later = answer.sel(lag=3)
    assert later.sst.sel(lat_sst=0.5, lon_sst=260.5) > 0.5
    assert (later.hgt.sel(lat_hgt=0) > 0).all()
    for lat, sign in ((15, 1), (-15, 1), (45, -1)):
        centre = later.sel(lat_hgt=lat, lon_hgt=210)
        assert sign * centre.hgt > 10
        assert centre.hgt_p_value < 0.05


def test_the_example_shows_a_westerly_burst_lowering_the_index(tmp_path, monkeypatch):
    script = Path(__file__).parents[1] / "examples" / "teleconnection.py"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [script])
    plt.switch_backend("agg")
    answer = runpy.run_path(str(script))["answer"].sel(lag=slice(1, 6))
    plt.close("all")
    assert (answer.soi < -0.1).all()
    assert (answer.soi_p_value < 0.05).all()
    assert plt.imread("teleconnection.png").std() > 0.1
