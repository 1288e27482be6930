"""From what the user passes to a `Table` that suits the model.

Throughout, `what` is the table's name in messages, such as "X" or "train".
"""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from effectscope.data.describing import describe
from effectscope.data.dummies import check_dummies, merged
from effectscope.data.features import Dummies, Feature
from effectscope.data.model_columns import ModelColumns
from effectscope.data.names import place_of
from effectscope.data.sources import Column, Dense, Pandas, Source, Sparse, source_of
from effectscope.data.table import Table
from effectscope.support.typing import ArrayLike, FeatureKey, UserTable

_MOST_LISTED = 10  # columns in a message: about two lines of a terminal


def read_table(
    X: UserTable,
    expected: ModelColumns,
    *,
    categorical: Sequence[FeatureKey] = (),
    one_hot: Mapping[str, Sequence[FeatureKey]] | None = None,
    set_aside: Collection[str] = (),
    what: str = "X",
    copy: bool = False,
) -> Table:
    """The columns of `X` that the model expects, in its order, each with its type.

    The columns in `set_aside` are features only if the model records them as such.
    `copy` is for a table that is kept while the user may edit theirs.
    """
    given = _checked_source(X, expected.absent, what)
    names = given.names
    labels = given.labels or names

    set_aside = set(set_aside).difference(expected.mentioned)
    offered = [label for label in given.labels or () if str(label) not in set_aside]
    expected = expected.for_frame(offered)
    records_all = expected.width == given.n_columns
    if set_aside and expected.names is None and not records_all:
        expected = _only(expected, offered, what)
    order = _model_order(given, expected, what)
    source = _in_order(given, order)
    others = _others(given, order)
    if copy:
        source = source.copy()
        others = None if others is None else others.copy()

    declared = {place_of(key, labels) for key in categorical}
    declared |= {order[position] for position in expected.categories}
    raw = [source.column(position) for position in range(len(order))]
    trained = _trained_levels(source, raw, expected)
    columns = []
    for position, place in enumerate(order):
        column = describe(
            names[place],
            position,
            raw[position],
            categorical=place in declared,
            known=trained.get(position),
        )
        columns.append(_as_model_reads(column, source, expected))

    encoded = {j: column.encode(raw[j]) for j, column in enumerate(columns)}
    # The model gets these columns with its own codes, even where no method sets them.
    stale = [j for j in trained if not _has_categories_of(raw[j], columns[j])]
    if stale:
        recoded = {j: columns[j].restore(encoded[j]) for j in stale}
        source = Pandas(source.build(recoded))

    features = [columns[position] for position in np.argsort(order)]
    rows = range(source.n_rows)
    table = Table(
        source, columns, features, rows, others=others, order=order, encoded=encoded
    )
    for name, keys in (one_hot or {}).items():
        members = [names[place_of(key, labels)] for key in keys]
        table = merged(table, str(name), members)
    return table


def read_like(X: UserTable, table: Table, what: str, *, copy: bool = False) -> Table:
    """More rows, in the kind and dtypes of `table`.

    Levels keep their codes, and new ones come after them.
    """
    source = _source_like(X, table, what)
    if copy:
        source = source.copy()

    columns = []
    encoded = {}
    for position, known in enumerate(table.columns):
        raw = source.column(position)
        column = known.widened(raw)
        columns.append(column)
        encoded[position] = _checked_encoding(column, raw, what)

    if not source.has_form_of(table.source):
        restored = {}
        for position, column in enumerate(columns):
            floats = np.asarray(encoded[position][:], float)
            encoded[position] = column.rounded(floats)
            restored[position] = column.restore(encoded[position])
        source = _recast(source, table.source, restored)

    features = _features_with(table, columns)
    rows = range(source.n_rows)
    more = Table(source, columns, features, rows, order=table.order, encoded=encoded)
    for feature in features:
        if isinstance(feature, Dummies):
            check_dummies(more, feature)
    return more


def with_levels(table: Table, positions: Collection[int]) -> Table:
    """The table with these columns of numbers as levels."""
    columns = list(table.columns)
    encoded = dict(table.encoded)
    for position in positions:
        numbers = columns[position]
        raw = table.source.column(position)
        levels = describe(numbers.name, position, raw, categorical=True)
        columns[position] = replace(levels, in_plain_array=numbers.in_plain_array)
        encoded[position] = levels.encode(raw)
    features = _features_with(table, columns)
    return replace(table, columns=columns, features=features, encoded=encoded)


def holds_rows_of(X: UserTable, table: Table, what: str) -> bool:
    """Whether `X` is, cell for cell, what the table was read from."""
    return table.source.equals(_source_like(X, table, what))


def others_of(X: UserTable, table: Table) -> Source | None:
    """The columns of `X` that are not among the table's own."""
    source = source_of(X, 0.0, "X")
    if source.labels is None or table.source.labels is None:
        return None
    own = set(table.source.names)
    taken = [place for place, name in enumerate(source.names) if name in own]
    return _others(source, taken)


