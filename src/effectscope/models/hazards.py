"""From a survival model's score to the probability of the event by some times.

In both families below, that probability is a fixed function of the model's margin,
stretched and then shifted for each time. So trees and slopes still give it exactly.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtr

from effectscope.models.links import LOGIT, Link
from effectscope.models.model import Model, Score
from effectscope.models.trees.ensemble import Ensemble
from effectscope.support.typing import Array, UserTable

RISK_SCORE = Score("risk score", "risk score")
RELATIVE_HAZARD = Score("relative hazard", "risk score")
LOG_RELATIVE_HAZARD = Score("log hazard ratio", "log hazard")
PREDICTED_TIME = Score("predicted time", "time")
LOG_PREDICTED_TIME = Score("log time", "log time")

# Stands for a cumulative hazard of zero, whose log would be infinite. A refit on some
# of the rows may see no event by an early time.
LEAST_HAZARD = 1e-100


def _risk(log_hazard: Array) -> Array:
    with np.errstate(over="ignore"):
        return -np.expm1(-np.exp(log_hazard))


CUMULATIVE_HAZARD = Link("log cumulative hazard", _risk, kind="log hazard")

# By the distribution of the error in log time, as XGBoost and CatBoost name it.
_ERRORS = {
    "normal": Link("probit", ndtr),
    "logistic": LOGIT,
    "extreme": CUMULATIVE_HAZARD,
}


def log_hazards(hazards: Array) -> Array:
    return np.log(np.maximum(hazards, LEAST_HAZARD))


def proportional(model: Model, baseline: Array) -> Model:
    """Cox's model: the cumulative hazard is the baseline's times exp(margin)."""
    return _shifted(model, 1.0, log_hazards(baseline), CUMULATIVE_HAZARD)


def accelerated(distribution: str, scale: float, model: Model, times: Array) -> Model:
    """An AFT model: log time is the margin, plus `scale` times a standard error."""
    link = _ERRORS[distribution.lower()]
    return _shifted(model, -1 / scale, np.log(times) / scale, link)


def _shifted(model: Model, slope: float, shifts: Array, link: Link) -> Model:
    def margin(X: UserTable) -> Array:
        own = np.asarray(model.answer(X, linked=True), dtype=float)
        return slope * own.reshape(-1, 1) + shifts

    def response(X: UserTable) -> Array:
        return link.inverse(margin(X))

    timed = replace(model, response=response, margin=margin, link=link, own_shap=None)
    if model.read_trees is not None:
        timed = replace(timed, read_trees=partial(_trees, model, slope, shifts))
    if model.read_slopes is not None:
        timed = replace(timed, read_slopes=partial(_slopes, model, slope, shifts))
    return timed


def _trees(model: Model, slope: float, shifts: Array) -> Ensemble:
    assert model.read_trees is not None
    ensemble = model.read_trees()
    values = slope * ensemble.nodes.values.repeat(len(shifts), axis=0)
    nodes = ensemble.nodes._replace(values=values)
    return replace(ensemble, nodes=nodes, base=slope * ensemble.base + shifts)


def _slopes(model: Model, slope: float, shifts: Array) -> Array:
    assert model.read_slopes is not None
    return slope * model.read_slopes().repeat(len(shifts), axis=1)
