"""LightGBM, as scikit-learn estimators or raw boosters."""

from effectscope.models.inspection import Estimator, Settings, has_base
from effectscope.models.libraries.lightgbm.adapter import adapt
from effectscope.models.library import Library

# How the names of these settings begin, under all their aliases.
_ROUNDS = (
    "n_estimators",
    "n_iter",
    "num_iteration",
    "num_tree",
    "num_round",
    "num_boost_round",
    "nrounds",
    "max_iter",
)
_STOPPING = ("early_stop", "n_iter_no_change")


def _count_rounds(fitted: Estimator) -> int:
    return int(fitted.best_iteration_ or fitted.booster_.current_iteration())


def _learned_settings(fitted: Estimator) -> Settings:
    """A model keeps its category columns, and the round at which it stopped."""
    settings: Settings = {}
    if not has_base(fitted, "LGBMModel"):
        return settings
    if fitted.best_iteration_:
        for name in fitted.get_params():
            if name.startswith(_STOPPING):
                settings[name] = 0
            elif name.startswith(_ROUNDS):
                settings[name] = fitted.best_iteration_
    # These come from `fit(categorical_feature=...)`.
    categories = fitted.booster_.params.get("categorical_column")
    if categories:
        settings["categorical_column"] = categories
    return settings


LIGHTGBM = Library(
    "lightgbm",
    adapt,
    records_columns=True,
    learned_settings=_learned_settings,
    count_rounds=_count_rounds,
    offset_argument="init_score",
)