def labels_of(X: UserTable) -> list[Hashable]:
    """The user's own column labels, or else the names that stand in for them."""
    source = source_of(X, 0.0, "X")
    return list(source.labels or source.names)


def _checked_source(X: UserTable, absent: float, what: str) -> Source:
    source = source_of(X, absent, what)
    if not source.n_rows or not source.n_columns:
        raise ValueError(
            f"{what} is empty: it has {source.n_rows} rows "
            f"and {source.n_columns} columns."
        )
    for name, count in Counter(source.names).items():
        if count > 1:
            raise ValueError(
                f"{what} has several columns named {name!r}. Give each its own name."
            )
    return source


def _model_order(source: Source, expected: ModelColumns, what: str) -> list[int]:
    """Where each of the model's columns lies in the source."""
    if source.labels is None or expected.names is None:
        if expected.width not in (None, source.n_columns):
            raise ValueError(
                f"{what} has {source.n_columns} columns, "
                f"but the model takes {expected.width}."
            )
        return list(range(source.n_columns))

    order = []
    lacking = []
    places = expected.within(source.labels)
    for name, place in zip(expected.names, places, strict=True):
        if place is None:
            lacking.append(repr(str(name)))
        else:
            order.append(place)
    if lacking:
        listing = ", ".join(lacking[:_MOST_LISTED])
        raise ValueError(f"{what} lacks columns that the model needs: {listing}.")
    return order


def _only(expected: ModelColumns, labels: list[Hashable], what: str) -> ModelColumns:
    """For a model that records no names: it takes these columns, in this order."""
    if not labels:
        raise ValueError(f"{what} has no column left to be a feature.")
    if expected.width not in (None, len(labels)):
        raise ValueError(
            f"{what} has {len(labels)} columns besides those that arguments name, "
            f"but the model takes {expected.width}."
        )
    return replace(expected, names=labels)


def _others(source: Source, order: list[int]) -> Source | None:
    """The columns that the model does not take."""
    left = sorted(set(range(source.n_columns)).difference(order))
    return source.select(left) if left else None


def _in_order(source: Source, order: list[int]) -> Source:
    if order == list(range(source.n_columns)):  # selecting might copy
        return source
    return source.select(order)


def _trained_levels(
    source: Source, raw: list[Column], expected: ModelColumns
) -> Mapping[int, ArrayLike]:
    """By position, the levels of the columns that the model wants as categories."""
    if expected.levels is None or not isinstance(source, Pandas):
        return {}
    return expected.levels([column.dtype for column in raw])


def _as_model_reads(column: Feature, source: Source, expected: ModelColumns) -> Feature:
    if isinstance(source, Dense) and source.data.dtype.kind != "f":
        column = replace(column, in_plain_array=True)
    if column.kind == "number" and column.position in expected.missing:
        column = replace(column, marker=expected.missing[column.position])
    return column


def _has_categories_of(raw: Column, column: Feature) -> bool:
    if not isinstance(raw.dtype, pd.CategoricalDtype):
        return False
    return raw.dtype.categories.equals(column.dtype.categories)


def _features_with(table: Table, columns: list[Feature]) -> list[Feature]:
    """The table's features, once its columns have been replaced by these."""
    features: list[Feature] = []
    for feature in table.features:
        if isinstance(feature, Dummies):
            features.append(feature)
        else:
            features.append(columns[feature.position])
    return features


def _source_like(X: UserTable, table: Table, what: str) -> Source:
    """New rows, with their columns in the table's order."""
    if isinstance(X, pd.Series):  # a row of a frame
        X = X.astype(object).to_frame().T
    if sparse.issparse(X):
        if not isinstance(table.source, Sparse):
            raise TypeError(
                f"{what} is sparse, but the Explainer's X is not. "
                "Pass the same kind of table."
            )
        if X.ndim == 1:  # a row of a sparse array
            X = X.reshape(1, -1)

    source = _checked_source(X, table.source.absent, what)
    expected = ModelColumns(names=table.source.labels, width=len(table.columns))
    order = _model_order(source, expected, what)
    if source.labels is None:
        # Columns without names are taken to stand as they did in the user's X.
        ranks = np.argsort(np.argsort(table.order))
        order = ranks.tolist()
    return _in_order(source, order)


def _checked_encoding(column: Feature, raw: Column, what: str) -> Column:
    try:
        return column.encode(raw)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Column {column.name!r} of {what} must hold {column.kind}s, "
            f"as in the Explainer's X: {error}"
        ) from error


def _recast(source: Source, like: Source, columns: dict[int, Column]) -> Source:
    """The source's rows, which hold these values, in the form of `like`."""
    first_row_each_time = np.zeros(source.n_rows, np.intp)
    template = like.take(first_row_each_time)
    if isinstance(source, Pandas) and isinstance(like, Pandas):
        template = Pandas(template.data.set_axis(source.data.index))
    return source_of(template.build(columns), like.absent, "X")
