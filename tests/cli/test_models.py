import textwrap

import joblib
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

UNFITTED = {
    "xgboost": lambda library: library.XGBClassifier(
        n_estimators=5, enable_categorical=True
    ),
    "lightgbm": lambda library: library.LGBMClassifier(n_estimators=5, verbose=-1),
    "catboost": lambda library: library.CatBoostClassifier(
        5, cat_features=["town"], silent=True, allow_writing_files=False
    ),
    "skops.io": lambda library: HistGradientBoostingClassifier(max_iter=5),
}


@pytest.mark.parametrize(
    ("package", "file"),
    [
        ("xgboost", "m.json"),
        ("xgboost", "m.ubj"),
        ("lightgbm", "m.txt"),
        ("catboost", "m.cbm"),
        ("skops.io", "m.skops"),
    ],
)
def test_a_model_of_categories_works_on_a_csvs_text(run, table, package, file):
    library = pytest.importorskip(package)
    # Neither the columns nor the levels are in the file's order.
    X = table[["town", "size"]].astype({"town": pd.CategoricalDtype(["York", "Bath"])})
    dear = table["price"] > 11.5
    model = UNFITTED[package](library).fit(X, dear.astype(int))
    library.dump(model, file) if package == "skops.io" else getattr(
        model, "booster_", model
    ).save_model(file)
    table.assign(price=dear.map({True: "yes", False: "no"}), unused="x").to_csv(
        "data.csv", index=False
    )
    run(
        f"pdp data.csv --target price --model {file} --features town "
        "--class yes -o a.csv"
    )
    for town, effect in pd.read_csv("a.csv")[["x", "effect"]].to_numpy():
        moved = X.assign(town=pd.Categorical([town] * len(X), dtype=X["town"].dtype))
        assert effect == pytest.approx(
            model.predict_proba(moved)[:, 1].mean(), abs=1e-5
        )


def test_a_pickle_is_loaded_only_when_trusted(run, table, monkeypatch):
    joblib.dump(
        HistGradientBoostingClassifier(max_iter=2).fit(table[["size"]], table["town"]),
        "m.bin",
    )
    line = "importance data.csv --target town --model m.bin"
    with monkeypatch.context() as patch:
        patch.delattr(joblib, "load")
        assert "--trust-pickle" in run(line, code=1).stderr
    assert "size" in run(f"{line} --trust-pickle").stdout
    assert "needs columns" in run(f"{line} --trust-pickle --drop size", code=1).stderr


def test_a_skops_file_of_unknown_types_needs_trust(run, table):
    pytest.importorskip("skops.io").dump(textwrap.dedent, "m.skops")
    assert (
        "could run code"
        in run("ale data.csv --target town --model m.skops", code=1).stderr
    )
