from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot as plt
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_rgb

from effectscope.results import Colouring, Comparison, Region, Regions, overlay
from tests.plots import records as make
from tests.plots.looking import (
    box,
    height_of,
    legend,
    marks,
    overlapping,
    threshold_labels,
    tick_names,
    ticks,
    words,
)


def test_a_grid_has_one_panel_for_each_feature_and_one_effect_axis():
    curves = [make.number(f"x{i}", lambda x, i=i: i * (x - 50)) for i in range(5)]
    shared, apart = (
        make.effects(*curves).plot(),
        make.effects(*curves).plot(share=False),
    )
    assert [ax.get_xlabel() for ax in shared.axes] == [
        curve.feature for curve in curves
    ]
    assert len({ax.get_ylim() for ax in shared.axes}) == 1
    assert len({ax.get_ylim() for ax in apart.axes}) == 5
    assert not any(
        ax.spines[side].get_visible() for ax in shared.axes for side in ("top", "right")
    )


def test_labels_name_the_feature_the_scale_and_the_class():
    provenance = replace(
        make.ORIGIN, labels={"age": "Age (years)"}, notes=("A sample of 300 rows.",)
    )
    result = make.effects(make.banded(make.number()), provenance=provenance)
    figure = result.plot()
    assert figure.axes[0].get_xlabel() == "Age (years)"
    assert figure.axes[0].get_ylabel() == "ALE (log-odds of class yes)"
    assert legend(figure) == [f"{result.bands} (not a confidence interval)"]
    assert "A sample of 300 rows." in words(figure)
    assert "A sample" not in words(result.plot(notes=False))


def test_the_users_axes_are_used_and_their_own_text_is_left_alone():
    figure, axes = plt.subplots(1, 2)
    axes[0].set_title("$x^2$")
    assert make.effects(make.number(), make.levels()).plot(axes) is figure
    assert [ax.get_xlabel() for ax in axes] == ["age", "colour"]
    assert axes[0].title.get_parse_math()


def test_a_legend_on_the_users_axes_is_clear_of_the_curves():
    figure, ax = plt.subplots()
    curve = make.three_outputs(make.number())
    make.effects(curve, provenance=make.CLASSES).plot(ax)
    figure.draw_without_rendering()
    assert ax.get_legend().get_window_extent().y0 > height_of(ax, curve.effect.max())


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"ax": "here"}, TypeError, "ax must be"),
        ({"size": 5}, ValueError, "size must be"),
        ({"columns": 0}, ValueError, "columns must be"),
        ({"distribution": "kde"}, ValueError, "distribution must be one of"),
        ({"output": "no"}, ValueError, "output must be one of yes"),
        ({"figsize": (3, 3)}, TypeError, "argument 'figsize'"),
        ({"font": "No Such Font"}, ValueError, "not installed"),
        ({"color": "age"}, ValueError, "not a colour"),
    ],
)
def test_a_bad_option_is_named_and_leaves_no_figure(options, error, message):
    with pytest.raises(error, match=message):
        make.effects(make.number()).plot(**options)
    assert not plt.get_fignums()


def test_the_wrong_number_of_axes_is_refused():
    with pytest.raises(ValueError, match="2 panels, but ax holds 1"):
        make.effects(make.number(), make.levels()).plot(plt.subplots()[1])


@pytest.mark.parametrize("style", ["rug", "histogram"])
@pytest.mark.parametrize(
    "curve", [make.number(), make.levels(), make.dates()], ids=lambda curve: curve.kind
)
def test_the_distribution_lies_under_the_data(curve, style):
    ax = make.effects(make.banded(curve)).plot(distribution=style).axes[0]
    (strip,) = marks(ax, "_distribution")
    top = max(
        strip.get_transform().transform(path.vertices)[:, 1].max()
        for path in strip.get_paths()
    )
    assert ax.bbox.y0 < top < height_of(ax, curve.effect.min() - 0.2)


@pytest.mark.parametrize(("kind", "style"), [("nominal", "None"), ("ordered", "-")])
def test_only_ordered_levels_are_joined_and_missing_stands_apart(kind, style):
    ax = make.effects(make.with_missing(make.levels(kind=kind))).plot().axes[0]
    assert tick_names(ax.xaxis) == ["red", "green", "blue", "missing"]
    assert marks(ax, "_effect")[0].get_linestyle() == style
    assert marks(ax, "_missing")[0].get_xydata().tolist() == [[3, 0.4]]


