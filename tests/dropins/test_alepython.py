import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.collections import LineCollection
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression

import effectscope as es


def product(X):
    return X.a * (1 + X.b) + X.c


def has_line(ax, x, y):
    wanted = np.column_stack([x, y])
    return any(
        line.get_xydata().shape == wanted.shape
        and np.allclose(line.get_xydata(), wanted)
        for line in ax.lines
    )


def bundles(ax):
    return [
        len(own.get_segments())
        for own in ax.collections
        if isinstance(own, LineCollection)
    ]


@pytest.mark.parametrize("features", ["a", ["a"], ("a",), np.array(["a"])])
def test_the_line_is_ale_centred_on_the_bins_middles(X, y, features):
    model = LinearRegression().fit(X, y)
    curve = es.Explainer(model, X).ale("a", bins=10)["a"]
    middles = (curve.x[1:] + curve.x[:-1]) / 2
    line = model.coef_[0] * (curve.x - np.average(middles, weights=curve.counts))
    assert has_line(es.ale_plot(model, X, features), curve.x, line)


def test_a_classifiers_pair_is_of_probabilities(X, y):
    def mesh(model):
        ax = es.ale_plot(model, X, ["a", "b"], bins=3)
        arrays = [own.get_array() for own in [*ax.collections, *ax.images]]
        return next(own for own in arrays if own is not None)

    model = LogisticRegression().fit(X, y > y.median())
    expected = mesh(lambda T: model.predict_proba(T)[:, 1])
    assert np.ptp(expected) > 0.01
    np.testing.assert_allclose(mesh(model), expected, atol=1e-9)


def test_several_classes_with_gaps_and_lines(X, y):
    model = HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=5)
    X = X.assign(a=X.a.mask(X.b > 1))
    model.fit(X, np.digitize(y, y.quantile([0.3, 0.6])))
    assert 5 in bundles(es.ale_plot(model, X, "a", monte_carlo=True, monte_carlo_rep=5))


def test_the_figure_is_shown_once(X, monkeypatch):
    shown = []
    monkeypatch.setattr(pyplot, "show", lambda: shown.append(pyplot.get_fignums()))
    ax = es.ale_plot(None, X, "a", predictor=product)
    assert shown == [[ax.figure.number]]


def test_monte_carlo_draws_a_line_for_each_replicate(X):
    ax = es.ale_plot(
        None, X, "a", 5, True, product, monte_carlo_rep=17, monte_carlo_ratio=0.6
    )
    assert 17 in bundles(ax)


def test_the_rug_goes_above_its_limit(X):
    def marks(limit):
        return len(es.ale_plot(product, X, "a", rugplot_lim=limit).get_children())

    assert marks(None) == marks(100) > marks(99)


def test_a_pair_takes_a_count_for_each_feature(X):
    ax = es.ale_plot(product, X, ["a", "b"], bins=[2, 3], monte_carlo=True)
    (dots,) = (own for own in ax.collections if own.get_label() == "_distribution")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")
    assert [len(set(side)) for side in np.asarray(dots.get_offsets()).T] == [2, 3]


def test_classes_are_levels_in_the_order_given(X):
    ax = es.ale_plot(product, X, "c", features_classes=[2, 0, 1])
    assert [float(label.get_text()) for label in ax.get_xticklabels()] == [2, 0, 1]


@pytest.mark.parametrize(
    ("model", "features", "options", "message"),
    [
        (None, "a", {}, "predictor"),
        (product, ["a", "b", "c"], {}, "one feature or two"),
        (product, "a", {"bins": [3, 4]}, "bins"),
        (product, ["a", "c"], {"features_classes": [0, 1]}, "features_classes"),
    ],
)
def test_bad_arguments_are_named(X, model, features, options, message):
    with pytest.raises(ValueError, match=message):
        es.ale_plot(model, X, features, **options)
