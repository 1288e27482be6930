"""The walk-throughs run, and what they find is what their text says."""

import re
from pathlib import Path

import joblib
import pytest

from docs.walkthroughs import make

_LARGEST_PICTURE = 80_000  # bytes


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Runs a page in an empty folder, and gives its variables and its fresh text."""
    monkeypatch.chdir(tmp_path)

    def page(name):
        names = {}
        with joblib.parallel_config("sequential"):
            text = make.run(make.FOLDER / name, names)
        made = {picture.name for picture in Path().glob("*.png")}
        assert made == set(re.findall(r"\]\((\w+\.png)\)", text))
        for picture in made:
            assert (make.FOLDER / picture).stat().st_size < _LARGEST_PICTURE
        return names, text

    return page


def holds(landmarks, truth):
    return landmarks["lower"].item() <= truth <= landmarks["upper"].item()


def test_the_clinical_study_finds_both_breakpoints_and_nothing_in_beds(follow):
    names, _ = follow("clinical.md")
    found = names["found"]
    assert found.to_frame()["shape"].tolist() == ["step", "onset", "none"]
    assert holds(found.landmarks("lactate"), 4)
    assert holds(found.landmarks("age"), 65)
    assert names["by_sex"].to_frame()["p_difference"].item() > 0.05


def test_the_insurance_review_finds_the_young_drivers(follow):
    pytest.importorskip("statsmodels")
    names, _ = follow("insurance.md")
    assert names["found"].to_frame()["shape"].tolist() == ["plateau", "line"]
    assert holds(names["found"].landmarks("age"), 30)

    young = names["test"].query("age <= 25")
    expected = names["glm"].predict(young, exposure=young["years"]).sum()
    table = names["bands"].to_table().iloc[0]
    ratio = young["claims"].sum() / expected
    assert table["Actual to expected"].startswith(f"{ratio:.2f} (")
    assert table["Exposure"] == f"{young['years'].sum():,.0f}"


def test_the_first_look_finds_the_plateau_and_ranks_the_idle_column_last(follow):
    _, text = follow("first-look.md")
    assert re.search(r"std\n +age .*\n.*\n.*\n +bmi ", text)
    assert re.search(r"Shape +plateau", text)
    assert Path("follow_up.html").exists()
