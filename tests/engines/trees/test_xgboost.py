import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from scipy import sparse
from scipy.special import expit, softmax

import effectscope as es
from tests.engines.checks import (
    assert_curves,
    assert_falls_back,
    assert_read,
    assert_sums,
    classes,
    close,
    margin_of,
    mixed,
    numbers,
    xgb,
)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"objective": "count:poisson"},
        {"objective": "reg:gamma"},
        {"objective": "reg:tweedie"},
        {"objective": "survival:cox"},
        {"objective": "reg:squaredlogerror"},
        {"objective": "reg:absoluteerror"},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.8},
        {"objective": lambda y, margin: (margin - y, np.ones_like(y))},
        {"booster": "dart", "rate_drop": 0.5},
        {"num_parallel_tree": 3, "subsample": 0.6},
        {
            "tree_method": "exact",
            "gamma": 3,
            "max_depth": 6,
            "enable_categorical": False,
        },
        {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 9},
        {"missing": 0},
        {"base_score": 3},
    ],
    ids=lambda settings: "-".join(str(value)[:17] for value in settings.values()),
)
def test_regressors(settings):
    X, y = numbers(missing=True)
    assert_read(xgb(**settings).fit(X, y), X)


def test_a_missing_marker_that_float32_rounds():
    X, y = numbers(missing=True)
    X = X.fillna(-999.9)
    assert_read(xgb(missing=np.float64(-999.9)).fit(X, y), X)


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("kind", ["Classifier", "RFClassifier"])
def test_classifiers(kind, count):
    X, y = numbers(missing=True)
    assert_read(xgb(kind).fit(X, classes(y, count)), X)


def test_objectives_that_predict_no_probabilities():
    X, y = numbers()
    raw = xgb("Classifier", objective="binary:logitraw").fit(X, classes(y))
    assert_read(raw, X, function=lambda X: expit(raw.predict(X, output_margin=True)))
    hinge = xgb("Classifier", objective="binary:hinge").fit(X, classes(y))
    assert (
        assert_read(hinge, X, function=margin_of(hinge)).provenance.unit
        == "decision function"
    )
    labels = xgboost.train(
        {"objective": "multi:softmax", "num_class": 3},
        xgboost.DMatrix(X, classes(y, 3)),
        2,
    )
    assert_read(labels, X, function=lambda X: softmax(margin_of(labels)(X), axis=1))


