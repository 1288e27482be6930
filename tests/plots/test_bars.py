import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PathCollection

from effectscope.results import Importance, Interactions, Significance, Surrogate
from tests.plots import records as make
from tests.plots.looking import overlapping, tick_names, ticks, words


def lengths(ax):
    return [bar.get_width() for bar in ax.patches]


def importance(count):
    table = pd.DataFrame(
        {
            "feature": [f"x{i}" for i in range(count)],
            "importance": np.arange(count, 0, -1),
        }
    )
    return Importance(
        make.ORIGIN, table.assign(std=0.1), "permutation", "rise in log loss", {}
    )


def test_importance_puts_the_strongest_on_top_and_says_what_it_leaves_out():
    figure = importance(30).plot(top=3)
    ax = figure.axes[0]
    assert (tick_names(ax.yaxis), lengths(ax)) == (["x0", "x1", "x2"], [30, 29, 28])
    assert ax.yaxis_inverted()
    assert "3 of 30" in words(figure)


def test_many_bars_keep_their_names_apart():
    figure = importance(40).plot(top=None, size=(4, 4))
    figure.draw_without_rendering()
    assert not overlapping(ticks(figure.axes[0].yaxis))


def test_interactions_have_a_panel_for_each_output():
    table = pd.DataFrame(
        {
            "features": "u:v",
            "output": list("abc"),
            "h2": 0.25,
            "strength": [3, 2, 1],
            "weak": False,
        }
    )
    figure = Interactions(
        make.CLASSES, table, 2, {"u:v": ("u", "v")}, np.array([0.1, 0.2, 0.3]), 0
    ).plot()
    assert [lengths(ax) for ax in figure.axes] == [[3], [2], [1]]
    assert tick_names(figure.axes[0].yaxis) == ["u × v"]
    assert "0.200" in words(figure.axes[1])


def test_significance_shows_adjusted_p_values():
    table = pd.DataFrame(
        {"feature": ["u", "v"], "aled": [2, 1], "p_adjusted": [0.01, 0.4]}
    )
    figure = Significance(make.ORIGIN, table, 99).plot()
    assert "0.010 0.400" in words(figure)
    assert len({bar.get_facecolor() for bar in figure.axes[0].patches}) == 2


def test_lime_shows_its_fit():
    table = pd.DataFrame(
        {"feature": ["u", "v"], "condition": ["u > 1", "v = a"], "weight": [2, -1]}
    )
    figure = Surrogate(make.ORIGIN, table, 1.5, 1.25, 0.25, 0.87).plot()
    assert lengths(figure.axes[0]) == [2, -1]
    assert "model 1.5, surrogate 1.25, R² = 0.87" in words(figure)


def test_a_beeswarm_has_each_value_in_its_features_row():
    result = make.shap_values()
    ax = result.plot(top=2).axes[0]
    x, y = ax.findobj(PathCollection)[0].get_offsets().T
    assert tick_names(ax.yaxis) == ["b", "a"]
    np.testing.assert_array_equal(
        np.sort(x[y.round() == 0]), np.sort(result.values[:, 1])
    )


def test_shap_bars_are_mean_absolute_values():
    result = make.shap_values()
    np.testing.assert_allclose(
        lengths(result.plot(kind="bar").axes[0]), np.sort(result.mean_absolute())[::-1]
    )


def test_a_waterfall_runs_from_the_baseline_to_the_output():
    result = make.shap_values()
    ax = result.plot(row=2, top=2).axes[0]
    first, last = ax.patches[0], ax.patches[-1]
    assert first.get_x() == result.base
    assert last.get_x() + last.get_width() == pytest.approx(
        result.base + result.values[2].sum()
    )
    assert "3 other features" in tick_names(ax.yaxis)


@pytest.mark.parametrize(
    "options", [{"kind": "waterfall"}, {"row": 200}, {"kind": "bar", "row": 0}]
)
def test_a_row_belongs_to_a_waterfall(options):
    with pytest.raises(ValueError, match="row"):
        make.shap_values().plot(**options)
