"""Flag codes as words."""

import numpy as np
import xarray as xr


def decode(flags: xr.DataArray) -> xr.DataArray:
    """Turn flag codes, such as a result's ``classification``, ``link`` or ``status``, into words.

    Lazy codes stay lazy. A cell that was masked with ``where`` becomes an empty string.

    Examples
    --------
    >>> import xarray as xr, xcausal
    >>> attrs = {"flag_values": [0, 1], "flag_meanings": "ok no_data"}
    >>> xr.DataArray([1, 0], dims="x", attrs=attrs).causal.decode().values.tolist()
    ['no_data', 'ok']
    """
    if not {"flag_values", "flag_meanings"} <= flags.attrs.keys():
        raise ValueError(
            f"{flags.name!r} has no flag_values and flag_meanings to decode. "
            "The flags of a result are 'classification', 'link' and 'status'."
        )
    meanings = zip(np.ravel(flags.flag_values), flags.flag_meanings.split(), strict=True)
    words = xr.apply_ufunc(
        _words,
        flags,
        kwargs={"meanings": dict(meanings)},
        dask="parallelized",
        output_dtypes=[object],
        keep_attrs=True,
    )
    words.attrs = {key: flags.attrs[key] for key in ("long_name",) if key in flags.attrs}
    return words


def _words(codes: np.ndarray, meanings: dict[int, str]) -> np.ndarray:
    words = np.full(np.shape(codes), "", dtype=object)
    for code, meaning in meanings.items():
        words[codes == code] = meaning
    return words
