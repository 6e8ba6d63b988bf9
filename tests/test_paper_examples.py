import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def figures_of(tmp_path, monkeypatch):
    def run(name):
        plt.switch_backend("agg")
        monkeypatch.setattr(sys, "argv", [name, str(tmp_path)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        plt.close("all")
        return sorted(path.stem for path in tmp_path.iterdir() if plt.imread(path).std() > 0.05)

    return run


def test_baldovin_draws_five_figures(figures_of):
    assert figures_of("baldovin.py") == [f"baldovin-{number}" for number in range(1, 6)]


def test_koutsoyiannis_shows_each_class_and_the_common_driver(figures_of, capsys):
    assert len(figures_of("koutsoyiannis.py")) == 4
    assert set(capsys.readouterr().out.splitlines()) >= {
        "x drives y: potentially_causal",
        "y drives x: potentially_anticausal",
        "both ways: potentially_hen_or_egg",
        "same step: synchronous",
        "unrelated: noncausal",
        "the pair alone: potentially_causal",
        "the driver held fixed: noncausal",
    }


def test_the_manuals_table_names_tests_that_exist():
    named = re.findall(r"`(test_\w+)`", (EXAMPLES.parent / "docs" / "papers.md").read_text("utf-8"))
    tests = "".join(path.read_text("utf-8") for path in Path(__file__).parent.rglob("test_*.py"))
    assert len(named) > 20
    assert [name for name in named if f"def {name}(" not in tests] == []
