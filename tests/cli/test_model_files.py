"""A saved model gives what its own library gives, or one line that names the file."""

import zipfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

from effectscope.cli.classes import check_order
from effectscope.cli.models import load_model

xgboost = pytest.importorskip("xgboost")
lightgbm = pytest.importorskip("lightgbm")
catboost = pytest.importorskip("catboost")

ON = "data.csv --target price --jobs 1"
QUIET = {"silent": True, "allow_writing_files": False, "thread_count": 1}


def assert_curve_is_of(predict, run, options):
    run(f"pdp {ON} --features size -o a.csv {options}")
    curve = pd.read_csv("a.csv")
    expected = predict(pd.DataFrame({"size": curve["x"]}))
    np.testing.assert_allclose(curve["effect"], expected, atol=1e-4)


def save_classifier(table, codes):
    model = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1)
    model.fit(table[["size"]], codes).booster_.save_model("m.txt")
    return model


def test_labels_in_the_wrong_order_stop_the_run_and_classes_sets_it(run, table):
    bad = table["price"] > 11
    model = save_classifier(table, bad.astype(int))
    table.assign(price=np.where(bad, "bad", "good")).to_csv("data.csv", index=False)
    message = run(f"pdp {ON} --model m.txt", code=1).stderr
    area = roc_auc_score(~bad, model.predict_proba(table[["size"]])[:, 1])
    assert f"AUC of {area:.2f}" in message
    assert "--classes good,bad" in message
    options = "--model m.txt --classes good,bad --class bad"
    assert_curve_is_of(lambda X: model.predict_proba(X)[:, 1], run, options)


def test_the_order_of_three_classes_is_found(run, table):
    grades = pd.qcut(table["size"], 3, ["low", "mid", "high"])
    model = save_classifier(table, grades.cat.codes)
    table.assign(price=grades).to_csv("data.csv", index=False)
    line = f"pdp {ON} --model m.txt"
    assert "--classes low,mid,high" in run(line, code=1).stderr
    assert "3 classes once each" in run(f"{line} --classes low,mid", code=1).stderr
    assert "target: high" in run(f"{line} --classes low,mid,top", code=1).stderr
    options = "--model m.txt --classes low,mid,high --class high"
    assert_curve_is_of(lambda X: model.predict_proba(X)[:, 2], run, options)


def test_a_target_of_shares_is_not_taken_for_labels(run, table):
    shares = table["size"] / 100
    model = xgboost.XGBRegressor(n_estimators=3, objective="binary:logistic", n_jobs=1)
    model.fit(table[["size"]], shares).get_booster().save_model("m.json")
    table.assign(price=shares).to_csv("data.csv", index=False)
    assert_curve_is_of(model.predict, run, "--model m.json")


def test_classes_apply_to_a_folder_too(run, table):
    pytest.importorskip("dask.dataframe")
    bad = table["price"] > 11
    save_classifier(table, bad.astype(int))
    Path("parts").mkdir()
    table.assign(price=np.where(bad, "bad", "good")).to_parquet("parts/0.parquet")
    options = "--target price --jobs 1 --model m.txt --classes good,bad"
    folder = run(f"pdp parts {options}").stdout
    assert folder == run(f"pdp parts/0.parquet {options}").stdout


@pytest.mark.parametrize(("rows", "classes"), [(20, 2), (200, 2), (100, 5)])
def test_a_model_without_skill_is_seldom_refused(rows, classes):
    rng = np.random.default_rng(0)
    refused = 0
    for _ in range(200):
        scores = rng.dirichlet(np.ones(classes), rows)
        try:
            check_order(list(range(classes)), rng.integers(classes, size=rows), scores)
        except ValueError:
            refused += 1
    assert refused <= 2


@pytest.mark.parametrize("file", ["m.json", "m.ubj"])
def test_an_early_stopped_file_stops_at_its_best_round(run, table, file):
    X, y = table[["size"]], table["price"]
    model = xgboost.XGBRegressor(early_stopping_rounds=20, n_jobs=1)
    model.fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])], verbose=False)
    model.save_model(file)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    assert_curve_is_of(model.predict, run, f"--model {file}")


@pytest.mark.parametrize("kind", ["cbm", "json"])
def test_a_classifier_with_focal_loss_gives_probabilities(run, table, kind):
    dear = (table["price"] > 11).astype(int)
    loss = "Focal:focal_alpha=0.3;focal_gamma=2"
    model = catboost.CatBoostClassifier(5, loss_function=loss, **QUIET)
    model.fit(table[["size"]], dear).save_model("m", format=kind)
    table.assign(price=dear).to_csv("data.csv", index=False)
    assert_curve_is_of(lambda X: model.predict_proba(X)[:, 1], run, "--model m")


def test_a_cut_off_file_is_named_in_one_line(run, table):
    X, y = table[["size"]], table["price"]
    lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, y), 3).save_model("m.txt")
    catboost.CatBoostRegressor(3, **QUIET).fit(X, y).save_model("m.cbm")
    joblib.dump(LinearRegression().fit(X, y), "m.joblib")
    for file in ("m.json", "m.ubj"):
        xgboost.XGBRegressor(n_estimators=3, n_jobs=1).fit(X, y).save_model(file)
    for file in ("m.txt", "m.cbm", "m.joblib", "m.json", "m.ubj"):
        whole = Path(file).read_bytes()
        for share in (0.1, 0.5, 0.9):
            Path(file).write_bytes(whole[: int(share * len(whole))])
            result = run(f"ale {ON} --model {file} --trust-pickle", code=1)
            assert len(result.stderr.splitlines()) == 1, (file, result.stderr)
            assert f"Cannot load {file}" in result.stderr


def test_a_lightgbm_file_that_lacks_a_tree_is_refused(table):
    save_classifier(table, table["price"] > 11)
    text = Path("m.txt").read_text()
    Path("m.txt").write_text(
        text[: text.index("Tree=1")] + text[text.index("Tree=2") :]
    )
    with pytest.raises(ValueError, match="trees are missing"):
        load_model(Path("m.txt"), trusted=False)


def test_a_json_or_zip_that_is_no_model_is_named(run, table):
    Path("m.json").write_text('{"name": "settings"}')
    with zipfile.ZipFile("m.zip", "w") as archive:
        archive.write("data.csv")
    for file in ("m.json", "m.zip"):
        (line,) = run(f"ale {ON} --model {file}", code=1).stderr.splitlines()
        assert f"{file} is not an XGBoost" in line


@pytest.mark.parametrize("file", ["m.joblib.gz", "m.pkl.xz", "m.bz2", "m.z"])
def test_a_compressed_pickle_is_read_once_trusted(table, file):
    model = LinearRegression().fit(table[["size"]], table["price"])
    joblib.dump(model, file)
    with pytest.raises(ValueError, match="--trust-pickle"):
        load_model(Path(file), trusted=False)
    assert load_model(Path(file), trusted=True).coef_ == model.coef_
