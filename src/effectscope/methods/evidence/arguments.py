"""The arguments of `evidence`, checked before any long work."""

from collections.abc import Mapping

import numpy as np

from effectscope.data import Feature, Table, Term
from effectscope.data.arguments import listed
from effectscope.data.lookup import Lookup
from effectscope.methods.evidence.analysis import BreakpointRequest
from effectscope.stats.turns import MOST_TURNS
from effectscope.support.checks import whole_number
from effectscope.support.typing import Array, ArrayLike, FeatureKeys

# A count for every number, or positions by the feature's name.
type Breakpoints = int | Mapping[str, Array]


def parse_terms(features: FeatureKeys, lookup: Lookup) -> dict[str, Term]:
    """Return each tested feature or group by name. A lone feature keeps its own."""
    if features is not None and not len(listed(features)):
        raise ValueError("features is empty. Pass None for every feature.")
    groups = lookup.named_groups(features)
    terms = {
        group[0].name if len(group) == 1 else name: group
        for name, group in groups.items()
    }
    if len(terms) < len(set(groups.values())):
        raise ValueError(
            f"A group in features has a tested feature's name: {features!r}."
        )
    return terms


def parse_adjust(adjust: FeatureKeys, lookup: Lookup) -> list[str] | None:
    """Return the covariates' names. A column that is no feature may be among them."""
    if adjust is None:
        return None
    if isinstance(adjust, bool | Mapping):
        raise TypeError(
            "adjust must be a list of column names, [] for none, or None for all "
            f"other features; got {adjust!r}."
        )
    names = [
        key if key in lookup.table.other_names else lookup.feature(key).name
        for key in listed(adjust)
    ]
    return list(dict.fromkeys(names))


def parse_breakpoints(
    breakpoints: ArrayLike, lookup: Lookup, terms: Mapping[str, Term]
) -> Breakpoints | None:
    if breakpoints is None:
        return None
    if not isinstance(breakpoints, Mapping):
        if np.ndim(breakpoints):
            raise TypeError(
                "breakpoints must be a count, or a dict such as {'bmi': [25]}; got "
                f"{breakpoints!r}."
            )
        return whole_number(breakpoints, "breakpoints", 1, MOST_TURNS)

    requests: dict[str, Array] = {}
    for key, positions in breakpoints.items():
        feature = lookup.feature(key)
        if feature.categorical or (feature,) not in terms.values():
            raise ValueError(
                f"breakpoints names {feature.name!r}, which is not among the numbers "
                "and dates that are tested singly."
            )
        if np.ndim(positions) != 1 or not len(positions):
            raise ValueError(
                f"breakpoints[{feature.name!r}] must be a list of positions, such as "
                f"[25]; got {positions!r}."
            )
        requests[feature.name] = np.unique(feature.parse(positions))
    return requests


def check_positions(
    breakpoints: Breakpoints | None, feature: Feature, table: Table
) -> BreakpointRequest:
    """Return the feature's request, or raise if a position is outside its values."""
    if not isinstance(breakpoints, Mapping):
        return breakpoints
    positions = breakpoints.get(feature.name)
    if positions is None:
        return None
    values = table.values(feature)
    values = values[np.isfinite(values)]
    if len(values) and not np.all(
        (values.min() < positions) & (positions < values.max())
    ):
        low, high = feature.decode(np.array([values.min(), values.max()]))
        raise ValueError(
            f"breakpoints[{feature.name!r}] must lie between {low} and {high}, the "
            "ends of its tested values."
        )
    return positions
