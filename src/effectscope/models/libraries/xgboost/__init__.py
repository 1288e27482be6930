"""XGBoost, as scikit-learn estimators or raw boosters."""

from effectscope.models.inspection import Estimator, Settings, has_base
from effectscope.models.libraries.xgboost import margins, survival
from effectscope.models.libraries.xgboost.adapter import adapt
from effectscope.models.library import Library


def _count_rounds(fitted: Estimator) -> int:
    booster = fitted.get_booster()
    best = booster.attr("best_iteration")
    if best is None:
        return int(booster.num_boosted_rounds())
    return int(best) + 1


def _learned_settings(fitted: Estimator) -> Settings:
    """A model that stopped early keeps its rounds, and needs no rows to stop on."""
    if not has_base(fitted, "XGBModel"):
        return {}
    if fitted.get_booster().attr("best_iteration") is None:
        return {}
    return {
        "n_estimators": _count_rounds(fitted),
        "early_stopping_rounds": None,
        "callbacks": None,
    }


XGBOOST = Library(
    "xgboost",
    adapt,
    records_columns=True,
    refit_of=survival.refit_of,
    learned_settings=_learned_settings,
    count_rounds=_count_rounds,
    offset_argument="base_margin",
    under_offset=margins.without_base_score,
    check_exposure=margins.check_exposure,
    detect_offset=margins.detect_base_margin,
)
