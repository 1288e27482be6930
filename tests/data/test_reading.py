import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge

import effectscope as es
from tests import naive
from tests.engines.checks import (
    assert_sums,
    cat,
    close,
    lgb,
    mixed,
    numbers,
    tolerance_of,
    xgb,
)


def shop():
    """A table, and a function that insists on its dtypes."""
    X = pd.DataFrame(
        {
            "price": np.float32([1.5, 2.5, 4, 8] * 5),
            "count": np.int16(range(20)),
            "member": [True, False] * 10,
            "colour": pd.Categorical(
                ["red", "blue", "teal", "red"] * 5, ["red", "teal", "blue"]
            ),
        }
    )

    def function(rows):
        assert list(map(str, rows.dtypes)) == list(map(str, X.dtypes))
        assert list(rows["colour"].cat.categories[:3]) == ["red", "teal", "blue"]
        return (
            rows["price"].astype(float) * rows["count"]
            + 3 * rows["member"] * rows["colour"].cat.codes
        )

    return X, function


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize(
    "model",
    [Ridge(), HistGradientBoostingRegressor(max_iter=3), xgb(), lgb(), cat()],
    ids=lambda m: type(m).__name__,
)
def test_columns_are_aligned_by_name(model, convert):
    X, y = numbers()
    X = X.rename(columns={"a": "a b"})
    if convert is pa.table and "CatBoost" in type(model).__name__:
        pytest.skip("CatBoost takes no arrow tables")
    model.fit(X, y)
    attributions = es.Explainer(
        model, convert(X.assign(extra="text").iloc[:, ::-1])
    ).shap()
    assert attributions.features == ["c", "b", "a b"]
    close(attributions.values[:, ::-1], es.Explainer(model, X).shap().values)
    assert_sums(attributions, model.predict(X), tolerance_of(model))
    with pytest.raises(ValueError, match="lacks columns that the model needs: 'b'"):
        es.Explainer(model, convert(X.drop(columns="b")))


def test_the_model_sees_every_level_in_grids_and_subsets():
    X, function = shop()
    rows = X[X["colour"] != "red"]
    curve = es.Explainer(function, rows).pdp("colour")["colour"]
    assert list(curve.x) == ["teal", "blue"]
    close(curve.effect, naive.pdp(function, rows, "colour", curve.x))
    trimmed = rows.assign(colour=rows["colour"].cat.remove_unused_categories())
    assert_sums(
        es.Explainer(function, X).shap(trimmed, background=trimmed[:1]), function(rows)
    )


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.iloc[:, ::-1].assign(extra=0),
        lambda X: X.astype(
            {"price": float, "count": float, "member": int, "colour": "str"}
        ),
        lambda X: X.assign(
            colour=X["colour"].cat.reorder_categories(["blue", "red", "teal"])
        ),
        lambda X: X.convert_dtypes(),
        lambda X: X.to_numpy(),
        lambda X: X.to_numpy().tolist(),
        pl.from_pandas,
        pa.table,
    ],
)
def test_new_rows_take_the_kind_and_dtypes_of_the_table(convert):
    X, function = shop()
    explainer = es.Explainer(function, X)
    attributions = explainer.shap(convert(X[:4]), background=convert(X[5:12]))
    close(
        attributions.values,
        naive.shapley(naive.interventional_worth(function, X[:4], X[5:12]), 4),
    )
    pd.testing.assert_frame_equal(
        explainer.lime(convert(X[:1])).to_frame(), explainer.lime(0).to_frame()
    )


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.from_pandas, np.array, sparse.csr_array]
)
def test_a_row_as_a_series_a_dict_or_an_array(convert):
    X = numbers()[0]
    given = convert(X.to_numpy() if convert is sparse.csr_array else X)
    explainer = es.Explainer(Ridge().fit(given, X["a"] + X["b"]), given)
    for row in X.iloc[3], X.iloc[3].to_dict(), X.to_numpy()[3]:
        pd.testing.assert_frame_equal(
            explainer.lime(row).to_frame(), explainer.lime(3).to_frame()
        )


def test_an_array_of_new_rows_is_in_the_users_order():
    X, y = numbers()
    model, given = lgb().fit(X, y), X[["b", "c", "a"]]
    assert_sums(es.Explainer(model, given).shap(given.to_numpy()), model.predict(X))


