"""The model gets the kind of table and dtypes given. The user's own is left alone."""

from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import effectscope as es
from effectscope.data import ModelColumns, read_table
from effectscope.data.reading import read_like
from tests.engines.checks import (
    assert_read,
    assert_sums,
    close,
    numbers,
)

ROWS = 12
WHOLE = [5, 1, 300, 7, 2, 90] * 2
GAPS = [None, *WHOLE[1:]]
WORDS = ["b", "a", None, "ccc"] * 3
FLAGS = [True, False, None] * 4
DAYS = [None, *(date(2020, 1, 1) + timedelta(days) for days in WHOLE[1:])]
TIMES = pd.to_datetime(DAYS) + pd.Timedelta(hours=5)

PANDAS = {
    "float32": (pd.Series(GAPS, dtype="float32") / 7, "number"),
    "int16": (pd.Series(WHOLE, dtype="int16"), "number"),
    "uint64": (pd.Series(WHOLE, dtype="uint64"), "number"),
    "Int32": (pd.Series(GAPS, dtype="Int32"), "number"),
    "Float32": (pd.Series(GAPS, dtype="Float32") / 7, "number"),
    "arrow int": (pd.Series(GAPS, dtype="int64[pyarrow]"), "number"),
    "arrow float": (pd.Series(GAPS, dtype="double[pyarrow]"), "number"),
    "object int": (pd.Series(WHOLE, dtype=object), "number"),
    "sparse": (pd.Series(WHOLE, dtype=pd.SparseDtype(float, 5)), "number"),
    "object": (pd.Series(WORDS, dtype=object), "nominal"),
    "mixed": (pd.Series(["a", 1, 2.5] * 4, dtype=object), "nominal"),
    "str": (pd.Series(WORDS, dtype="str"), "nominal"),
    "string": (pd.Series(WORDS, dtype="string"), "nominal"),
    "arrow text": (pd.Series(WORDS, dtype=pd.ArrowDtype(pa.string())), "nominal"),
    "arrow dictionary": (
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array(WORDS).dictionary_encode())),
        "nominal",
    ),
    "category": (
        pd.Series(pd.Categorical(WORDS, ["ccc", "unused", "a", "b"])),
        "nominal",
    ),
    "ordered": (
        pd.Series(pd.Categorical(WORDS, ["ccc", "a", "b"], ordered=True)),
        "ordered",
    ),
    "intervals": (pd.Series(pd.cut(WHOLE, [0, 5, 500])), "ordered"),
    "bool": (pd.Series([True, False] * 6), "nominal"),
    "boolean": (pd.Series(FLAGS, dtype="boolean"), "nominal"),
    "object bool": (pd.Series(FLAGS, dtype=object), "nominal"),
    "arrow bool": (pd.Series(FLAGS, dtype="bool[pyarrow]"), "nominal"),
    "times": (pd.Series(TIMES.as_unit("ns")), "date"),
    "zoned": (pd.Series(TIMES.tz_localize("Asia/Tokyo")), "date"),
    "dates": (pd.Series(DAYS, dtype=object), "date"),
    "arrow dates": (pd.Series(DAYS, dtype="date32[pyarrow]"), "date"),
    "arrow zoned": (
        pd.Series(TIMES.tz_localize("Asia/Tokyo")).convert_dtypes(
            dtype_backend="pyarrow"
        ),
        "date",
    ),
    "durations": (pd.Series(pd.to_timedelta(GAPS, unit="h")), "ordered"),
    "periods": (pd.Series(TIMES.to_period("M")), "ordered"),
}
POLARS = {
    "float32": pl.Series(GAPS, dtype=pl.Float32),
    "nan": pl.Series(np.array(GAPS, float)),
    "int8": pl.Series([1, 2, 3] * 4, dtype=pl.Int8),
    "null int": pl.Series(GAPS, dtype=pl.UInt16),
    "decimal": pl.Series([Decimal(value) / 4 for value in WHOLE]),
    "text": pl.Series(WORDS),
    "category": pl.Series(WORDS, dtype=pl.Categorical),
    "enum": pl.Series(WORDS, dtype=pl.Enum(["ccc", "unused", "a", "b"])),
    "bool": pl.Series([True, False] * 6),
    "null bool": pl.Series(FLAGS),
    "dates": pl.Series(DAYS),
    "times": pl.Series(TIMES.as_unit("ns")),
    "zoned": pl.Series(TIMES.as_unit("ms")).dt.replace_time_zone("Asia/Tokyo"),
    "durations": pl.Series([timedelta(hours) for hours in WHOLE]),
}


