import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from effectscope.cli import console
from effectscope.cli.reading import dataset
from effectscope.report import gathering
from tests.datasets import data_path
from tests.report.pages import words

ON = "data.csv --target price --jobs 1"


def test_help_loads_no_numerical_library():
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "effectscope",
        "report",
        "--help",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--trust-pickle" in done.stdout
    assert not {"numpy", "pandas", "rich"} & set(done.stderr.split())


def test_version(run):
    assert run("--version").stdout.startswith("effectscope 0.")


def test_the_demo_prints_landmarks_and_writes_its_files(run, table):
    printed = run("demo").stdout
    parts = ("trees engine", "step", "95% confidence interval", "Body mass index")
    assert all(part in printed for part in parts)
    written = {path.stem for path in Path("effectscope-demo").iterdir()}
    assert written == {"ale", "pdp", "dependence", "evidence", "report"}


def test_landmarks_and_evidence_find_the_step(run, table):
    header, row = run(f"landmarks {ON} --features size").stdout.splitlines()
    assert header.split()[:3] == ["feature", "kind", "at"]
    assert row.split()[1] == "step"
    assert float(row.split()[2]) == pytest.approx(60, abs=1)

    assert "Breakpoint (95% CI)" in run(f"evidence {ON}").stdout
    run(f"evidence {ON} -o found.csv")
    found = pd.read_csv("found.csv").set_index("feature")
    assert list(found["shape"]) == ["step", "levels"]
    assert found.loc["size", "lower"] <= 60 <= found.loc["size", "upper"]


@pytest.mark.parametrize(("adjust", "note"), [("", "unadjusted"), ("size", "for size")])
def test_evidence_takes_adjust_and_breakpoints(run, table, adjust, note):
    result = run(f"evidence {ON} --adjust={adjust} --breakpoints 1")
    assert note in result.stderr
    assert "fits of the model" not in result.stderr
    assert ", requested" in result.stdout


def test_thresholds_are_printed_with_messages_apart(run, table):
    result = run(f"thresholds {ON} --features size")
    header, row = map(str.split, result.stdout.splitlines())
    assert float(row[header.index("threshold")]) == pytest.approx(60, abs=2)
    assert "held-out R²" in result.stderr
    assert "mean" in result.stderr


@pytest.mark.parametrize(
    ("command", "out", "start"),
    [
        ("ale --features size:town", "a.csv", b"feature,x,y,effect"),
        ("pdp", "a.json", b'[{"feature":"size"'),
        ("ice --features size", "a.png", b"\x89PNG"),
        ("dependence --features town", "a.svg", b"<?xml"),
        ("interactions", "a.csv", b"features,h2"),
    ],
)
def test_the_ending_picks_the_output(run, table, command, out, start):
    assert run(f"{command} {ON} -o {out}").stdout == ""
    assert Path(out).read_bytes().startswith(start)


def test_importance_uses_held_out_rows(run, table):
    result = run(f"importance {ON}")
    assert result.stdout.splitlines()[1].split()[0] == "size"
    assert "on 60 rows" in result.stderr


def test_the_report_names_what_was_left_out(run, table):
    table.loc[4, "price"] = np.nan
    table.assign(id=range(300), w=2, day=pd.date_range("2020", periods=300)).to_csv(
        "data.csv", index=False
    )
    run(f"report {ON} --weights w --refits 2")
    text = words(Path("report.html").read_text(encoding="utf-8"))
    for part in (
        "row identifiers: id",
        "price (line 6)",
        "60 rows that it had not seen",
        "refits is 2",
    ):
        assert part in text


def test_a_class_and_a_scale_can_be_chosen(run, table):
    table.assign(price=pd.qcut(table["price"], 3, ["low", "mid", "high"])).to_csv(
        "data.csv", index=False
    )
    assert (
        "margin of class low"
        in run(f"ale {ON} --class low --scale link -o a.csv").stderr
    )
    assert pd.read_csv("a.csv").query("feature == 'size'")["effect"].iloc[0] > 0


def test_a_useless_or_leaky_model_is_called_so(run, table):
    assert (
        "no better than a constant"
        in run("ale data.csv --target town --drop price").stderr
    )
    table.assign(tax=table["price"] / 5).to_csv("data.csv", index=False)
    assert "gives the target away" in run(f"ale {ON}").stderr


