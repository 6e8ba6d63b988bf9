"""What a field's response says: the answer to a pattern, what moves a target, and who matters."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xcausal.execution import Operand, Output, map_tiles, on_one_thread, sum_tiles
from xcausal.labels import Quantity
from xcausal.labels.modal import Field, Pattern
from xcausal.labels.options import listing
from xcausal.labels.units import ratio, units_of

#: The variables of a result, by the ending that they add to the name of the field's variable.
_MAPS = {
    "response": Quantity("{}", ("lag",), "own"),
    "standard_error": Quantity("standard error of the {}", ("lag",), "own"),
    "p_value": Quantity("p-value of the {}", ("lag",)),
    "degree": Quantity("{} summed over all lags from 1", (), "own"),
    "degree_sum": Quantity("{} summed over lags 1 to max_lag", (), "own"),
}
_STRENGTHS = {
    "outgoing": Quantity("response elsewhere to a kick here, summed over significant lags"),
    "incoming": Quantity("response here to kicks elsewhere, summed over significant lags"),
    "outgoing_p_value": Quantity("p-value of any response elsewhere"),
    "incoming_p_value": Quantity("p-value of any response here"),
}
#: The two sides of a matrix among the modes.
_ROW, _COLUMN = "mode", "other mode"


def perturb(field: xr.Dataset, pattern: Pattern) -> xr.Dataset:
    """The response of the whole field to a pattern that is added to it at lag 0.

    Parameters
    ----------
    field
        A result of `field_response`. If it is lazy, so is this.
    pattern
        A map in the units of the variable, or a Boolean mask for a kick of one unit. It is 0 where
        it is NaN or absent. With several variables, a mapping such as ``{"sst": pattern}``. A stack
        of maps, or a mask from regionmask or `regions`, gives one response for each.

    Returns
    -------
    xarray.Dataset
        A (lag, …grid) map for each variable, under its name, with ``<name>_standard_error``,
        ``<name>_p_value``, ``<name>_degree`` and ``<name>_degree_sum``. Lag 0 shows the part of the
        pattern that the modes hold, and ``represented`` is its share of the mean square.

    Warns
    -----
    UserWarning
        When the result is computed, if ``represented`` is under a half.

    Examples
    --------
    >>> import xcausal
    >>> u = xcausal.datasets.pacific().u
    >>> burst = (abs(u.lat) <= 5) & (u.lon < 200)
    >>> answer = u.causal.field_response().causal.perturb(burst)
    >>> answer.u.dims, bool(answer.represented > 0.7)
    (('lag', 'lat', 'lon'), True)
    """
    source = Field(field)
    parts, coords = source.lay("pattern", pattern)
    maps = _experiment(source, parts, None)
    return source.result(maps, coords, analysis="perturb", perturbed=", ".join(parts))


def sensitivity(field: xr.Dataset, target: Pattern) -> xr.Dataset:
    """Where a perturbation moves the mean of a target region the most.

    This is the adjoint of `perturb`: any pattern moves the target's mean by the area mean of the
    pattern times the sensitivity. So the maps do not depend on the size of the cells.

    Parameters
    ----------
    field
        A result of `field_response`. If it is lazy, so is this.
    target
        A mask or a map of weights, in any form that `perturb` takes, of one variable.

    Returns
    -------
    xarray.Dataset
        As from `perturb`. The map at a lag is for a perturbation that many steps earlier.

    Examples
    --------
    >>> import xcausal
    >>> u = xcausal.datasets.pacific().u
    >>> west = (abs(u.lat) <= 5) & (u.lon < 200)
    >>> u.causal.field_response().causal.sensitivity(west).u.dims
    ('lag', 'lat', 'lon')
    """
    source = Field(field)
    parts, coords = source.lay("target", target)
    if len(parts) > 1:
        raise ValueError(f"The target must be of one variable, not of {listing(parts)}.")
    (name,) = parts
    return source.result(
        _experiment(source, parts, name), coords, analysis="sensitivity", target=name
    )


def strength(field: xr.Dataset) -> xr.Dataset:
    """Map how much each cell moves the rest of the field, and how much the rest moves it.

    ``outgoing`` is the root mean square, over the area, of the response to a kick in the cell, per
    share of the area kicked. The kick's own fading in place is left out, and so is the expected
    sampling noise. It is summed over the significant lags, so it is 0 where there is none.
    ``incoming`` is the same with cause and effect swapped. Each variable counts in units of its
    typical standard deviation.

    Parameters
    ----------
    field
        A result of `field_response`. If it is lazy, so is this.

    Returns
    -------
    xarray.Dataset
        ``outgoing``, ``incoming``, ``outgoing_p_value`` and ``incoming_p_value``. With several
        variables each has its own, as in ``sst_outgoing``.

    Examples
    --------
    >>> import xcausal
    >>> xcausal.datasets.pacific().u.causal.field_response().causal.strength().outgoing.dims
    ('lat', 'lon')
    """
    source = Field(field)

    from xcausal.kernels.strength import MATRICES, orthonormal_response, to_strength

    square = {_ROW: len(source.owners), _COLUMN: len(source.owners)}
    stack = {"direction": 2, "later lag": field.sizes["lag"] - 1}
    outputs = {"basis": square, "dof": stack} | dict.fromkeys(MATRICES, stack | square)
    distinct = Operand(field.variables["distinct"], ("mode",))
    modal = _among_modes(orthonormal_response, source, [_gram(source), distinct], outputs)
    seasons = dict(field["status"].sizes)
    maps = {}
    for name, modes in source.modes.items():
        basis = modal["basis"].isel({_ROW: modes}) / source.own(name, "variance") ** 0.5
        found = _on_cells(
            partial(to_strength, alpha=field.attrs["alpha"]),
            source,
            name,
            modal | {"basis": basis},
            outputs,
            dict.fromkeys(_STRENGTHS, seasons),
        )
        for key, values in found.items():
            values.attrs = _STRENGTHS[key].attrs({})
            maps[f"{name}_{key}" if len(source.modes) > 1 else key] = values
    return source.result(maps | {"status": field.variables["status"]}, {}, analysis="strength")


def _experiment(
    field: Field, parts: Mapping[str, xr.Variable], target: str | None
) -> dict[str, xr.Variable]:
    """The maps of `perturb`, or of `sensitivity` if the parts are the variable ``target``'s."""
    from xcausal.kernels.propagation import propagate, to_maps

    count, lags = len(field.owners), {"lag": field.data.sizes["lag"]}
    vector, matrix = lags | {_ROW: count}, lags | {_ROW: count, _COLUMN: count}
    outputs = {"amplitude": vector, "bias": vector, "steady": matrix, "plain": matrix}
    outputs |= {"loud": matrix, "dof": lags, "degree": {_ROW: count}}
    modal = _among_modes(
        partial(propagate, adjoint=target is not None),
        field,
        [_gram(field), *_projection(field, parts)],
        outputs | {"represented": {}},
    )
    represented = modal.pop("represented")
    shapes = {key: dict(represented.sizes) | (lags if q.dims else {}) for key, q in _MAPS.items()}
    maps = {}
    for name, modes in field.modes.items():
        own = {
            k: v.isel({_ROW: modes, _COLUMN: modes}, missing_dims="ignore")
            for k, v in modal.items()
        }
        units, about = units_of(field.own(name, "pattern")), f"response of {name}"
        scale: Any = 1
        if target is not None:
            units = ratio(units_of(field.own(target, "pattern")), units)
            about = f"sensitivity of the target's {target} to {name}"
            # The Gram matrix, whose inverse is in these maps, is in units of this variance.
            scale = field.own(name, "variance")
        for key, values in _on_cells(to_maps, field, name, own, outputs, shapes).items():
            values = values if key == "p_value" else values / scale
            values.attrs = _MAPS[key].attrs({"own": units})
            values.attrs["long_name"] = _MAPS[key].long_name.format(about)
            maps[name if key == "response" else f"{name}_{key}"] = values
    represented = represented.isel(season=0, missing_dims="ignore").astype(values.dtype)
    represented.attrs = Quantity("share of the mean square that the modes represent").attrs({})
    return maps | {"represented": represented, "status": field.data.variables["status"]}