@pytest.mark.parametrize(
    "curve", [make.number(), make.dates()], ids=lambda curve: curve.kind
)
def test_a_missing_number_has_its_own_tick(curve):
    figure = make.effects(make.with_missing(curve)).plot(size=(2.8, 2.4))
    figure.draw_without_rendering()
    ax = figure.axes[0]
    assert tick_names(ax.xaxis)[-1] == "missing"
    assert (
        marks(ax, "_missing")[0].get_xdata()[0]
        == ax.get_xticks()[-1]
        > marks(ax, "_effect")[0].get_xdata()[-1]
    )
    assert not overlapping(ticks(ax.xaxis))


def test_an_integer_feature_has_integer_ticks():
    curve = replace(
        make.number(),
        x=np.arange(3),
        effect=np.arange(3.0),
        distribution=make.spread([0, 0, 0]),
    )
    assert tick_names(make.effects(curve).plot().axes[0].xaxis) == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("kind", "remark"), [("nominal", "commonest of 300"), ("ordered", "is labelled")]
)
def test_hundreds_of_long_levels_stay_readable_and_say_what_is_left_out(kind, remark):
    figure = make.effects(
        make.levels(
            [f"a very long name for level {i} of many" for i in range(300)], kind
        )
    ).plot()
    figure.draw_without_rendering()
    labels = ticks(figure.axes[0].xaxis)
    assert remark in words(figure)
    assert len({label.get_text() for label in labels}) == len(labels) > 20
    assert not overlapping(labels)
    assert min(box(label).y0 for label in labels) > 0


def test_several_outputs_are_lines_that_differ_without_colour():
    curve = make.three_outputs(make.number())
    result = make.effects(curve, provenance=make.CLASSES)
    figure = result.plot()
    lines = [marks(figure.axes[0], name)[0] for name in legend(figure)]
    assert legend(figure) == ["class a", "class b", "class c"]
    np.testing.assert_array_equal([line.get_ydata() for line in lines], curve.effect.T)
    assert len({str(line._unscaled_dash_pattern) for line in lines}) == 3
    assert result.plot(output="b").axes[0].get_ylabel() == "ALE (log-odds of class b)"


def test_replicates_and_ice_lines_are_all_drawn():
    def counts(figure):
        found = figure.axes[0].findobj(LineCollection)
        return [len(lines.get_paths()) for lines in found], len(figure.axes[0].lines)

    ice = make.effects(make.with_lines(make.number()), method="ice")
    assert counts(ice.plot(distribution=None)) == ([30], 1)
    assert counts(ice.plot(distribution=None, mean=False)) == ([30], 0)
    assert counts(
        make.effects(make.banded(make.number())).plot(distribution=None, bands="lines")
    )[0] == [40]


def test_observed_means_and_heterogeneity_are_drawn_and_named():
    curve = make.number(observed=np.ones(121), heterogeneity=np.full(120, 5.0))
    assert "observed" in legend(make.effects(curve, method="marginal").plot())
    figure = make.effects(replace(curve, observed=None)).plot(heterogeneity=True)
    assert "SD" in legend(figure)[0]
    assert figure.axes[0].get_ylim()[1] > 6


def test_a_dependence_panel_has_points_a_baseline_and_thresholds():
    result = make.effects(
        make.banded(make.with_points(make.number())), method="dependence"
    )
    figure = result.plot()
    ax, row = figure.axes[0], result.thresholds().iloc[0]
    (points,) = ax.findobj(PathCollection)
    assert len(points.get_offsets()) == 300
    assert points.get_rasterized()
    assert "model's baseline" in legend(figure)
    assert marks(ax, "_threshold")[0].get_xdata()[0] == pytest.approx(50.5)
    assert [label.get_text() for label in threshold_labels(ax)] == ["50.5"]
    assert marks(ax, "_bracket")[0].get_xdata() == pytest.approx([row.lower, row.upper])
    assert not ax.patches  # a shade is kept for confidence intervals
    assert not threshold_labels(result.plot(thresholds=False).axes[0])


