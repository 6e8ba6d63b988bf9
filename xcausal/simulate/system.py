"""What every model system can do: run freely, and answer a kick."""

from abc import ABC, abstractmethod

import numpy as np
import xarray as xr

from xcausal.simulate.layout import Array, Grid, as_dataset, require_count, require_room, template


class System(ABC):
    """A stationary Markov process."""

    #: The variables of the state.
    names: tuple[str, ...]
    #: The dimensions over which the system's parameters vary, if any.
    _cells: xr.DataArray = xr.DataArray(0.0)

    @abstractmethod
    def _stationary(self, copies: int, rng: np.random.Generator) -> Array:
        """Independent (copy, cell, variable) draws from the stationary distribution."""

    @abstractmethod
    def _paths(self, start: Array, steps: int, rng: np.random.Generator) -> Array:
        """The (copy, cell, variable, time) paths that begin at ``start``."""

    def run(self, steps: int, *, grid: Grid | None = None, seed: int = 0) -> xr.Dataset:
        """Simulate the system in its stationary state.

        Parameters
        ----------
        steps
            The length of the record.
        grid
            Dimensions of independent copies, each with its length or its coordinate.
        seed
            The same seed gives the same record.

        Returns
        -------
        xarray.Dataset
            One variable for each of ``names``. ``time`` counts steps.

        Examples
        --------
        >>> from xcausal import simulate
        >>> data = simulate.common_driver().run(500, grid={"lat": [-10, 10], "member": 4})
        >>> dict(data.z.sizes)
        {'time': 500, 'lat': 2, 'member': 4}
        """
        require_count("steps", steps)
        copies = template(grid)
        require_room(copies.size, self._cells.size, len(self.names), steps)
        rng = np.random.default_rng(seed)
        paths = self._paths(self._stationary(copies.size, rng), steps, rng)
        series = {name: paths[:, :, k] for k, name in enumerate(self.names)}
        return as_dataset(series, copies, self._cells)

    def perturb(
        self, max_lag: int = 20, *, kick: float = 0.01, trials: int = 1000, seed: int = 0
    ) -> xr.Dataset:
        """Measure the true response by experiment (eq. 2).

        Each trial draws a stationary state, kicks one variable, and follows the kicked and the
        undisturbed system under the same noise. One trial is therefore exact for a linear system.

        Parameters
        ----------
        max_lag
            The number of steps to follow.
        kick
            The size of the perturbation.
        trials
            The number of experiments to average.
        seed
            The same seed gives the same result.

        Returns
        -------
        xarray.Dataset
            ``response`` and its ``standard_error`` (lag, effect, cause), per unit of kick.

        Examples
        --------
        >>> from xcausal import simulate
        >>> truth = simulate.common_driver(epsilon=0.04).perturb(3)
        >>> truth.response.sel(effect="z", cause="y").values.round(3)
        array([0.  , 0.  , 0.02, 0.03])
        """
        require_count("max_lag", max_lag)
        require_count("trials", trials, least=2)
        if not 0 < abs(kick) < np.inf:
            raise ValueError(f"kick must be a finite number other than 0, not {kick!r}.")
        require_room(3 * trials, self._cells.size, len(self.names), max_lag + 1)
        states, noise = np.random.SeedSequence(seed).spawn(2)
        start = self._stationary(trials, np.random.default_rng(states))
        undisturbed = self._paths(start, max_lag + 1, np.random.default_rng(noise))

        means, errors = [], []
        for direction in np.eye(len(self.names)):
            kicked = start + kick * direction
            change = self._paths(kicked, max_lag + 1, np.random.default_rng(noise)) - undisturbed
            means.append(change.mean(axis=0) / kick)
            errors.append(change.std(axis=0, ddof=1) / (abs(kick) * trials**0.5))

        def labelled(by_cause: list[Array], long_name: str) -> xr.Variable:
            values = np.reshape(by_cause, (len(self.names), *self._cells.shape, -1, max_lag + 1))
            dims = ("cause", *self._cells.dims, "effect", "lag")
            return xr.Variable(dims, values, {"long_name": long_name, "units": "1"})

        names = np.array(self.names, dtype=object)
        return xr.Dataset(
            {
                "response": labelled(means, "measured response to a unit perturbation"),
                "standard_error": labelled(errors, "standard error of the measured response"),
            },
            {"lag": np.arange(max_lag + 1), "effect": names, "cause": names, **self._cells.coords},
            {"kick": kick, "trials": trials, "seed": seed},
        ).transpose("lag", "effect", "cause", ...)
