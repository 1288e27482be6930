"""What kind of object a model is, told without importing its library."""

from collections.abc import Collection
from itertools import islice
from typing import Any

import numpy as np

# One of the user's objects, of any library: a model, or a part of one.
type Estimator = Any
# An estimator's parameters by name, as `get_params` gives them.
type Settings = dict[str, Any]

_PREDICTING_METHODS = ("predict", "predict_proba", "decision_function")

_TREE_MODULES = (
    "sklearn.tree.",
    "sklearn.ensemble._gb",
    "sklearn.ensemble._hist_gradient_boosting.",
    "catboost.",
    "lightgbm.",
    "xgboost.",
)
_DEEPEST = 6  # as for a wrapper of a list of Pipelines, whose steps are lists of pairs
_MOST_SEARCHED = 16  # of a list's or a dict's items, since those may be data


def package_of(kind: type) -> str:
    """The top-level package that defines a class."""
    return kind.__module__.partition(".")[0]


def library_of(estimator: Estimator) -> set[str]:
    """The top-level packages that define the estimator's class and its bases."""
    return {package_of(kind) for kind in type(estimator).__mro__}


def has_base(estimator: Estimator, *names: str) -> bool:
    """Whether its class, or a base of that, has one of these names."""
    return any(kind.__name__ in names for kind in type(estimator).__mro__)


def is_estimator(value: object) -> bool:
    """Whether it has what scikit-learn's `clone` and a refit need."""
    has_methods = hasattr(value, "get_params") and hasattr(value, "fit")
    return has_methods and not isinstance(value, type)


def can_predict(estimator: Estimator) -> bool:
    return any(hasattr(estimator, name) for name in _PREDICTING_METHODS)


def is_stock(estimator: Estimator) -> bool:
    """Whether its class is one of scikit-learn's own, and not a subclass."""
    return type(estimator).__module__.startswith("sklearn.")


def parts_of(estimator: Estimator) -> list[Estimator]:
    """The estimator and, if it is a stock one, those nested in it."""
    if not is_stock(estimator) or not _may_nest(estimator):
        return [estimator]
    settings = estimator.get_params().values()
    nested = [setting for setting in settings if hasattr(setting, "fit")]
    return [estimator, *nested]


def _may_nest(estimator: Estimator) -> bool:
    """A quick look, as `get_params` reads the class's signature each time."""
    settings = [
        own for name, own in vars(estimator).items() if "_" not in (name[0], name[-1])
    ]
    return any(hasattr(own, "fit") or isinstance(own, list | tuple) for own in settings)


def nests_steps(estimator: Estimator) -> bool:
    """Whether it is a Pipeline, or has one nested in it."""
    return any(hasattr(part, "steps") for part in parts_of(estimator))


def all_stock(estimator: Estimator) -> bool:
    """Whether it runs none of the user's code, at any depth."""
    if package_of(type(estimator)) == "effectscope":  # it stands for stock code
        return True
    for part in parts_of(estimator):
        if not is_stock(part):
            return False
        function = getattr(part, "func", None)  # of a FunctionTransformer
        if not isinstance(function, np.ufunc | None):
            return False
    return True


def holds_trees(holder: object, depth: int = _DEEPEST) -> bool:
    """Whether it is a tree model, or keeps one among its attributes to predict with."""
    kind = type(holder)
    if any(base.__module__.startswith(_TREE_MODULES) for base in kind.__mro__):
        return True
    if depth == 0:
        return False
    if isinstance(holder, list | tuple):
        inside = list(holder[-_MOST_SEARCHED:])
    elif isinstance(holder, dict):
        inside = list(islice(holder.values(), _MOST_SEARCHED))
    elif can_predict(kind):
        inside = list(getattr(holder, "__dict__", {}).values())
    else:
        return False
    return any(holds_trees(part, depth - 1) for part in inside)


def overrides_predict(estimator: Estimator, packages: Collection[str]) -> bool:
    """Whether it replaces a predicting method of a base from one of the packages."""
    bases = type(estimator).__mro__
    inherited = [kind for kind in bases if package_of(kind) in packages]
    own = [kind for kind in bases if package_of(kind) not in packages]
    replaceable = _methods_defined_by(inherited)
    return bool(replaceable & _methods_defined_by([estimator, *own]))


def _methods_defined_by(holders: Collection[object]) -> set[str]:
    methods: set[str] = set()
    for holder in holders:
        defined = getattr(holder, "__dict__", ())
        methods.update(name for name in _PREDICTING_METHODS if name in defined)
    return methods


def unfitted(
    estimator: Estimator, fix: str = "Call its fit method first."
) -> ValueError:
    """scikit-learn's NotFittedError, which is a ValueError."""
    from sklearn.exceptions import NotFittedError  # scikit-learn is slow to import

    return NotFittedError(f"This {type(estimator).__name__} is not fitted. {fix}")
