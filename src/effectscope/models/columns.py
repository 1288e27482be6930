"""What the parts of a Pipeline or a wrapper record of the user's columns."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from effectscope.data import ModelColumns
from effectscope.models.inspection import (
    Estimator,
    can_predict,
    has_base,
    is_stock,
    library_of,
)
from effectscope.models.libraries import library_for
from effectscope.models.libraries.sklearn import SKLEARN
from effectscope.models.model import Label, Model
from effectscope.support.typing import UserTable

# For each column that a part gets as the user gave it: from its place in the part's
# input to its place among the model's columns. A part that gets the user's columns 4
# and 7, and then one that some step has made, has the route {0: 4, 1: 7}.
type Route = dict[int, int]

# Their wrappers hand the table on as it is. Anybody else's may change it first.
_PLAIN_WRAPPERS = ("sklearn.", "imblearn.")
_TRIED_ROW_COUNT = 32  # so few that a call costs only its overhead


def recorded_columns(model: Model) -> ModelColumns:
    """What the model expects, with what its parts add to that."""
    expected = model.expected
    if library_for(model.estimator).records_columns:
        return expected
    width = expected.width or 0
    records = _Records(expected.spelling, set(expected.categories))
    records.follow(model.estimator, {j: j for j in range(width)})
    return replace(
        expected,
        spelling=records.spelling,
        categories=sorted(records.categories),
        missing=records.missing,
        dropped=set(range(width)) - records.used,
    )


class _Inner(NamedTuple):
    """A fitted model in a wrapper.

    Attributes:
        places: The wrapper's columns that it gets; none where they are not known.
        gets_all: Whether it gets the wrapper's whole table.
    """

    model: Estimator
    places: Sequence[int] = ()
    gets_all: bool = False


@dataclass
class _Records:
    """Follows columns through a model, and notes what each part makes of them."""

    spelling: Callable[[Label], str]
    categories: set[int]
    missing: dict[int, float] = field(default_factory=dict)
    used: set[int] = field(default_factory=set)
    # The ids of the wrappers that are being followed, as a part may point back to one.
    open_wrappers: set[int] = field(default_factory=set)

    def follow(self, part: Estimator, route: Route) -> Route:
        """The route of the columns whose values come out of the part unchanged."""
        if isinstance(part, str) and part == "drop":
            return {}
        if part is None or isinstance(part, str):  # "passthrough"
            return route
        if has_base(part, "FrozenEstimator"):
            return self.follow(part.estimator, route)
        if isinstance(getattr(part, "steps", None), list):
            return self._follow_steps(part, route)
        if has_base(part, "ColumnTransformer"):
            return self._follow_branches(part, route)
        if hasattr(part, "transformer_list"):  # a FeatureUnion
            for _, branch in part.transformer_list:
                self.follow(branch, route)
            self.used.update(route.values())
            return {}

        self._note(part, route)
        if not self._follow_wrapped(part, route):
            self.used.update(route.values())
        return _narrowed(route, _unchanged(part))

    def _follow_wrapped(self, wrapper: Estimator, route: Route) -> bool:
        """Whether it only hands the table on, and so needs no column for itself."""
        self.open_wrappers.add(id(wrapper))
        hands_on = []
        for inner in _inner_models(wrapper):
            if id(inner.model) not in self.open_wrappers:
                self.follow(inner.model, _narrowed(route, inner.places))
                hands_on.append(inner.gets_all)
        self.open_wrappers.remove(id(wrapper))
        return bool(hands_on) and all(hands_on)

    def _follow_steps(self, pipeline: Estimator, route: Route) -> Route:
        for _, step in pipeline.steps:
            if not hasattr(step, "fit_resample"):  # resamplers act only while fitting
                route = self.follow(step, route)
        return route

    def _follow_branches(self, transformer: Estimator, route: Route) -> Route:
        joined = {}
        for name, branch, selection in transformer.transformers_:
            inputs = _resolve_selection(transformer, selection)
            if len(inputs):
                outputs = self.follow(branch, _narrowed(route, inputs))
                self.used.update(outputs.values())
                start = transformer.output_indices_[name].start
                joined.update({start + j: column for j, column in outputs.items()})
        return joined

    def _note(self, part: Estimator, route: Route) -> None:
        library = library_for(part)
        if library.records_columns:
            own = library.adapt(part).expected
        else:
            missing = _missing_markers(part, route)
            own = ModelColumns(categories=_levels_of(part), missing=missing)

        if own.spelling is not str:
            self.spelling = own.spelling
        self.categories.update(route[j] for j in own.categories if j in route)
        for place, marker in own.missing.items():
            if place in route:
                self.missing[route[place]] = marker


def _resolve_selection(transformer: Estimator, selection: Any) -> list[int]:
    """Return the input indices that a branch of a fitted ColumnTransformer selects."""
    indices = np.arange(transformer.n_features_in_)
    names = getattr(transformer, "feature_names_in_", indices)
    if isinstance(selection, slice):
        is_by_name = isinstance(selection.start or selection.stop, str)
    else:
        selection = np.atleast_1d(selection).tolist()
        is_by_name = any(isinstance(key, str) for key in selection)
    if is_by_name:
        return pd.Series(indices, names).loc[selection].tolist()
    return indices[selection].tolist()


def _narrowed(route: Route, places: Iterable[int]) -> Route:
    """The route into a part that gets the columns at these places."""
    return {new: route[old] for new, old in enumerate(places) if old in route}


def _levels_of(part: Estimator) -> list[int]:
    """The places of the columns whose levels the part has recorded."""
    libraries = library_of(part)
    fitted = getattr(part, "__dict__", {})
    if "category_encoders" in libraries:
        return _places(part, fitted.get("cols") or ())
    if "feature_engine" in libraries:
        return _places(part, fitted.get("encoder_dict_", ()))
    if "sklearn" not in libraries:
        return []
    if fitted.get("is_categorical_") is not None:
        return np.flatnonzero(part.is_categorical_).tolist()
    # Encoders keep each column's levels, and CategoricalNB their number.
    by_column = fitted.get("categories_", fitted.get("n_categories_", ()))
    if len(by_column) != fitted.get("n_features_in_"):
        return []
    return list(range(len(by_column)))


def _places(part: Estimator, names: Collection[Label]) -> list[int]:
    inputs = getattr(part, "feature_names_in_", ())
    return [j for j, name in enumerate(inputs) if name in names]


def _missing_markers(part: Estimator, places: Iterable[int]) -> dict[int, float]:
    """By place, any number that one of scikit-learn's imputers takes as missing."""
    if "sklearn" not in library_of(part):
        return {}
    marker = getattr(part, "missing_values", None)
    if not isinstance(marker, Real) or np.isnan(float(marker)):
        return {}
    return dict.fromkeys(places, float(marker))


