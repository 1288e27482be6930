"""From the names that a user types to the table's features."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from effectscope.data.arguments import listed
from effectscope.data.features import Feature
from effectscope.data.names import place_of
from effectscope.data.table import Table
from effectscope.support.checks import whole_number
from effectscope.support.typing import Array, ArrayLike, FeatureKey, FeatureKeys

# The features that one effect is of, as in a formula: one feature, a pair or a group.
type Term = tuple[Feature, ...]

# How finely to look along features: a count, or each feature's own count or values.
type Resolution = int | Mapping[Feature, int | Array] | None

_MOST_POINTS = 1_000_000  # on one axis: far more than any figure can show


@dataclass(frozen=True)
class Lookup:
    """Finds features by name, or by position among the user's own columns.

    Attributes
    ----------
    labels
        The columns of the user's table. The model may take fewer, in another order.
    """

    table: Table
    labels: Sequence[Hashable]

    def feature(self, key: FeatureKey) -> Feature:
        by_name = {feature.name: feature for feature in self.table.features}
        if isinstance(key, str) and key in by_name:
            return by_name[key]

        name = self._column_name(key)
        if name in by_name:
            return by_name[name]
        raise self._not_a_feature(name)

    def groups(self, features: FeatureKeys) -> list[Term]:
        """A term for each entry, which is a feature or a tuple of any number."""
        if features is None:
            return [(feature,) for feature in self.table.features]
        entries = [features] if isinstance(features, tuple) else listed(features)
        if not entries:
            raise ValueError("features is empty. Pass None for every feature.")

        groups = [self._term(entry) for entry in entries]
        for group in groups:
            if not group or len(set(group)) < len(group):
                raise ValueError(
                    f"A pair or group needs different features: {features!r}."
                )
        return list(dict.fromkeys(groups))

    def named_groups(self, features: FeatureKeys) -> dict[str, Term]:
        """Groups under the names that a dict gives them, or else their members'."""
        named = {}
        if isinstance(features, Mapping):
            for name, members in features.items():
                (group,) = self.groups(tuple(listed(members)))
                named[str(name)] = group
        else:
            for group in self.groups(features):
                name = " + ".join(feature.name for feature in group)
                named[name] = group
        return named

    def terms(self, features: FeatureKeys) -> list[Term]:
        """Single features and pairs, for a method that gives curves and surfaces."""
        terms = self.groups(features)
        if any(len(term) > 2 for term in terms):
            raise ValueError(
                "A tuple is a pair of features. "
                f"For several single ones, pass a list: {features!r}."
            )
        pairs = [term for term in terms if len(term) == 2]
        for feature in set().union(*pairs):
            if not self._has_values(feature):
                raise ValueError(
                    f"{feature.name!r} has no values, so it cannot be one of a pair."
                )
        return terms

    def singles(self, features: FeatureKeys, method: str) -> list[Feature]:
        """Single features, for a method that takes no pairs."""
        groups = self.groups(features)
        if any(len(group) > 1 for group in groups):
            raise ValueError(
                f"{method} takes single features, and a tuple is a pair. "
                "Pass a list of names."
            )
        return [feature for (feature,) in groups]

    def resolution(self, given: object, name: str) -> Resolution:
        """The argument `bins` or `grid`, which `name` says."""
        if given is None:
            return None
        if isinstance(given, str) or not isinstance(given, Iterable):
            return _count(given, name)
        if not isinstance(given, Mapping):
            raise TypeError(
                f"{name} must be a count, or a dict such as {{'age': [20, 40, 60]}}."
            )

        by_feature: dict[Feature, int | Array] = {}
        for key, own in given.items():
            feature = self.feature(key)
            if np.ndim(own) == 0:
                by_feature[feature] = _count(own, name)
            else:
                by_feature[feature] = _points(feature, own, name)
        return by_feature

    def _term(self, entry: FeatureKeys) -> Term:
        if isinstance(entry, tuple | list | np.ndarray):
            return tuple(self.feature(key) for key in entry)
        return (self.feature(entry),)

    def _column_name(self, key: FeatureKey) -> str:
        choices = list(self.labels)
        if isinstance(key, str):
            # Merged dummies have no position, but a mistyped name may mean them.
            columns = {str(label) for label in self.labels}
            names = [feature.name for feature in self.table.features]
            choices += [name for name in names if name not in columns]
        return str(choices[place_of(key, choices)])

    def _not_a_feature(self, name: str) -> ValueError:
        for feature in self.table.features:
            members = [self.table.columns[j].name for j in feature.positions]
            if name in members:
                return ValueError(
                    f"{name!r} is one of the dummy columns of {feature.name!r}. "
                    "Ask for that instead."
                )
        return ValueError(
            f"{name!r} is in the table, but the model was not fitted on it."
        )

    def _has_values(self, feature: Feature) -> bool:
        if feature.categorical:  # missing is a level too
            return True
        return bool(np.isfinite(self.table.values(feature)).any())


def _count(given: object, name: str) -> int:
    least = 1 if name == "bins" else 2  # one bin has two edges
    return whole_number(given, name, least, _MOST_POINTS)


def _points(feature: Feature, given: ArrayLike, name: str) -> Array:
    """The distinct values given: levels in the user's order, and numbers sorted."""
    values = feature.parse(given)
    if values.ndim != 1 or not len(values) or not np.isfinite(values).all():
        raise ValueError(
            f"{name} for {feature.name!r} must be a flat list of finite values."
        )
    points = pd.unique(values) if feature.categorical else np.unique(values)
    if name == "bins" and len(points) < 2:
        raise ValueError(
            f"bins for {feature.name!r} needs at least two different edges."
        )
    return points
