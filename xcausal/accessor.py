"""``.causal`` on Datasets and DataArrays. xarray caches accessors, so they keep no state."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import xarray as xr

from xcausal.analyses.dynamics import dynamics
from xcausal.analyses.experiments import perturb, sensitivity, strength
from xcausal.analyses.fdr import fdr
from xcausal.analyses.field import field_response
from xcausal.analyses.granger import granger
from xcausal.analyses.irf import as_series, irf
from xcausal.analyses.rebuild import rebuild
from xcausal.analyses.regions import regions
from xcausal.analyses.response import response
from xcausal.display.plot import plot
from xcausal.display.report import Summary
from xcausal.display.summary import summary
from xcausal.labels import Dims, pick
from xcausal.labels.flags import decode
from xcausal.labels.modal import Pattern

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Series = str | xr.DataArray


class _Accessor:
    """What Datasets and DataArrays both offer."""

    def __init__(self, data: Any) -> None:
        self._data = data

    def response(self, variables: str | Iterable[str] | None = None, **options: Any) -> xr.Dataset:
        """How each variable responds to a kick in each other one. See `xcausal.response`."""
        return response(self._data, variables, **options)

    def field_response(
        self, variables: str | Iterable[str] | None = None, **options: Any
    ) -> xr.Dataset:
        """The response of the whole grid as one state. See `xcausal.field_response`."""
        return field_response(self._data, variables, **options)

    def granger(self, variables: str | Iterable[str] | None = None, **options: Any) -> xr.Dataset:
        """How much each variable's past helps to forecast each other. See `xcausal.granger`."""
        return granger(self._data, variables, **options)

    def dynamics(self, variables: str | Iterable[str] | None = None, **options: Any) -> xr.Dataset:
        """The continuous-time linear model of the state. See `xcausal.dynamics`."""
        return dynamics(self._data, variables, **options)

    def summary(self, **options: Any) -> Summary:
        """This result in words. See `xcausal.summary`."""
        return summary(self._data, **options)

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """This result as a figure. See `xcausal.plot`."""
        return plot(self._data, kind, **options)


@xr.register_dataset_accessor("causal")
class DatasetAccessor(_Accessor):
    """Analyses of a Dataset's variables, and what can be done with their results."""

    def irf(
        self, x: Series, y: Series, *, controls: Series | Iterable[Series] = (), **options: Any
    ) -> xr.Dataset:
        """The impulse response of y to x, each a name or a DataArray. See `xcausal.irf`."""
        series = pick(self._data, x, y, *as_series(controls), dim=options.get("dim"))
        return irf(series[0], series[1], controls=series[2:], **options)

    def perturb(self, pattern: Pattern) -> xr.Dataset:
        """This field's response to a pattern or a region mask. See `xcausal.perturb`."""
        return perturb(self._data, pattern)

    def sensitivity(self, target: Pattern) -> xr.Dataset:
        """Where a perturbation of this field moves the target most. See `xcausal.sensitivity`."""
        return sensitivity(self._data, target)

    def strength(self) -> xr.Dataset:
        """This field's outgoing and incoming influence. See `xcausal.strength`."""
        return strength(self._data)

    def rebuild(
        self, x: xr.DataArray | xr.Dataset, y: xr.DataArray | None = None, **options: Any
    ) -> xr.Dataset:
        """The series that this `irf` result predicts from x. See `xcausal.rebuild`."""
        return rebuild(self._data, x, y, **options)

    def fdr(self, q: float = 0.05, dim: Dims = None) -> xr.Dataset:
        """This result, less what fails false-discovery control. See `xcausal.fdr`."""
        return fdr(self._data, q, dim)


@xr.register_dataarray_accessor("causal")
class DataArrayAccessor(_Accessor):
    """Analyses of one array."""

    def irf(self, y: xr.DataArray, **options: Any) -> xr.Dataset:
        """The impulse response of y to this array. See `xcausal.irf`."""
        return irf(self._data, y, **options)

    def regions(self, n_regions: int | None = None, **options: Any) -> xr.DataArray:
        """A mask of contiguous regions whose cells vary together. See `xcausal.regions`."""
        return regions(self._data, n_regions, **options)

    def decode(self) -> xr.DataArray:
        """Flag codes as words. See `xcausal.decode`."""
        return decode(self._data)
