"""The argument `by`: rows cut into labelled subgroups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from effectscope.data.features import Feature
from effectscope.data.lookup import Lookup, Term
from effectscope.data.model_columns import ModelColumns
from effectscope.data.names import suggestion
from effectscope.data.per_row import aligned
from effectscope.data.reading import read_table
from effectscope.data.table import Table
from effectscope.stats.quantiles import Sorted
from effectscope.support.checks import is_whole_number
from effectscope.support.typing import Array, ArrayLike, UserTable

type _Reader = Callable[[Table], Array]

MISSING_LABEL = "missing"

_QUARTERS = 4
_MOST_SUBGROUPS = 100  # a column with more levels is rather an identifier
_LEAST_DIGITS = 3  # of a quartile in a label
_ALL_DIGITS = 17  # tell any two floats apart
_UNNAMED = "subgroup"


@dataclass(frozen=True, eq=False)
class Subgroups:
    """A rule that puts each row in a subgroup. It can be sent to a worker.

    Attributes
    ----------
    name
        The column's name.
    labels
        Each subgroup's, in order. Any for missing values is last.
    feature
        The feature that is cut, if it is one.
    read
        Gives the floats that are cut, for any view of the table.
    cuts
        The upper limit of each cell but the last. A further cell is for missing values.
    places
        Each cell's subgroup, or -1 where it has no rows.
    """

    name: str
    labels: tuple[str, ...]
    feature: Feature | None
    read: _Reader
    cuts: Array
    places: Array

    def __len__(self) -> int:
        return len(self.labels)

    def codes(self, table: Table) -> Array:
        """Each row's place in `labels`. A row without weight may have -1."""
        codes = self.places[_cells(self.cuts, self.read(table))]
        strays = codes < 0
        if table.weights is not None:
            strays &= table.weights > 0
        if strays.any():
            raise _too_rare(self.name)
        return codes


class _Column(NamedTuple):
    """What `by` stands for: the type of its values, and how to read them."""

    feature: Feature
    read: _Reader


def subgroups_for(
    by: ArrayLike, lookup: Lookup, table: Table, X: UserTable
) -> Subgroups | None:
    """From the user's argument, which may also be a feature's position, or `None`."""
    if by is None:
        return None
    if is_whole_number(by):
        by = lookup.feature(by).name
    return subgroups_of(by, table, X)


def subgroups_of(by: ArrayLike, table: Table, X: UserTable = None) -> Subgroups:
    """Cut the table's rows by a feature, by another column or by an array.

    Each level is a subgroup, as is each value of a number that has at most four. Other
    numbers, and dates, are cut at their weighted quartiles. An array has an entry for
    each row of the table's source, and its index is checked against that of `X`.
    """
    if isinstance(by, str):
        feature, read = _named(by, table)
    else:
        feature, read = _given(by, table, X)
    values = read(table)
    cuts, labels = _cut(feature, Sorted.of(values, table.weights))
    labels.append(f"({MISSING_LABEL})" if MISSING_LABEL in labels else MISSING_LABEL)

    weights = np.bincount(_cells(cuts, values), table.weights, len(cuts) + 2)
    held = np.flatnonzero(weights)
    _check_count(feature.name, len(held))
    places = np.full(len(weights), -1)
    places[held] = np.arange(len(held))
    return Subgroups(
        name=feature.name,
        labels=tuple(labels[cell] for cell in held),
        feature=feature if feature in table.features else None,
        read=read,
        cuts=cuts,
        places=places,
    )


def terms_beside(by: Subgroups | None, terms: Sequence[Term]) -> list[Term]:
    """The terms, less the feature that is cut, which hardly varies in a subgroup."""
    if by is None:
        return list(terms)
    if any(len(term) > 1 for term in terms):
        raise ValueError(
            "by gives curves of single features, and a tuple is a pair. "
            "Pass a list of names."
        )
    others = [term for term in terms if term != (by.feature,)]
    if not others:
        raise ValueError(
            f"{by.name!r} cannot be cut by itself. Ask for another feature, or leave "
            "out `by`."
        )
    return others


