"""Figures of skewed, coded and gappy features, as a journal would print them."""

import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.collections import QuadMesh
from PIL import Image

import effectscope as es
from effectscope.plots.scales import choose_scale
from effectscope.plots.settings import AxisChoice
from effectscope.support import wording
from tests.plots.looking import (
    height_of,
    legend,
    marks,
    threshold_labels,
    tick_names,
    words,
)
from tests.plots.reviewing import faults, room_of

ROWS = 600
BANDS = es.Bootstrap(20)
DAYS = ["Mon", "Tue", "Wed", "Thu"]

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "income": rng.lognormal(10, 1.3, ROWS),
        "area": np.append(rng.normal(100, 20, ROWS - 6), np.linspace(900, 3000, 6)),
        "age": np.where(rng.random(ROWS) < 0.05, np.nan, rng.uniform(20, 80, ROWS)),
        "sex": rng.integers(0, 2, ROWS),
        "day": pd.Categorical(rng.choice(DAYS, ROWS), categories=DAYS),
    }
)


def model(X):
    old = X["age"].fillna(30) > 50
    return np.log(X["income"]) / 2 + X["area"] / 100 + old * (1 + X["sex"])


@cache
def explainer():
    return es.Explainer(
        model,
        X,
        model(X) + np.random.default_rng(1).normal(size=ROWS),
        level_names={"sex": {0: "female", 1: "male"}},
        outcome="cost",
        n_jobs=1,
    )


def dependence(color=None):
    values = np.zeros(X.shape)
    values[:, 0] = np.log(X["income"]) - 10
    values[:, 2] = 2.0 * (X["age"] > 50)
    return es.dependence(values, X, ["income", "age"], color=color, bands=BANDS)


RESULTS = {
    "ale": lambda ex: ex.ale(["income", "area", "sex", "day"], bands=BANDS),
    "pairs": lambda ex: ex.pdp([("age", "sex"), ("income", "area")], bands=BANDS),
    "subgroups": lambda ex: ex.ale("age", by="sex", bands=BANDS),
    "marginal": lambda ex: ex.marginal("area"),
    "dependence": lambda ex: dependence("sex"),
    "importances": lambda ex: es.overlay(
        {"a": ex.importance(repeats=2), "b": ex.importance(repeats=3)}
    ),
}


@cache
def result(name):
    return RESULTS[name](explainer())


@pytest.mark.parametrize("width", [3.5, 7.2])
@pytest.mark.parametrize("name", RESULTS)
def test_no_label_lies_over_another_at_a_journals_width(name, width):
    figure = result(name).plot(size=(width, None), letters=True)
    assert figure.get_figwidth() == width
    assert faults(figure) == []


def test_skewed_rows_get_their_room_and_the_figure_says_how():
    figure = result("ale").plot()
    income, area = figure.axes[:2]
    assert room_of(income, X["income"]) > 0.3
    assert room_of(area, X["area"]) > 0.3
    assert income.get_xlabel() == "income (log scale)"
    end = int(marks(area, "_effect")[0].get_xdata()[-1])
    assert (X["area"] > end).mean() == 0.01
    assert f"about 1% of rows lie above {end}" in words(figure)
    assert [text.get_text() for text in income.texts] == []

    # The tail, at 30, is off the axis and so does not flatten the curves.
    effect = result("ale")["income"].effect
    filled = height_of(income, effect.max()) - height_of(income, effect.min())
    assert filled > income.bbox.height / 2


def test_the_user_chooses_scales_and_limits():
    curves = explainer().ale(["income", "area", "age"])
    axis = {"income": "linear", "area": "quantile"}
    income, area, age = curves.plot(axis=axis, limits={"age": (30, 60)}).axes
    assert room_of(income, X["income"]) < 0.3
    assert room_of(area, X["area"]) == pytest.approx(0.85, abs=0.03)

    x, y = marks(age, "_effect")[0].get_data()
    assert (x[0], x[-1]) == (30, 60)
    np.testing.assert_allclose(y, np.interp(x, curves["age"].x, curves["age"].effect))
    assert tick_names(age.xaxis)[-1] == "missing"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"axis": "sqrt"}, "axis must be one of"),
        ({"axis": {"incom": "log"}}, "not among the numbers drawn"),
        ({"limits": (5, 1)}, "a low and a high"),
        ({"limits": {"area": (-9, -1)}}, "leave out all of 'area'"),
        ({"axis": "log", "limits": (0, None)}, "log axis cannot show"),
        ({"letters": "i"}, "letters must be"),
    ],
)
def test_a_choice_that_cannot_be_drawn_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        result("ale").plot(**options)


def test_a_rare_levels_band_does_not_flatten_the_rest():
    curve = replace(
        result("ale")["day"],
        effect=np.arange(4.0),
        lower=np.array([-0.1, 0.9, 1.9, -500]),
        upper=np.array([0.1, 1.1, 2.1, 500]),
    )
    figure = replace(result("ale"), panels=(curve,)).plot()
    assert np.ptp(figure.axes[0].get_ylim()) < 7
    assert "the band runs off the axis" in words(figure)


def test_a_flag_is_two_named_points_and_levels_keep_their_columns_order():
    sex, day = result("ale").plot().axes[2:]
    assert tick_names(sex.xaxis) == ["female", "male"]
    assert marks(sex, "_effect")[0].get_linestyle() == "None"
    assert list(result("ale")["day"].x) != DAYS
    assert tick_names(day.xaxis) == DAYS


