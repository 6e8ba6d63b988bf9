"""Reading a result of ``field_response``, and laying patterns on its grids."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from xcausal.execution import Operand
from xcausal.labels.geography import on_grid
from xcausal.labels.masks import REGION, as_stack, is_label_mask, stack_names
from xcausal.labels.options import listing
from xcausal.labels.results import PAIR, chunked_alike

Pattern = xr.DataArray | xr.Dataset | Mapping[str, xr.DataArray | float]

_SHARED = ("response", "degree", "principal_component", "in_season", "variance_fraction")
_SHARED_TOO = ("distinct", "status", "time_index", "mode_variable")
_OWN = ("pattern", "pattern_error", "weight", "variance")


@dataclass(frozen=True)
class Field:
    """A result of ``field_response``. Making one checks that it is whole."""

    data: xr.Dataset

    def __post_init__(self) -> None:
        analysis = getattr(self.data, "attrs", {}).get("analysis")
        if not isinstance(self.data, xr.Dataset) or analysis != "field_response":
            raise ValueError(
                "This needs a result of field_response, as in "
                f"data.causal.field_response().causal.strength(), but 'analysis' is {analysis!r}."
            )
        self._require(*_SHARED, *_SHARED_TOO)
        self._require(*(f"{name}_{part}" for name in self.modes for part in _OWN))
        sizes, count = self.data.sizes, len(self.owners)
        whole = dict.fromkeys(PAIR, count) | {"lag": int(self.data.attrs["max_lag"]) + 1}
        whole |= {f"{name}_mode": len(modes) for name, modes in self.modes.items()}
        if cut := [dim for dim, size in whole.items() if sizes.get(dim) != size]:
            raise ValueError(
                f"The field has been cut along {listing(cut)}. Use it whole, and select from what "
                "comes back, or call field_response again with fewer modes or lags."
            )

    def _require(self, *names: str) -> None:
        if missing := [name for name in names if name not in self.data.variables]:
            raise ValueError(f"The field lacks {listing(missing)}: use it as it was returned.")

    @cached_property
    def owners(self) -> list[str]:
        """The variable of each mode, from its label, since an index is never lazy."""
        return [str(label).rpartition(" ")[0] for label in np.ravel(self.data["mode"])]

    @cached_property
    def modes(self) -> dict[str, np.ndarray]:
        """The places of each variable's modes among all."""
        owners = np.array(self.owners)
        return {name: np.flatnonzero(owners == name) for name in dict.fromkeys(self.owners)}

    def own(self, name: str, part: str) -> xr.Variable:
        return self.data.variables[f"{name}_{part}"]

    def by_mode(self, name: str, part: str) -> Operand:
        return Operand(self.own(name, part), (f"{name}_mode",))

    def model(self) -> list[Operand]:
        """The blocks of `kernels.propagation.Model`. Seasons count as cells."""
        variables = self.data.variables
        time, fraction = variables["time_index"].dims, variables["variance_fraction"]
        pool = [d for d in variables["principal_component"].dims if d not in ("mode", *time)]
        return [
            Operand(variables["principal_component"], ("mode", *pool, *time)),
            Operand(variables["time_index"], time),
            Operand(variables["in_season"], time),
            Operand(variables["response"], ("lag", *PAIR)),
            Operand(variables["degree"], PAIR),
            Operand(ridge_penalty(self.data.attrs["ridge"], fraction), ("mode",)),
        ]

    def result(
        self, variables: Mapping[str, xr.Variable], coords: Mapping[Any, Any], **attrs: Any
    ) -> xr.Dataset:
        """Maps, with the coordinates that they span and the attributes of the field."""
        dims = {dim for variable in variables.values() for dim in variable.dims}
        # A stack of patterns along time or members has labels of its own.
        dims -= set(self.data["principal_component"].dims)
        stale = [key for key, c in self.data.coords.variables.items() if not set(c.dims) <= dims]
        result = xr.Dataset(variables, self.data.drop_vars(stale).coords, self.data.attrs | attrs)
        return chunked_alike(result.assign_coords(coords).drop_encoding())

    def lay(self, what: str, pattern: Pattern) -> tuple[dict[str, xr.Variable], dict[Any, Any]]:
        """Each variable's part of a pattern on its grid, and the coordinates of a stack of them."""
        parts = self._parts(what, pattern)
        laid: dict[str, xr.Variable] = {}
        coords: dict[Any, Any] = {}
        grid = {dim for name in self.modes for dim in self.own(name, "weight").dims}
        for name, part in parts.items():
            weight = self.data[f"{name}_weight"]
            part = as_stack(part) if is_label_mask(part) else part
            part = part.rename(self._suffixed(name, part))
            if part.dtype.kind not in "biuf":
                raise TypeError(f"The {what} must hold numbers or Booleans, not {part.dtype}.")
            # Only a pattern that spans the grid can have dimensions to spare.
            spans = set(weight.dims) <= set(part.dims)
            own = [d for d in part.dims if d not in weight.dims and (spans or d == REGION)]
            if taken := [d for d in own if d in grid or d in ("lag", "mode", "season", *PAIR)]:
                raise ValueError(f"The {what} has {listing(taken)}, which {name!r} does not span.")
            laid[name] = on_grid(f"The {what}", part, name, weight, outside=0, own_dims=own)
            coords |= {k: c for k, c in part.coords.variables.items() if {*c.dims} & {*own}}
            if REGION in own:
                coords.pop("abbrevs", None)
                coords |= stack_names(part).variables
        return laid, {key: c for key, c in coords.items() if not grid.intersection(c.dims)}

    def _parts(self, what: str, pattern: Pattern) -> dict[str, xr.DataArray]:
        if isinstance(pattern, xr.DataArray):
            return {self._owner_of(what, pattern): pattern}
        if not isinstance(pattern, Mapping) or not len(pattern):
            raise TypeError(
                f"The {what} must be a DataArray on the field's grid, or a mapping from variables "
                f"to such, not {type(pattern).__name__}."
            )
        if strange := [name for name in pattern if name not in self.modes]:
            raise ValueError(
                f"The {what} names {listing(strange)}, and the field has {listing(self.modes)}."
            )
        parts = {str(name): xr.DataArray(part) for name, part in pattern.items()}
        return dict(zip(parts, xr.align(*parts.values(), exclude=self._all_dims), strict=True))

    @property
    def _all_dims(self) -> set[Hashable]:
        """Those of the grids, with and without their suffixes."""
        return {
            form
            for name in self.modes
            for dim in self.own(name, "weight").dims
            for form in (dim, str(dim).removesuffix(f"_{name}"))
        }

    def _owner_of(self, what: str, pattern: xr.DataArray) -> str:
        fields = [name for name in self.modes if self.own(name, "weight").ndim] or list(self.modes)
        if pattern.name in self.modes:
            return str(pattern.name)
        if len(fields) > 1:
            raise ValueError(
                f"The field has {listing(self.modes)}. Say which the {what} is of, as in "
                f"{{{fields[0]!r}: {what}}}."
            )
        return fields[0]

    def _suffixed(self, name: str, part: xr.DataArray) -> dict[Hashable, str]:
        """The names that the pattern's dimensions and coordinates have in the field."""
        keys = (*part.dims, *part.coords)
        known = {*self.data.dims, *self.data.coords}
        return {key: f"{key}_{name}" for key in keys if f"{key}_{name}" in known}


def ridge_penalty(ridge: float, fraction: xr.Variable) -> xr.Variable:
    """What a ridge adds to C(0) for components of variance 1 that hold this ``fraction``."""
    return float(ridge) / fraction.where(fraction > 0, 1).astype(float)
