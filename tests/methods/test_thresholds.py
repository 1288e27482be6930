from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from effectscope.results import Curve, Distribution, Effects, Provenance, Surface
from effectscope.stats.bootstrap import Bootstrap

X = np.linspace(0, 10, 101)
QUANTILES = 10 * (np.arange(200) + 0.5) / 200
ORIGIN = Provenance(
    "response", "prediction", ("prediction",), "quantity", "predict", 1000
)


def curve(effect, name="a", kind="number", convert=np.asarray, **more):
    spread = Distribution(convert(QUANTILES), convert(X), np.ones(100))
    return Curve(name, kind, convert(X), effect, np.ones(101), spread, **more)


def levels(kind, effect=(-2.0, -1, 3), **more):
    return Curve(
        kind,
        kind,
        np.array(["low", "mid", "high"], object),
        np.array(effect),
        np.ones(3),
        **more,
    )


def effects(*panels, method="dependence", provenance=ORIGIN, **more):
    return Effects(
        provenance, method, panels, np.ones(len(provenance.outputs)), 1000, **more
    )


def dates(days):
    return np.datetime64("2024-01-01", "us") + np.rint(days * 86_400e6).astype(
        "timedelta64[us]"
    )


def banded(places, **more):
    """Lines that rise through `places`, around one that rises through 5."""
    return curve(
        X - 5,
        lower=X - 6,
        upper=X - 4,
        replicates=X - np.array(places)[:, None],
        **more,
    )


def test_a_parabola_crosses_at_its_roots():
    found = effects(curve((X - 2.05) * (X - 7))).thresholds()
    assert list(found) == ["feature", "threshold", "direction", "weak"]
    assert_allclose(found.threshold, [2.05, 7], atol=1e-3)
    assert list(found.direction) == ["down", "up"]
    assert not found.weak.any()


@pytest.mark.parametrize("method", ["pdp", "ice", "marginal"])
def test_an_uncentred_curve_crosses_its_own_mean(method):
    result = effects(curve(100 + X), method=method)
    assert_allclose(result.baseline("a"), [105])
    assert_allclose(result.thresholds().threshold, [5])


def test_rounding_noise_in_a_flat_curve_is_no_threshold():
    assert effects(curve(100 + 1e-14 * np.sign(X - 5)), method="pdp").thresholds().empty


def test_a_small_curve_is_weak():
    assert list(
        effects(curve((X - 5) / 100), curve((X - 5) / 10, "b")).thresholds().weak
    ) == [True, False]


def test_every_crossing_keeps_the_wiggles():
    wiggly = curve(X - 5 + 0.6 * (-1) ** np.arange(101))
    assert len(effects(wiggly).thresholds()) == 1
    assert len(effects(wiggly, every_crossing=True).thresholds()) > 5


def test_dates_come_back_as_dates():
    found = effects(curve(X - 4.5, kind="date", convert=dates)).thresholds()
    assert list(found.threshold) == [pd.Timestamp("2024-01-05 12:00")]


def test_ordered_levels_give_the_first_on_the_new_side():
    assert list(effects(levels("ordered")).thresholds().threshold) == ["high"]


def test_nominal_levels_and_surfaces_give_an_empty_frame_with_its_columns(tmp_path):
    surface = Surface(
        ("a", "b"), ("number", "number"), X, X, np.outer(X - 5, X), np.ones((101, 101))
    )
    found = effects(levels("nominal"), surface, bands=Bootstrap()).thresholds()
    assert found.empty
    assert list(found) == list(effects(banded([5, 6]), bands=Bootstrap()).thresholds())
    found.to_parquet(tmp_path / "empty.parquet")


def test_mixed_kinds_write_to_parquet(tmp_path):
    mixed = effects(
        curve(X - 4.5), curve(X - 4.5, "d", "date", dates), levels("ordered")
    )
    mixed.thresholds().to_parquet(tmp_path / "mixed.parquet")
    found = pd.read_parquet(tmp_path / "mixed.parquet")
    assert list(found.threshold) == ["4.5", "2024-01-05 12:00:00", "high"]
    assert found.threshold_number[0] == 4.5


def test_each_output_has_its_own_thresholds():
    both = effects(
        curve(np.column_stack([X - 3, 6 - X])),
        provenance=replace(ORIGIN, outputs=("u", "v")),
    )
    assert both.thresholds()[["output", "threshold"]].to_numpy().tolist() == [
        ["u", 3],
        ["v", 6],
    ]


def test_the_interval_is_the_percentiles_of_the_replicates_that_cross():
    places = np.linspace(4, 6, 41)[1:-1]
    found = effects(
        banded([*places, *[20] * 10, np.nan]), bands=Bootstrap(level=0.9)
    ).thresholds()
    assert_allclose(found[["lower", "upper", "stability"]], [[4.1, 5.9, 39 / 50]])
    assert list(found.band) == ["this model"]


def test_refit_intervals_widen_by_a_quarter_of_the_span():
    found = effects(
        banded([5, 5], span=0.2), bands=Bootstrap(refit=True), every_crossing=True
    ).thresholds()
    assert_allclose(found[["lower", "upper"]], [[4.5, 5.5]], atol=0.02)
    assert list(found.band) == ["refits"]


def test_ranges_are_where_the_whole_band_is_on_one_side():
    found = effects(banded([5, 5]), bands=Bootstrap()).ranges()
    assert found[["start", "end", "side"]].to_numpy().tolist() == [
        [0, 4, "below"],
        [6, 10, "above"],
    ]


def test_ranges_of_levels():
    band = {"lower": np.array([-3.0, -2, 1]), "upper": np.array([-1.0, -0.5, 4])}
    found = effects(levels("ordered", **band), bands=Bootstrap()).ranges()
    assert found[["start", "end"]].to_numpy().tolist() == [
        ["low", "mid"],
        ["high", "high"],
    ]


def test_ranges_need_a_band():
    with pytest.raises(ValueError, match="bands=True"):
        effects(curve(X)).ranges()
