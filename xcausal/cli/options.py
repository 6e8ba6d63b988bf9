"""The options of the commands. Those left out keep the library's defaults."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from xcausal.kernels.options import Side, Sign, Solver

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_DESTINATION = click.Path(path_type=Path, resolve_path=True, readable=False)
_COUNT = click.IntRange(min=1)


def _together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _number_or_word(kind: type) -> Callable[..., Any]:
    """For options such as ``detrend``, whose words the library checks."""

    def convert(context: click.Context, option: click.Option, text: str | None) -> Any:
        try:
            return None if text is None else kind(text)
        except ValueError:
            return text

    return convert


def _seasons(context: click.Context, option: click.Option, texts: tuple[str, ...]) -> Any:
    parts = [part.strip() for text in texts for part in text.split(",")]
    seasons = [int(part) if part.isdecimal() else part for part in parts]
    if len(texts) > 1 and any(isinstance(season, int) for season in seasons):
        raise click.BadParameter("month numbers make one season: write them as 12,1,2.")
    return seasons[0] if len(seasons) == 1 else seasons or None


files = _together(
    click.argument("files", nargs=-1),
    click.option("-o", "--output", required=True, type=_DESTINATION,
                 help="The result: a NetCDF file, or a Zarr store if it ends in .zarr."),
    click.option("--plot", type=_DESTINATION, help="Also draw the result to this image."),
    click.option("--overwrite", is_flag=True, help="Replace an existing output or plot."),
)  # fmt: skip

common = _together(
    click.option("--max-lag", type=int,
                 help="The longest lag in time steps. Default 20, or less on a short record."),
    click.option("--dim", help="The time dimension, if it is not found."),
    click.option("--anomalies/--no-anomalies", default=None,
                 help="Remove trend and cycles (the default), or the mean alone."),
    click.option("--detrend", callback=_number_or_word(int), metavar="auto|ensemble_mean|DEGREE",
                 help="The trend to remove."),
    click.option("--season", multiple=True, callback=_seasons, metavar="DJF|12,1,2",
                 help="The months to fit. Several names add a season dimension."),
    click.option("--pool", multiple=True, metavar="DIM",
                 help="A dimension of independent runs, such as member. Repeatable."),
    click.option("--alpha", type=float, help="The significance level. Default 0.05."),
)  # fmt: skip

irf = _together(
    click.option("--x", required=True, metavar="[FILES:]NAME", help="The supposed cause."),
    click.option("--y", required=True, metavar="[FILES:]NAME", help="The supposed effect."),
    click.option("--control", "controls", multiple=True, metavar="[FILES:]NAME",
                 help="A suspected common driver. Repeatable."),
    click.option("--sign", type=click.Choice(get_args(Sign)), help="The sign of the response."),
    click.option("--smoothing", callback=_number_or_word(float), metavar="auto|NUMBER",
                 help="The weight of the roughness."),
    click.option("--max-roughness", type=float, help="A limit instead of --smoothing."),
    click.option("--side", type=click.Choice(get_args(Side)), help="The lags to fit."),
    click.option("--bootstrap", type=int, help="Resamples for bounds on the response."),
    click.option("--seed", type=int, help="The seed of the resamples."),
    click.option("--solver", type=click.Choice(get_args(Solver)), help="Default native."),
)  # fmt: skip

response = _together(
    click.option("-v", "--variable", "variables", multiple=True, metavar="[FILES:]NAME",
                 help="A variable of the state. Repeatable. Default: all that lie along time."),
    click.option("--standardize", is_flag=True, help="Give responses in standard deviations."),
    click.option("--score", type=click.Choice(["estimate"]),
                 help="Estimate the response of a state that is not Gaussian."),
    click.option("--over", multiple=True, metavar="DIM",
                 help="A dimension whose elements join the state. Repeatable."),
    click.option("--regions", metavar="[FILES:]NAME",
                 help="A label mask, whose regions' means are the state."),
    click.option("--weights", metavar="[FILES:]NAME",
                 help="Cell areas for --regions. Default cos(latitude)."),
)  # fmt: skip

machine = _together(
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    click.option("--workers", type=_COUNT, help="Run on this many local processes instead."),
    click.option("--threads", type=_COUNT, help="Threads in all, or for each of --workers."),
    click.option("--memory", metavar="SIZE",
                 help="The memory budget, such as 2GB. Default: a quarter of RAM."),
    click.option("--temp-dir", type=click.Path(file_okay=False, resolve_path=True),
                 help="Where input beyond the budget is rearranged."),
)  # fmt: skip