def test_weak_thresholds_are_faint_and_dates_keep_their_type_beside_numbers():
    result = make.effects(
        make.number(shape=lambda x: (x - 50) / 1e4), make.dates(), every_crossing=True
    )
    weak, date = result.plot(thresholds=True).axes
    assert (
        marks(weak, "_threshold")[0].get_alpha()
        < marks(date, "_threshold")[0].get_alpha()
    )
    assert threshold_labels(date)[0].get_text() == "2011-12-14"


@pytest.mark.parametrize(
    "shape",
    [
        lambda x: (x - 21) * (x - 22) * (x - 23.2),
        lambda x: np.sin(x / 1.5),
        lambda x: np.sin(3 * x),
    ],
    ids=["close", "many", "too many"],
)
def test_threshold_labels_avoid_each_other_and_the_data(shape):
    curve = make.with_points(make.number(shape=shape))
    figure = make.effects(curve, method="dependence", every_crossing=True).plot(
        size=(3.4, 3)
    )
    figure.draw_without_rendering()
    ax = figure.axes[0]
    labels = threshold_labels(ax)
    assert len(labels) >= 3
    assert not overlapping(labels)
    assert min(box(label).y0 for label in labels) > height_of(
        ax, curve.points.values.max()
    )
    assert (len(labels) < len(marks(ax, "_threshold"))) == (
        "are labelled" in words(figure)
    )


def test_points_at_levels_are_jittered_the_same_way_each_time_and_coloured_by_row():
    curve = make.with_points(make.levels())
    curve = replace(curve, colouring=Colouring("same", "nominal", curve.points.x))
    first, second = (make.effects(curve, method="dependence").plot() for _ in range(2))
    points = first.axes[0].findobj(PathCollection)[0]
    x = points.get_offsets()[:, 0]
    np.testing.assert_array_equal(
        x, second.axes[0].findobj(PathCollection)[0].get_offsets()[:, 0]
    )
    assert len(set(x)) == 300
    assert (
        len(set(zip(x.round(), map(to_rgb, points.get_facecolors()), strict=True))) == 3
    )
    assert tick_names(first.axes[1].yaxis) == ["blue", "green", "red"]


def test_a_comparison_aligns_levels_by_label():
    series = {
        "ALE": make.effects(make.levels("abc")),
        "_PDP": make.effects(make.levels("cab"), method="pdp"),
    }
    figure = Comparison(make.ORIGIN, series, "method", {"colour": 0.32}).plot()
    ax = figure.axes[0]
    assert legend(figure) == ["ALE", "_PDP"]
    assert tick_names(ax.xaxis) == ["a", "b", "c"]
    np.testing.assert_allclose(marks(ax, "_PDP")[0].get_ydata(), [0.05, 1.1, -1])
    assert "PDP extrapolation: 32%" in words(figure)


def test_an_overlay_draws_features_that_only_some_models_have():
    figure = overlay(
        {
            "one": make.effects(make.number()),
            "two": make.effects(make.number(), make.dates()),
        }
    ).plot()
    assert [len(marks(ax, "one")) + len(marks(ax, "two")) for ax in figure.axes] == [
        2,
        1,
    ]


def test_regions_are_drawn_with_the_overall_curve():
    parts = (
        Region("day = 0", 0.3, make.number()),
        Region("day = 1", 0.7, make.number(shape=np.sin)),
    )
    figure = Regions(make.ORIGIN, make.number(), parts, 0.8).plot()
    assert legend(figure) == [
        "all rows",
        "day = 0 (30% of rows)",
        "day = 1 (70% of rows)",
    ]
    assert "No subgroup" in words(Regions(make.ORIGIN, make.number(), (), 0).plot())


def test_the_rug_of_a_flag_shows_which_value_is_commoner():
    curve = replace(make.number(), distribution=make.spread([20] * 75 + [80] * 25))
    (rug,) = marks(make.effects(curve).plot().axes[0], "_distribution")
    heights = [segment[1, 1] for segment in rug.get_segments()]
    assert heights[0] / heights[-1] == pytest.approx(3, rel=0.05)
