from itertools import permutations

import numpy as np
import pytest
import shap
from matplotlib import pyplot
from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor

import effectscope as es
from tests.known import close, normal_table


def by_every_order(function, row, background):
    names, gains = list(row.index), []
    for order in permutations(names):
        worth = [
            function(background.assign(**row[list(order[:k])])).mean()
            for k in range(len(names) + 1)
        ]
        gains.append(np.diff(worth)[[order.index(name) for name in names]])
    return np.mean(gains, axis=0)


def cubic(T):
    return (T.a * T.b * T.c + np.abs(T.a)).to_numpy()


def test_few_features_are_enumerated_exactly():
    X = normal_table(30)
    result = es.Explainer(cubic, X).shap(X[:3], interactions=True)
    close(result.values, [by_every_order(cubic, X.iloc[k], X) for k in range(3)])
    close(result.interactions.sum(axis=2), result.values)
    assert (result.definition, result.errors, result.notes) == (
        "interventional",
        None,
        (),
    )


def test_a_products_interaction_has_its_closed_form():
    X = normal_table(40)
    joint = (
        es.Explainer(lambda T: T.a * T.b + T.c, X).shap(interactions=True).interactions
    )
    close(
        joint[:, 0, 1],
        (X.a * X.b - X.a * X.b.mean() - X.b * X.a.mean() + (X.a * X.b).mean()) / 2,
    )
    close(joint[:, 0, 2], 0)


def test_many_features_are_estimated_within_their_errors():
    X = normal_table(20, "abcdefghijkl")
    result = es.Explainer(lambda T: cubic(T) + T.k * T.l, X).shap()
    exact = es.Explainer(cubic, X[list("abc")]).shap().values
    close(result.base + result.values.sum(axis=1), cubic(X) + X.k * X.l)
    assert (
        np.mean(
            np.abs(result.values[:, :3] - exact) <= 3 * result.errors[:, :3] + 1e-12
        )
        > 0.9
    )
    close(result.errors[:, 3:7], 0)
    close(result.values[:, 3:7], 0)
    assert "orders" in result.notes[0]


def test_a_probability_of_boosted_trees_is_explained_on_its_own_scale():
    X = normal_table(60)
    model = GradientBoostingClassifier(n_estimators=8).fit(X, X.a * X.b > 0)
    result = es.Explainer(model, X, scale="response").shap(X[:1])
    close(
        result.values[0],
        by_every_order(lambda T: model.predict_proba(T)[:, 1], X.iloc[0], X),
    )
    assert (result.scale, result.engine) == ("response", "trees")


def test_every_background_row_counts():
    X = normal_table(1000)
    model = RandomForestRegressor(3, random_state=0).fit(X, cubic(X))
    result = es.Explainer(model, X).shap(X[:2], background=X)
    close(result.base, model.predict(X).mean())
    close(result.values[1], by_every_order(model.predict, X.iloc[1], X))
    close(es.Explainer(cubic, X).shap(X[:2]).base, cubic(X).mean())


def test_paths_with_more_features_than_are_grouped():
    X = np.eye(25)
    model = RandomForestRegressor(1, bootstrap=False).fit(
        X, 3.0 ** -np.arange(25) * (-1) ** np.arange(25) + 2.0 ** -np.arange(25)
    )
    assert model.estimators_[0].get_depth() > 18
    result = es.Explainer(model, X).shap(background=X[::3])
    close(
        result.values,
        shap.TreeExplainer(model, X[::3]).shap_values(X, check_additivity=False),
        1e-6,
    )
    close(result.base + result.values.sum(axis=1), model.predict(X))


def test_interactions_with_a_background_are_real_or_refused():
    X = normal_table(80, "abcdefghijkl")
    few, many = (
        es.Explainer(RandomForestRegressor(3, random_state=0).fit(T, X.a * X.b), T)
        for T in (X[list("abc")], X)
    )
    result = few.shap(X[:5], background=X[:20], interactions=True)
    close(result.interactions.sum(axis=2), few.shap(X[:5], background=X[:20]).values)
    assert np.abs(result.interactions[:, 0, 1]).max() > 0.01
    with pytest.raises(ValueError, match="without a background"):
        many.shap(background=X, interactions=True)


def test_curves_of_other_models_keep_to_a_budget_and_say_so():
    X, calls = normal_table(60_000, "abcd"), []
    effects = es.Explainer(
        lambda T: calls.append(len(T)) or 2 * T.a + T.b, X
    ).dependence("a")
    assert sum(calls) < 5_200_000
    assert any("budget" in note for note in effects.notes)
    assert effects.thresholds().threshold.item() == pytest.approx(0, abs=0.03)


def test_shaps_own_plots_accept_the_values():
    X = normal_table(50).assign(c=["u", "v"] * 25)
    explanation = es.Explainer(lambda T: T.a + (T.c == "u"), X).shap().to_shap()
    close(explanation[:, "c"].values, [0.5, -0.5] * 25)
    for plot, part in [
        ("beeswarm", explanation),
        ("bar", explanation),
        ("waterfall", explanation[0]),
    ]:
        assert getattr(shap.plots, plot)(part, show=False).get_yticklabels()
        pyplot.close("all")
    assert shap.plots.scatter(explanation[:, "a"], show=False).collections
    pyplot.close("all")
