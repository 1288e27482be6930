"""The examples run on their generated data, and find what was put into it."""

import runpy
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest

from examples import tables

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a script in an empty folder, and gives its variables."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)

    def script(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        with joblib.parallel_config(
            "sequential"
        ):  # starting workers would take longer than the fits
            return runpy.run_path(str(EXAMPLES / name))

    return script


def test_ale_gives_the_effect_to_the_right_twin(run):
    made = run("correlated.py")
    assert made["importance"].top(2) == ["hr", "temp", "atemp"]
    assert np.ptp(made["effects"]["temp"].effect) > 3 * np.ptp(
        made["effects"]["atemp"].effect
    )
    assert made["busy"].provenance.unit == "probability"
    assert len(list(Path().glob("*.png"))) == 2


def test_ale_recovers_a_truth_that_the_pdp_and_the_m_plot_miss(run):
    made = run("known_truth.py")
    errors = made["errors"]
    assert (errors["ALE"] < 0.025).all()
    assert (errors["PDP"] > 3 * errors["ALE"]).all()
    assert (errors["M plot"] > 10 * errors["ALE"]).all()
    assert min(made["comparison"].extrapolation.values()) > 0.5


def test_housing_reads_the_csv_that_it_is_given(run):
    tables.housing(700).to_csv("districts.csv", index=False)
    made = run("housing.py", "districts.csv")
    assert made["effects"]["longitude", "latitude"].effect.shape == (20, 20)
    assert made["effects"]["age"].x.tolist() == ["new", "recent", "older", "old"]
    lines = made["lines"]["median_income"].lines
    assert len(lines) == 70
    assert not lines[:, 0].any()
    assert (lines[:, -1] > 0).all()


def test_the_heart_interval_holds_the_true_step_in_age(run):
    made = run("heart.py")
    found = made["thresholds"].query("not weak").set_index("feature")
    assert found.loc[["age", "thalach", "oldpeak"], "direction"].tolist() == [
        "up",
        "down",
        "up",
    ]
    assert 50 < found.loc["age", "lower"] < 54.5 < found.loc["age", "upper"] < 60
    assert set(found["band"]) == {"refits"}
    verdicts = made["verdicts"].set_index("feature")
    assert verdicts.loc[["thalach", "oldpeak"], "shape"].tolist() == ["line", "line"]
    assert not verdicts.drop("age")["borne out"].any()
    assert Path("heart.pdf").read_bytes().startswith(b"%PDF")


def test_the_hospitals_show_the_true_shapes_and_no_difference_by_sex(run):
    made = run("hospitals.py")
    assert made["found"].to_frame()["shape"].tolist() == ["step", "onset", "none"]
    assert made["by_sex"].to_frame()["p_difference"].item() > 0.05


def test_the_times_show_the_plateau_that_a_straight_cox_model_lacks(run):
    pytest.importorskip("statsmodels")
    made = run("time_to_event.py")
    tests = made["found"].to_frame().set_index("feature")
    assert tests.loc["egfr", "p_nonlinear"] < 0.001
    plateau = made["segmented"].landmarks().iloc[0]
    assert plateau["lower"] < 60 < plateau["upper"]
    assert made["ratios"]["treated"].effect[1] == pytest.approx(0.6, abs=0.1)


def test_only_the_trees_find_the_young_drivers(run):
    pytest.importorskip("statsmodels")
    pytest.importorskip("lightgbm")
    made = run("insurance.py")
    youngest = {
        name: curves.relative_to(made["base"], ratio=True)["age"].effect[0]
        for name, curves in made["curves"].items()
    }
    assert youngest["GLM"] == pytest.approx(np.exp(-27 * made["glm"].params["age"]))
    assert youngest["GLM"] < 2 < 2.5 < youngest["boosted trees"]


def shown(output):
    """A table, a figure, or whatever else a cell put on the screen."""
    data = output.get("data", {})
    return (
        "figure"
        if "image/png" in data
        else "table"
        if "<table" in data.get("text/html", "")
        else output
    )


def test_the_notebook_shows_each_result_and_figure_once(tmp_path, monkeypatch):
    nbclient, nbformat = (
        pytest.importorskip("nbclient"),
        pytest.importorskip("nbformat"),
    )
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(EXAMPLES / "tour.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    nbclient.NotebookClient(notebook).execute(cwd=str(tmp_path))
    # Streams are progress bars, which come only on a slow machine.
    seen = [
        [shown(out) for out in cell.outputs if out.output_type != "stream"]
        for cell in cells
    ]
    assert seen == [
        [],
        ["table"],
        ["figure"],
        ["figure"],
        ["table"],
        ["figure"],
        ["table"],
        ["figure"],
        ["figure"],
    ]
