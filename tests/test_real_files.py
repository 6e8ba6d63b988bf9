"""Every real file, as it opens, eagerly and lazily."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xcausal
from tests.labels.samples import assert_same, words

pytestmark = pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")

#: Each file's time step, the first variables of its state, and its cells that are not "ok".
FILES = {
    "awkward/curvilinear_int_years_fosi.nc": ("1 year", ["SST"], {"no_data": 10}),
    "awkward/curvilinear_mpi_tos_monthly.nc": ("1 month", ["tos"], {"no_data": 12}),
    "awkward/gappy_daily_rmm.nc": ("1 day", ["rmm1", "rmm2"], {}),
    "awkward/hadcrut4_zonal_gappy.nc": ("1 month", ["temperature_anomaly"], {"no_data": 1}),
    "awkward/member_cmip6_sst.nc": ("1 month", ["sst"], {"no_data": 100}),
    "awkward/member_noleap_6hourly_cesm.nc": ("6 hours", ["TS"], {}),
    # Two of the 344 divisions hold the same values.
    "awkward/months_since_jan_climdiv.nc": (
        "1 month",
        ["PRECT_AL_CD1", "PRECT_AL_CD2"],
        {"singular": 1},
    ),
    "awkward/multifile_360day_hadgem2_hist": ("1 month", ["tas"], {}),
    "awkward/multifile_overlap_hadgem2_rcp85": ("1 month", ["tas"], {}),
    "awkward/numeric_time_darwin_tahiti.nc": ("1 month", ["DSLP", "TSLP"], {}),
    "awkward/packed_int16_expver_era5_monthly.nc": ("1 month", ["u10", "v10"], {"too_short": 25}),
    "awkward/stations_noleap_daily_ahccd.nc": ("1 day", ["tasmax", "pr"], {}),
    "awkward/valid_time_era5_t2m.nc": ("1 month", ["t2m"], {}),
    "awkward/valid_time_era5_tp.nc": ("1 month", ["tp"], {}),
    "fields/ersstv5_2deg_global_2010-2020.nc": (
        "1 month",
        ["sst"],
        {"no_data": 5032, "constant": 194},
    ),
    "fields/gpcp_2.5deg_australia_1982-2010.nc": ("1 month", ["precip"], {}),
    "fields/ncep_z200_global_1981-2024.nc": ("1 month", ["hgt"], {}),
    "fields/oisst_1deg_tropical_pacific_1982-2010.nc": ("1 month", ["sst"], {"constant": 259}),
    "sample/ncep_wind10m_5deg_pacific_1991-2021.nc": ("1 month", ["u", "v"], {}),
    "series/camels_fr_19basins_daily.nc": ("1 day", ["precip", "flow"], {}),
    "series/monthly_indices.nc": ("1 month", ["co2_noaa", "co2_scripps"], {}),
    "series/xro_indices_oras5.nc": ("1 month", ["Nino34", "WWV"], {}),
}


@pytest.fixture
def opened(shared_data):
    def open_(name):
        path = shared_data / name
        if path.is_dir():
            files = sorted(path.iterdir())
            return xr.open_mfdataset(files, combine="nested", concat_dim="time", data_vars="all")
        return xr.open_dataset(path, decode_times="months_since" not in name)

    return open_


def faults(result):
    statuses, counts = np.unique(words(result.status), return_counts=True)
    return {word: count for word, count in zip(statuses, counts, strict=True) if word != "ok"}


@pytest.mark.parametrize("name", FILES)
def test_a_file_goes_through_as_opened(opened, name, computes):
    step, state, expected = FILES[name]
    dataset = opened(name)
    if "overlap" in name:
        with pytest.raises(ValueError, match=r"2099-12-16 is repeated.*drop_duplicates"):
            dataset.causal.response()
        dataset = dataset.drop_duplicates("time")
    first = dataset[state[0]].compute()
    time = next(dim for dim in first.dims if "time" in dim)
    x = state[0] if len(state) > 1 else first.mean(set(first.dims) - {time})

    def both(data):
        return data.causal.response(max_lag=3), data.causal.irf(x, state[-1])

    chunked = dataset if dataset.chunks else dataset.chunk({time: dataset.sizes[time] // 2 + 1})
    computes.count = 0
    lazy = both(chunked)
    assert computes.count == 0
    response, irf = both(dataset.compute())
    assert response.cause.values.tolist()[:2] == state
    assert response.time_step == irf.time_step == step
    assert faults(response) == expected
    usable = irf.status == 0
    assert usable.sum() >= 0.9 * (response.status == 0).sum()
    assert np.isfinite(irf.irf).all("lag").equals(usable)
    assert_same(lazy[0].compute(), response, 1e-5)
    assert_same(lazy[1].compute(), irf, 1e-5)


def test_two_era5_files_pair_across_their_stamps(opened):
    warmth, rain = (opened(f"awkward/valid_time_era5_{name}.nc") for name in ("t2m", "tp"))
    result = xcausal.irf(rain.tp, warmth.t2m)
    assert (result.n_samples == 200).all()
    assert result.gain.units == "K m-1"
    with pytest.raises(ValueError, match=r"06:00:00.*interleaved"):
        xr.merge([warmth.t2m, rain.tp], join="outer", compat="override").causal.irf("tp", "t2m")


@pytest.mark.parametrize("stamps", ["Date", "Year"])
def test_an_index_from_csv_pairs_with_a_field(shared_data, opened, stamps):
    table = pd.read_csv(shared_data / "sample/soi_1951-2019.csv", skiprows=1, index_col=stamps)
    winds = opened("sample/ncep_wind10m_5deg_pacific_1991-2021.nc")
    result = winds.causal.irf(table.Value.to_xarray(), "u")
    # A high index goes with stronger easterlies at the date line.
    assert result.cross_correlation.sel(lat=0, lon=180, lag=0) < -0.5
    assert result.cross_correlation.sel(lat=0, lon=180).idxmin() in (-1, 0, 1)


def test_pooled_models_show_no_memory_from_their_offsets(opened):
    models = opened("awkward/member_cmip6_sst.nc")
    assert abs(models.causal.response(pool="member").response.sel(lag=12)).max() < 0.05
    assert models.causal.response(pool="member", anomalies=False).response.sel(lag=12).max() > 0.8


def test_fields_on_two_grids_are_refused(opened):
    sst = opened("fields/oisst_1deg_tropical_pacific_1982-2010.nc").sst
    rain = opened("fields/gpcp_2.5deg_australia_1982-2010.nc").precip
    with pytest.raises(ValueError, match="differ along 'lat'"):
        xcausal.irf(sst, rain)