def read_column(name: str, table: Table, argument: str) -> tuple[Feature, Array]:
    """Return the type and floats of any column, which `argument` named."""
    feature, read = _named(name, table, argument)
    return feature, read(table)


def _named(name: str, table: Table, argument: str = "by") -> _Column:
    features = {feature.name: feature for feature in table.features}
    if name in features:
        return _Column(features[name], partial(Table.values, feature=features[name]))
    if name not in table.other_names:
        advice = suggestion(name, [*features, *table.other_names])
        raise ValueError(
            f"{argument} is {name!r}, but the table has no such column. {advice}"
        )
    (feature,) = _typed(table.other(name), name).features
    return _Column(feature, partial(_read_other, feature))


def _given(by: ArrayLike, table: Table, X: UserTable) -> _Column:
    n_rows = table.source.n_rows
    if np.shape(by) != (n_rows,):
        raise ValueError(
            "by must be the name of one column, or an array with an entry for each of "
            f"the {n_rows} rows, but has the shape {np.shape(by)}."
        )
    name = str(getattr(by, "name", None) or _UNNAMED)
    if not isinstance(by, pd.Series | pd.Index | pd.Categorical | list | tuple):
        by = np.asarray(by)
    typed = _typed(pd.Series(aligned(by, X, "by")), name)
    (feature,) = typed.features
    return _Column(feature, partial(_read_array, typed.values(feature)))


def _typed(column: pd.Series, name: str) -> Table:
    return read_table(column.to_frame(name), ModelColumns(), what="by")


def _read_other(feature: Feature, table: Table) -> Array:
    column = table.other(feature.name)
    values = np.asarray(feature.encode(column), dtype=float)
    if (np.isnan(values) & column.notna().to_numpy()).any():
        raise _too_rare(feature.name)
    return values


def _read_array(values: Array, table: Table) -> Array:
    return values[np.asarray(table.rows)]


def _cells(cuts: Array, values: Array) -> Array:
    return np.where(np.isnan(values), len(cuts) + 1, cuts.searchsorted(values))


def _cut(feature: Feature, column: Sorted) -> tuple[Array, list[str]]:
    """The cuts, and a label for each cell that they make."""
    distinct = column.distinct
    if not len(distinct):
        return distinct, [""]
    if feature.categorical:
        return distinct[:-1], [str(level) for level in feature.decode(distinct)]
    if len(distinct) <= _QUARTERS:
        return distinct[:-1], _texts(feature, distinct)

    quartiles = column.inverted(np.arange(1, _QUARTERS), _QUARTERS)
    # A quartile at the largest value would leave nothing above it.
    cuts = np.unique(np.minimum(quartiles, distinct[-2]))
    texts = _texts(feature, cuts)
    between = [f"{low} to {high}" for low, high in pairwise(texts)]
    return cuts, [f"up to {texts[0]}", *between, f"over {texts[-1]}"]


def _texts(feature: Feature, values: Array) -> list[str]:
    """Distinct values, with as few digits as tell them apart."""
    if feature.kind == "date":
        return list(pd.Index(feature.decode(values)).astype(str))
    for digits in range(_LEAST_DIGITS, _ALL_DIGITS + 1):
        texts = [_rounded(value, digits) for value in values]
        if len(set(texts)) == len(texts):
            break
    return texts


def _rounded(value: float, digits: int) -> str:
    """To so many significant digits, or more where the whole part has more."""
    digits = max(digits, len(f"{abs(value):.0f}"))
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def _check_count(name: str, count: int) -> None:
    if count < 2:
        raise ValueError(
            f"by needs at least two subgroups, but {name!r} is the same in every row."
        )
    if count > _MOST_SUBGROUPS:
        raise ValueError(
            f"by takes at most {_MOST_SUBGROUPS} subgroups, but {name!r} has "
            f"{count:,} levels. Merge the rare ones."
        )


def _too_rare(name: str) -> ValueError:
    """Only Dask's rows can hold what the table that was cut does not."""
    return ValueError(
        f"by is {name!r}, of which a subgroup is too rare to be in the sample that "
        "sets the grids. Merge it with another, or leave its rows out."
    )
