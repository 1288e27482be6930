import lightgbm
import numpy as np
import pytest
from scipy import sparse

import effectscope as es
from tests.engines.checks import (
    assert_falls_back,
    assert_read,
    assert_sums,
    classes,
    lgb,
    margin_of,
    mixed,
    numbers,
    toy,
)

FOREST = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"objective": "poisson"},
        {"objective": "gamma"},
        {"objective": "tweedie"},
        {"objective": "quantile"},
        {"reg_sqrt": True},
        {"objective": lambda y, margin: (margin - y, np.ones_like(y))},
        {"boosting_type": "dart", "drop_rate": 0.5, "skip_drop": 0},
        {"zero_as_missing": True},
        {"use_missing": False},
        FOREST,
        FOREST | {"objective": "poisson"},
    ],
    ids=lambda settings: "-".join(
        f"{name}={value}"[:20] for name, value in settings.items()
    ),
)
def test_regressors(settings):
    X, y = numbers(missing=True)
    assert_read(lgb(**settings).fit(X, y), X)


@pytest.mark.parametrize("objective", ["cross_entropy", "cross_entropy_lambda"])
def test_shares(objective):
    X, y = numbers()
    assert_read(lgb(objective=objective).fit(X, y / y.max()), X)


@pytest.mark.parametrize(
    ("count", "settings"),
    [
        (2, {}),
        (2, {"sigmoid": 0.7}),
        (2, FOREST),
        (3, {}),
        (3, FOREST),
        (3, {"objective": "multiclassova"}),
    ],
)
def test_classifiers(count, settings):
    X, y = numbers(missing=True)
    assert_read(
        lgb("Classifier", **settings).fit(
            X, np.array(["no", "yes", "maybe"])[classes(y, count)]
        ),
        X,
    )


def test_a_classifier_with_its_own_loss_has_only_a_margin():
    X, y = numbers()
    model = lgb(
        "Classifier", objective=lambda y, margin: (margin - y, np.ones_like(y))
    ).fit(X, classes(y))
    assert assert_read(model, X, function=margin_of(model)).scale == "link"


def test_early_stopping_and_boosters_from_files(tmp_path):
    X, y = mixed(missing=True)
    rows, held = lightgbm.Dataset(X[:120], y[:120]), lightgbm.Dataset(X[120:], y[120:])
    settings = {
        "learning_rate": 0.9,
        "verbose": -1,
        "min_data": 3,
        "early_stopping_round": 3,
        "n_jobs": 1,
    }
    booster = lightgbm.train(
        settings, rows, valid_sets=[held], keep_training_booster=True
    )
    assert booster.best_iteration < booster.current_iteration()
    assert_read(booster, X)
    booster.save_model(tmp_path / "model.txt")
    assert_read(lightgbm.Booster(model_file=tmp_path / "model.txt"), X)


def test_raw_classifiers():
    X, y = mixed()
    assert assert_read(lgb("Classifier").fit(X, classes(y)).booster_, X).outputs == [1]
    assert assert_read(lgb("Classifier").fit(X, classes(y, 3)).booster_, X).outputs == [
        0,
        1,
        2,
    ]


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    "levels", [("red", "blue", "teal", "amber", "grey"), (30, 10, 20, 7), range(70)]
)
def test_native_categories_with_other_levels(levels, ordered):
    X, y = mixed(missing=True, levels=levels, rows=400)
    X["colour"] = X["colour"].cat.as_ordered() if ordered else X["colour"]
    model = lgb(min_data_per_group=1, min_child_samples=2).fit(X, y)
    others = (
        X["colour"]
        .cat.set_categories(list(levels)[:0:-1])
        .cat.rename_categories({levels[1]: 99})
    )
    assert_read(model, X.assign(colour=others))


@pytest.mark.parametrize("settings", [{}, {"zero_as_missing": True}])
def test_codes_in_an_array(settings):
    X, y = mixed(missing=True)
    codes = X.assign(colour=X["colour"].cat.codes * 2).to_numpy()
    model = lgb(**settings).fit(codes, y, categorical_feature=[1])
    codes[:3, 1] = 1, 500, np.nan
    assert_read(model, codes)


def test_an_array_of_integers_is_rounded_to_float32_and_a_frame_is_not():
    X, y = numbers()
    X = X.assign(a=X["a"] * 4).astype(int) + 2**25
    model = lgb().fit(X, y)
    assert (model.predict(X) != model.predict(X.to_numpy())).any()
    assert_read(model, X)
    assert_read(model, X.to_numpy())


def test_sparse_rows():
    X, y = numbers()
    X = sparse.csr_matrix(X.to_numpy())
    assert_read(lgb().fit(X, y), X)


def test_linear_trees_go_through_predict():
    X, y = numbers()
    assert_falls_back(lgb(linear_tree=True).fit(X, y), X, "linear")


def test_a_forest_is_averaged():
    X, y = toy()
    model = lgb(n_estimators=10, **FOREST).fit(X, y)
    attributions = es.Explainer(model, X).shap()
    assert attributions.engine == "trees"
    assert attributions.base == pytest.approx(105, abs=0.5)
    assert_sums(attributions, model.predict(X))
