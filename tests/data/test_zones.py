"""Times across a clock change, where an hour comes twice or not at all."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import effectscope as es

ZONE = "America/New_York"
AUTUMN = pd.Timestamp("2023-11-05 06:00", tz="UTC")  # the second 01:00 in New York
SPRING = pd.Timestamp("2023-03-12 07:00", tz="UTC")


def explainer_around(change, convert=pd.DataFrame):
    """The output rises by one an hour, and is zero at the change."""
    offsets = pd.to_timedelta(15 * np.tile(np.arange(-16, 17), 8), unit="min")
    other = np.random.default_rng(0).normal(size=len(offsets))
    X = pd.DataFrame({"time": (change + offsets).tz_convert(ZONE), "other": other})

    def hours(rows):
        rows = rows if isinstance(rows, pd.DataFrame) else rows.to_pandas()
        return (rows["time"] - change) / pd.Timedelta(hours=1)

    return es.Explainer(hours, convert(X), hours(X) + other, n_jobs=1)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("change", [AUTUMN, SPRING])
def test_results_keep_the_zone(change, convert):
    explainer = explainer_around(change, convert)
    effects = explainer.pdp("time")
    times = effects.to_frame()["x"]
    assert str(times.dt.tz) == ZONE
    assert times.is_unique
    hours = (times - change) / pd.Timedelta(hours=1)
    np.testing.assert_allclose(effects["time"].effect, hours, atol=1e-9)

    (threshold,) = effects.thresholds()["threshold"]
    assert str(threshold.tz) == ZONE
    assert abs(threshold - change) < pd.Timedelta(minutes=1)
    assert str(explainer.shap().data["time"].dt.tz) == ZONE


@pytest.mark.parametrize(
    "ask",
    [
        lambda ex: ex.ale(["time", ("time", "other")], bands=True),
        lambda ex: ex.ice("other", color="time"),
        lambda ex: ex.marginal("time"),
        lambda ex: ex.dependence("time", bands=True),
        lambda ex: ex.shap().dependence("time"),
        lambda ex: ex.compare("time"),
        lambda ex: ex.regions("time"),
        lambda ex: ex.lime(14),
        lambda ex: ex.shap(),
    ],
)
def test_every_method_crosses_the_repeated_hour(ask, tmp_path):
    result = ask(explainer_around(AUTUMN))
    for name in "result.png", "result.parquet", "result.json":
        result.save(tmp_path / name)
        assert (tmp_path / name).stat().st_size


def test_a_report_crosses_the_repeated_hour(tmp_path):
    page = explainer_around(AUTUMN).report(tmp_path / "report.html")
    assert "2023-11-05 0" in page.read_text(encoding="utf-8")


def test_a_grid_may_name_either_of_the_repeated_times():
    grid = ["2023-11-05 01:30-04:00", "2023-11-05 01:30-05:00"]
    curve = explainer_around(AUTUMN).pdp("time", grid={"time": grid})["time"]
    np.testing.assert_allclose(curve.effect, [-0.5, 0.5])
