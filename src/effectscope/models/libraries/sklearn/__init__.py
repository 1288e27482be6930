"""scikit-learn's estimators, and anything else that has their methods."""

from effectscope.models.inspection import Estimator, Settings, has_base
from effectscope.models.libraries.sklearn.adapter import adapt
from effectscope.models.library import Library


def _learned_settings(fitted: Estimator) -> Settings:
    """Gradient boosting keeps its rounds, and sets no rows aside to stop on."""
    if has_base(fitted, "BaseHistGradientBoosting"):
        return {"max_iter": fitted.n_iter_, "early_stopping": False}
    if has_base(fitted, "BaseGradientBoosting"):
        return {"n_estimators": fitted.n_estimators_, "n_iter_no_change": None}
    return {}


SKLEARN = Library("sklearn", adapt, learned_settings=_learned_settings)