def _gram(field: Field) -> Operand:
    """PᵀWP among all the modes, with each variable in units of its own variance."""
    from xcausal.kernels.propagation import overlaps

    blocks = []
    for name, modes in field.modes.items():
        (gram,) = sum_tiles(
            overlaps,
            [field.by_mode(name, "pattern"), Operand(field.own(name, "weight"), ())],
            {"gram": Output({_ROW: len(modes), _COLUMN: len(modes)}, np.float64)},
            cell_bytes=24 * len(modes),
        ).values()
        blocks.append(_among_all(field, name, gram, (_ROW, _COLUMN)))
    return Operand(sum(blocks[1:], blocks[0]), (_ROW, _COLUMN))


def _projection(field: Field, parts: Mapping[str, xr.Variable]) -> list[Operand]:
    """``overlap``, ``square`` and ``size`` of a pattern, in the units of `_gram`."""
    from xcausal.kernels.propagation import project

    totals: dict[str, Any] = {"overlap": 0, "square": 0, "size": 0}
    for name, part in parts.items():
        weight, modes = field.own(name, "weight"), len(field.modes[name])
        sums = sum_tiles(
            project,
            [field.by_mode(name, "pattern"), Operand(weight, ()), Operand(part, ())],
            {key: Output({_ROW: modes} if key == "overlap" else {}, np.float64) for key in totals},
            cell_bytes=24 * modes,
            keep=[dim for dim in part.dims if dim not in weight.dims],
        )
        for key, total in sums.items():
            totals[key] = totals[key] + _among_all(field, name, total, (_ROW,))
    return [Operand(total, (_ROW,) if key == "overlap" else ()) for key, total in totals.items()]


