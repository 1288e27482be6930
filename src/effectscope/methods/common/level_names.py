"""The user's names for coded levels."""

from collections.abc import Hashable, Mapping
from numbers import Real

from effectscope.data import Feature
from effectscope.data.lookup import Lookup
from effectscope.support import wording
from effectscope.support.typing import FeatureKey

type LevelNames = Mapping[FeatureKey, Mapping[Hashable, str]]

_EXAMPLE = '{"sex": {0: "female", 1: "male"}}'
_TRUTHS = {"0": "False", "1": "True"}


def read_level_names(
    given: LevelNames | None, lookup: Lookup
) -> dict[str, dict[str, str]]:
    """By feature, the name for each level's label."""
    if given is None:
        return {}
    is_dict = isinstance(given, Mapping)
    if not is_dict or not all(isinstance(own, Mapping) for own in given.values()):
        raise TypeError(f"level_names takes a dict for each feature: {_EXAMPLE}.")
    found = {}
    for key, names in given.items():
        feature = lookup.feature(key)
        found[feature.name] = _of_feature(feature, names)
    return found


def _of_feature(feature: Feature, given: Mapping[Hashable, str]) -> dict[str, str]:
    names = {wording.level(value): str(name) for value, name in given.items()}
    if len(set(names.values())) < len(names):
        raise ValueError(f"level_names gives two levels of {feature.name!r} one name.")
    if not feature.categorical:
        if not all(isinstance(value, Real) for value in given):
            raise ValueError(
                f"{feature.name!r} has no labels, so level_names needs its numbers: "
                f"{_EXAMPLE}."
            )
        return names

    labels = [wording.level(level) for level in feature.levels]  # type: ignore[attr-defined]
    if set(labels) <= set(_TRUTHS.values()):
        names = {_TRUTHS.get(label, label): name for label, name in names.items()}
    # Some may be absent, since one dict should serve any part of a table.
    if names and names.keys().isdisjoint(labels):
        raise ValueError(
            f"level_names names none of the levels of {feature.name!r}, "
            f"such as {labels[:3]}."
        )
    return names
