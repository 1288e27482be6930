"""A fresh copy of a model, fitted to other rows."""

from collections.abc import Iterator, Sequence
from copy import copy, deepcopy
from inspect import signature
from numbers import Integral

import numpy as np

from effectscope.models.inspection import (
    Estimator,
    Settings,
    can_predict,
    has_base,
    is_estimator,
)
from effectscope.models.libraries import library_for
from effectscope.support.typing import Array, ArrayLike, UserTable

_SEEDS = 2**31 - 1  # every library takes a seed below this


def is_clonable(estimator: Estimator) -> bool:
    has_refit = library_for(estimator).refit_of(estimator) is not None
    return has_refit or is_estimator(estimator)


def check_clonable(estimator: Estimator) -> None:
    if not is_clonable(estimator):
        subject = f"This {type(estimator).__name__}"
        if isinstance(estimator, list):
            subject = "A list of models, or the models of folds,"
        raise TypeError(
            f"{subject} cannot be cloned and fitted again. "
            "Pass Explainer(..., fit=function), where function(X, y, weights) "
            "returns a fitted model."
        )


def fit_clone(
    estimator: Estimator,
    X: UserTable,
    y: ArrayLike,
    weights: Array | None,
    rng: np.random.Generator,
    offset: Array | None = None,
) -> Estimator:
    """A new model with the fitted one's settings. `rng` seeds what has no seed.

    An `offset` is only for an estimator that has an `offset_argument`.
    """
    refit = library_for(estimator).refit_of(estimator)
    if refit is not None:
        if offset is not None:
            raise ValueError("it cannot be fitted again with an offset")
        return refit(X, y, weights)

    fresh = _blank(estimator, rng)
    arguments = {}
    if offset is not None:
        name = offset_argument(fresh)
        assert name is not None
        arguments[name] = offset
    if weights is None:
        fresh.fit(X, y, **arguments)
        return fresh

    from sklearn import config_context  # scikit-learn is slow to import

    # The model tells how it got its weights. The global setting may have changed since.
    requested = _requested_weights(fresh)
    names = requested or {_weights_argument(fresh)}
    with config_context(enable_metadata_routing=bool(requested)):
        fresh.fit(X, y, **dict.fromkeys(names, weights), **arguments)
    return fresh


def offset_argument(estimator: Estimator) -> str | None:
    """The argument of `fit` that takes an offset to the model, if there is one."""
    if has_base(estimator, "BaseSearchCV"):
        return offset_argument(estimator.best_estimator_)
    if not has_base(estimator, "Pipeline"):
        return library_for(estimator).offset_argument
    step, last = estimator.steps[-1]
    name = offset_argument(last)
    return None if name is None else f"{step}__{name}"


def _blank(estimator: Estimator, rng: np.random.Generator) -> Estimator:
    """An unfitted copy. Whatever learns from `y`, at any depth, will learn again."""
    if has_base(estimator, "FrozenEstimator"):
        if _learns_from_y(estimator.estimator):
            return _blank(estimator.estimator, rng)
        return estimator
    if has_base(estimator, "BaseSearchCV") and hasattr(estimator, "best_estimator_"):
        return _blank(estimator.best_estimator_, rng)
    if has_base(estimator, "Pipeline"):
        fresh = copy(estimator)
        fresh.steps = [(name, _blank(step, rng)) for name, step in estimator.steps]
        fresh.memory = None  # or every refit would be written to the user's cache
        return fresh
    if not is_estimator(estimator):
        return _seeded_copy(estimator, rng)
    library = library_for(estimator)
    if library.fresh_copy is not None:
        return library.fresh_copy(estimator)

    from sklearn.base import clone

    settings = _blank_parts(estimator, rng) | _run_settings(estimator, rng)
    if library.is_fitted(estimator):
        settings |= library.learned_settings(estimator)
    fresh = clone(estimator)
    if settings:
        fresh.set_params(**settings)
    return fresh


def _seeded_copy(part: Estimator, rng: np.random.Generator) -> Estimator:
    """A splitter such as `KFold`, or a step that is no estimator."""
    fresh = deepcopy(part)
    if not isinstance(getattr(fresh, "random_state", 0), Integral):
        fresh.random_state = int(rng.integers(_SEEDS))
    return fresh


def _blank_parts(wrapper: Estimator, rng: np.random.Generator) -> Settings:
    """The settings that hold other estimators or splitters, each made anew."""
    parts = {}
    for name, value in wrapper.get_params(deep=False).items():
        if is_estimator(value):
            fitted = _as_fitted(value, _fitted_copies(wrapper, name))
            parts[name] = _blank(fitted, rng)
        elif hasattr(value, "get_n_splits"):
            parts[name] = _seeded_copy(value, rng)
        elif _is_named_list(value):
            parts[name] = _blank_named_list(wrapper, value, rng)
    return parts


