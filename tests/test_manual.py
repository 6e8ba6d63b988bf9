"""Everything that a reader might copy is run: pages, docstrings, the quickstart and notebooks."""

import doctest
import importlib
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import nbclient
import nbformat
import pytest
import xarray as xr

import xcausal

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def read(path):
    return path.read_text(encoding="utf-8")


def named(paths, containing=""):
    found = [path for path in sorted(paths) if containing in read(path)]
    return [pytest.param(path, id=path.relative_to(ROOT).as_posix()) for path in found]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("page", named(PAGES, "```python"))
def test_the_code_of_a_page_runs(page):
    text, names = read(page), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # The padding makes a traceback point at the page's own line.
        padding = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(padding + block[1], page, "exec"), names)


@pytest.mark.parametrize("source", named(ROOT.glob("xcausal/**/*.py"), ">>> "))
def test_docstring_examples_hold(source):
    name = ".".join(source.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    outcome = doctest.testmod(importlib.import_module(name), verbose=False)
    assert outcome.attempted
    assert not outcome.failed


def test_the_quickstart_writes_its_map_and_its_result(capsys):
    runpy.run_path(str(ROOT / "examples" / "quickstart.py"))
    assert "u leads soi" in capsys.readouterr().out
    assert plt.imread("quickstart.png").std() > 0.1
    # The manual says that the wind of the western Pacific leads the index by months.
    assert xr.load_dataset("quickstart.nc").delay.sel(lat=5, lon=160) < -2


@pytest.mark.parametrize("path", named(ROOT.glob("examples/*.ipynb")))
def test_a_notebook_is_stored_bare_and_runs_to_its_figures(path):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code)
    environment = {key: value for key, value in os.environ.items() if key != "MPLBACKEND"}
    nbclient.NotebookClient(notebook, timeout=600).execute(env=environment)
    assert any("image/png" in output.get("data", {}) for cell in code for output in cell.outputs)


def test_the_manual_builds_without_warnings_and_covers_the_api(tmp_path):
    build = ["mkdocs", "build", "--strict", "-f", ROOT / ".mkdocs.yml", "-d", tmp_path / "site"]
    subprocess.run([sys.executable, "-m", *build], check=True)
    api = read(tmp_path / "site" / "api.html")
    public = set(xcausal.__all__) - {"__version__"}
    assert {name for name in public if f'id="xcausal.{name}"' not in api} == set()
    types = re.findall(r"\banomalies\s+\((\w+)", re.sub("<[^>]+>", "", api))
    assert set(types) == {"bool"}


def test_the_readme_links_to_every_page_and_to_nothing_missing():
    linked = set(re.findall(r"docs/[\w/-]+\.(?:md|png)", read(PAGES[0])))
    assert all((ROOT / path).exists() for path in linked)
    assert {f"docs/{page.name}" for page in PAGES[1:]} - linked == {"docs/index.md"}
