"""Units of results, in the notation of UDUNITS. A series without units counts as dimensionless."""

import xarray as xr


def units_of(array: xr.DataArray | xr.Variable) -> str:
    return str(array.attrs.get("units", "")).strip() or "1"


def power(units: str, exponent: int) -> str:
    if units == "1" or exponent == 1:
        return units
    return f"{units}{exponent}" if units.replace("_", "").isalpha() else f"({units}){exponent}"


def ratio(above: str, below: str) -> str:
    if above == below:
        return "1"
    if below == "1":
        return above
    if above == "1":
        return power(below, -1)
    return f"({above}) {power(below, -1)}" if "/" in above else f"{above} {power(below, -1)}"