def test_the_bike_counts_give_their_sum_away(run):
    messages = run(
        f"importance {data_path('bike_hour.csv')} --target cnt --features casual"
    ).stderr
    assert "gives the target away" in messages
    assert "row identifiers: instant" in messages


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ale data.csv --target prise", "Did you mean 'price'?"),
        (f"ale {ON} --features sise", "Did you mean 'size'?"),
        (f"ale {ON} --drop twon", "Did you mean 'town'?"),
        (f"ale {ON} --weights price", "both --target and --weights"),
        (f"ale {ON} -o data.csv", "is an input"),
        (f"ale {ON} -o a.docx", "end its name"),
        (f"ale {ON} -o nowhere/a.csv", "does not exist"),
        (f"ale {ON} --drop size,town", "No column is left"),
        ("ale other.csv --target price", "no file"),
        (f"ale {ON} --model data.csv", "is not an XGBoost"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_no_file(run, table, line, message):
    before = Path("data.csv").read_bytes()
    assert message in run(line, code=1).stderr
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


def test_an_interrupted_run_leaves_the_old_report(run, table, monkeypatch):
    def interrupt(request):
        raise KeyboardInterrupt

    monkeypatch.setattr(gathering, "ask_the_data", interrupt)
    Path("report.html").write_text("old")
    run(f"report {ON} --refits 0", code=130)
    assert Path("report.html").read_text() == "old"
    assert len(list(Path().iterdir())) == 2


@pytest.mark.parametrize(("data", "extra"), [("a.xlsx", "files"), (".", "dask")])
def test_a_missing_package_names_its_extra(run, table, monkeypatch, data, extra):
    monkeypatch.setattr(console, "find_spec", lambda name: None)
    Path("a.xlsx").touch()
    assert f"effectscope[{extra}]" in run(f"ale {data} --target price", code=1).stderr


def test_a_folder_on_a_cluster_gives_one_files_result(run, table, monkeypatch):
    distributed = pytest.importorskip("dask.distributed")
    Path("parts").mkdir()
    for part in range(3):
        table.iloc[100 * part :][:100].to_parquet(f"parts/{part}.parquet", index=False)
    run(f"pdp {ON} -o file.csv")
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, processes=False, **loopback
    ) as cluster:
        on_cluster = (
            f"parts --target price --jobs 1 --scheduler {cluster.scheduler_address}"
        )
        run(f"pdp {on_cluster} -o folder.csv")
        monkeypatch.setattr(dataset, "_SAMPLE_ROWS", 150)
        run(f"report {on_cluster} --refits 2")
    pd.testing.assert_frame_equal(pd.read_csv("folder.csv"), pd.read_csv("file.csv"))
    page = Path("report.html").read_text(encoding="utf-8")
    assert "Both come from a seeded sample" in words(page)
    assert re.search(r"jumps from \S+ to \S+ between [56]\d", words(page))


@pytest.mark.parametrize("line", [f"ale {ON} -o a.csv", f"report {ON}", "demo"])
def test_a_folder_that_cannot_be_written_is_noticed_first(
    run, table, monkeypatch, line
):
    def deny(*arguments, **options):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(tempfile, "mkdtemp", deny)  # permissions do not bind root
    (message,) = run(line, code=1).stderr.splitlines()
    assert "Cannot write" in message


def test_a_threshold_between_held_values_is_printed_as_a_range(run, table):
    dose = np.resize([3, 6, 7], len(table))
    pd.DataFrame({"dose": dose, "price": 2.5 * (dose > 6)}).to_csv(
        "data.csv", index=False
    )
    assert "between 6 and 7" in run(f"thresholds {ON} --task regression").stdout


def test_no_centered_keeps_the_models_own_zero(run, table):
    centered = run(f"dependence {ON} --features size -o mean.csv").stderr
    raw = run(f"dependence {ON} --features size --no-centered -o raw.csv").stderr
    assert "baseline" in raw
    assert "baseline" not in centered
    shift = pd.read_csv("raw.csv")["effect"] - pd.read_csv("mean.csv")["effect"]
    assert abs(shift[0]) > 1e-3
    np.testing.assert_allclose(shift, shift[0], atol=1e-6)