def reversed_by_values(X):
    """The rows backwards, built from our floats onto a row without missing values."""
    table = read_table(X, ModelColumns())
    change = {j: table.column(j)[::-1] for j in range(len(table.columns))}
    return table.take(np.ones(len(table), int)).native(change)


def received(X, **options):
    """Every table that a model receives from the methods."""
    tables = []
    explainer = es.Explainer(
        lambda X: tables.append(X) or np.zeros(X.shape[0]), X, **options
    )
    tables.clear()  # the search for levels may try fractions in a column of integers
    for result in (
        explainer.ale(),
        explainer.pdp(grid=3),
        explainer.shap(X[:2], background=X[2:5]),
    ):
        assert len(result.to_frame())
    explainer.lime(X[:1])
    return tables


@pytest.mark.parametrize("name", PANDAS)
def test_pandas_columns(name):
    column, kind = PANDAS[name]
    X = pd.DataFrame({"x": column, "other": np.arange(ROWS) / 2})
    assert read_table(X, ModelColumns()).features[0].kind == kind
    again, expected = reversed_by_values(X), X[::-1].reset_index(drop=True)
    assert again.dtypes.equals(X.dtypes)
    pd.testing.assert_frame_equal(again.isna(), expected.isna())
    assert again.dropna().to_dict() == expected.dropna().to_dict()
    assert all(table.dtypes.equals(X.dtypes) for table in received(X))


@pytest.mark.parametrize("name", POLARS)
def test_polars_and_arrow_columns(name):
    X = pl.DataFrame({"x": POLARS[name], "other": np.arange(ROWS) / 2})
    assert reversed_by_values(X).equals(X.reverse())
    assert repr(pl.from_arrow(reversed_by_values(X.to_arrow())).rows()) == repr(
        X.reverse().rows()
    )
    for given in (X, X.to_arrow()):
        assert all(
            type(table) is type(given) and table.schema == given.schema
            for table in received(given)
        )


@pytest.mark.parametrize(
    "dtype", [np.int8, np.int64, np.float32, np.float64, bool, object, "U3"]
)
def test_numpy_arrays(dtype):
    X = (np.arange(2 * ROWS).reshape(ROWS, 2) % 7).astype(dtype)
    assert np.array_equal(reversed_by_values(X), X[::-1])
    assert all(
        type(table) is np.ndarray and table.dtype == X.dtype for table in received(X)
    )


def test_an_array_of_objects_keeps_its_numbers_and_labels():
    X = np.array([WHOLE, WORDS, np.arange(ROWS) / 2], object).T
    assert repr(reversed_by_values(X).tolist()) == repr(X[::-1].tolist())
    assert [
        feature.kind for feature in read_table(X.tolist(), ModelColumns()).features
    ] == [
        "number",
        "nominal",
        "number",
    ]


@pytest.mark.parametrize("dtype", [np.int32, np.float32, bool])
@pytest.mark.parametrize(
    "kind", [sparse.csr_matrix, sparse.csr_array, sparse.csc_matrix, sparse.lil_array]
)
def test_sparse_tables_stay_sparse(kind, dtype):
    X = kind((np.arange(2 * ROWS).reshape(ROWS, 2) % 3).astype(dtype))
    assert np.array_equal(reversed_by_values(X).toarray(), X.toarray()[::-1])
    assert all(type(table) is kind and table.dtype == dtype for table in received(X))


