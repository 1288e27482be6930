import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import preprocessing as steps
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline, make_union

import effectscope as es
from effectscope.engines.pipeline import PipelineEngine
from tests import naive
from tests.engines.checks import (
    assert_curves,
    assert_falls_back,
    assert_read,
    assert_sums,
    cat,
    classes,
    close,
    lgb,
    margin_of,
    mixed,
    numbers,
    xgb,
)


def by_column(numeric, labels, **options):
    return make_column_transformer(
        (labels, ["colour"]), (numeric, ["b", "a"]), **options
    )


def imputed(*later):
    return make_pipeline(SimpleImputer(add_indicator=True), *later)


def forest():
    return RandomForestRegressor(4, max_depth=5, random_state=0)


def dense(**options):
    return steps.OneHotEncoder(sparse_output=False, **options)


def table():
    X, y = mixed(missing=True)
    return X.astype({"colour": "str"}), y


def transforms_once(explainer):
    return isinstance(explainer._study().engine, PipelineEngine)


COLUMN_WISE = {
    "one hot": lambda: by_column(imputed(steps.StandardScaler()), dense(drop="first")),
    "sparse": lambda: by_column(
        imputed(steps.MaxAbsScaler()), steps.OneHotEncoder(), sparse_threshold=1
    ),
    "pandas": lambda: by_column(imputed(steps.RobustScaler()), dense()).set_output(
        transform="pandas"
    ),
    "polars": lambda: by_column(imputed(steps.MinMaxScaler()), dense()).set_output(
        transform="polars"
    ),
    "infrequent": lambda: by_column(
        imputed(steps.PowerTransformer()), dense(max_categories=3)
    ),
    "ordinal": lambda: by_column(
        imputed(steps.QuantileTransformer(n_quantiles=9)),
        steps.OrdinalEncoder(encoded_missing_value=-1),
    ),
    "target": lambda: by_column(
        imputed(steps.SplineTransformer()), steps.TargetEncoder()
    ),
    "bins": lambda: by_column(
        imputed(steps.KBinsDiscretizer(3, strategy="uniform")), dense()
    ),
    "union": lambda: by_column(
        make_union(imputed(steps.FunctionTransformer(np.exp)), MissingIndicator()),
        dense(),
    ),
    "imputed labels": lambda: by_column(
        imputed(steps.Binarizer()),
        make_pipeline(SimpleImputer(strategy="most_frequent"), dense()),
    ),
    "remainder": lambda: make_column_transformer(
        (dense(), [1]), (imputed(), [0]), remainder="passthrough"
    ),
    "dropped": lambda: make_column_transformer(
        (dense(), ["colour"]), ("passthrough", ["b"]), (imputed(), [])
    ),
    "selected": lambda: make_pipeline(
        by_column(imputed(), dense()), "passthrough", SelectKBest(f_regression, k=3)
    ),
    "own function": lambda: make_column_transformer(
        (steps.FunctionTransformer(lambda a: np.c_[a.isna(), a.fillna(0) ** 2]), ["a"]),
        (dense(), ["colour"]),
    ),
}


@pytest.mark.parametrize("name", COLUMN_WISE)
def test_column_wise_steps_keep_a_tree_model_on_the_tree_engine(name):
    X, y = table()
    model = make_pipeline(COLUMN_WISE[name](), forest()).fit(X, y)
    assert assert_read(model, X).features == ["a", "colour", "b"]


@pytest.mark.parametrize("name", ["one hot", "sparse", "pandas", "dropped"])
def test_column_wise_steps_transform_once_for_any_model(name):
    X, y = table()
    model = make_pipeline(COLUMN_WISE[name](), LogisticRegression()).fit(X, classes(y))
    assert transforms_once(assert_curves(model, X, engine="predict", scale="response"))
    assert_sums(es.Explainer(model, X).shap(X[:5]), model.decision_function(X[:5]))


@pytest.mark.parametrize("make", [xgb, lgb, cat])
@pytest.mark.parametrize("name", ["sparse", "pandas"])
def test_boosters_at_the_end(make, name):
    X, y = table()
    model = make_pipeline(COLUMN_WISE[name](), make("Classifier")).fit(X, classes(y, 3))
    assert_read(model, X, lambda X: margin_of(model[-1])(model[0].transform(X)))


@pytest.mark.parametrize(
    "last",
    [xgb(), lgb(), HistGradientBoostingRegressor(max_iter=5)],
    ids=lambda m: type(m).__name__,
)
def test_categories_pass_through_to_a_native_model(last):
    X, y = mixed(missing=True)
    first = by_column(steps.StandardScaler(), "passthrough").set_output(
        transform="pandas"
    )
    assert_read(make_pipeline(first, last).fit(X, y), X)


def test_shap_credits_the_input_columns():
    X, y = table()
    model = make_pipeline(COLUMN_WISE["sparse"](), forest()).fit(X, y)
    attributions = es.Explainer(model, X).shap(X[:8], background=X[20:40])
    assert attributions.engine == "trees"
    close(
        attributions.values,
        naive.shapley(naive.interventional_worth(model.predict, X[:8], X[20:40]), 3),
    )


