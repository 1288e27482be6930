"""Rows that are said to be new to a model, checked against those that it saw."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from effectscope.data import Table
from effectscope.data.copies import find_ties
from effectscope.support.typing import Array

# Real tables hold a few duplicates, which are left out. More than this is a mistake.
_MAX_SEEN_FRACTION = 0.2
_MAX_CHANCE = 1e-6  # that rows with the same index labels all tie by chance


class HeldOut(NamedTuple):
    """Rows with outcomes that the model has not seen, and what results say of them."""

    table: Table
    notes: tuple[str, ...] = ()
    description: str = "held-out rows"


def check_held_out(held_out: Table, train: Table) -> HeldOut:
    """Return the rows that are new, or raise `ValueError` if many are not."""
    _check_groups_apart(held_out, train)
    is_seen = _find_seen_rows(held_out, train)
    advice = "Pass other rows, or leave out held_out to test `train` in folds."
    return drop_seen_rows(held_out, is_seen, "held_out", advice)


def drop_seen_rows(table: Table, is_seen: Array, name: str, advice: str) -> HeldOut:
    """`name` is what messages call the table, and `advice` ends the error."""
    if not is_seen.any():
        return HeldOut(table)
    seen = f"{is_seen.sum():,} of the {len(table):,} rows of {name}"
    if is_seen.mean() > _MAX_SEEN_FRACTION:
        raise ValueError(
            f"{seen} are training rows or copies of them, so they are not new to the "
            f"model. {advice}"
        )
    note = f"Tests and scores leave out {seen}, which are copies of training rows."
    return HeldOut(table.take(np.flatnonzero(~is_seen)), (note,))


def has_many_seen_rows(table: Table, train: Table) -> bool:
    """Whether the table would be refused as `held_out`."""
    return bool(_find_seen_rows(table, train).mean() > _MAX_SEEN_FRACTION)


def _find_seen_rows(table: Table, train: Table) -> Array:
    """Return a mask of the rows that are in `train` by more than chance."""
    ties = find_ties(table, train)
    codes, train_codes = np.split(ties.codes, [len(table)])
    # Where rows of a few categories tie anyway, only the whole pattern shows a copy.
    if np.array_equal(np.sort(codes), np.sort(train_codes)):
        return np.ones(len(table), bool)
    is_copy = ties.is_copy[: len(table)] & np.isin(codes, train_codes)
    return is_copy | _match_labels(table.index, codes, train.index, train_codes)


def _match_labels(
    index: pd.Index, codes: Array, train_index: pd.Index, train_codes: Array
) -> Array:
    """Mark the rows whose index label is in `train`, if all those rows tie there."""
    unmatched = np.zeros(len(index), bool)
    if not train_index.is_unique or index.nlevels != train_index.nlevels:
        return unmatched
    rows = train_index.get_indexer(index)
    is_shared = rows >= 0
    if not np.array_equal(codes[is_shared], train_codes[rows[is_shared]]):
        return unmatched
    frequencies = np.bincount(train_codes)[codes[is_shared]] / len(train_codes)
    return is_shared if frequencies.prod() < _MAX_CHANCE else unmatched


def _check_groups_apart(held_out: Table, train: Table) -> None:
    if held_out.group_labels is None or train.group_labels is None:
        return
    shared = held_out.group_labels.intersection(train.group_labels)
    if len(shared):
        raise ValueError(
            f"held_out shares {len(shared):,} of its {len(held_out.group_labels):,} "
            f"groups with train, such as {shared.tolist()[0]!r}, so its rows are not "
            "new to the model. Split by group, as GroupShuffleSplit does."
        )
