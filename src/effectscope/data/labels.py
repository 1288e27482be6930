"""The distinct labels of a column, and their codes."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from effectscope.data.sources import DType
from effectscope.support.typing import Array


def places_in(known: Iterable[Hashable], labels: Iterable[Hashable]) -> Array:
    """Each label's place among the known ones, or NaN.

    Labels match as Python's values do, so 1, 1.0 and True are one.
    """
    places = {label: place for place, label in enumerate(known)}
    return np.array([places.get(label, np.nan) for label in labels], float)


def codes_of(values: Array) -> Array:
    """Levels' floats as indices, with -1 for missing."""
    return np.where(np.isnan(values), -1, values).astype(np.intp)


def present_labels(name: str, column: pd.Series) -> pd.Index:
    """The labels that some row has, sorted."""
    try:
        distinct = column.unique().tolist()
        present = pd.Index(distinct, dtype=object, tupleize_cols=False).dropna()
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"Column {name!r} holds lists or other containers. Give each a column."
        ) from error
    present = present.infer_objects()
    if present.dtype == object:  # mixed types have no order of their own
        return present[present.map(str).argsort()]
    return present.sort_values()


def extended(known: pd.Index, labels: pd.Index) -> pd.Index:
    """The known labels, then any new ones. With none new, it is `known` itself."""
    unseen = labels[np.isnan(places_in(known, labels))]
    if not len(unseen):
        return known
    return known.append(cast_if_exact(unseen, known.dtype))


def cast_if_exact(labels: pd.Index, dtype: DType) -> pd.Index:
    """The labels in this dtype if it holds them as they are, and else unchanged."""
    try:
        cast = labels.astype(dtype)
        exact = cast.tolist() == labels.tolist()
    except TypeError, ValueError, OverflowError:
        return labels
    return cast if exact else labels


def blank_of(column: pd.Series, default: object = np.nan) -> object:
    """What a column of objects holds where a label is missing: None, NaN or NA."""
    if column.dtype != object:
        return default
    blanks = column[column.isna()]
    return next(iter(blanks), default)