def test_shares_and_ranks():
    X, y = numbers()
    assert_read(xgb(objective="reg:logistic").fit(X, y / y.max()), X)
    assert_read(xgb("Ranker").fit(X, classes(y, 3), qid=np.arange(len(X)) // 20), X)


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_several_outputs(strategy):
    X, y = numbers(missing=True)
    model = xgb(multi_strategy=strategy).fit(X, np.c_[y, -y * y])
    assert_read(model, X)
    assert_curves(model, X, lambda X: model.predict(X)[:, 1], output=1)
    assert_read(xgb("Classifier", multi_strategy=strategy).fit(X, classes(y, 3)), X)
    labels = np.c_[classes(y), X["b"] > 0, X["c"] == 0]
    assert_read(xgb("Classifier", multi_strategy=strategy).fit(X, labels), X)


@pytest.mark.parametrize("settings", [{}, {"booster": "dart", "rate_drop": 0.1}])
def test_a_wrapper_stops_at_the_best_round_and_its_booster_does_not(settings):
    X, y = mixed()
    model = xgb(n_estimators=60, learning_rate=0.9, early_stopping_rounds=3, **settings)
    model.fit(X[:120], y[:120], eval_set=[(X[120:], y[120:])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    X["colour"] = X["colour"].cat.reorder_categories(sorted(X["colour"].cat.categories))
    assert_read(model, X)
    assert_read(model.get_booster(), X)


@pytest.mark.parametrize("ending", ["json", "ubj"])
def test_models_from_files(tmp_path, ending):
    X, y = mixed(missing=True)
    xgb("Classifier").fit(X, classes(y)).save_model(
        path := tmp_path / f"model.{ending}"
    )
    wrapper = xgboost.XGBClassifier()
    wrapper.load_model(path)
    assert_read(wrapper, X)
    assert assert_read(xgboost.Booster(model_file=path), X).outputs == [1]


@pytest.mark.parametrize(
    "levels", [("red", "blue", "teal", "amber", "grey"), (30, 10, 20, 7), range(70)]
)
@pytest.mark.parametrize("one_hot", [1, 100])
def test_native_categories(levels, one_hot):
    X, y = mixed(missing=True, levels=levels)
    model = xgb(max_cat_to_onehot=one_hot).fit(X, y)
    assert_read(
        model, X.assign(colour=X["colour"].cat.set_categories(list(levels)[:0:-1]))
    )


def test_an_unseen_level_is_refused_only_where_a_row_has_it():
    X, y = mixed()
    model = xgb().fit(X, y)
    unused = es.Explainer(
        model, X.assign(colour=X["colour"].cat.add_categories("new"))
    ).shap()
    assert_sums(unused, model.predict(X), 1e-5)
    unseen = X.assign(colour=X["colour"].cat.rename_categories({"red": "new"}))
    with pytest.raises(ValueError, match="not in the training set"):
        es.Explainer(model, X).shap(unseen)


def test_codes_in_an_array():
    X, y = mixed()
    codes = X.assign(colour=X["colour"].cat.codes).to_numpy()
    assert_read(xgb(feature_types=["q", "c", "q"]).fit(codes, y), codes)
    assert_read(xgb().fit(X, y), codes)


def test_polars_categories():
    X, y = mixed()
    colours = pl.Series(
        X["colour"].tolist(), dtype=pl.Enum(X["colour"].cat.categories.tolist())
    )
    X = pl.DataFrame({"a": X["a"].to_numpy(), "colour": colours})
    assert_read(xgb().fit(X, y), X)


def test_labels_that_are_not_ascii():
    X, y = mixed(levels=("红", "蓝", "vert é", "grey"))
    model = xgb().fit(X, y)
    assert_read(model, X)


def test_linear_boosters_and_sorted_quantiles_go_through_predict():
    X, y = numbers()
    assert_falls_back(
        xgboost.XGBRegressor(booster="gblinear", n_estimators=5, n_jobs=1).fit(X, y),
        X,
        "linear",
    )
    assert_falls_back(
        xgb(objective="reg:quantileerror", quantile_alpha=[0.4, 0.5]).fit(X, y),
        X,
        "reorders",
    )


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array])
def test_absent_entries_stay_missing(kind):
    X, y = numbers()
    matrix = kind(X.to_numpy())
    model = xgb().fit(matrix, y)
    assert_sums(es.Explainer(model, matrix).shap(), model.predict(matrix), 1e-5)
    assert np.abs(model.predict(matrix) - model.predict(X.to_numpy())).max() > 0.1
    actual, expected = (
        es.Explainer(model, given).pdp()
        for given in (matrix, X.where(X != 0).to_numpy())
    )
    assert actual.engine == "trees"
    assert actual["x2"].missing is not None
    pd.testing.assert_frame_equal(actual.to_frame(), expected.to_frame())


def test_sparse_dummies_are_switched_off_by_absence():
    X, y = mixed()
    dense = pd.get_dummies(X[["a", "colour"]], dtype=float).to_numpy()
    model = xgb().fit(sparse.csr_matrix(dense), y)
    curve = es.Explainer(
        model, sparse.csr_matrix(dense), one_hot={"colour": range(1, 6)}
    ).pdp()["colour"]
    filled = (
        sparse.csr_matrix(np.c_[dense[:, 0], np.tile(ones, (len(X), 1))])
        for ones in np.eye(5)
    )
    close(curve.effect, [model.predict(matrix).mean() for matrix in filled], 1e-5)