def test_a_dropped_column_has_no_effect_in_any_method():
    X, y = table()
    model = make_pipeline(COLUMN_WISE["dropped"](), forest()).fit(X, y)
    explainer = es.Explainer(model, X, y)
    close(
        explainer.pdp("a", grid=3, bands=es.Bootstrap(20))["a"].effect,
        np.full(3, model.predict(X).mean()),
    )
    close(explainer.ale("a", bins=2)["a"].effect, np.zeros(3), scale=1)
    assert not explainer.shap(interactions=True).interactions[:, 0].any()
    assert explainer.importance().top(3)[-1] == "a"
    assert set(explainer.interactions(rows=30).top(1)[0]) == {"colour", "b"}


def test_nested_pipelines_searches_and_frozen_steps():
    X, y = table()
    inner = GridSearchCV(
        make_pipeline(steps.StandardScaler(), forest()),
        {"standardscaler__with_std": [True]},
        cv=2,
    )
    model = Pipeline(
        [
            ("first", FrozenEstimator(COLUMN_WISE["one hot"]().fit(X))),
            ("skip", None),
            ("inner", inner),
        ]
    )
    assert_read(model.fit(X, y), X)
    assert_read(make_pipeline(forest()).fit(X[["a", "b"]], y), X[["a", "b"]])


def test_arrays_polars_frames_and_documents():
    X, y = table()
    matrix = X[["a", "b"]].assign(empty=np.nan).to_numpy()[:, ::-1]
    with pytest.warns(UserWarning, match="Skipping"):
        assert_read(
            make_pipeline(imputed(), forest()).fit(matrix, y),
            matrix,
            features=["x1", "x2"],
        )
    frame = pl.from_pandas(X.dropna())
    assert_read(
        make_pipeline(COLUMN_WISE["one hot"](), forest()).fit(frame, y[: len(frame)]),
        frame,
    )
    X["colour"] = "very " + X["colour"].fillna("plain")
    words = make_column_transformer(
        (CountVectorizer(), "colour"), (imputed(), ["a", "b"])
    )
    assert_read(make_pipeline(words, forest()).fit(X, y), X)


@pytest.mark.parametrize(
    "step",
    [
        PCA(2),
        steps.PolynomialFeatures(),
        steps.Normalizer(),
    ],
    ids=lambda step: type(step).__name__,
)
def test_steps_that_mix_all_columns_go_through_predict(step):
    X, y = numbers()
    assert not transforms_once(
        assert_falls_back(
            make_pipeline(step, forest()).fit(X, y), X, "mix all of the columns"
        )
    )
    assert not transforms_once(
        assert_curves(make_pipeline(step, Ridge()).fit(X, y), X, engine="predict")
    )


def test_a_pipeline_with_its_own_predict_is_asked_itself():
    class Doubled(Pipeline):
        def predict(self, X):
            return 2 * super().predict(X)

    X, y = numbers()
    assert_falls_back(
        Doubled([("scale", steps.StandardScaler()), ("trees", forest())]).fit(X, y),
        X,
        "subclass",
    )


@pytest.mark.filterwarnings("error")
def test_the_check_shows_an_encoder_no_value_that_the_table_lacks():
    X, y = numbers()
    encoder = make_column_transformer(
        (dense(drop="first", handle_unknown="ignore"), ["b"])
    )
    assert_read(make_pipeline(encoder, xgb()).fit(X.astype(float), y), X.astype(float))


@pytest.mark.parametrize("imputed", [False, True])
def test_numbers_that_an_encoder_gets_are_levels(imputed):
    X, y = numbers()
    X["zip"] = 1000 + 7 * (np.arange(len(X)) % 60) ** 2
    encoder = (
        make_pipeline(SimpleImputer(strategy="most_frequent"), dense())
        if imputed
        else dense()
    )
    model = make_pipeline(
        make_column_transformer((encoder, ["zip"]), remainder="passthrough"), forest()
    ).fit(X, y)
    effects = es.Explainer(model, X).pdp(["zip", "b"])
    assert (effects["zip"].kind, effects["b"].kind) == ("nominal", "number")
    close(
        effects["zip"].effect, naive.pdp(model.predict, X, "zip", np.unique(X["zip"]))
    )


def test_an_encoder_gets_the_missing_value_that_it_was_fitted_on():
    X, y = table()
    labels = [
        None if pd.isna(label) else label for label in mixed(missing=True)[0].colour
    ]
    X["colour"] = pd.Series(labels, dtype=object)
    model = make_pipeline(COLUMN_WISE["one hot"](), forest()).fit(X, y)
    curve = es.Explainer(model, X).pdp("colour")["colour"]
    close(curve.missing, naive.pdp(model.predict, X, "colour", [None])[0])
