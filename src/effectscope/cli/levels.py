"""Reading a saved model's category columns as the model knows them.

A file does not say whether `01` is text or the number 1. A model gives all unknown
levels one prediction, or refuses them, so the reading to which it responds is its own.
"""

import warnings

import numpy as np
import pandas as pd

from effectscope.cli.reading.text import folded, is_text
from effectscope.data import read_table
from effectscope.data.features import Levels
from effectscope.models import Model
from effectscope.models.fingerprint import answers_of
from effectscope.support.typing import Array

_TRIED_ROW_COUNT = 256


def convert_levels(model: Model, X: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Return `X`, with each named column as numbers if the model has it so."""
    numbers = {name: parse_numerals(X[name]) for name in names if is_text(X[name])}
    numbers = {name: column for name, column in numbers.items() if not is_text(column)}
    if numbers:
        X = _choose_readings(model, X, pd.DataFrame(numbers))
    _check_spellings(model, X)
    return X


def parse_numerals(column: pd.Series) -> pd.Series:
    """Return a column of text as numbers if every cell is one, and else unchanged."""
    if not is_text(column):
        return column
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers if numbers.count() == column.count() else column


def _choose_readings(
    model: Model, X: pd.DataFrame, numbers: pd.DataFrame
) -> pd.DataFrame:
    rows = X.sample(min(len(X), _TRIED_ROW_COUNT), random_state=0)
    names = list(numbers)

    def convert(frame: pd.DataFrame, numeric: set[str]) -> pd.DataFrame:
        return frame.assign(**{name: numbers[name] for name in numeric})

    # An encoder may refuse a wrong reading of any column, so first find one it accepts.
    flips = [set(), *({name} for name in names)]
    starts = [start for flip in flips for start in (set(names) - flip, flip)]
    accepted = (
        start for start in starts if _predict(model, convert(rows, start)) is not None
    )
    numeric = next(accepted, set(names))
    for name in names:
        options = [numeric | {name}, numeric - {name}]
        counts = [
            _count_changes(model, convert(rows, option), name) for option in options
        ]
        numeric = options[int(np.argmax(counts))]
    return convert(X, numeric)


def _count_changes(model: Model, rows: pd.DataFrame, name: str) -> int:
    """Count the predictions that change when the column's values are rotated."""
    before = _predict(model, rows)
    rotated = rows[name].iloc[np.roll(np.arange(len(rows)), 1)].set_axis(rows.index)
    after = _predict(model, rows.assign(**{name: rotated}))
    if before is None or after is None:
        return -1
    return int((before != after).any(axis=1).sum())


def _predict(model: Model, rows: pd.DataFrame) -> Array | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # of the unknown levels tried
            return answers_of(model, read_table(rows, model.expected))
    except Exception:  # a model may refuse a level with any error
        return None


def _check_spellings(model: Model, X: pd.DataFrame) -> None:
    """Refuse a level that is new to the model only by its case or leading zeros."""
    for column in read_table(X, model.expected).columns:
        if not isinstance(column, Levels) or not column.trained:
            continue
        levels = column.dtype.categories
        known = {_normalize_level(level): level for level in levels[: column.trained]}
        for level in levels[column.trained :]:
            spelling = known.get(_normalize_level(level))
            if spelling is not None:
                raise ValueError(
                    f"Column {column.name!r} holds {level!r}, which the model knows as "
                    f"{spelling!r}. Spell it as in the training data."
                )


def _normalize_level(level: object) -> str:
    return folded(str(level)).lstrip("0")
