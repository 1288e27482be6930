from dataclasses import replace

import numpy as np
import pytest
from matplotlib.collections import QuadMesh
from matplotlib.contour import ContourSet

from tests.plots import records as make
from tests.plots.looking import marks, tick_names, words


def test_an_ale_surface_is_centred_on_zero_and_masks_its_empty_cells():
    ax = make.effects(make.surface()).plot().axes[0]
    (contours,) = ax.findobj(ContourSet)
    (cell,) = marks(ax, "_empty")[0].get_paths()
    assert contours.norm.vmin == -contours.norm.vmax
    assert cell.get_extents().bounds == (0, 0, 1.5, 1.5)


def test_dots_show_the_rows():
    (dots,) = marks(make.effects(make.surface()).plot().axes[0], "_distribution")
    assert len(dots.get_offsets()) == 11
    assert dots.get_offsets()[dots.get_sizes().argmax()].tolist() == [2.25, 2.25]


def test_hatching_covers_the_cells_whose_band_excludes_zero():
    surface = make.surface()
    figure = make.effects(surface).plot()
    centres = [
        cell.vertices[:4].mean(axis=0)
        for cell in marks(figure.axes[0], "_clear")[0].get_paths()
    ]
    expected = []
    for across, up in np.argwhere(surface.counts):
        corners = surface.effect[across : across + 2, up : up + 2]
        if abs(corners.mean()) > 0.25:
            expected.append([1.5 * across + 0.75, 1.5 * up + 0.75])
    assert expected
    np.testing.assert_allclose(centres, expected)
    assert "95% pointwise band" in words(figure)


@pytest.mark.parametrize(
    "kinds", [("nominal", "number"), ("number", "ordered"), ("nominal", "nominal")]
)
def test_a_side_with_levels_gives_a_heat_map(kinds):
    surface = make.surface(kinds)
    ax = make.effects(surface).plot(surface="heatmap").axes[0]
    assert ax.findobj(QuadMesh)[0].get_array().shape == surface.counts.T.shape
    assert tick_names(ax.yaxis if kinds[0] == "number" else ax.xaxis)[-1] == "missing"


def test_singles_and_pairs_mix_and_a_pair_has_a_panel_for_each_output():
    pair = replace(make.surface(), effect=np.ones((5, 4, 3)), lower=None, upper=None)
    figure = make.effects(
        make.three_outputs(make.number()), pair, provenance=make.CLASSES, method="pdp"
    ).plot()
    assert [ax.get_xlabel() for ax in figure.axes[:4]] == ["age", "u", "u", "u"]
    assert all(f"log-odds of class {name}" in words(figure) for name in "abc")


def test_values_hidden_under_empty_cells_do_not_stretch_the_colours():
    effect = make.surface().effect.copy()
    effect[0, 0] = 100
    (contours,) = (
        make.effects(replace(make.surface(), effect=effect))
        .plot()
        .axes[0]
        .findobj(ContourSet)
    )
    assert contours.norm.vmax == pytest.approx(0.6)
