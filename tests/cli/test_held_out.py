"""The command's own split, and what it takes a saved model to have seen."""

import re
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest

from tests.test_held_out import make_series

RNG = np.random.default_rng(0)
NOISE = pd.DataFrame(RNG.normal(size=(300, 4)), columns=list("abcy"))
SERIES = make_series(900, 6, seed=1).rename(columns={"x5": "y"})
DAYS = pd.date_range("2020", periods=900)


def run_on(run, frame):
    frame.to_csv("data.csv", index=False)
    messages = run("importance data.csv --target y --jobs 1").stderr
    return float(re.search(r"held-out R² (\S+),", messages)[1]), messages


@pytest.mark.parametrize(
    ("frame", "note"),
    [
        (pd.concat([NOISE] * 3), "Copies of a row"),
        (NOISE.loc[NOISE.index.repeat(3)], "Copies of a row"),
        (SERIES, "time series"),
        (SERIES.assign(day=DAYS), "time series"),
        (SERIES.assign(day=DAYS).sample(frac=1, random_state=0), "time series"),
    ],
)
def test_dependent_noise_has_no_skill(run, table, frame, note):
    score, messages = run_on(run, frame)
    assert note in messages
    assert score < 0.1


@pytest.mark.parametrize("keys", [["y"], ["a"], ["town", "a"], ["town", "y"]])
def test_sorted_file_keeps_a_random_split(run, table, keys):
    frame = NOISE.assign(y=3 * NOISE["a"] + 0.1 * NOISE["y"], town=table["town"])
    score, messages = run_on(run, frame.sort_values(keys))
    assert "series" not in messages
    assert score > 0.9


def test_saved_model_is_tested_only_with_held_out(run, table):
    model = lightgbm.LGBMRegressor(n_estimators=10, verbose=-1)
    model.fit(table[["size"]], table["price"]).booster_.save_model("model.txt")
    options = "data.csv --target price --model model.txt --jobs 1"
    assert "--held-out" in run(f"evidence {options}", code=1).stderr
    assert "step" in run(f"evidence {options} --held-out").stdout

    run(f"report {options}")
    assert "Nothing here was tested" in Path("report.html").read_text()
    run(f"report {options} --held-out")
    assert "300 rows that it had not seen" in Path("report.html").read_text()
    assert "needs --model" in run("report data.csv --target price --held-out", 1).stderr


def test_terminal_rounds_numbers_beside_levels(run, table):
    output = run("marginal data.csv --target price --bins 7 --jobs 1").stdout
    assert "York" in output
    assert not re.search(r"\d{8}", output)