def test_a_number_by_a_flag_is_two_curves_and_a_map_is_masked():
    figure = result("pairs").plot()
    curves, surface = figure.axes[:2]
    assert legend(figure)[:2] == ["sex = female", "sex = male"]
    assert not curves.findobj(QuadMesh)
    pair = result("pairs")["age", "sex"]
    x, y = marks(curves, "sex = male")[0].get_data()
    np.testing.assert_allclose(y, np.interp(x, pair.x, pair.effect[:, 1]))
    empty = (result("pairs")["income", "area"].counts == 0).sum()
    assert len(marks(surface, "_empty")[0].get_paths()) == empty > 0


def test_two_colours_get_a_legend_and_a_step_one_label():
    figure = result("dependence").plot()
    assert len(figure.axes) == 2
    assert legend(figure)[:2] == ["sex = 0", "sex = 1"]
    (label,) = threshold_labels(figure.axes[1])
    assert label.get_text().startswith("step 50")


def test_colours_follow_the_columns_own_order_of_levels():
    smoking = pd.Categorical(["never", "current"] * 20, ["never", "current"])
    X = pd.DataFrame({"dose": np.arange(40.0), "smoking": smoking})
    figure = es.Explainer(lambda T: T["dose"], X).ice("dose", color="smoking").plot()
    keys = [key for key in legend(figure) if key.startswith("smoking")]
    assert keys == ["smoking = never", "smoking = current"]


def test_ratios_stand_on_a_log_axis():
    doses = pd.DataFrame({"dose": np.linspace(0, 6, 50)})
    ex = es.Explainer(lambda X: 2 ** X["dose"], doses, link="log", scale="link")
    (ax,) = ex.ale().relative_to({"dose": 3}, ratio=True).plot().axes
    assert ax.get_yscale() == "log"
    assert "1" in tick_names(ax.yaxis)


def test_a_model_fixed_interval_says_so_everywhere():
    curves = result("ale")
    assert "not a confidence interval" in words(curves.plot())
    assert set(curves.to_frame()["band"]) == {"this model"}
    assert "not confidence intervals" in curves.methods_text()
    cells = curves.to_table().iloc[:, 2]
    assert "not a confidence interval" in cells.name
    assert cells.str.contains("[model fixed: ", regex=False).any()
    assert not cells.str.contains("(", regex=False).any()


@pytest.mark.parametrize("name", RESULTS)
def test_tables_are_text_with_a_row_for_each_of_the_frames(name):
    table = result(name).to_table()
    assert len(table) == len(result(name).to_frame())
    assert all(isinstance(cell, str) for cell in table.to_numpy().ravel())


def test_tables_name_levels():
    table = result("ale").to_table()
    assert list(table[table["Feature"] == "sex"]["Value"]) == ["female", "male"]


def test_a_methods_paragraph_keeps_the_settings_and_versions_of_its_time(monkeypatch):
    stored = pickle.dumps(explainer().ale("age", bins=7))
    version = np.__version__
    monkeypatch.setattr(np, "__version__", "99")
    text, references = pickle.loads(stored).methods_text().split("\n\n")
    assert "bins=7" in text
    assert f"numpy {version}" in text
    assert references.startswith("Apley DW, Zhu J (2020)")


def test_overlaid_importances_keep_each_models_numbers():
    overlaid = pickle.loads(pickle.dumps(result("importances")))
    own = explainer().importance(repeats=3).to_frame().set_index("feature")
    (ax,) = overlaid.plot().axes
    expected = own["importance"][tick_names(ax.yaxis)]
    np.testing.assert_allclose(marks(ax, "b")[0].get_xdata(), expected)
    with pytest.raises(ValueError, match="One axis cannot show"):
        es.overlay(
            {"a": explainer().importance(), "b": explainer().importance(method="ale")}
        )


def test_a_tiff_has_the_size_and_resolution_asked_for(tmp_path):
    path = result("marginal").save(tmp_path / "figure.tiff", size=(3.5, 3), dpi=100)
    with Image.open(path) as image:
        assert (image.format, image.mode, image.size) == ("TIFF", "RGB", (350, 300))
        assert image.info["dpi"] == (100, 100)


@pytest.mark.parametrize(
    "names", [{"day": {"Sun": "x"}}, {"sex": {"m": "x"}}, {"sex": {0: "x", 1: "x"}}]
)
def test_names_that_fit_no_level_are_refused(names):
    with pytest.raises(ValueError, match="level_names"):
        es.Explainer(model, X, level_names=names)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.floats(0.05, 3), st.floats(-5, 5), st.sampled_from(["auto", "quantile"]))
def test_a_scale_gives_the_bulk_its_room_and_can_be_undone(spread, shift, name):
    values = np.random.default_rng(0).lognormal(0, spread, 2000) + shift
    quantiles = np.quantile(values, (np.arange(200) + 0.5) / 200)
    extent = (values.min(), values.max())
    scale = choose_scale(extent, quantiles, AxisChoice("x", name))
    bulk = np.quantile(values, [0.05, 0.95])
    assert np.ptp(scale.share_of(bulk)) > 0.25
    np.testing.assert_allclose(scale.at_share(scale.share_of(bulk)), bulk)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.floats(-1e6, 1e6), st.floats(1e-5, 1e5))
def test_an_interval_is_rounded_to_two_digits_of_its_width(estimate, width):
    exact = [estimate, estimate - width / 3, estimate + 2 * width / 3]
    texts = wording.supported(*exact)
    shown = [float(text.replace("−", "-")) for text in texts]
    assert np.abs(np.subtract(shown, exact)).max() <= 0.051 * width
    assert len(texts[0].partition(".")[2]) <= max(0, 2.01 - np.log10(width))
