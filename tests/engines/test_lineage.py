"""Steps of any library, and steps that mix columns only for rare rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import effectscope as es
from tests import naive
from tests.engines.checks import (
    assert_curves,
    assert_falls_back,
    assert_read,
    assert_sums,
    classes,
    close,
    lgb,
    margin_of,
    mixed,
    numbers,
)


def mixed_features(model, X):
    return es.Explainer(model, X)._study().engine.lineage.mixed


def category_encoders():
    return [pytest.importorskip("category_encoders").CatBoostEncoder()]


def feature_engine():
    encoding = pytest.importorskip("feature_engine.encoding")
    imputation = pytest.importorskip("feature_engine.imputation")
    return [
        imputation.AddMissingIndicator(),
        imputation.MeanMedianImputer(),
        encoding.OneHotEncoder(),
    ]


def skrub():
    return [pytest.importorskip("skrub").TableVectorizer()]


def own_function():
    return [FunctionTransformer(lambda X: X.assign(colour=X["colour"].str.len()))]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "steps", [category_encoders, feature_engine, skrub, own_function]
)
def test_any_librarys_steps_stay_on_the_tree_engine(steps):
    X, y = mixed(missing=True)
    X["colour"] = X["colour"].astype(object).fillna("plain").astype(object)
    assert_read(make_pipeline(*steps(), lgb()).fit(X, y), X)


def test_a_resampler_is_passed_over():
    pipeline = pytest.importorskip("imblearn.pipeline", exc_type=ImportError)
    sampler = pytest.importorskip("imblearn.over_sampling").SMOTE(random_state=0)
    X, y = numbers()
    model = pipeline.make_pipeline(StandardScaler(), sampler, lgb("Classifier"))
    model.fit(X, y > np.quantile(y, 0.7))
    assert_read(model, X, lambda X: margin_of(model[-1])(model[0].transform(X)))


def with_ratio(X):
    return X.assign(ratio=X["a"] / (X["b"] + 4))


@pytest.mark.parametrize("final", [lgb, Ridge])
def test_a_ratio_mixes_its_two_columns_only(final):
    X, y = numbers()
    model = make_pipeline(FunctionTransformer(with_ratio), final()).fit(X, y)
    assert mixed_features(model, X) == ("a", "b")
    engine = "trees" if final is lgb else "predict"
    assert_curves(model, X, engine=engine, features=["c", "a", "b"])
    explainer = assert_curves(model, X, engine=engine)

    found = explainer.shap(X[:4], background=X[20:30])
    worth = naive.interventional_worth(model.predict, X[:4], X[20:30])
    close(found.values, naive.shapley(worth, 3))
    assert any("'a' and 'b'" in note for note in found.notes)


def test_mixed_columns_on_the_response_scale_with_weights():
    X, y = numbers()
    first = make_column_transformer((PCA(1), ["a", "c"]), remainder="passthrough")
    model = make_pipeline(first, lgb("Classifier")).fit(X, classes(y, 3))
    assert_curves(model, X, weights=1 + np.arange(len(X)) % 3)


def rare_table(rows=10_000):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["a", "b", "c", "d"])
    X["site"] = rng.integers(40, size=rows).astype(str)
    X["ward"] = rng.integers(30, size=rows).astype(str)
    X.loc[17, "site"] = "rare"
    X.loc[4321, "ward"] = "rare"
    X.loc[777, "b"] = np.nan
    X.loc[555, "c"] = 0.123456
    X.loc[555, "d"] = -0.654321
    return X


RARE = {
    "level": (lambda X: X["site"] == "rare", {"site"}),
    "tail": (lambda X: X["c"] > 3.4, {"c"}),
    "gap": (lambda X: X["b"].isna(), {"b"}),
    "one row": (lambda X: (X["c"] == 0.123456) & (X["d"] == -0.654321), {"c", "d"}),
    "levels in no row": (
        lambda X: (X["site"] == "rare") & (X["ward"] == "rare"),
        {"site", "ward"},
    ),
    "gap and level": (lambda X: X["b"].isna() & (X["ward"] == "rare"), {"b", "ward"}),
}


def shifted_where(condition, X):
    """A line after a step that adds 100 to `a` where the condition holds."""

    def step(X):
        return np.c_[X["a"] + 100 * condition(X), X["d"]]

    return make_pipeline(FunctionTransformer(step), Ridge()).fit(X, X["a"] + X["d"])


@pytest.mark.parametrize("name", RARE)
def test_a_dependence_on_rare_values_is_found(name):
    condition, inputs = RARE[name]
    X = rare_table()
    assert set(mixed_features(shifted_where(condition, X), X)) == {"a", *inputs}


def test_a_grid_past_the_table_that_mixes_columns_is_answered_row_by_row():
    X = rare_table(5000)[["a", "c", "d"]]
    model = shifted_where(lambda X: X["c"] > 50, X)
    assert mixed_features(model, X) == ()
    curve = es.Explainer(model, X).pdp("c", grid={"c": [0, 60]})["c"]
    close(curve.effect, naive.pdp(model.predict, X, "c", [0, 60]))
    assert np.ptp(curve.effect) > 90


def test_shap_refuses_new_rows_that_mix_columns():
    X = rare_table(5000)[["a", "c", "d"]]
    explainer = es.Explainer(shifted_where(lambda X: X["c"] > 50, X), X)
    with pytest.raises(ValueError, match="wrong feature"):
        explainer.shap(X[:1].assign(c=60.0))


def test_shap_of_a_row_does_not_depend_on_the_levels_that_x_lacks():
    X, y = mixed()
    X = X.astype({"colour": str})
    encoder = make_column_transformer(
        (OneHotEncoder(), ["colour"]), remainder="passthrough"
    )
    model = make_pipeline(encoder, lgb()).fit(X, y)
    is_red = (X["colour"] == "red").to_numpy()
    expected = es.Explainer(model, X).shap().values
    of_reds = es.Explainer(model, X[is_red])
    close(of_reds.shap().values, expected[is_red])
    close(of_reds.shap(X[~is_red]).values, expected[~is_red])


def test_a_constant_column_without_a_name_takes_a_background():
    X, y = numbers(missing=True)
    step = FunctionTransformer(lambda X: np.c_[X.fillna(0), X["a"].isna()])
    model = make_pipeline(step, lgb()).fit(X, y + 5 * X["a"].isna())
    complete = X.dropna()[:50]
    found = es.Explainer(model, complete).shap()
    assert (found.engine, found.definition) == ("trees", "interventional")
    assert_sums(found, model.predict(complete))


def test_a_step_that_reads_the_index_gives_the_models_curves():
    X, y = numbers()
    X.index = pd.date_range("2020-01-01", periods=len(X))
    step = FunctionTransformer(lambda X: X.assign(day=X.index.day))
    model = make_pipeline(step, lgb()).fit(X, y + X.index.day.to_numpy())
    assert_falls_back(model, X, "not clear which inputs")


def test_the_engine_can_be_sent_to_a_worker():
    X, y = numbers()
    model = make_pipeline(FunctionTransformer(with_ratio), lgb()).fit(X, y)
    study = es.Explainer(model, X)._study()
    copy = pickle.loads(pickle.dumps(study.engine))
    close(copy.predict(study.table)[:, 0], model.predict(X))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.sets(st.integers(0, 4), min_size=1, max_size=2), min_size=1))
def test_the_mixed_features_are_those_that_meet_in_a_product(products):
    X = np.random.default_rng(0).normal(size=(40, 6))

    def step(X):
        return np.column_stack([X[:, list(p)].prod(axis=1) for p in products])

    model = make_pipeline(FunctionTransformer(step), Ridge()).fit(X, X.sum(axis=1))
    meeting = set().union(*(p for p in products if len(p) > 1))
    assert set(mixed_features(model, X)) == {f"x{j}" for j in meeting}


def test_a_wide_table_is_traced_by_halves():
    X = np.random.default_rng(0).normal(size=(30, 600))
    step = FunctionTransformer(lambda X: np.c_[X[:, ::-1], X[:, 7] * X[:, 500]])
    model = make_pipeline(step, Ridge()).fit(X, X[:, 0])
    lineage = es.Explainer(model, X)._study().engine.lineage
    assert lineage.mixed == ("x7", "x500")
    assert np.array_equal(lineage.origins[:600], lineage.groups[::-1])
