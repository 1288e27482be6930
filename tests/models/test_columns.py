"""What a column is, learned from what a model records or how it answers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import (
    BaggingRegressor,
    HistGradientBoostingRegressor,
    StackingRegressor,
    VotingRegressor,
)
from sklearn.feature_selection import RFE
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    SplineTransformer,
    StandardScaler,
)
from sklearn.tree import DecisionTreeRegressor

import effectscope as es
from tests.engines.checks import lgb, xgb

ROWS = 600


def towns(step=7):
    """`city` holds 60 codes, `step` apart. `rooms` and `age` are true numbers."""
    rng = np.random.default_rng(0)
    city = rng.permutation(np.arange(ROWS) % 60)
    rooms = rng.integers(1, 7, ROWS)
    X = pd.DataFrame(
        {"age": rng.normal(size=ROWS), "city": step * city, "rooms": rooms}
    )
    return X, X["age"] + rooms + 3 * rng.normal(size=60)[city]


def levels_of(model, X):
    curves = es.Explainer(model, X, n_jobs=1).pdp(grid=3).curves
    return [curve.feature for curve in curves if curve.kind == "nominal"]


def assert_equals_a_loop(curve, predict, X):
    loop = [np.mean(predict(X.assign(**{curve.feature: x}))) for x in curve.x]
    np.testing.assert_allclose(curve.effect, loop, rtol=1e-5, atol=1e-6)


def on_city(step, rest="passthrough"):
    return make_column_transformer((step, ["city"]), remainder=rest)


def one_hot():
    return OneHotEncoder(handle_unknown="ignore", sparse_output=False)


def library(name):
    return pytest.importorskip(name, exc_type=ImportError)


def encoded():
    return make_pipeline(on_city(one_hot()), Ridge())


def as_text(X):
    return X.astype(str)


TAKE_CITY_AS_LEVELS = {
    "category_encoders": lambda: make_pipeline(
        library("category_encoders").TargetEncoder(cols=["city"]), Ridge()
    ),
    "category_encoders, hashing": lambda: make_pipeline(
        library("category_encoders").HashingEncoder(cols=["city"], max_process=1),
        Ridge(),
    ),
    "feature-engine": lambda: make_pipeline(
        library("feature_engine.encoding").MeanEncoder(["city"], ignore_format=True),
        Ridge(),
    ),
    "skrub": lambda: make_pipeline(
        library("skrub").ApplyToCols(one_hot(), cols=["city"]), Ridge()
    ),
    "imputed first": lambda: make_pipeline(
        SimpleImputer().set_output(transform="pandas"), on_city(one_hot()), Ridge()
    ),
    "scaled first": lambda: make_pipeline(
        on_city(make_pipeline(StandardScaler(), one_hot())), Ridge()
    ),
    "made text": lambda: make_pipeline(
        on_city(make_pipeline(FunctionTransformer(as_text), one_hot())), Ridge()
    ),
    "also a number": lambda: make_pipeline(
        make_union(on_city(one_hot(), "drop"), StandardScaler()), Ridge()
    ),
    "native, after a step": lambda: make_pipeline(
        on_city("passthrough"),
        HistGradientBoostingRegressor(max_iter=3, categorical_features=[0]),
    ),
    "transformed target": lambda: TransformedTargetRegressor(encoded()),
    "voting": lambda: VotingRegressor([("a", encoded()), ("b", Ridge())]),
    "stacking": lambda: StackingRegressor([("a", encoded()), ("b", Ridge())], cv=2),
}


@pytest.mark.parametrize("name", TAKE_CITY_AS_LEVELS)
def test_only_the_encoded_column_is_levels(name):
    X, y = towns()
    model = TAKE_CITY_AS_LEVELS[name]().fit(X, y)
    assert levels_of(model, X) == ["city"]


def test_levels_are_found_after_a_resampler_inside_a_wrapper():
    X, y = towns()
    sampler = library("imblearn.under_sampling").RandomUnderSampler(random_state=0)
    steps = sampler, on_city(one_hot()), LogisticRegression()
    pipeline = library("imblearn.pipeline").make_pipeline(*steps)
    model = CalibratedClassifierCV(pipeline, cv=2).fit(X, y > 4)
    assert levels_of(model, X) == ["city"]


@pytest.mark.parametrize("step", [1, 7, 0.5])
def test_a_formulas_codes_are_levels(step):
    X, y = towns(step)
    formula = "y ~ C(city) + bs(rooms, df=4) + age"
    model = library("statsmodels.formula.api").ols(formula, X.assign(y=y)).fit()
    assert levels_of(model, X) == ["city"]
    curve = es.Explainer(model, X[:100]).pdp("city")["city"]
    assert sorted(curve.x) == sorted(X["city"][:100].unique())
    assert_equals_a_loop(curve, model.predict, X[:100])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("unknown", [np.nan, 0.0])
def test_a_function_that_looks_codes_up(convert, unknown):
    X, _ = towns()
    prices = {city: 2 + np.sin(city) for city in X["city"]}

    def function(rows):
        price = [prices.get(city, unknown) for city in rows["city"]]
        return np.sqrt(rows["rooms"].to_numpy() - 1) + price

    assert levels_of(function, convert(X)) == ["city"]


def test_levels_are_found_in_a_dask_table():
    X, y = towns()
    model = TAKE_CITY_AS_LEVELS["scaled first"]().fit(X, y)
    assert levels_of(model, library("dask.dataframe").from_pandas(X, 2)) == ["city"]


def test_categorical_naive_bayes_takes_levels():
    X, y = towns()
    X = X[["city", "rooms"]]
    assert levels_of(CategoricalNB().fit(X, y > 4), X) == ["city", "rooms"]


def test_bagging_gives_each_member_its_own_columns():
    X, y = towns()
    member = make_pipeline(make_column_transformer((one_hot(), [0])), Ridge())
    X = X[["city", "rooms"]]
    model = BaggingRegressor(member, 1, max_features=1, random_state=0).fit(X, y)
    assert levels_of(model, X) == [X.columns[model.estimators_features_[0][0]]]


TAKE_NUMBERS = {
    "bins": lambda: make_pipeline(KBinsDiscretizer(5, strategy="uniform"), Ridge()),
    "splines": lambda: make_pipeline(SplineTransformer(6, degree=1), Ridge()),
    "xgboost": lambda: make_pipeline(StandardScaler(), xgb()),
    "lightgbm": lambda: make_pipeline(SimpleImputer(), lgb()),
    "a deep tree": lambda: make_pipeline(SimpleImputer(), DecisionTreeRegressor()),
}


@pytest.mark.parametrize("name", TAKE_NUMBERS)
def test_steps_and_curves_are_not_levels(name):
    X, y = towns()
    X["flag"] = (y > 4).astype(int)
    assert levels_of(TAKE_NUMBERS[name]().fit(X, y), X) == []


@pytest.mark.parametrize(
    "shape",
    [np.floor, np.ceil, np.sqrt, lambda x: x == 3, lambda x: np.cos(np.pi * x)],
)
def test_functions_of_whole_numbers_are_not_levels(shape):
    X, _ = towns()
    assert levels_of(lambda rows: 1.0 * shape(rows["rooms"]), X) == []


@pytest.mark.parametrize("make", [Ridge, xgb, lgb])
def test_the_search_for_levels_costs_two_calls_however_wide_the_table(make):
    rng = np.random.default_rng(0)
    counts = rng.poisson(0.5, size=(300, 100))
    model = make().fit(counts, counts[:, :20].sum(axis=1))

    def calls_for(X):
        calls = []
        es.Explainer(lambda rows: calls.append(1) or model.predict(rows), X)
        return len(calls)

    assert calls_for(counts) == calls_for(rng.normal(size=counts.shape)) + 2


MARKED = {
    "xgboost": lambda: xgb(missing=-999),
    "in a wrapper": lambda: TransformedTargetRegressor(xgb(missing=-999)),
    "after a step": lambda: make_pipeline(on_city("passthrough"), xgb(missing=-999)),
    "an imputer": lambda: make_pipeline(SimpleImputer(missing_values=-999), Ridge()),
}


@pytest.mark.parametrize("name", MARKED)
@pytest.mark.parametrize("feature", ["age", "rooms"])
def test_a_missing_marker_is_the_missing_point(name, feature):
    X, y = towns()
    X.loc[::5, feature] = -999
    model = MARKED[name]().fit(X, y)
    curve = es.Explainer(model, X).pdp(feature, grid=5)[feature]
    assert curve.x.min() > -5
    assert curve.when_missing.count == ROWS / 5
    marked = model.predict(X.assign(**{feature: -999})).mean()
    assert curve.missing == pytest.approx(marked, rel=1e-5)
    assert_equals_a_loop(curve, model.predict, X)


def test_a_missing_marker_in_a_sparse_table():
    X, y = towns()
    X.loc[::5, "age"] = -999
    X = sparse.csr_matrix(X.to_numpy())
    curve = es.Explainer(xgb(missing=-999).fit(X, y), X).pdp(0)["x0"]
    assert curve.x.min() > -5
    assert curve.when_missing.count == ROWS / 5


@pytest.mark.parametrize(
    "wrap",
    [
        TransformedTargetRegressor,
        lambda model: VotingRegressor([("only", model)]),
        lambda model: RFE(model, n_features_to_select=2),
        lambda model: TransformedTargetRegressor(make_pipeline(model)),
    ],
)
def test_lightgbm_in_a_wrapper_takes_names_with_spaces(wrap):
    X, y = towns()
    X = X.rename(columns={"age": "body mass"})
    model = wrap(lgb()).fit(X, y)
    curve = es.Explainer(model, X.iloc[:, ::-1]).pdp("body mass", grid=4)["body mass"]
    assert_equals_a_loop(curve, model.predict, X)


def test_a_wrapper_of_ones_own_may_change_the_columns_first():
    class Rounding:
        def __init__(self, X, y):
            self.inner = make_pipeline(one_hot(), Ridge()).fit(X // 2, y)
            self.n_features_in_ = X.shape[1]
            self.best = self

        def predict(self, X):
            return self.inner.predict(X // 2)

    X, y = towns(1)
    assert levels_of(Rounding(X, y), X) == []


def test_lightgbm_in_a_wrapper_keeps_its_categories():
    X, y = towns()
    model = TransformedTargetRegressor(lgb()).fit(X, y, categorical_feature=["city"])
    assert levels_of(model, X) == ["city"]


@pytest.mark.parametrize("wrapped", [False, True])
def test_columns_that_are_dropped_may_be_absent(wrapped):
    X, y = towns()
    columns = make_column_transformer((one_hot(), ["city"]), ("passthrough", [3]))
    model = make_pipeline(columns, DecisionTreeRegressor(max_depth=4))
    model = TransformedTargetRegressor(model) if wrapped else model
    model.fit(X.assign(id="a")[["id", "age", "city", "rooms"]], y)

    X = X[["rooms", "city"]]
    effects = es.Explainer(model, X).pdp()
    assert [curve.kind for curve in effects.curves] == ["number", "nominal"]
    assert effects.engine == "trees"
    assert_equals_a_loop(effects["rooms"], model.predict, X)
    with pytest.raises(ValueError, match=r"model needs: 'rooms'\.$"):
        es.Explainer(model, X[["city"]])
