"""Later edits of a table change no answer, and it is copied no more than it must be."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

import effectscope as es


def numbers():
    values = np.random.default_rng(0).normal(size=(60, 3))
    return values, values @ [3, 2, 1]


def frame(values):
    return pd.DataFrame(values, columns=list("abc"), copy=False)


def clear_polars(X, values):
    X[0, "a"] = 50.0
    X.replace_column(1, pl.Series("b", np.zeros(len(X))))


def rename(X, values):
    X.columns = list("cba")


EDITS = {
    "sorted": (frame, lambda X, values: X.sort_values("a", inplace=True)),
    "array behind a frame": (frame, lambda X, values: values.fill(1)),
    "dropped": (frame, lambda X, values: X.drop(columns="a", inplace=True)),
    "renamed": (frame, rename),
    "numpy": (np.asarray, lambda X, values: X.fill(1)),
    "csr": (sparse.csr_matrix, lambda X, values: X.data.fill(1)),
    "csc": (sparse.csc_array, lambda X, values: X.data.fill(1)),
    "polars": (
        lambda values: pl.DataFrame(values.tolist(), list("abc"), orient="row"),
        clear_polars,
    ),
}


@pytest.mark.filterwarnings("ignore:The inplace keyword")
@pytest.mark.parametrize(
    ("name", "sample"), [*((name, None) for name in EDITS), ("numpy", 40)]
)
def test_later_edits_change_no_answer(name, sample):
    make, edit = EDITS[name]

    def inputs():
        values, y = numbers()
        others = values[::-1].copy()
        X, train = make(values), make(others)
        weights = np.arange(1.0, 61)
        options = {"weights": weights, "train": (train, y[::-1]), "sample": sample}
        explainer = es.Explainer(Ridge().fit(X, y), X, y, n_jobs=1, **options)
        return explainer, [(X, values), (train, others)], [y, weights]

    def answers(explainer):
        refits = es.Bootstrap(20, refit=True)
        return [
            explainer.ale(0, bands=refits),
            explainer.importance(),
            explainer.lime(3),
        ]

    untouched, _, _ = inputs()
    explainer, tables, arrays = inputs()
    earlier = explainer.shap(tables[0][0], background=tables[1][0])
    before = earlier.to_frame().copy(), earlier.data.copy()
    for X, values in tables:
        edit(X, values)
    for array in arrays:
        array[:30] = 0

    for found, expected in zip(answers(explainer), answers(untouched), strict=True):
        pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())
    pd.testing.assert_frame_equal(earlier.to_frame(), before[0])
    pd.testing.assert_frame_equal(earlier.data, before[1])


@pytest.mark.parametrize("make", [frame, np.asarray, sparse.csr_matrix])
def test_training_rows_that_are_x_share_its_copy(make):
    values, y = numbers()
    X = make(values)
    study = es.Explainer(Ridge().fit(X, y), X, train=(X, y), sample=20)._study()
    assert study.training.table.source is study.table.source
    assert len(study.training.table) == len(y)


def test_a_read_only_file_is_not_copied(tmp_path):
    values, y = numbers()
    np.save(tmp_path / "X.npy", values)
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    table = es.Explainer(Ridge().fit(X, y), X, sample=20)._study().table
    assert np.shares_memory(table.source.data, X)


def test_lazy_values_outlast_edits_of_the_background():
    dd = pytest.importorskip("dask.dataframe")
    values, y = numbers()
    model = Ridge().fit(frame(values), y)
    X, others = dd.from_pandas(frame(values.copy()), 2), values[:9].copy()
    explainer = es.Explainer(lambda rows: model.predict(rows), X)
    lazy = explainer.shap(background=frame(others))
    expected = model.coef_ * (values - others.mean(axis=0))
    others.fill(1)
    X["a"] = 0.0
    np.testing.assert_allclose(lazy.values.compute(), expected, atol=1e-9)
    np.testing.assert_array_equal(lazy.data.compute(), values)