@pytest.mark.parametrize(
    "kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array]
)
def test_a_forest_on_sparse_rows(kind):
    X, y = numbers()
    model = RandomForestRegressor(3, max_depth=4).fit(X.to_numpy(), y)
    assert_read(model, kind(X.to_numpy()))


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(np.arange(ROWS)[::-1] * 3),
        pd.Index([0, 1] * 6),
        pd.Index(list("abcdefghijkk")),
        pd.date_range("2020", periods=ROWS),
        pd.MultiIndex.from_arrays([WHOLE, WORDS]),
    ],
)
def test_any_index(index):
    X = pd.DataFrame({"n": WHOLE, "word": pd.Series(WORDS, dtype=object)})
    plain, indexed = (
        es.Explainer(lambda X: X["n"] * (X["word"] == "a"), rows)
        for rows in (X, X.set_axis(index))
    )
    for method in ("ale", "pdp"):
        pd.testing.assert_frame_equal(
            getattr(indexed, method)().to_frame(), getattr(plain, method)().to_frame()
        )
    pd.testing.assert_frame_equal(
        indexed.shap().to_frame(),
        plain.shap().to_frame().set_axis(index.append(index)),  # once for each feature
    )


def test_times_are_shown_in_their_own_zone():
    X = pd.DataFrame({"x": PANDAS["zoned"][0]}).dropna()
    for given in (
        X,
        pl.from_pandas(X),
        pa.table(X.reset_index(drop=True)),
        X.convert_dtypes(dtype_backend="pyarrow"),
    ):
        curve = es.Explainer(lambda X: np.zeros(X.shape[0]), given).pdp()["x"]
        assert set(pd.DatetimeIndex(curve.x).hour) == {5}


def test_a_grid_between_integers_reaches_the_model_uncut():
    X = pd.DataFrame({"x0": WHOLE})
    for given in X, X.astype("Int64"), X.to_numpy(), pl.from_pandas(X), pa.table(X):
        explainer = es.Explainer(lambda X: np.asarray(X, dtype=float)[:, 0], given)
        close(explainer.pdp(grid={"x0": [0.5, 2]})["x0"].effect, [0.5, 2])


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, np.array, pl.DataFrame, sparse.csr_matrix]
)
def test_a_model_that_writes_to_its_input_changes_nothing(convert):
    def function(X):
        if isinstance(X, pl.DataFrame):
            X[0, 1] = X[0, 1] + 1
            return X[:, 0].to_numpy()
        if sparse.issparse(X):
            X.data *= 2
            return X.toarray()[:, 0] / 2
        X *= 2
        return np.asarray(X)[:, 0] / 2

    values = np.arange(2.0 * ROWS).reshape(ROWS, 2)
    X = convert(values.copy())
    explainer = es.Explainer(function, X)
    for _ in range(2):
        close(explainer.shap().values[:, 0], values[:, 0] - values[:, 0].mean())
        close(explainer.pdp(1, grid=2).to_frame()["effect"], [values[:, 0].mean()] * 2)
    assert np.array_equal(X.toarray() if sparse.issparse(X) else X, values)


@pytest.mark.parametrize(
    "wrap", [lambda step: step, lambda step: make_column_transformer((step, slice(1)))]
)
@pytest.mark.parametrize("dtype", [int, float])
def test_a_scaler_that_works_in_place_changes_nothing(wrap, dtype):
    X, y = numbers()
    X = X.astype({"b": dtype})
    model, before = (
        make_pipeline(wrap(StandardScaler(copy=False)), Ridge()).fit(X.copy(), y),
        X.copy(),
    )
    for given in (model, model.predict):
        assert_sums(es.Explainer(given, X).shap(), model.predict(X.copy()))
    pd.testing.assert_frame_equal(X, before)


def test_new_levels_reach_the_model_whole():
    words = np.array([["a"], ["b"]])
    assert read_like(
        np.array([["long"]]), read_table(words, ModelColumns()), "X"
    ).native().tolist() == [["long"]]
    enum = read_table(pl.DataFrame({"x": POLARS["enum"]}), ModelColumns())
    assert read_like(pl.DataFrame({"x": ["new"]}), enum, "X").native().rows() == [
        ("new",)
    ]
    small = read_table(
        pd.DataFrame({"x": np.int8([1, 2])}), ModelColumns(), categorical=["x"]
    )
    for level in (300, 2.5):
        assert read_like(pd.DataFrame({"x": [level]}), small, "X").native()[
            "x"
        ].tolist() == [level]
