import inspect
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import xarray as xr
from distributed import default_client

import xcausal
from xcausal.cli import main
from xcausal.cli.commands import commands
from xcausal.cli.outputs import whole_or_nothing
from xcausal.execution.running import running_on

ROOT = Path(__file__).parents[1]
IRF = "irf soi.nc u_*.nc --x soi --y u"


@pytest.fixture
def data(tmp_path, monkeypatch):
    """The sample, also in the working folder: the index in one file and each wind in three."""
    monkeypatch.chdir(tmp_path)
    data = xcausal.datasets.pacific().isel(lat=slice(4), lon=slice(5)).drop_encoding()
    data[["soi"]].to_netcdf("soi.nc")
    for name in "uv":
        # The names sort in another order than the times.
        for part, start in zip("cab", (0, 120, 240), strict=True):
            data[[name]].isel(time=slice(start, start + 120)).to_netcdf(f"{name}_{part}.nc")
    return data


def run(command):
    return main(command.split())


def listing():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def assert_written(expected, path="out.nc"):
    written = xr.load_dataset(path)
    xr.testing.assert_allclose(written, expected, rtol=1e-4)
    assert written.attrs == expected.attrs


def assert_refused(command, message, capsys):
    before = listing()
    assert run(command) != 0
    printed = capsys.readouterr()
    assert message in printed.err
    assert printed.err.count("\n") == 1
    assert not printed.out
    assert listing() == before


def start(command, **options):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    arguments = [sys.executable, "-m", "xcausal", *command.split()]
    return subprocess.Popen(arguments, env=environment, stderr=subprocess.PIPE, **options)


def test_irf_writes_the_library_result_a_plot_and_a_summary(data, capsys):
    assert run(f"{IRF} -o out.nc --plot map.png") == 0
    expected = data.causal.irf("soi", "u")
    assert_written(expected)
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")
    printed = capsys.readouterr()
    assert str(expected.causal.summary()) in printed.out
    assert not printed.err
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--max-lag 4 --no-anomalies", {"max_lag": 4, "anomalies": False}),
        ("--detrend 0 --season DJF --alpha 0.1", {"detrend": 0, "season": "DJF", "alpha": 0.1}),
        ("--season DJF --season JJA --side past", {"season": ["DJF", "JJA"], "side": "past"}),
        ("--season 12,1 --smoothing 0", {"season": [12, 1], "smoothing": 0.0}),
        ("--control v_*.nc:v --sign free", {"controls": "v", "sign": "free"}),
    ],
)
def test_irf_options_reach_the_library(data, flags, options):
    assert run(f"{IRF} -o out.nc {flags}") == 0
    assert_written(data.causal.irf("soi", "u", **options))


def test_response_takes_every_variable_along_time(data):
    xr.ones_like(data.u[0], int).drop_vars("time").rename("mask").to_netcdf("mask.nc")
    assert run("response *.nc -o out.nc --memory 100kB --standardize") == 0
    assert_written(data.causal.response(["soi", "u", "v"], standardize=True))


def test_the_commands_offer_every_option_of_the_library():
    for function in (xcausal.irf, xcausal.response):
        offered = {option.name for option in commands.commands[function.__name__].params}
        assert set(inspect.signature(function).parameters) - offered <= {"data", "constraints"}


def test_response_among_regions(data):
    mask = (data.lon > data.lon[2]).broadcast_like(data.lat).astype(int).rename("half")
    mask.to_netcdf("mask.nc")
    assert run("response u_*.nc --regions mask.nc:half -o out.nc") == 0
    assert_written(data.causal.response("u", regions=mask))


@pytest.mark.filterwarnings("ignore:.*[Cc]onsolidated")
def test_zarr_in_and_out(data):
    data.chunk(time=50).to_zarr("in.zarr")
    for flags in ("-v v", "-v u -v soi --overwrite --memory 100kB"):
        assert run(f"response in.zarr -o out.zarr {flags}") == 0
    assert_written(data.causal.response(["u", "soi"]), "out.zarr")


def test_writing_zarr_gives_no_warning(data, recwarn):
    assert run("response soi.nc u_*.nc -o out.zarr") == 0
    assert not [str(warning.message) for warning in recwarn]


def test_one_name_in_two_files(data):
    data.v.rename("u").to_netcdf("other.nc")
    assert run("irf --x other.nc:u --y u_*.nc:u -o out.nc") == 0
    assert_written(xcausal.irf(data.v.rename("u"), data.u))


