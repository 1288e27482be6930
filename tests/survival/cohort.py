"""A small cohort, and each library's models of it with their own predictions."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

_rng = np.random.default_rng(0)
ROWS = 160
X = pd.DataFrame(_rng.normal(size=(ROWS, 3)), columns=["noise", "dose", "age"])
_lives = _rng.exponential(20 * np.exp(0.7 * X["dose"] - 1.2 * X["age"]))
_stays = _rng.uniform(5, 60, ROWS)
TIME = np.ceil(np.minimum(_lives, _stays))  # with ties
EVENT = _lives <= _stays
TIMES = [5, 20.5]

RECORDS = np.array(list(zip(EVENT, TIME, strict=True)), [("died", "?"), ("day", "f8")])
COLUMNS = np.column_stack([TIME, EVENT])
SIGNED = np.where(EVENT, TIME, -TIME)
FRAME = X.assign(day=TIME, died=EVENT)


class Case(NamedTuple):
    """`score` and `risks` are by the library's own methods, or else by a plain loop."""

    model: object
    y: np.ndarray
    score: Callable
    risks: Callable | None
    unit: str
    engine: str = "predict"


def _sksurv(path, unit, engine="predict", piped=False, **settings):
    module, name = path.split(".")
    model = getattr(pytest.importorskip(f"sksurv.{module}"), name)(**settings)
    if piped:
        model = make_pipeline(StandardScaler(), model)
    model.fit(X, RECORDS)

    def risks(rows):
        return 1 - np.array(
            [own(TIMES) for own in model.predict_survival_function(rows)]
        )

    has_curves = unit != "predicted time" and not settings.get("low_memory")
    has_curves &= module != "svm"
    own = risks if has_curves else None
    return Case(model, RECORDS, model.predict, own, unit, engine)


def _lifelines(name, **options):
    model = getattr(pytest.importorskip("lifelines"), name)()
    model.fit(FRAME, "day", "died", **options)

    def risks(rows):
        return 1 - model.predict_survival_function(rows, times=TIMES).T.to_numpy()

    if name == "CoxPHFitter":
        score = model.predict_partial_hazard
        return Case(model, COLUMNS, score, risks, "relative hazard")
    return Case(model, COLUMNS, model.predict_median, risks, "median time")


def _phreg(formula=None):
    library = pytest.importorskip("statsmodels.duration.hazard_regression")
    if formula:
        model = library.PHReg.from_formula(formula, FRAME, status="died").fit()
    else:
        model = library.PHReg(TIME, X, EVENT).fit()

    def hazard_of(rows):
        rows = rows if formula else rows.to_numpy()
        return model.predict(exog=rows, pred_type="hr").predicted_values

    return Case(model, COLUMNS, hazard_of, _by_breslow(hazard_of), "relative hazard")


def _by_breslow(hazard_of):
    hazards = hazard_of(X).astype(float)
    steps = {row: 1 / hazards[TIME[row] <= TIME].sum() for row in np.flatnonzero(EVENT)}
    baseline = [sum(s for row, s in steps.items() if TIME[row] <= t) for t in TIMES]
    return lambda rows: 1 - np.exp(-np.outer(hazard_of(rows), baseline))


def _by_distribution(name, time_of):
    families = {
        "normal": lambda scale: stats.lognorm(1.2, scale=scale),
        "logistic": lambda scale: stats.fisk(1 / 1.2, scale=scale),
        "extreme": lambda scale: stats.weibull_min(1 / 1.2, scale=scale),
    }
    return lambda rows: families[name](time_of(rows)[:, None]).cdf(TIMES)


def _xgboost_cox():
    model = pytest.importorskip("xgboost").XGBRegressor(
        objective="survival:cox", n_estimators=10, max_depth=2, n_jobs=1
    )
    model.fit(X, SIGNED)
    risks = _by_breslow(model.predict)
    return Case(model, SIGNED, model.predict, risks, "relative hazard", "trees")


