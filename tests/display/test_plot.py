import io
import re

import cartopy.crs as crs
import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from matplotlib.colors import to_hex

from xcausal.display.plot.canvas import BLUE, NO_DATA, RED

WHITE = "#ffffff"


def colours_at(ax, points):
    """The rendered colour at each (x, y) of a panel."""
    ax.figure.canvas.draw()
    image = np.asarray(ax.figure.canvas.buffer_rgba())[::-1]
    return [to_hex(image[int(y), int(x)] / 255) for x, y in ax.transData.transform(points)]


def shown_text(figure):
    """SVG keeps plain text whole, and breaks mathematics into single letters."""
    with plt.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    return svg.getvalue()


def test_every_result_is_drawn_from_one_compute(result, computes):
    figure = result.chunk().causal.plot()
    assert computes.count == 1
    assert all(ax.has_data() for ax in figure.axes if ax.axison)


@pytest.mark.parametrize(
    "name", ["irf map", "response pair", "granger cell", "dynamics field", "sensitivity"]
)
def test_every_variable_with_cells_or_pairs_is_a_kind(results, name):
    result = results[name]
    for kind in (kind for kind in result.data_vars if result[kind].ndim):
        assert result.causal.plot(kind).axes[0].has_data()
        plt.close()


def test_chance_and_missing_data_look_different_across_the_date_line(known_map):
    classes, *others = known_map.causal.plot().axes
    rows = [(190, lat) for lat in (0, 20, 60, 70)]
    assert colours_at(classes, rows) == [RED, BLUE, WHITE, NO_DATA]
    for ax in others:
        assert colours_at(ax, rows[2:]) == [WHITE, NO_DATA]
    everything = known_map.causal.plot("explained_variance", significant_only=False)
    assert colours_at(everything.axes[0], rows[2:3]) != [WHITE]


def test_cells_of_a_curvilinear_grid_and_stations_lie_at_their_positions(known_map):
    grid = known_map.rename(lat="j", lon="i")
    lat, lon = grid.j + 0 * grid.i, grid.i + grid.j / 2
    grid = grid.assign_coords(lat=lat, lon=lon).transpose("i", "j", ...)
    stations = grid.stack(station=["j", "i"], create_index=False)
    for result in (grid, stations):
        (ax,) = result.causal.plot("classification").axes
        assert colours_at(ax, [(180, 0), (190, 20)]) == [RED, BLUE]


def test_signed_scales_are_centred_and_carry_units(known_map):
    _, delay, gain, _ = (ax.child_axes for ax in known_map.causal.plot().axes)
    for (bar,), label in ((delay, "(days)"), (gain, "(m s⁻¹ K⁻¹)")):
        assert sum(bar.get_xlim()) == 0
        assert label in bar.get_xlabel().replace("\n", " ")
    assert known_map.causal.plot("gain", vmax=5).axes[0].child_axes[0].get_xlim() == (-5, 5)


def test_one_pair_is_its_curve_with_its_band_and_lags(known):
    result = known.isel(lat=0, lon=0).causal.irf("x", "y", bootstrap=50)
    figure = result.causal.plot()
    np.testing.assert_array_equal(figure.axes[0].lines[0].get_ydata(), result.irf)
    text = shown_text(figure)
    mean = f"mean lag {round(float(result.mean_lag), 1):g} days"
    for part in ("95% band", mean, "median lag 3 days", "← y leads", "x leads →"):
        assert part in text


def test_response_curves_have_effects_down_and_causes_across(chain):
    ax = chain.causal.plot().axes[3]
    assert ax.get_title("left") == "a → b: direct"
    expected = chain.response.sel(cause="a", effect="b")
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), expected)


def test_arrows_run_from_cause_to_effect(chain):
    (ax,) = chain.causal.plot("graph").axes
    names = {tuple(text.xy): text.get_text() for text in ax.texts if hasattr(text, "xy")}
    arrows = {
        (*(names[end] for end in arrow._posA_posB), to_hex(arrow.get_edgecolor()), arrow.get_ls())
        for arrow in ax.patches
    }
    assert arrows == {("a", "b", RED, "-"), ("b", "c", BLUE, "-"), ("a", "c", BLUE, "--")}


