"""A lazy result has one chunking, which Zarr can store."""

import dask
import pytest

import xcausal

SAMPLE = xcausal.datasets.pacific().isel(lat=slice(7), lon=slice(9))
MASK = (SAMPLE.lat > SAMPLE.lat[2]) + (SAMPLE.lon > SAMPLE.lon[3]).astype(int)
MASK.attrs = {"standard_name": "region"}
AREA = (SAMPLE.lat * SAMPLE.lon).chunk(lat=3, lon=5)
INPUTS = {
    "by time": SAMPLE.chunk(time=50),
    "each its own way": {
        "soi": SAMPLE.soi,
        "u": SAMPLE.u.chunk(lat=4).assign_coords(area=AREA),
        "v": SAMPLE.v.astype(float).chunk(lon=2),
    },
}


@pytest.mark.parametrize("form", INPUTS)
def test_every_lazy_result_has_one_even_chunking(form, computes):
    data = INPUTS[form]
    with dask.config.set({"xcausal.memory": "300kB"}):
        pair = xcausal.irf(data["soi"], data["u"])
        field = xcausal.field_response(data, modes=3, season=["DJF", "JJA"])
        tested = [
            pair,
            xcausal.response(data),
            xcausal.response(data, regions=MASK),
            xcausal.granger(data),
            field.causal.perturb({"u": MASK}),
            field.causal.sensitivity({"soi": 1}),
            field.causal.strength(),
        ]
        others = [
            pair.causal.rebuild(data["soi"], data["u"]),
            xcausal.dynamics(data, at_lag=[1, 2]),
            field,
            field.causal.dynamics(at_lag=[1, 2]),
            xcausal.field_response(data, "u", modes=3).causal.dynamics(),
        ]
    for result in (*tested, *map(xcausal.fdr, tested), *others):
        assert result.chunks
        for *rest, last in result.chunks.values():
            assert set(rest) <= {max(last, *rest, 0)}
    assert computes.count == 0