def _unchanged(part: Estimator) -> Iterable[int]:
    """The places of the columns that a step passes on, at most with gaps filled."""
    if not is_stock(part):
        return ()
    if hasattr(part, "get_support"):  # a selector of features
        return part.get_support(indices=True)
    if hasattr(part, "statistics_"):  # an imputer, which may drop an empty column
        filled = part.statistics_ == part.statistics_  # not NaN, for text too
        return np.flatnonzero(filled | part.keep_empty_features)
    if getattr(part, "func", False) is None:  # what "passthrough" becomes in fitting
        return range(getattr(part, "n_features_in_", 0))
    return ()


def _inner_models(wrapper: Estimator) -> Iterator[_Inner]:
    """The fitted models among a wrapper's attributes."""
    plain = type(wrapper).__module__.startswith(_PLAIN_WRAPPERS)
    for name, value in getattr(wrapper, "__dict__", {}).items():
        if name == "final_estimator_":  # it gets the other models' predictions
            continue
        members = value if isinstance(value, list) else [value]
        if name == "calibrated_classifiers_":
            members = [calibrated.estimator for calibrated in members]
        for number, member in enumerate(takewhile(_may_record, members)):
            width = getattr(member, "n_features_in_", None)
            if not width:  # the unfitted original of a fitted clone
                continue
            if not plain:
                yield _Inner(member)
            elif name == "estimators_" and hasattr(wrapper, "estimators_features_"):
                yield _Inner(member, wrapper.estimators_features_[number])  # bagging
            elif width == getattr(wrapper, "n_features_in_", None):
                yield _Inner(member, range(width), gets_all=True)
            else:
                yield _Inner(member)


def _may_record(member: Estimator) -> bool:
    """A single tree tells nothing new, and a forest has many to go through."""
    is_model = can_predict(member) and not isinstance(member, type)
    return is_model and not hasattr(member, "tree_")


def has_unknown_library(estimator: Estimator) -> bool:
    return library_for(estimator) is SKLEARN and not is_stock(estimator)


def check_recorded_names(model: Model, X: UserTable, set_aside: list[str]) -> Model:
    """Drop the recorded names of a model that predicts from `X` without those columns.

    An unknown library may record the columns that it derives, as FLAML does of a date.
    """
    if not has_unknown_library(model.estimator) or not isinstance(X, pd.DataFrame):
        return model
    if None not in model.expected.within(list(X.columns)):
        return model
    rows = X.head(_TRIED_ROW_COUNT).drop(columns=set_aside, errors="ignore")
    try:
        # A model that takes columns by position may be reading the wrong ones.
        in_reverse = model.answer(rows.iloc[:, ::-1].copy())
        reads_names = np.array_equal(model.answer(rows.copy()), in_reverse)
    except Exception:  # a model may refuse with any error; the reader names the columns
        return model
    return replace(model, expected=ModelColumns()) if reads_names else model
