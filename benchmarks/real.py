"""Every public method, on real tables and on models that nothing was tuned to.

    python -m benchmarks.real DATA [--models NAME ...] [--methods NAME ...]

DATA holds `adult.csv.gz`, `bike_hour.csv` and `california_housing.csv`. Each time
counts from `Explainer(...)`. Methods that fit the model again run only if named.
The first line is one prediction of the table, for scale.
"""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import effectscope as es
from benchmarks.peers import response
from benchmarks.timing import timed

_REPEATS = 0.3  # seconds of them, for each time


class Problem(NamedTuple):
    """`pair` is two features that matter, and `by` one with a few levels."""

    X: pd.DataFrame
    y: pd.Series
    pair: tuple[str, str]
    by: str


def adult(folder: Path) -> Problem:
    """Gaps, rare levels, and two amounts that are mostly zero."""
    X = pd.read_csv(folder / "adult.csv.gz")
    y = (X.pop("income") == ">50K").astype(int)
    text = X.columns.difference(X.select_dtypes("number").columns)
    X[text] = X[text].astype("category")
    return Problem(X, y, ("age", "hours-per-week"), "sex")


def bikes(folder: Path) -> Problem:
    """Counts, from features of few values."""
    rows = pd.read_csv(folder / "bike_hour.csv")
    X = rows.loc[:, "season":"windspeed"]
    return Problem(X, rows["cnt"], ("hr", "temp"), "workingday")


def housing(folder: Path) -> Problem:
    """Skewed and correlated numbers."""
    X = pd.read_csv(folder / "california_housing.csv")
    y = X.pop("median_house_value") / 1e5
    return Problem(X, y, ("longitude", "latitude"), "housing_median_age")


def _logistic(X: pd.DataFrame) -> Any:
    levels = list(X.select_dtypes("category"))
    one_hot = (OneHotEncoder(handle_unknown="ignore"), levels)
    steps = make_column_transformer(one_hot, remainder=StandardScaler())
    return make_pipeline(steps, LogisticRegression())


def _logged(X: pd.DataFrame) -> Any:
    trees = LGBMRegressor(n_estimators=400, num_leaves=48, verbose=-1)
    return TransformedTargetRegressor(trees, func=np.log, inverse_func=np.exp)


def _network(X: pd.DataFrame) -> Any:
    network = MLPRegressor(hidden_layer_sizes=(64, 32), max_iter=20, random_state=0)
    return make_pipeline(StandardScaler(), network)


MODELS: dict[str, tuple[Callable[[Path], Problem], Callable[[pd.DataFrame], Any]]] = {
    "xgboost": (adult, lambda _: XGBClassifier(enable_categorical=True)),
    "calibrated": (
        adult,
        lambda _: CalibratedClassifierCV(HistGradientBoostingClassifier(), cv=3),
    ),
    "logistic": (adult, _logistic),
    "log-lightgbm": (bikes, _logged),
    "catboost": (
        bikes,
        lambda _: CatBoostRegressor(verbose=0, allow_writing_files=False),
    ),
    "forest": (
        housing,
        lambda _: RandomForestRegressor(50, min_samples_leaf=5, n_jobs=-1),
    ),
    "network": (housing, _network),
}


def _saved(result: Any) -> None:
    with TemporaryDirectory() as folder:
        result.save(Path(folder, "figure.png"))


def _report(ex: es.Explainer) -> None:
    with TemporaryDirectory() as folder:
        ex.report(Path(folder, "report.html"))


METHODS: dict[str, Callable[[es.Explainer, Problem], Any]] = {
    "pdp": lambda ex, _: ex.pdp(),
    "ale": lambda ex, _: ex.ale(),
    "ice": lambda ex, _: ex.ice(),
    "marginal": lambda ex, _: ex.marginal(),
    "pdp-pair": lambda ex, on: ex.pdp([on.pair]),
    "ale-pair": lambda ex, on: ex.ale([on.pair]),
    "pdp-bands": lambda ex, _: ex.pdp(bands=True),
    "ale-bands": lambda ex, _: ex.ale(bands=True),
    "ale-by": lambda ex, on: ex.ale(by=on.by),
    "landmarks": lambda ex, _: ex.ale().landmarks(),
    "shap-1000": lambda ex, on: ex.shap(on.X[:1000]),
    "dependence": lambda ex, _: ex.dependence().thresholds(),
    "compare": lambda ex, _: ex.compare(),
    "importance": lambda ex, _: ex.importance(),
    "interactions": lambda ex, _: ex.interactions(),
    "regions": lambda ex, on: ex.regions(on.pair[0]),
    "lime": lambda ex, _: ex.lime(0),
    "figure": lambda ex, _: _saved(ex.ale()),
    "evidence": lambda ex, on: ex.evidence(list(on.pair)),
    "significance": lambda ex, on: ex.significance(on.pair[0]),
    "report": lambda ex, _: _report(ex),
}
# These fit the model again, so their time is mostly the model's own.
REFITTING = ("evidence", "significance", "report")


def fitted(name: str, folder: Path) -> tuple[Any, Problem]:
    load, make = MODELS[name]
    problem = load(folder)
    with warnings.catch_warnings(action="ignore"):
        return make(problem.X).fit(problem.X, problem.y), problem


def seconds(model: Any, problem: Problem, methods: list[str]) -> dict[str, float]:
    X, y = problem.X, problem.y
    times = {"predict": timed(lambda: response(model).predict(X), _REPEATS)[0]}
    for name in methods:

        def run(name: str = name) -> Any:
            train = (X, y) if name in REFITTING else None
            return METHODS[name](es.Explainer(model, X, y, train=train), problem)

        times[name], _ = timed(run, _REPEATS)
    return times


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.real", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    quick = [name for name in METHODS if name not in REFITTING]
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=quick)
    options = parser.parse_args()
    times = {
        name: seconds(*fitted(name, options.data), options.methods)
        for name in options.models
    }
    print(pd.DataFrame(times).to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