def _blank_named_list(
    wrapper: Estimator, entries: Sequence[tuple], rng: np.random.Generator
) -> list[tuple]:
    copies = _fitted_by_name(wrapper)
    fresh = []
    for name, template, *columns in entries:
        fitted = _as_fitted(template, [copies.get(name)])
        fresh.append((name, _blank(fitted, rng), *columns))
    return fresh


def _fitted_copies(wrapper: Estimator, name: str) -> list[Estimator]:
    """Where scikit-learn's wrappers keep what they made of the estimator `name`."""
    attributes = vars(wrapper)
    if "calibrated_classifiers_" in attributes:
        return [fold.estimator for fold in wrapper.calibrated_classifiers_]
    if name == "estimator" and "estimators_" in attributes:
        return list(wrapper.estimators_)
    return [attributes.get(f"{name}_")]


def _fitted_by_name(wrapper: Estimator) -> dict[str, Estimator]:
    if has_base(wrapper, "ColumnTransformer"):
        return getattr(wrapper, "named_transformers_", {})
    return getattr(wrapper, "named_estimators_", {})


def _as_fitted(template: Estimator, copies: Sequence[Estimator]) -> Estimator:
    """The fitted copy whose rounds or best settings stand, or else the template."""
    library = library_for(template)
    alike = [own for own in copies if type(own) is type(template)]
    fitted = [own for own in alike if library.is_fitted(own)]
    if len(fitted) > 1 and library.count_rounds is not None:
        # They stopped on rows that we do not have, so the median's rounds stand.
        fitted.sort(key=library.count_rounds)
        return fitted[len(fitted) // 2]
    if len(fitted) == 1:
        return fitted[0]
    return template


def _run_settings(estimator: Estimator, rng: np.random.Generator) -> Settings:
    """A seed, one thread, and an end to any promise that a part is already fitted."""
    given = estimator.get_params(deep=False)
    settings: Settings = {}
    # Unless told otherwise, a booster has a fixed seed and uses every core.
    is_booster = library_for(estimator).count_rounds is not None
    seed = given.get("random_state", 0)
    has_default_seed = seed is None and is_booster
    if not isinstance(seed, Integral) and not has_default_seed:
        settings["random_state"] = int(rng.integers(_SEEDS))
    if given.get("n_jobs") is not None or is_booster:
        settings["n_jobs"] = 1

    if given.get("prefit"):
        settings["prefit"] = False
    if isinstance(given.get("cv"), str) and given["cv"] == "prefit":
        settings["cv"] = None
        if "refit" in given:
            settings["refit"] = True
    calibrates = has_base(estimator, "CalibratedClassifierCV")
    if calibrates and has_base(given["estimator"], "FrozenEstimator"):
        settings["ensemble"] = False  # still one model, calibrated on rows new to it
    return settings


def _requested_weights(estimator: Estimator) -> set[str]:
    """The names under which the parts have asked for weights, by metadata routing."""
    names = set()
    for part in _nested(estimator):
        request = vars(part).get("_metadata_request")
        if not request:
            continue
        alias = request.fit.requests.get("sample_weight")
        if alias is True:
            names.add("sample_weight")
        elif isinstance(alias, str) and alias.isidentifier():
            names.add(alias)
    return names


def _weights_argument(estimator: Estimator) -> str:
    """The argument of `fit` that takes weights to the model, without routing."""
    if has_base(estimator, "Pipeline"):
        step, last = estimator.steps[-1]
        return f"{step}__{_weights_argument(last)}"
    own_name = library_for(estimator).weights_argument
    if own_name is not None:
        return own_name
    if "sample_weight" not in signature(estimator.fit).parameters:
        for name in ("regressor", "estimator"):  # a wrapper that passes arguments on
            inner = getattr(estimator, name, None)
            if is_estimator(inner):
                return _weights_argument(inner)
    return "sample_weight"


def _learns_from_y(estimator: Estimator) -> bool:
    """A frozen transformer that never saw a target is a fixed part of the recipe."""
    for part in (estimator, *_nested(estimator)):
        if can_predict(part) and not hasattr(part, "transform"):
            return True
        tags = getattr(part, "__sklearn_tags__", None)
        if tags and tags().target_tags.required:
            return True
    return False


def _nested(estimator: Estimator) -> Iterator[Estimator]:
    if is_estimator(estimator):
        yield from filter(is_estimator, estimator.get_params().values())


def _is_named_list(value: object) -> bool:
    """Such as the `(name, estimator)` of a vote, or `(name, transformer, columns)`."""
    if not isinstance(value, list | tuple):
        return False
    named = all(isinstance(entry, list | tuple) and len(entry) > 1 for entry in value)
    return named and any(is_estimator(entry[1]) for entry in value)