def _among_all(field: Field, name: str, sums: xr.Variable, dims: Sequence[str]) -> xr.Variable:
    """Sums over one variable's cells, over its variance, with 0 for the other variables' modes."""
    modes = field.modes[name]
    around = int(modes[0]), len(field.owners) - int(modes[-1]) - 1
    scaled = (sums / field.own(name, "variance")).fillna(0)
    widths = {dim: around for dim in dims if dim in sums.dims}
    return scaled.pad(widths, constant_values=0) if widths else scaled


def _among_modes(
    kernel: Any, field: Field, operands: list[Operand], outputs: Mapping[str, Mapping[str, int]]
) -> dict[str, xr.Variable]:
    """Run a kernel on the field's model, for each season and pattern."""
    components = field.data.variables["principal_component"]
    return map_tiles(
        on_one_thread(kernel),
        [*field.model(), *operands],
        {key: Output(sizes, np.float64) for key, sizes in outputs.items()},
        cell_bytes=80 * components.size,
    )


def _on_cells(
    kernel: Any,
    field: Field,
    name: str,
    modal: Mapping[str, xr.Variable],
    layouts: Mapping[str, Mapping[str, int]],
    outputs: Mapping[str, Mapping[Any, int]],
) -> dict[str, xr.Variable]:
    """Run a kernel over one variable's patterns. It sees each of ``modal`` whole, cases first."""
    operands = [field.by_mode(name, "pattern"), field.by_mode(name, "pattern_error")]
    for key, variable in modal.items():
        cases: list[Hashable] = [dim for dim in variable.dims if dim not in layouts[key]]
        operands.append(Operand(variable, (*cases, *layouts[key])))
    dtype = field.own(name, "pattern").dtype
    results = {key: Output(sizes, dtype) for key, sizes in outputs.items()}
    work = 64 * len(field.owners) + 4 * sum(output.nbytes for output in results.values())
    return map_tiles(kernel, operands, results, cell_bytes=work)