def test_names_are_shown_as_typed(known_map, chain):
    odd = ["_a $1 or $2", r"$\b$", "c_d"]
    network = chain.assign_coords(cause=odd, effect=odd)
    for kind in ("curves", "graph", "link"):
        text = shown_text(network.causal.plot(kind))
        assert all(name in text for name in odd)
    named = known_map.assign_attrs(x=odd[0], y=odd[1])
    for result in (named, named.isel(lat=0, lon=0)):
        assert rf">{odd[0]} leads {odd[1]}<" in shown_text(result.causal.plot()).replace(": ", ">")


def test_given_axes_are_used_and_no_figure_is_made(known_map):
    figure, axes = plt.subplots(1, 5)
    assert known_map.causal.plot(ax=axes[0]) is figure
    known_map.causal.plot(ax=axes[1:])
    assert [ax.get_title("left") for ax in axes[:3]] == ["Class", "Class", "Delay"]
    assert plt.get_fignums() == [figure.number]
    with pytest.raises(ValueError, match="4 panels, and ax= gives 2"):
        known_map.causal.plot(ax=axes[:2])


def test_a_projection_puts_cells_in_their_place(known_map):
    projection = crs.Robinson(central_longitude=180)
    (ax,) = known_map.causal.plot("classification", projection=projection).axes
    # Between the grid lines.
    points = [projection.transform_point(-172, lat, crs.PlateCarree()) for lat in (4, 24)]
    assert colours_at(ax, points) == [RED, BLUE]


def test_selected_lags_and_seasons_get_a_panel_each(results):
    pair = results["response pair"].sel(lag=[1, 4]).causal.plot()
    assert [ax.get_title("left") for ax in pair.axes] == [
        "soi → u, lag 1 month",
        "soi → u, lag 4 months",
    ]
    seasons = results["irf seasons"].causal.plot("gain")
    assert [ax.get_title("left") for ax in seasons.axes] == ["Gain, DJF", "Gain, JJA"]


def test_neighbouring_regions_differ_in_colour():
    """Region 0 runs along all the others, which are more than there are colours."""
    labels = [np.zeros(20), np.arange(1, 21)]
    grid = {"lat": [0, 10], "lon": np.arange(20) * 3}
    (ax,) = xr.DataArray(labels, grid, attrs={"standard_name": "region"}).causal.plot().axes
    first, *others = colours_at(ax, [(0, -3), *((lon, 13) for lon in grid["lon"])])
    assert first not in others


def test_mistakes_name_their_fix_and_leave_no_figure(known_map):
    with pytest.raises(ValueError, match=r"kind='gian' is not valid.*'gain'"):
        known_map.causal.plot("gian")
    with pytest.raises(TypeError, match=r"no option 'lag'.*\.sel"):
        known_map.causal.plot(lag=3)
    with pytest.raises(ValueError, match=r"along member.*isel\(member=0\)"):
        known_map.expand_dims(member=40).causal.plot()
    assert not plt.get_fignums()


def test_the_advice_for_a_rebuilt_map_works_as_typed(known, known_map):
    rebuilt = known_map.causal.rebuild(known)
    with pytest.raises(ValueError, match="this one has 12") as caught:
        rebuilt.causal.plot()
    one_cell, one_step = re.findall(r"\.isel\(.*?\)\.causal\.plot\(.*?\)", str(caught.value))
    assert len(eval(f"rebuilt{one_cell}").axes[0].lines) == 2
    assert eval(f"rebuilt{one_step}").axes[0].get_title("left") == "Fitted"


@pytest.mark.parametrize("name", ["x", "y"])
def test_one_variable_has_no_pair_to_draw(known, name):
    with pytest.raises(ValueError, match=f"has only '{name}'. Analyse two or more"):
        known[name].causal.granger().causal.plot()
