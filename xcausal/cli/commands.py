"""Each command names its series and calls the library. The rest is shared."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import xarray as xr

import xcausal
from xcausal.cli import options
from xcausal.cli.inputs import Inputs
from xcausal.cli.outputs import check_destination, whole_or_nothing
from xcausal.execution.running import in_few_chunks, run, running_on


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(xcausal.__version__)
def commands() -> None:
    """What drives what, where, and with what delay.

    FILES are NetCDF files, Zarr stores or quoted globs. A variable may be split over many files,
    and different variables may come from different files.
    """


@commands.command()
@options.files
@options.irf
@options.common
@options.machine
def irf(x: str, y: str, controls: Sequence[str], **others: Any) -> None:
    """The impulse response of y to x in every cell. A positive lag means that x leads."""

    def analyse(inputs: Inputs, **settings: Any) -> xr.Dataset:
        series = [inputs.series(spec) for spec in (x, y, *controls)]
        return xcausal.irf(series[0], series[1], controls=series[2:], **settings)

    _carry_out(analyse, **others)


@commands.command()
@options.files
@options.response
@options.common
@options.machine
def response(variables: Sequence[str], **others: Any) -> None:
    """How each variable responds to a kick in each other one, in every cell."""

    def analyse(inputs: Inputs, **settings: Any) -> xr.Dataset:
        specs = variables or inputs.measurements()
        state = {str(array.name): array for array in map(inputs.series, specs)}
        if len(state) < len(specs):
            raise ValueError("Two variables of the state have one name. Give each name once.")
        for key in settings.keys() & {"regions", "weights"}:
            settings[key] = inputs.series(settings[key]).load()
        return xcausal.response(state, **settings)

    _carry_out(analyse, **others)


def _carry_out(
    analyse: Callable[..., xr.Dataset],
    *,
    files: Sequence[str],
    output: Path,
    plot: Path | None,
    overwrite: bool,
    scheduler: str | None,
    workers: int | None,
    threads: int | None,
    memory: str | None,
    temp_dir: str | None,
    **settings: Any,
) -> None:
    if scheduler and (workers or threads):
        raise click.UsageError("--scheduler has its own workers: drop --workers and --threads.")
    if plot:
        _check_plot(plot, output)
    given = {key: value for key, value in settings.items() if value not in (None, ())}
    with (
        Inputs(files, settings["dim"]) as inputs,
        running_on(
            address=scheduler,
            workers=workers,
            threads=threads,
            memory=memory,
            temporary_directory=temp_dir,
        ),
    ):
        result = analyse(inputs, **given)
        for path in filter(None, (output, plot)):
            check_destination(path, inputs.paths, overwrite)
        _write(in_few_chunks(result), output, overwrite)
    _report(output, plot, overwrite)


def _check_plot(plot: Path, output: Path) -> None:
    try:
        from matplotlib.backend_bases import FigureCanvasBase
    except ImportError as error:
        raise ValueError("--plot needs matplotlib: pip install matplotlib") from error
    formats = FigureCanvasBase.get_supported_filetypes()
    if plot == output or plot.suffix[1:].lower() not in formats:
        raise click.UsageError("--plot needs a name of its own, ending in .png, .pdf or .svg, say.")


def _engine(output: Path) -> str:
    return "zarr" if output.suffix == ".zarr" else "netcdf4"


def _write(result: xr.Dataset, output: Path, overwrite: bool) -> None:
    with whole_or_nothing(output, overwrite) as draft:
        try:
            if _engine(output) == "zarr":
                work = result.to_zarr(draft, compute=False, consolidated=False)
            else:
                work = result.to_netcdf(draft, engine="netcdf4", compute=False)
            run(work, progress=sys.stderr.isatty())
        except RuntimeError as error:
            if not str(error).startswith("NetCDF"):
                raise
            raise OSError(
                f"{str(output)!r} was not written ({error}). The disk may be full, or an input "
                "file damaged."
            ) from error


def _report(output: Path, plot: Path | None, overwrite: bool) -> None:
    """Summarise and draw what was written, so that nothing is computed twice."""
    engine = _engine(output)
    settings: dict[str, Any] = {"consolidated": False} if engine == "zarr" else {}
    with xr.open_dataset(output, engine=engine, chunks={}, **settings) as result:
        click.echo(result.causal.summary())
        click.echo(f"Wrote {output}")
        if plot:
            import matplotlib

            matplotlib.use("agg")
            with whole_or_nothing(plot, overwrite) as draft:
                result.causal.plot().savefig(draft, dpi=150)
            click.echo(f"Wrote {plot}")
