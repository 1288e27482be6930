"""Labels that were typed in more than one way."""

from collections.abc import Collection

import pandas as pd

from effectscope.cli.reading.text import first_cell, folded, is_text

_STRAY_MARKS = ".,;:"
_LONGEST_CODE = 3  # case may set short codes apart, as in the genotypes Aa and AA
_ROWS_PER_CLASS = 10  # among classes as large as this, a class of one row stands out


def unified(
    frame: pd.DataFrame, exact: Collection[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Each word in its commonest spelling, and notes that say so.

    The columns named in `exact` stay as they are.
    """
    notes = []
    for name, column in frame.items():
        if name in exact or not is_text(column):
            continue
        respelt, column_notes = _unified_column(column)
        if column_notes:
            frame = frame.assign(**{name: respelt})
            notes += column_notes
    return frame, notes


def check_classes(target: pd.Series) -> None:
    """One more class changes what is fitted, so a doubtful one stops the run."""
    if not is_text(target):
        return
    marked = _marked(target)
    if not marked:
        return
    stray = target.isin(marked)
    usual = marked[target[stray].iloc[0]]
    raise ValueError(
        f"{first_cell(target, stray)}, which would be a class apart from {usual!r}. "
        f"Correct it, or pass --categorical {target.name!r} if they do differ."
    )


def lone_classes(target: pd.Series) -> list[str]:
    """A note on the first label that only one row has, which may be a slip."""
    if not is_text(target) or len(target) < _ROWS_PER_CLASS * target.nunique():
        return []
    lone = ~target.duplicated(keep=False)
    if not lone.any():
        return []
    return [f"{first_cell(target, lone)}, a class that no other row has."]


def _unified_column(column: pd.Series) -> tuple[pd.Series, list[str]]:
    notes = []
    marked = _marked(column)
    if marked:
        cell = first_cell(column, column.isin(marked))
        notes.append(f"{cell}. Labels count as one with and without such a mark.")
        column = column.map(marked).fillna(column)

    others = _in_other_case(column)
    words = {label: usual for label, usual in others.items() if _is_word(usual)}
    if words:
        column = column.map(words).fillna(column)
        notes.append(
            f"In {column.name}, words that differ only in case or Unicode form "
            "count as one level."
        )
    if len(words) < len(others):
        notes.append(
            f"In {column.name}, short labels that differ only in case are kept apart."
        )
    return column, notes


def _marked(column: pd.Series) -> dict[str, str]:
    """From each label to a commoner one that differs only by a mark at its end."""
    commonest: dict[str, str] = {}
    marked = {}
    for label in map(str, column.value_counts().index):
        stem = label.rstrip(_STRAY_MARKS) or label
        key = folded(stem) if _is_word(stem) else stem
        usual = commonest.setdefault(key, label)
        if folded(usual) != folded(label):
            marked[label] = usual
    return marked


def _in_other_case(column: pd.Series) -> dict[str, str]:
    """From each label to a commoner one that differs only in case or Unicode form."""
    commonest: dict[str, str] = {}
    others = {}
    for label in column.value_counts().index:
        usual = commonest.setdefault(folded(str(label)), label)
        if usual != label:
            others[label] = usual
    return others


def _is_word(label: str) -> bool:
    return len(label) > _LONGEST_CODE or folded(label) in ("yes", "no")
