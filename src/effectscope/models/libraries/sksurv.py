"""scikit-survival's models, which `predict` a risk score or a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from effectscope.models import hazards
from effectscope.models.inspection import Estimator, has_base, unfitted
from effectscope.models.libraries.sklearn import SKLEARN
from effectscope.models.libraries.sklearn.trees import tree_of
from effectscope.models.library import Library
from effectscope.models.links import LOG_TIME
from effectscope.models.model import Model, Survival
from effectscope.models.refusal import unknown_layout
from effectscope.models.trees.assembly import assemble
from effectscope.models.trees.ensemble import Ensemble
from effectscope.models.trees.inputs import Inputs
from effectscope.support.typing import Array, UserTable

_FORESTS = ("SurvivalTree", "_BaseSurvivalForest")  # a tree is a forest of one
_BOOSTERS = (
    "GradientBoostingSurvivalAnalysis",
    "ComponentwiseGradientBoostingSurvivalAnalysis",
)
_LINEAR_COX = ("CoxPHSurvivalAnalysis", "CoxnetSurvivalAnalysis")
# A node holds two curves over the training times, in this order.
_CUMULATIVE_HAZARD = 0
_SURVIVAL = 1


def adapt(estimator: Estimator) -> Model:
    if not SKLEARN.is_fitted(estimator):
        raise unfitted(estimator)
    model = Model(
        estimator,
        response=estimator.predict,
        expected=SKLEARN.adapt(estimator).expected,
        survival=Survival(hazards.RISK_SCORE, "records"),
    )
    if has_base(estimator, *_FORESTS):
        return _as_forest(model)
    if has_base(estimator, "GradientBoostingSurvivalAnalysis"):
        model = replace(model, read_trees=partial(_read_boosting, estimator))
    if has_base(estimator, *_LINEAR_COX):
        return _as_cox(replace(model, read_slopes=partial(_slopes, estimator)))
    if getattr(estimator, "loss", None) == "coxph":
        return _as_cox(model)
    if not _predicts_time(estimator):
        return model
    return replace(
        model,
        margin=lambda X: np.log(estimator.predict(X)),
        link=LOG_TIME,
        survival=Survival(hazards.PREDICTED_TIME, "records"),
    )


def _predicts_time(estimator: Estimator) -> bool:
    """Tell from the documented parameters whether it predicts a time, not a risk."""
    if has_base(estimator, "BaseSurvivalSVM"):
        return bool(estimator.rank_ratio < 1)
    if has_base(estimator, *_BOOSTERS):
        return bool(estimator.loss != "coxph")
    return has_base(estimator, "IPCRidge", "EnsembleSelectionRegressor")


def _as_cox(model: Model) -> Model:
    estimator = model.estimator
    survival = Survival(hazards.LOG_RELATIVE_HAZARD, "records")
    if getattr(estimator, "fit_baseline_model", True):  # Coxnet's is optional
        follow_up = float(estimator.unique_times_[-1])
        survival = replace(survival, at_times=_cox_at_times, follow_up=follow_up)
    return replace(model, identity=True, survival=survival)


def _cox_at_times(model: Model, times: Array) -> Model:
    """Any row's cumulative hazard over its relative hazard is the baseline."""
    estimator = model.estimator
    row = np.zeros((1, estimator.n_features_in_))
    if hasattr(estimator, "feature_names_in_"):
        row = pd.DataFrame(row, columns=estimator.feature_names_in_)
    (steps,) = estimator.predict_cumulative_hazard_function(row)
    row_hazards = _at(steps(steps.x), steps.x, times, before=0)
    return hazards.proportional(model, row_hazards / np.exp(estimator.predict(row)))


def _at(curves: Array, steps: Array, times: Array, before: float) -> Array:
    """Step functions along the last axis, which are `before` until their first step."""
    places = np.searchsorted(steps, times, side="right") - 1
    return np.where(places < 0, before, curves[..., places])


def _slopes(cox: Estimator) -> Array:
    """Coxnet has slopes for each alpha, and predicts by the last."""
    return cox.coef_.reshape(len(cox.coef_), -1)[:, -1:]


def _as_forest(model: Model) -> Model:
    forest = model.estimator
    survival = Survival(hazards.RISK_SCORE, "records")
    if not forest.low_memory:  # which keeps the risk score alone
        follow_up = float(forest.unique_times_[-1])
        survival = replace(survival, at_times=_forest_at_times, follow_up=follow_up)
    read_trees = partial(_read_forest, forest, _risk_scores)
    return replace(model, read_trees=read_trees, survival=survival)


def _forest_at_times(model: Model, times: Array) -> Model:
    forest = model.estimator

    def risks(curves: Array) -> Array:
        return 1 - _at(curves, forest.unique_times_, times, before=1)

    def response(X: UserTable) -> Array:
        return risks(forest.predict_survival_function(X, return_array=True))

    def leaf_risks(tree: Estimator, values: Array) -> Array:
        return risks(_curves(values, _SURVIVAL))

    read_trees = partial(_read_forest, forest, leaf_risks)
    return replace(model, response=response, read_trees=read_trees)


def _risk_scores(tree: Estimator, values: Array) -> Array:
    """The cumulative hazard, summed over the times of the training events."""
    if tree.low_memory:
        return values.reshape(len(values), -1)
    curves = _curves(values, _CUMULATIVE_HAZARD)
    return np.einsum("nt,t->n", curves, tree.is_event_time_.astype(float))[:, None]


def _curves(values: Array, which: int) -> Array:
    if values.shape[2:] != (2,):
        raise unknown_layout("its nodes do not hold two curves")
    return values[..., which]


def _read_forest(
    forest: Estimator, leaves: Callable[[Estimator, Array], Array]
) -> Ensemble:
    members = getattr(forest, "estimators_", [forest])
    trees = [tree_of(member, leaves=leaves) for member in members]
    base = np.zeros(trees[0].values.shape[1])
    return assemble(trees, base, Inputs(single=True), scale=1 / len(trees))


def _read_boosting(boosting: Estimator) -> Ensemble:
    """It starts from zero. After dropout, each tree has a weight of its own."""
    members = boosting.estimators_[:, 0]
    weights = getattr(boosting, "_scale", np.ones(len(members)))
    trees = []
    for member, weight in zip(members, weights, strict=False):
        tree = tree_of(member)
        trees.append(tree._replace(values=weight * tree.values))
    rate = boosting.learning_rate
    return assemble(trees, np.zeros(1), Inputs(single=True), scale=rate)


SKSURV = Library("sksurv", adapt, learned_settings=SKLEARN.learned_settings)
