"""Where does the Southern Oscillation lead the Pacific winds, and where does it follow them?

Writes quickstart.png and quickstart.nc to the current folder. The data ships with the package.
"""

import xcausal

print("The first run compiles the kernels, which takes up to a minute.\n", flush=True)

pacific = xcausal.datasets.pacific()
result = pacific.causal.irf("soi", "u").causal.fdr(0.05)

print(result.causal.summary())
result.to_netcdf("quickstart.nc")
result.causal.plot().savefig("quickstart.png", dpi=120)
print("\nWrote quickstart.png and quickstart.nc")
