"""Groups, exposure, subgroups and times to an event, from the command."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import PoissonRegressor

import effectscope as es
from effectscope.cli import fitting
from effectscope.cli.cox import CoxByPoisson
from effectscope.cli.options import Job
from effectscope.cli.problem import problem_of
from effectscope.cli.rows import held_out_rows

FILE = Path("study.csv")
TIMES = "study.csv --target died --time days --drop claims,years,site"
COUNTS = "study.csv --target claims --exposure years --drop died,days,site"


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Written to ./study.csv. A dose doubles both the hazard and the claims' rate."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    rows = 1500
    dose = rng.integers(2, size=rows)
    life = rng.exponential(500 / 2**dose)
    followed = rng.uniform(100, 900, rows)
    years = rng.uniform(1, 3, rows) / (1 + dose)  # so that the mean counts are equal
    columns = {
        "site": rng.choice(["A7", *map(str, range(19))], rows),
        "sex": rng.choice(["f", "m"], rows),
        "dose": dose,
        "days": np.minimum(life, followed).round(),
        "died": (life < followed).astype(int),
        "years": years.round(3),
        "claims": rng.poisson(years * 2**dose),
    }
    frame = pd.DataFrame(columns)
    frame.to_csv("study.csv", index=False)
    return frame


@pytest.fixture
def written(run):
    def table(line):
        run(f"{line} --jobs 1 -o out.csv")
        return pd.read_csv("out.csv")

    return table


def test_counts_are_explained_per_unit_of_exposure(study, written):
    found = written(f"pdp {COUNTS} --features dose")
    assert found["effect"].tolist() == pytest.approx([1, 2], rel=0.1)


def test_the_risk_by_a_time_is_that_of_a_constant_hazard_in_these_rows(study, written):
    found = written(f"pdp {TIMES} --features dose --at 300")
    totals = study.groupby("dose")[["died", "days"]].sum()
    risks = 1 - np.exp(-300 * totals["died"] / totals["days"])
    np.testing.assert_allclose(found["effect"], risks, atol=0.04)


def test_evidence_on_times_uses_every_row_and_holds_the_true_ratio(study, written):
    found = written(f"evidence {TIMES} --features dose").iloc[0]
    assert found["slope_lower"] < np.log(2) < found["slope_upper"]
    job = Job(FILE, "died", time="days", drop=["site"])
    with problem_of(job, every_row=True) as problem:
        assert len(problem.train.X) == len(study)


def test_an_event_may_have_any_label(study, written):
    coded = written(f"pdp {TIMES} --features dose")
    labelled = study.assign(died=study["died"].map({0: "no event", 1: "dead"}))
    labelled.to_csv("study.csv", index=False)
    assert written(f"pdp {TIMES} --features dose --class dead").equals(coded)


def test_poisson_fits_in_turn_give_cox_s_own_coefficient(study):
    hazards = pytest.importorskip("statsmodels.duration.hazard_regression")
    X = study[["dose"]]
    y = study[["days", "died"]]
    cox = hazards.PHReg(study["days"], X, study["died"], ties="breslow").fit()
    ours = CoxByPoisson(PoissonRegressor(alpha=0, tol=1e-8)).fit(X, y)
    ratio = es.Explainer(ours, X, y, scale="link").pdp("dose")
    ratio = ratio.relative_to({"dose": 0}, ratio=True)["dose"].effect[1]
    assert ratio == pytest.approx(np.exp(cox.params[0]), rel=1e-3)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.integers(1, 60))
def test_no_group_is_split_and_the_rarest_class_stays_in_training(seed, n_groups):
    rng = np.random.default_rng(seed)
    groups = rng.integers(n_groups, size=200)
    classes = np.append("rare", rng.choice(["a", "b"], 199))
    is_held_out = held_out_rows(classes, groups, seed)
    assert not set(groups[is_held_out]) & set(groups[~is_held_out])
    assert not is_held_out[0]
    assert abs(len(set(groups[is_held_out])) - len(set(groups)) / 5) <= 2


def test_both_splits_keep_groups_whole(study, monkeypatch):
    splits = []

    def recorded(strata, groups, seed):
        is_held_out = held_out_rows(strata, groups, seed)
        splits.append((set(groups[is_held_out]), set(groups[~is_held_out])))
        return is_held_out

    monkeypatch.setattr(fitting, "held_out_rows", recorded)
    job = Job(FILE, "claims", exposure="years", groups="site")
    with problem_of(job) as problem:
        assert "site" not in problem.rows.X
        assert set(problem.held_out.groups) == splits[0][0]
    (held_out, train), (judging, rest) = splits
    assert (len(held_out), len(judging), len(rest)) == (4, 3, 13)
    assert judging | rest == train


@pytest.mark.parametrize("dropped", ["", "--drop sex"])
@pytest.mark.parametrize("command", ["ale", "marginal", "dependence"])
def test_subgroups_come_from_a_feature_or_another_column(
    study, written, command, dropped
):
    found = written(f"{command} {COUNTS} --features dose --by sex {dropped}")
    assert set(found["group"]) == {"f", "m"}


def test_numbered_groups_as_subgroups_are_not_cut_at_quartiles(study, written):
    study.assign(ward=study.index % 12).to_csv(FILE, index=False)
    found = written(f"pdp {COUNTS} --features dose --groups ward --by ward")
    assert set(found["group"]) == set(range(12))


def test_a_saved_model_gets_the_exposure_and_the_groups(study, written):
    X = study[["dose"]]
    model = HistGradientBoostingRegressor(loss="poisson", max_iter=5)
    model.fit(X, study["claims"] / study["years"], sample_weight=study["years"])
    joblib.dump(model, "model.joblib")
    found = written(
        "marginal study.csv --target claims --exposure years --groups site "
        "--model model.joblib --trust-pickle"
    )
    totals = study.groupby("dose")[["claims", "years"]].sum()
    np.testing.assert_allclose(found["observed"], totals["claims"] / totals["years"])


@pytest.mark.parametrize("objective", ["survival:cox", "survival:aft"])
def test_a_saved_survival_model_needs_the_times(study, run, written, objective):
    xgboost = pytest.importorskip("xgboost")
    days = study["days"] + 1
    rows = xgboost.DMatrix(
        study[["dose"]],
        label=days.where(study["died"] == 1, -days),
        label_lower_bound=days,
        label_upper_bound=days.where(study["died"] == 1, np.inf),
    )
    xgboost.train({"objective": objective, "nthread": 1}, rows).save_model("m.json")
    line = "importance study.csv --target died --model m.json"
    assert "with --time" in run(line, code=1).stderr
    assert written(f"{line} --time days")["importance"][0] > 0.05


def test_a_folder_takes_exposure_groups_and_subgroups(study, written, tmp_path):
    pytest.importorskip("dask.dataframe")
    (tmp_path / "parts").mkdir()
    study[:700].to_parquet("parts/0.parquet", index=False)
    study[700:].to_parquet("parts/1.parquet", index=False)
    options = "--target claims --exposure years --groups site --drop died,days --by sex"
    in_parts = written(f"pdp parts {options}")
    pd.testing.assert_frame_equal(in_parts, written(f"pdp study.csv {options}"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target died --groups sight", "--groups: there is no column 'sight'"),
        ("--target died --groups sex", "too few groups (2)"),
        ("--target died --time sex", "--time needs a duration"),
        ("--target died --time died", "both --target and --time"),
        ("--target days --time years", "whether each row had the event"),
        ("--target sex --time days", "marks the event with --class"),
        ("--target sex --time days --class x", "holds f, m, not 'x'"),
        ("--target died --at 30", "--at needs --time"),
        ("--target died --time days --at 1y", "--at takes numbers"),
        ("--target died --time days --at 5000", "beyond follow-up"),
        ("--target died --time days --exposure years", "Choose one"),
        ("--target claims --exposure dose", "'dose' holds 0 in line"),
        ("--target years --exposure claims", "--exposure needs a positive"),
        ("--target sex --exposure years", "the target is a count"),
        ("--target died --by died", "both --target and --by"),
    ],
)
def test_a_bad_column_gets_one_clear_line(study, run, options, message):
    study.drop(columns="site").to_csv("study.csv", index=False)
    last = run(f"ale study.csv {options}", code=1).stderr.splitlines()[-1]
    assert last.startswith("effectscope: error:")
    assert message in last


@pytest.mark.parametrize(
    ("target", "label", "subject"),
    [("died", None, "died"), ("died", "0", None), ("sex", None, None)],
)
def test_the_target_names_the_outcome_unless_that_hides_the_class(
    study, target, label, subject
):
    study[:100].to_csv(FILE, index=False)
    with problem_of(Job(FILE, target, label=label, drop=["site"])) as problem:
        assert problem.subject == subject
