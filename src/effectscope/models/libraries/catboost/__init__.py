"""CatBoost's classifiers, regressors and plain models."""

from effectscope.models.inspection import Estimator, Settings
from effectscope.models.libraries.catboost.adapter import adapt
from effectscope.models.library import Library

# CatBoost refuses two names for one setting, so those that we replace have to go under
# all their aliases. These are how their names begin.
_LOGGING = ("verbose", "logging_level")
_ROUNDS = ("n_estimators", "num_tree", "num_boost_round")
_LEARNING_RATE = ("eta",)
_STOPPING = ("early_stop", "od_", "use_best_model", "best_model_min_trees")


def _is_fitted(estimator: Estimator) -> bool:
    return bool(estimator.is_fitted())


def _count_rounds(fitted: Estimator) -> int:
    return int(fitted.tree_count_)


def _fresh_copy(estimator: Estimator) -> Estimator:
    """A new model, which fits quietly on one thread."""
    settings = _without(estimator.get_params(), _LOGGING)
    settings |= {"thread_count": 1, "silent": True, "allow_writing_files": False}
    if _is_fitted(estimator):
        settings = _without(settings, _ROUNDS + _LEARNING_RATE + _STOPPING)
        settings |= _learned_settings(estimator)
    return type(estimator)().set_params(**settings)


def _learned_settings(fitted: Estimator) -> Settings:
    settings = {
        "iterations": fitted.tree_count_,
        "learning_rate": fitted.learning_rate_,  # its default follows the rounds
    }
    special_columns = {
        "cat_features": fitted.get_cat_feature_indices(),
        "text_features": fitted.get_text_feature_indices(),
        "embedding_features": fitted.get_embedding_feature_indices(),
    }
    for name, positions in special_columns.items():
        if positions:
            # A wrapper clones the model, and a list here would not survive that.
            settings[name] = tuple(positions)
    return settings


def _without(settings: Settings, prefixes: tuple[str, ...]) -> Settings:
    kept = [name for name in settings if not name.startswith(prefixes)]
    return {name: settings[name] for name in kept}


CATBOOST = Library(
    "catboost",
    adapt,
    records_columns=True,
    is_fitted=_is_fitted,
    fresh_copy=_fresh_copy,
    count_rounds=_count_rounds,
    offset_argument="baseline",
)
