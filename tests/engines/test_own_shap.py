"""CatBoost's own SHAP values, where its trees cannot be read."""

from dataclasses import replace

import catboost
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import effectscope as es
from effectscope.engines import ShapleyRequest
from effectscope.models import adapt
from effectscope.models.libraries.catboost import trees
from effectscope.models.libraries.catboost.export import export
from effectscope.models.libraries.catboost.frames import with_categories
from tests import naive
from tests.engines.checks import assert_sums, cat, classes, close, margin_of, mixed

X, y = mixed()
REGRESSOR = cat(cat_features=["colour"]).fit(X, y)


def own_values(model, X, **special):
    pool = catboost.Pool(X, **special)
    return model.get_feature_importance(pool, type="ShapValues")[..., :-1]


def test_target_statistics_get_catboosts_values():
    found = es.Explainer(REGRESSOR, X).shap()
    assert found.definition == "path"
    close(found.values, own_values(REGRESSOR, X, cat_features=["colour"]))
    assert_sums(found, REGRESSOR.predict(X))


def test_catboost_is_asked_once_for_all_rows_and_with_its_own_threads(monkeypatch):
    calls = []

    def own(self, pool, **options):
        calls.append((pool.num_row(), options))
        return catboost.CatBoost.get_feature_importance(self, pool, **options)

    monkeypatch.setattr(catboost.CatBoostRegressor, "get_feature_importance", own)
    many = pd.concat([X] * (70_000 // len(X)), ignore_index=True)
    explainer = es.Explainer(REGRESSOR, many)
    explainer.shap()
    explainer.importance(method="shap")
    assert calls == [(len(many), {"type": "ShapValues"})]


def test_target_statistics_are_found_without_exporting_every_tree(monkeypatch):
    strong = y + 100 * X["a"].fillna(0)  # the first trees split on nothing else
    model = catboost.CatBoostRegressor(
        iterations=60, learning_rate=0.5, verbose=0, allow_writing_files=False
    )
    model.fit(X, strong, cat_features=["colour"])
    exported = []

    def counted(estimator):
        exported.append(estimator.tree_count_)
        return export(estimator)

    monkeypatch.setattr(trees, "export", counted)
    assert "target statistics" in es.Explainer(model, X).shap().notes[0]
    assert exported == [3]


@pytest.mark.parametrize(("count", "output"), [(2, 0), (2, 1), (3, 2), (3, None)])
def test_the_values_of_a_class_sum_to_its_margin(count, output):
    model = cat("Classifier", cat_features=["colour"]).fit(X, classes(y, count))
    found = es.Explainer(model, X, output=output).shap()
    margins = margin_of(model)(X)
    if count == 2:
        margins = np.c_[-margins, margins]
    assert found.definition == "path"
    assert_sums(found, margins if output is None else margins[:, output])


def test_text_features():
    texts = X.assign(colour="a " + X["colour"].astype(str) + " thing")
    model = cat("Classifier", text_features=["colour"]).fit(texts, classes(y))
    found = es.Explainer(model, texts).shap()
    close(found.values, own_values(model, texts, text_features=["colour"]))


def test_after_steps_the_values_go_to_the_inputs():
    reverse = FunctionTransformer(lambda X: X[["b", "colour", "a"]])
    model = make_pipeline(reverse, cat(cat_features=["colour"])).fit(X, y)
    expected = own_values(model[-1], reverse.transform(X), cat_features=["colour"])
    close(es.Explainer(model, X).shap().values, expected[:, ::-1])


def test_a_background_is_answered_from_predictions():
    found = es.Explainer(REGRESSOR, X).shap(X[:3], background=X[10:20])
    worth = naive.interventional_worth(REGRESSOR.predict, X[:3], X[10:20])
    close(found.values, naive.shapley(worth, 3))


def test_values_that_do_not_sum_to_the_margin_are_refused():
    study = es.Explainer(REGRESSOR, X)._study()
    model = study.engine.model
    doubled = replace(model, own_shap=lambda X: 2 * model.own_shap(X))
    request = ShapleyRequest(study.table.players(), 3)
    with pytest.raises(ValueError, match="do not sum"):
        replace(study.engine, model=doubled).shapley(study.table, request)


@pytest.mark.parametrize("dtype", [object, "string", "int64", "Int64", "category"])
def test_long_tables_go_to_catboost_as_categories_with_the_same_answers(dtype):
    X, y = mixed(2500, levels=[7, -3, 10**12, 0, 55])
    labels = X["colour"].astype("int64")
    X["colour"] = labels.astype(str if dtype is object else dtype).astype(dtype)
    model = cat(cat_features=["colour"], iterations=20).fit(X, y)
    assert with_categories(model, X)["colour"].dtype == "category"
    assert X["colour"].dtype == dtype
    np.testing.assert_array_equal(adapt(model).response(X), model.predict(X))


def test_a_gap_among_catboosts_labels_is_still_refused():
    X, y = mixed(2500)
    X["colour"] = X["colour"].astype("string")
    model = cat(cat_features=["colour"]).fit(X, y)
    X.loc[9, "colour"] = None
    with pytest.raises((catboost.CatBoostError, TypeError)):
        model.predict(X)
    with pytest.raises(catboost.CatBoostError):
        adapt(model).response(X)