def _xgboost_aft(distribution):
    xgboost = pytest.importorskip("xgboost")
    y = np.column_stack([TIME, np.where(EVENT, TIME, np.inf)])
    settings = {
        "objective": "survival:aft",
        "aft_loss_distribution": distribution,
        "aft_loss_distribution_scale": 1.2,
        "max_depth": 2,
        "nthread": 1,
    }
    rows = xgboost.DMatrix(X, label_lower_bound=y[:, 0], label_upper_bound=y[:, 1])
    model = xgboost.train(settings, rows, 20)

    def score(rows):
        return model.predict(xgboost.DMatrix(rows))

    risks = _by_distribution(distribution, score)
    return Case(model, y, score, risks, "predicted time", "trees")


def _catboost(loss):
    model = pytest.importorskip("catboost").CatBoostRegressor(
        loss_function=loss,
        iterations=20,
        depth=2,
        learning_rate=0.3,
        thread_count=1,
        silent=True,
        allow_writing_files=False,
    )

    def exponent(rows):
        return np.exp(model.predict(rows))

    if loss == "Cox":
        model.fit(X, SIGNED)
        risks = _by_breslow(exponent)
        return Case(model, SIGNED, model.predict, risks, "log hazard ratio", "trees")
    y = np.column_stack([TIME, np.where(EVENT, TIME, -1)])
    risks = _by_distribution("logistic", exponent)
    return Case(model.fit(X, y), y, model.predict, risks, "log time", "trees")


_FOREST = {"n_estimators": 5, "min_samples_leaf": 8, "random_state": 0}
_BOOSTED = {"n_estimators": 15, "max_depth": 2, "random_state": 0}
_RSF = "ensemble.RandomSurvivalForest"
_BOOSTING = "ensemble.GradientBoostingSurvivalAnalysis"
_COX = "linear_model.CoxPHSurvivalAnalysis"
_LOG_HAZARD = "log hazard ratio"
BUILDERS = {
    "cox": lambda: _sksurv(_COX, _LOG_HAZARD),
    "piped cox": lambda: _sksurv(_COX, _LOG_HAZARD, piped=True),
    "coxnet": lambda: _sksurv(
        "linear_model.CoxnetSurvivalAnalysis",
        _LOG_HAZARD,
        alphas=[0.1, 0.01],
        fit_baseline_model=True,
    ),
    "ridge": lambda: _sksurv("linear_model.IPCRidge", "predicted time"),
    "svm": lambda: _sksurv("svm.FastSurvivalSVM", "risk score", random_state=0),
    "tree": lambda: _sksurv(
        "tree.SurvivalTree", "risk score", "trees", max_depth=3, random_state=0
    ),
    "forest": lambda: _sksurv(_RSF, "risk score", "trees", **_FOREST),
    "piped forest": lambda: _sksurv(_RSF, "risk score", "trees", True, **_FOREST),
    "lean forest": lambda: _sksurv(
        _RSF, "risk score", "trees", low_memory=True, **_FOREST
    ),
    "extra trees": lambda: _sksurv(
        "ensemble.ExtraSurvivalTrees", "risk score", "trees", **_FOREST
    ),
    "boosting": lambda: _sksurv(_BOOSTING, _LOG_HAZARD, "trees", **_BOOSTED),
    "dropout": lambda: _sksurv(
        _BOOSTING, _LOG_HAZARD, "trees", dropout_rate=0.2, **_BOOSTED
    ),
    "boosted times": lambda: _sksurv(
        _BOOSTING, "predicted time", "trees", loss="ipcwls", **_BOOSTED
    ),
    "lifelines cox": lambda: _lifelines("CoxPHFitter"),
    "lifelines formula": lambda: _lifelines(
        "CoxPHFitter", formula="age * dose + np.exp(noise / 3)"
    ),
    "weibull": lambda: _lifelines("WeibullAFTFitter"),
    "log-normal": lambda: _lifelines("LogNormalAFTFitter", ancillary="dose"),
    "phreg": _phreg,
    "phreg formula": lambda: _phreg("day ~ age * dose + np.exp(noise / 3)"),
    "xgboost cox": _xgboost_cox,
    "xgboost normal": lambda: _xgboost_aft("normal"),
    "xgboost extreme": lambda: _xgboost_aft("extreme"),
    "catboost cox": lambda: _catboost("Cox"),
    "catboost aft": lambda: _catboost("SurvivalAft:dist=Logistic;scale=1.2"),
}


@cache
def case_of(name):
    return BUILDERS[name]()
