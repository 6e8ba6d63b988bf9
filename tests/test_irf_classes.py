"""Classes on small seeded samples. tests/benchmarks/accuracy.py measures the rates."""

import numpy as np
import pytest
import xarray as xr

import xcausal
from tests.benchmarks.cases import common_driver, integrated_driver, irf_of, monthly, share
from tests.benchmarks.climate_systems import CLIMATE_SYSTEMS, with_gaps
from tests.benchmarks.systems import NONE, SYSTEMS

KINDS = SYSTEMS | CLIMATE_SYSTEMS
MIRRORED = np.array([0, 1, 3, 2, 4, 5])


@pytest.mark.parametrize("kind", list(KINDS))
def test_each_kind_gets_its_class_and_the_mirror_image(kind):
    truth, make = KINDS[kind]
    x, y = make(np.random.default_rng(0), 200, 600)
    result, swapped = irf_of(x, y), irf_of(y, x)
    assert share(result.classification, truth) >= (0.9 if truth == NONE else 0.75)
    np.testing.assert_array_equal(swapped.classification, MIRRORED[result.classification])
    np.testing.assert_array_equal(swapped.direction, -result.direction)
    np.testing.assert_allclose(swapped.p_forward, result.p_backward, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("same_steps", [False, True])
@pytest.mark.parametrize("kind", ["hump", "strong hump", "oscillating", "running means"])
def test_scattered_gaps_leave_the_classes_right(kind, same_steps):
    truth, make = SYSTEMS[kind]
    x, y = with_gaps(make, 0.05, same_steps)(np.random.default_rng(1), 400, 600)
    assert share(irf_of(x, y).classification, truth) > 0.92


@pytest.mark.parametrize("kind", ["rain", "monsoon", "white"])
def test_the_far_tail_of_the_p_value_holds(kind):
    result = irf_of(*KINDS[kind][1](np.random.default_rng(2), 5000, 240))
    assert (result.p_value < 0.001).sum() <= 10


@pytest.mark.parametrize("driven", [common_driver, integrated_driver])
def test_a_control_explains_a_common_driver_away(driven):
    x, y, z = driven(np.random.default_rng(3), 200, 600)
    assert share(irf_of(x, y).classification, NONE) < 0.05
    assert share(irf_of(x, y, controls=monthly(z)).classification, NONE) > 0.9


def test_rain_drives_river_flow(shared_data):
    basins = xr.load_dataset(shared_data / "series" / "camels_fr_19basins_daily.nc")
    classes = basins.causal.irf("precip", "flow").classification.causal.decode()
    assert (classes == "potentially_causal").sum() >= 18


def test_warm_water_raises_nino34_which_lowers_it(shared_data):
    indices = xr.load_dataset(shared_data / "series" / "xro_indices_oras5.nc")
    result = indices.causal.irf("WWV", "Nino34")
    assert result.classification.causal.decode() == "potentially_hen_or_egg"
    assert result.gain_forward > 0 > result.gain_backward


@pytest.fixture
def nino34(shared_data):
    return xr.load_dataset(shared_data / "series" / "monthly_indices.nc").nino34_ersst5


def test_nino34_leads_tropical_height(shared_data, nino34):
    height = xr.load_dataset(shared_data / "fields" / "ncep_z200_global_1981-2024.nc").hgt
    result = xcausal.irf(nino34, height.sel(lat=slice(10, -10)))
    assert ((result.direction == 1) & (result.gain_forward > 0)).mean() > 0.95
    assert 1 < result.delay.median() < 6


def test_el_nino_dries_australia(shared_data, nino34):
    rain = xr.load_dataset(shared_data / "fields" / "gpcp_2.5deg_australia_1982-2010.nc").precip
    result = xcausal.irf(nino34, rain)
    found = result.p_value <= 0.05
    assert found.mean() > 0.35
    assert (found & (result.gain < 0)).sum() > 0.95 * found.sum()
