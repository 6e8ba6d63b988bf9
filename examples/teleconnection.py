"""What follows from a perturbation of the equatorial Pacific?

    python teleconnection.py
    python teleconnection.py SST.nc HEIGHT.nc

With no arguments, a westerly wind burst near the date line, in the data that ships with the
package. Given files of monthly sea surface temperature and 200 hPa height, each with one field on
``lat`` and ``lon`` from 0 to 360, a warming of Niño3.4 by one degree. Writes teleconnection.png.
"""

import sys

import matplotlib.pyplot as plt
import xarray as xr

import xcausal

if len(sys.argv) == 3:
    data = {"sst": xr.open_dataset(sys.argv[1]), "height": xr.open_dataset(sys.argv[2])}
    data = {name: max(file.values(), key=lambda array: array.size) for name, file in data.items()}
    kicked, west, east = "sst", 190, 240
else:
    data = xcausal.datasets.pacific()
    kicked, west, east = "u", 150, 190

lat, lon = data[kicked].lat, data[kicked].lon
box = (abs(lat) <= 5) & (lon >= west) & (lon <= east)

field = xcausal.field_response(data, max_lag=12)
answer = field.causal.perturb({kicked: box})
print(answer.causal.summary())

names = [name for name in data if data[name].ndim == 3]
lags = [0, 1, 3, 6]
figure, axes = plt.subplots(len(lags), len(names), figsize=(12, 9), layout="constrained")
for name, column in zip(names, axes.T, strict=True):
    limit = abs(answer[name].sel(lag=lags)).max().item()
    for lag, ax in zip(lags, column, strict=True):
        maps = answer.sel(lag=lag)
        maps[name].plot(ax=ax, vmax=limit, center=0)
        significant = maps[f"{name}_p_value"] <= 0.05
        if lag and significant.any():
            significant.astype(float).plot.contour(ax=ax, levels=[0.5], colors="k", linewidths=0.6)
        ax.set(title=f"{name} in month {lag}", xlabel="", ylabel="")
figure.suptitle(f"Response to one unit of {kicked} on the equator. Lines enclose p ≤ 0.05")
figure.savefig("teleconnection.png", dpi=110)
print("Wrote teleconnection.png")
