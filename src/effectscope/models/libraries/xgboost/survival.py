"""XGBoost's Cox and accelerated failure time (AFT) objectives."""

import json
import sys
from functools import partial

from effectscope.models import hazards
from effectscope.models.inspection import Estimator, Settings, has_base
from effectscope.models.library import Refit
from effectscope.models.model import Survival
from effectscope.support.typing import Array, ArrayLike, UserTable


def survival_of(objective: Settings) -> Survival | None:
    """`objective` is that part of a booster's configuration."""
    if objective["name"] == "survival:cox":
        return Survival(hazards.RELATIVE_HAZARD, "signed")
    if objective["name"] != "survival:aft":
        return None
    settings = objective["aft_loss_param"]
    distribution = settings["aft_loss_distribution"]
    scale = float(settings["aft_loss_distribution_scale"])
    at_times = partial(hazards.accelerated, distribution, scale)
    return Survival(hazards.PREDICTED_TIME, "bounds", at_times)


def refit_of(fitted: Estimator) -> Refit | None:
    """Only a raw booster can be given bounds, and it cannot be cloned."""
    if not has_base(fitted, "Booster"):
        return None
    survival = survival_of(json.loads(fitted.save_config())["learner"]["objective"])
    if survival is None:
        return None
    return partial(_refit, fitted, survival)


def _refit(
    fitted: Estimator,
    survival: Survival,
    X: UserTable,
    y: ArrayLike,
    weights: Array | None,
) -> Estimator:
    xgboost = sys.modules["xgboost"]
    labels = {"label": y}
    if survival.form == "bounds":
        labels = {"label_lower_bound": y[:, 0], "label_upper_bound": y[:, 1]}
    rows = xgboost.DMatrix(X, weight=weights, enable_categorical=True, **labels)

    return xgboost.train(_read_parameters(fitted), rows, fitted.num_boosted_rounds())


def _read_parameters(fitted: Estimator) -> Settings:
    """Return the arguments of `train`, as `load_config` restores only some of them."""
    learner = json.loads(fitted.save_config())["learner"]
    booster = learner["gradient_booster"]
    parameters = {
        **booster["tree_train_param"],
        **booster["dart_train_param"],
        **learner["objective"].get("aft_loss_param", {}),
        "objective": learner["objective"]["name"],
        "tree_method": booster["gbtree_train_param"]["tree_method"],
        "num_parallel_tree": booster["gbtree_model_param"]["num_parallel_tree"],
        "seed": learner["generic_param"]["seed"],
        "nthread": 1,
    }
    if learner["learner_model_param"]["boost_from_average"] == "0":
        parameters["base_score"] = learner["learner_model_param"]["base_score"]
    return parameters