@pytest.mark.parametrize(
    "wrap", [lambda model: model, lambda model: model.predict], ids=["trees", "predict"]
)
def test_rows_and_background_may_each_bring_new_levels(wrap):
    X, y = mixed()
    model = lgb().fit(X, y)
    rows = X[:6].assign(colour=pd.Categorical(["teal", "new", None] * 2), b=0.5)
    background = X[6:12].assign(colour=pd.Categorical(["other", "blue"] * 3))
    explainer = es.Explainer(wrap(model), X[X["colour"] == "red"])
    attributions = explainer.shap(rows, background=background)
    assert attributions.base == pytest.approx(model.predict(background).mean())
    assert_sums(attributions, model.predict(rows))
    assert_sums(explainer.shap(rows), model.predict(rows))
    assert "colour = new" in set(explainer.lime(rows[1:2]).to_frame()["condition"])


def test_categorical_makes_levels_of_numbers():
    X = numbers()[0]
    for given, key, name in (
        (X, "b", "b"),
        (X.to_numpy(), 1, "x1"),
        (pl.from_pandas(X), "b", "b"),
    ):
        curve = es.Explainer(
            lambda X: np.asarray(X)[:, 1] ** 2, given, categorical=[key]
        ).pdp(key)[name]
        assert (curve.kind, list(curve.x)) == ("nominal", list(range(-3, 6)))
        close(curve.effect, np.arange(-3, 6) ** 2)


@pytest.mark.parametrize("dtype", [bool, "uint8", float, "boolean"])
@pytest.mark.parametrize(
    "wrap", [lambda model: model, lambda model: model.predict], ids=["trees", "predict"]
)
def test_dummies_are_one_feature_with_only_valid_patterns(wrap, dtype):
    raw, y = mixed()

    def encode(raw):
        return pd.get_dummies(raw, prefix="is", drop_first=True, dtype=dtype)

    X, model = encode(raw), lgb().fit(encode(raw), y)
    explainer = es.Explainer(wrap(model), X, one_hot={"colour": X.columns[2:]})
    curve = explainer.pdp()["colour"]
    assert explainer.features == ["a", "b", "colour"]
    assert list(curve.x) == ["is_blue", "is_teal", "is_amber", "is_grey", "(none)"]

    def predict(raw):
        return model.predict(encode(raw))

    close(
        curve.effect,
        naive.pdp(predict, raw, "colour", ["blue", "teal", "amber", "grey", "red"]),
    )
    expected = naive.shapley(naive.interventional_worth(predict, raw[:5], raw[5:20]), 3)
    close(explainer.shap(X[:5], background=X[5:20]).values, expected[:, [0, 2, 1]])


@pytest.mark.parametrize(
    ("X", "options", "error", "message"),
    [
        (pd.DataFrame({"a": []}), {}, ValueError, "X is empty"),
        (pl.DataFrame(), {}, ValueError, "X is empty"),
        (np.empty((3, 0)), {}, ValueError, "X is empty"),
        (sparse.csr_matrix((0, 2)), {}, ValueError, "X is empty"),
        (np.ones(3), {}, ValueError, "rows and columns"),
        ("rows.csv", {}, TypeError, "not str"),
        (pl.LazyFrame({"a": [1]}), {}, TypeError, "collect"),
        (
            pd.DataFrame([[1, 2]], columns=["a", "a"]),
            {},
            ValueError,
            "several columns named 'a'",
        ),
        (pd.DataFrame({"a": [[1], [2]]}), {}, TypeError, "'a' holds lists"),
        (pl.DataFrame({"a": [[1], [2, 3]]}), {}, TypeError, "'a' holds lists"),
        (
            pd.DataFrame({"age": [1]}),
            {"categorical": "Age"},
            ValueError,
            "Did you mean 'age'",
        ),
        (np.ones((2, 2)), {"one_hot": {"c": [0, 1]}}, ValueError, "several ones"),
        (np.eye(2) * 2, {"one_hot": {"c": [0, 1]}}, ValueError, "only 0 and 1"),
        (np.array([["a"]]), {"one_hot": {"c": [0]}}, ValueError, "only 0 and 1"),
        (np.eye(2), {"one_hot": {"c": [0], "d": [0]}}, ValueError, "each in one group"),
        (np.eye(2), {"one_hot": {"x1": [0]}}, ValueError, "already taken"),
    ],
)
def test_bad_tables(X, options, error, message):
    with pytest.raises(error, match=message):
        es.Explainer(lambda X: np.zeros(X.shape[0]), X, **options)


def test_bad_new_rows():
    X, function = shop()
    explainer = es.Explainer(function, X)
    with pytest.raises(ValueError, match="'price' of background must hold numbers"):
        explainer.shap(background=X.assign(price="dear"))
    with pytest.raises(ValueError, match="has 3 columns, but the model takes 4"):
        explainer.shap(np.ones((2, 3)))
    with pytest.raises(TypeError, match="is sparse"):
        explainer.shap(sparse.eye(4))
