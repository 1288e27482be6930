"""Dummy columns as one feature."""

from dataclasses import replace

import numpy as np
import pandas as pd

from effectscope.data.features import Dummies, Feature
from effectscope.data.table import Table
from effectscope.support.typing import Array


def merged(table: Table, name: str, members: list[str]) -> Table:
    """The table with these columns as one feature, where the first of them stood."""
    floats = {}
    columns = list(table.columns)
    for member in _members(table, name, members):
        floats[member.position] = _zeros_and_ones(table, member)
        # Whatever the column was read as, such as booleans, it is now plain numbers.
        columns[member.position] = Feature(member.name, member.position, member.dtype)

    absent_is_missing = np.isnan(table.source.absent)
    has_no_zeros = absent_is_missing and all(ones.all() for ones in floats.values())
    positions = tuple(floats)
    dummies = Dummies(
        name,
        position=positions[0],
        dtype=np.dtype(object),
        levels=pd.Index([*members, "(none)"]),
        columns=positions,
        off=np.nan if has_no_zeros else 0.0,
    )

    features: list[Feature] = []
    for feature in table.features:
        if feature.name not in members:
            features.append(feature)
        elif dummies not in features:
            features.append(dummies)
    encoded = table.encoded | floats
    table = replace(table, columns=columns, features=features, encoded=encoded)
    check_dummies(table, dummies)
    return table


def check_dummies(table: Table, dummies: Dummies) -> None:
    """Refuse columns that hold other values than 0 and 1, or a row of several ones."""
    ones = np.zeros(len(table))
    for position in dummies.columns:
        values = np.nan_to_num(table.column(position))
        if not np.isin(values, (0, 1)).all():
            raise _not_a_dummy(table.columns[position])
        ones += values

    several = ones > 1
    if several.any():
        raise ValueError(
            f"one_hot[{dummies.name!r}] is not one category: "
            f"row {several.argmax()} has several ones."
        )


def _members(table: Table, name: str, members: list[str]) -> list[Feature]:
    unmerged = {
        feature.name: feature
        for feature in table.features
        if not isinstance(feature, Dummies)
    }
    distinct = set(members)
    if not members or len(distinct) < len(members) or not distinct <= set(unmerged):
        raise ValueError(
            f"one_hot[{name!r}] must list the model's columns, "
            f"each in one group: {members}."
        )
    taken = {feature.name for feature in table.features} - distinct
    if name in taken:
        raise ValueError(
            f"one_hot names a feature {name!r}, which is already taken. "
            "Choose another name."
        )
    return [unmerged[member] for member in members]


def _zeros_and_ones(table: Table, column: Feature) -> Array:
    values = table.values(column)
    if column.marker == 0:  # a model that takes zeros as missing
        return np.nan_to_num(values)
    try:
        return np.asarray(column.decode(values), dtype=float)
    except TypeError, ValueError:
        raise _not_a_dummy(column) from None


def _not_a_dummy(column: Feature) -> ValueError:
    return ValueError(f"one_hot column {column.name!r} must hold only 0 and 1.")
