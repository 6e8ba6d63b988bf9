"""Linear response among the variables of a state (Baldovin, Cecconi and Vulpiani 2020)."""

from collections.abc import Iterable
from functools import partial

import xarray as xr

from xcausal.analyses.state import build_state
from xcausal.kernels.flags import Link
from xcausal.kernels.options import ResponseOptions, Score
from xcausal.labels import (
    N_SAMPLES,
    PAIR,
    STATUS,
    Common,
    Data,
    Detrend,
    Dims,
    Quantity,
    Season,
    analyse,
    lag_axis,
)
from xcausal.labels.geography import Maps
from xcausal.labels.options import check_switch, refuse

#: A density in more dimensions cannot be learnt from a record.
MAX_SCORE_VARIABLES = 6
_BY_LAG = ("lag", *PAIR)

TABLE = {
    "response": Quantity("response of the effect to a unit kick in the cause", _BY_LAG, "ratio"),
    "standard_error": Quantity("standard error of the response", _BY_LAG, "ratio"),
    "p_value": Quantity("p-value of the response", _BY_LAG),
    "correlation": Quantity("correlation of the effect with the earlier cause", _BY_LAG),
    "degree": Quantity("response summed over all lags from 1", PAIR, "ratio"),
    "degree_sum": Quantity("response summed over lags 1 to max_lag", PAIR, "ratio"),
    "link": Quantity("kind of link from the cause to the effect", PAIR, flags=Link),
    "link_p_value": Quantity("p-value of any link", PAIR),
    "onset_lag": Quantity("first significant lag, in time steps", PAIR),
    "peak_lag": Quantity("lag of the largest response, in time steps", PAIR),
    "spectral_radius": Quantity("spectral radius of the response at lag 1"),
    "markov_p_value": Quantity("p-value of memory that the state does not hold"),
    "n_samples": N_SAMPLES,
    "status": STATUS,
}


def response(
    data: Data,
    variables: str | Iterable[str] | None = None,
    *,
    over: Dims = None,
    regions: Maps = None,
    weights: Maps = None,
    max_lag: int | None = None,
    dim: str | None = None,
    anomalies: bool = True,
    detrend: Detrend = "auto",
    season: Season = None,
    pool: Dims = None,
    alpha: float = 0.05,
    standardize: bool = False,
    score: Score | None = None,
) -> xr.Dataset:
    """Estimate how each variable responds to a kick in each other one, in every cell.

    The response R(t) = C(t) C(0)⁻¹ of Baldovin, Cecconi and Vulpiani (2020) is the regression of
    the state at s + t on the state at s.

    Parameters
    ----------
    data
        A Dataset, a DataArray or a mapping of names to DataArrays. Series are matched by period in
        time, and their other dimensions broadcast. Dask arrays give a lazy result.
    variables
        The state. By default every numeric variable along time, except bounds and date helpers.
    over
        Dimensions, such as ``"station"``, whose elements join the state and make it a network.
        Empty and constant elements get NaN, and short gaps are filled.
    regions
        A mask of labels, or a stack of masks along ``region``, such as regionmask and `regions`
        make: the state is the regions' mean anomalies. A mapping gives each variable its own.
    weights
        Cell areas for those means. The default is cos(latitude).
    max_lag, dim, anomalies, detrend, pool
        As in `irf`.
    season
        The months of the kick, as ``"DJF"`` or ``[12, 1, 2]``. The response may come outside them.
        A list of names adds a ``season`` dimension.
    alpha
        The chance that an unrelated pair gets any link but ``none``.
    standardize
        Give responses, errors and degrees in units of standard deviations.
    score
        For a nonlinear system, use the general relation R(t) = −⟨x(t) ∇ln p(x(0))ᵀ⟩, where p is
        the stationary density. Give ``"estimate"`` for a state of up to six variables, or a
        function that returns ∇ln p for a (sample, variable) array. It sees the data in their own
        units and around their own mean. ``degree`` and ``markov_p_value`` are then NaN.

    Returns
    -------
    xarray.Dataset
        ``response``, ``standard_error`` and ``p_value`` by lag, effect and cause; ``link``,
        ``degree`` and ``onset_lag`` for each pair; and more. ``status`` says why a cell is NaN.

    Examples
    --------
    >>> import numpy as np, xarray as xr, xcausal
    >>> noise = np.random.default_rng(0).normal(size=(2, 600))
    >>> wind = xr.DataArray(noise[0], dims="time")
    >>> result = xcausal.response({"wind": wind, "waves": wind.shift(time=1) + noise[1]})
    >>> result.link.sel(cause="wind", effect="waves").causal.decode().item()
    'direct'
    """
    common = Common(max_lag, dim, anomalies, detrend, season, pool, alpha)
    check_switch("standardize", standardize)
    state = build_state(data, variables, common, over=over, regions=regions, weights=weights)
    _check_score(score, state.record.width)

    from xcausal.kernels.response import response_tile

    options = ResponseOptions(
        alpha=float(alpha), standardize=bool(standardize), network=state.is_network, score=score
    )
    return analyse(
        state.record,
        partial(response_tile, options=options),
        TABLE,
        analysis="response",
        axes=lag_axis(state.record) | state.axes,
        units={"ratio": "1" if standardize or state.has_one_unit else None},
        attrs={
            "season_applies_to": "the time of the perturbation" if common.seasons else None,
            "standardize": standardize,
            "over": state.over or None,
            "score": "given" if callable(score) else score,
        },
    )


def _check_score(score: object, width: int) -> None:
    if score is None or callable(score):
        return
    if not isinstance(score, str) or score != "estimate":
        raise refuse("score", score, "'estimate', or a function that returns ∇ln p")
    if width > MAX_SCORE_VARIABLES:
        raise ValueError(
            f"score='estimate' takes a state of up to {MAX_SCORE_VARIABLES} variables, and this "
            f"one has {width}. Name fewer, or leave score out for the linear response."
        )
