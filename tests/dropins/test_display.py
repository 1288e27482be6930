import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn import inspection
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

import effectscope as es


def drawn(display):
    """The labels, lines and bars of every panel."""
    panels = [ax for ax in np.ravel(display.axes_) if ax is not None]
    lines = [line.get_xydata().ravel() for ax in panels for line in ax.lines]
    bars = [bar.get_height() for ax in panels for bar in ax.patches]
    means = [
        result.average.ravel() for result in display.pd_results if "average" in result
    ]
    return [(ax.get_xlabel(), ax.get_ylabel()) for ax in panels], np.concatenate(
        [*lines, bars, *means]
    )


def assert_draws_the_same(model, X, features, **options):
    options |= {"grid_resolution": 5, "random_state": 0, "method": "brute"}
    ours = es.PartialDependenceDisplay.from_estimator(model, X, features, **options)
    theirs = inspection.PartialDependenceDisplay.from_estimator(
        model, X, features, **options
    )
    assert isinstance(ours, inspection.PartialDependenceDisplay)
    assert (ours.features, set(ours.deciles)) == (theirs.features, set(theirs.deciles))
    for place, deciles in theirs.deciles.items():
        np.testing.assert_allclose(ours.deciles[place], deciles)
    assert drawn(ours)[0] == drawn(theirs)[0]
    np.testing.assert_allclose(drawn(ours)[1], drawn(theirs)[1], atol=1e-9)


@pytest.fixture(scope="module")
def forest(X, y):
    return RandomForestRegressor(3, random_state=0).fit(X, y)


@pytest.mark.parametrize(
    ("features", "options"),
    [
        (["a", 1, ("a", "b")], {"n_cols": 2, "sample_weight": np.arange(100)}),
        (("a", "b"), {"kind": "both", "centered": True, "subsample": 0.1}),
        (
            ["a", "b", ["a", "b"]],
            {"kind": ["individual", "both", "average"], "subsample": 7},
        ),
        (["c", "a"], {"categorical_features": ["c"]}),
        ([0], {"custom_values": {0: [-1, 0, 3]}}),
    ],
)
def test_the_figure_is_scikit_learns(forest, X, features, options):
    assert_draws_the_same(forest, X, features, **options)


def test_a_pair_of_categories(X, y):
    X = X.assign(b=X.b.round())
    assert_draws_the_same(
        LinearRegression().fit(X, y), X, [("b", "c")], categorical_features=["b", "c"]
    )


def test_target_picks_a_class(X, y):
    model = LogisticRegression().fit(
        X, pd.qcut(y, 3, labels=["low", "mid", "high"]).astype(str)
    )
    assert_draws_the_same(model, X, ["a"], target="low")
    with pytest.raises(ValueError, match="target"):
        es.PartialDependenceDisplay.from_estimator(model, X, ["a"])


def test_target_picks_an_output_and_names_label_an_array(X, y):
    model = LinearRegression().fit(X.to_numpy(), np.column_stack([y, -y]))
    assert_draws_the_same(
        model, X.to_numpy(), ["q", 0], feature_names=np.array(["p", "q", "r"]), target=1
    )


def test_two_models_share_the_users_axes(forest, X, y):
    _, axes = pyplot.subplots(1, 2)
    for model, colour in ((forest, "red"), (LinearRegression().fit(X, y), "blue")):
        es.PartialDependenceDisplay.from_estimator(
            model, X, ["a", "b"], ax=axes, line_kw={"color": colour}
        )
    assert [[line.get_color() for line in ax.lines] for ax in axes] == [
        ["red", "blue"]
    ] * 2


@pytest.mark.parametrize(
    ("features", "options", "message"),
    [
        ([("a", "b", "c")], {}, "pair"),
        ([("a", "b")], {"kind": "both"}, "ICE"),
        (["c"], {"kind": "both", "categorical_features": ["c"]}, "ICE"),
        ([("a", "c")], {"categorical_features": ["c"]}, "Explainer.pdp"),
        (["a"], {"kind": ["both", "both"]}, "kind"),
        (["a"], {"subsample": 0}, "subsample"),
        (["a"], {"ax": [None, None]}, "axes"),
    ],
)
def test_what_the_display_cannot_draw_is_refused(forest, X, features, options, message):
    with pytest.raises(ValueError, match=message):
        es.PartialDependenceDisplay.from_estimator(forest, X, features, **options)
    assert not pyplot.get_fignums()
