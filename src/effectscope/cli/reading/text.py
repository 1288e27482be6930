"""Comparing text as people type it, and pointing to a cell in a message."""

from collections.abc import Iterable, Sequence
from unicodedata import normalize

import pandas as pd


def folded(text: str) -> str:
    """The same for spellings that differ only in case, padding or Unicode form."""
    return normalize("NFKC", text).strip().casefold()


def holds_name(texts: Iterable[str], name: str) -> bool:
    return folded(name) in map(folded, texts)


def split_names(given: Sequence[str] | None, names: Sequence[str] = ()) -> list[str]:
    """The entries of an option such as `--drop a,b --drop c`.

    Text that is exactly one of the columns' `names` is that column, commas and all.
    """
    entries = []
    for text in given or ():
        parts = [text] if text in names else text.split(",")
        entries += [part.strip() for part in parts if part]
    return entries


def is_text(column: pd.Series) -> bool:
    is_string = isinstance(column.dtype, pd.StringDtype)
    return is_string or pd.api.types.is_object_dtype(column)


def first_cell(column: pd.Series, among: pd.Series) -> str:
    """The start of a sentence: where the first marked cell is, and what it holds."""
    place = f"{column.index.name} {among.idxmax()}"
    return f"On {place}, column {column.name!r} has {column[among].iloc[0]!r}"