def test_time_bounds_decide_the_pairing(data):
    edges = pd.date_range(
        data.time.values[0].astype("M8[M]"), periods=len(data.time) + 1, freq="MS"
    )
    late = data[["u"]].assign_coords(time=("time", edges[1:], {"bounds": "time_bnds"}))
    late["time_bnds"] = ("time", "side"), np.stack([edges[:-1], edges[1:]], 1)
    late.time.encoding["units"] = "days since 1990-01-01"
    late.isel(time=slice(100)).to_netcdf("late_1.nc")
    late.isel(time=slice(100, None)).to_netcdf("late_2.nc")
    assert run("irf soi.nc late_*.nc --x soi --y u -o out.nc") == 0
    assert_written(data.causal.irf("soi", "u"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("irf w_*.nc --x soi --y u -o out.nc", "No file matches 'w_*.nc'"),
        ("irf soi.nc u_*.nc --x sio --y u -o out.nc", "Did you mean 'soi'?"),
        ("irf soi.nc --x soi -o out.nc", "Missing option '--y'"),
        ("irf --x soi --y u -o out.nc", "No file is given"),
        ("response -o out.nc", "No file is given"),
        ("response notes.txt -o out.nc", "Cannot read"),
        ("response . -o out.nc", "not a Zarr store"),
        ("response u_*.nc copy.nc -o out.nc", "do not join into one record"),
        ("response u_a.nc knots.nc -o out.nc", "'knots' in 'knots.nc'"),
        (f"{IRF} -o out.nc --max-lag 900", "max_lag"),
        (f"{IRF} -o out.nc --season winter", "season='winter'"),
        (f"{IRF} -o out.nc --memory lots", "such as '2GB'"),
        (f"{IRF} -o out.nc --plot map.doc", "--plot needs"),
        (f"{IRF} -o nowhere/out.nc", "there is no folder"),
        (f"{IRF} -o notes.txt", "Add --overwrite"),
        (f"{IRF} -o out.nc --plot old.png", "Add --overwrite"),
        (f"{IRF} -o folder --overwrite", "neither a file nor a Zarr store"),
        (f"{IRF} -o u_a.nc --overwrite", "would change the input"),
        (f"{IRF} -o soft.nc --overwrite", "would change the input"),
        (f"{IRF} -o hard.nc --overwrite", "would change the input"),
        (f"{IRF} --control v_a.nc:v -o v_a.nc --overwrite", "would change the input"),
    ],
)
def test_a_mistake_gives_one_line_and_changes_nothing(data, capsys, command, message):
    Path("notes.txt").write_text("mine")
    Path("old.png").write_text("mine")
    Path("folder").mkdir()
    Path("soft.nc").symlink_to("soi.nc")
    Path("hard.nc").hardlink_to("soi.nc")
    Path("copy.nc").write_bytes(Path("u_a.nc").read_bytes())
    data.u[:120].assign_attrs(units="knots").to_netcdf("knots.nc")
    assert_refused(command, message, capsys)


def test_an_output_inside_an_input_store_is_refused(data, capsys):
    data.to_zarr("in.zarr", consolidated=False)
    assert_refused("response in.zarr -o in.zarr/out.nc", "would change the input", capsys)


def test_a_file_that_appears_during_the_run_is_kept(tmp_path):
    def race():
        with whole_or_nothing(tmp_path / "out.nc", overwrite=False) as draft:
            draft.write_text("ours")
            (tmp_path / "out.nc").write_text("theirs")

    with pytest.raises(ValueError, match="--overwrite"):
        race()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]


@pytest.mark.usefixtures("data")
def test_a_full_disk_leaves_the_old_output():
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    assert run("response u_*.nc v_*.nc -o out.nc") == 0
    before = listing()
    process = start("response u_*.nc v_*.nc -o out.nc --overwrite", preexec_fn=limit_file_size)
    error = process.communicate()[1].decode()
    assert process.returncode == 1
    assert "disk may be full" in error
    assert error.count("\n") == 1
    assert listing() == before


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_job_leaves_no_output(how):
    process = start(f"{IRF} -o out.nc --bootstrap 200")
    while process.poll() is None and not list(Path().glob(".xcausal-partial-*/draft.nc")):
        time.sleep(0.005)
    process.send_signal(how)
    process.communicate(timeout=60)
    assert process.returncode == (130 if how == signal.SIGTERM else -how)
    assert not Path("out.nc").exists()
    assert how == signal.SIGKILL or not list(Path().glob(".*"))


@pytest.mark.usefixtures("data")
def test_a_terminal_gets_a_progress_bar(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert run("response u_*.nc -o out.nc") == 0
    assert "100% Completed" in capsys.readouterr().err


def test_a_local_cluster_listens_on_loopback_and_serves_as_a_scheduler(data, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with running_on(workers=1):
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [socket for process in processes for socket in process.net_connections()]
        assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}
        address = default_client().scheduler.address
        assert run(f"response u_*.nc v_*.nc -o out.nc --scheduler {address}") == 0
        assert default_client().run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    assert "100% Completed" in capsys.readouterr().err
    assert_written(data.causal.response(["u", "v"]))


def test_real_archives(shared_data, tmp_path, capsys):
    output = str(tmp_path / "out.nc")
    whole = str(shared_data / "awkward" / "multifile_360day_hadgem2_hist" / "*.nc")
    assert main(["response", whole, "-o", output]) == 0
    with xr.open_mfdataset(whole, data_vars="minimal", coords="minimal", compat="override") as data:
        assert_written(data.causal.response().compute(), output)
    overlapping = str(shared_data / "awkward" / "multifile_overlap_hadgem2_rcp85" / "*.nc")
    assert main(["response", overlapping, "-o", output, "--overwrite"]) == 1
    assert "2099-12" in capsys.readouterr().err
