"""What comes beside a table with an entry for each row, such as y and weights."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from effectscope.data.names import suggestion
from effectscope.data.sources import source_of
from effectscope.data.table import Table
from effectscope.support.typing import Array, ArrayLike, UserTable

FIELDS = ("y", "weights", "groups", "exposure", "offset")

MISSING_GROUPS = " Give such rows groups of their own, or leave them out."


@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """A table, and what is known of each of its rows.

    It stands wherever a tuple `(X, y)` does. Everything after `X` is an array, or the
    name of a column of `X`.

    Parameters
    ----------
    X : table
        The rows.
    y : array-like or name
        The targets.
    weights : array-like or name, optional
        Case weights.
    groups : array-like or name, optional
        Which rows belong together, such as each row's hospital.
    exposure : array-like or name, optional
        Time at risk, for a model with a log link.
    offset : array-like or name, optional
        What is added to each row's margin.

    Examples
    --------
    >>> import pandas as pd
    >>> import effectscope as es
    >>> X = pd.DataFrame({"age": [30, 50], "claims": [0, 2], "years": [0.5, 1.0]})
    >>> es.Data(X, "claims", exposure="years")
    <Data with y, exposure>
    """

    X: UserTable
    y: ArrayLike = None
    weights: ArrayLike = None
    groups: ArrayLike = None
    exposure: ArrayLike = None
    offset: ArrayLike = None

    def __repr__(self) -> str:
        return f"<Data with {', '.join(self.given) or 'X alone'}>"

    @property
    def given(self) -> dict[str, ArrayLike]:
        """The fields after `X` that were given."""
        values = {field: getattr(self, field) for field in FIELDS}
        return {field: value for field, value in values.items() if value is not None}

    @property
    def shifted(self) -> bool:
        """Whether the rows have an exposure or an offset."""
        return self.exposure is not None or self.offset is not None

    @property
    def named(self) -> dict[str, str]:
        """The fields that were given as the name of a column."""
        given = self.given.items()
        return {field: value for field, value in given if isinstance(value, str)}

    @property
    def columns(self) -> list[str]:
        """Every column of `X` that a field names."""
        return [*self.named.values(), *self._pair]

    @property
    def _pair(self) -> list[str]:
        """The two columns that `y` names, such as a time and an event, if it does."""
        if not isinstance(self.y, tuple | list) or len(self.y) != 2:
            return []
        if not all(isinstance(name, str) for name in self.y):
            return []
        # For a table of two rows, they may be the rows' own labels.
        n_rows = np.shape(self.X)[0] if isinstance(self.X, list) else self.X.shape[0]
        has_two_rows = isinstance(n_rows, int) and n_rows == 2
        return [] if has_two_rows else list(self.y)

    def resolved(self, prefix: str = "") -> Self:
        """With each name replaced by its column."""
        columns = {
            field: _column_named(name, self.X, prefix + field)
            for field, name in self.named.items()
        }
        if self._pair:
            pair = [_column_named(name, self.X, f"{prefix}y") for name in self._pair]
            columns["y"] = _side_by_side(pair)
        return replace(self, **columns)


def attached(table: Table, data: Data, prefix: str = "") -> Table:
    """The table of `data.X`, with checked copies of all that came beside it.

    `prefix` goes before an argument's name in any error.
    """
    data = data.resolved(prefix)
    X = data.X
    rows = len(table)
    y = target(data.y, X, rows, f"{prefix}y")
    weights = case_weights(data.weights, X, rows, f"{prefix}weights")
    table = replace(
        table, y=y, weights=weights, fit_weights=None, groups=None, group_labels=None
    )
    if data.groups is not None:
        codes, labels = _groups(data.groups, X, rows, f"{prefix}groups")
        table = replace(table, groups=codes, group_labels=labels)
    return with_exposure_and_offset(table, data, prefix)


def weight_by_trials(table: Table) -> Table:
    """Count each row once per trial, if `y` is columns of successes and failures."""
    if table.y is None or table.y.shape[1:] != (2,):
        return table
    counts = _numbers(table.y.ravel(), None, table.y.size, "y").reshape(-1, 2)
    is_count = (np.isfinite(counts) & (counts >= 0)).all(axis=1)
    _require(is_count, counts, "y's successes and failures must not be negative")
    weights = 1 if table.case_weights is None else table.case_weights
    return table.reweight(weights * counts.sum(axis=1))


def with_exposure_and_offset(table: Table, data: Data, prefix: str = "") -> Table:
    """The table, whose weights are still the case weights, with these two arrays."""
    weights = table.weights
    exposure = offset = None
    if data.exposure is not None:
        name = f"{prefix}exposure"
        exposure = _numbers(data.exposure, data.X, len(table), name)
        is_positive = np.isfinite(exposure) & (exposure > 0)
        advice = " Leave out the rows that had no time at risk."
        _require(is_positive, exposure, f"{name} must be positive and finite", advice)
        weights = exposure if weights is None else weights * exposure
    if data.offset is not None:
        name = f"{prefix}offset"
        offset = _numbers(data.offset, data.X, len(table), name)
        _require(np.isfinite(offset), offset, f"{name} must be finite")
    return replace(table, weights=weights, exposure=exposure, offset=offset)


def case_weights(
    weights: ArrayLike | None, X: UserTable, rows: int, name: str = "weights"
) -> Array | None:
    """A copy of the weights, as floats."""
    if weights is None:
        return None
    values = _numbers(weights, X, rows, name)
    valid = np.isfinite(values) & (values >= 0)
    _require(valid, values, f"{name} must be finite and not negative")
    if not values.any():
        raise ValueError(f"{name} are all zero, which leaves no row to explain.")
    return values


def target(
    y: ArrayLike | None, X: UserTable, rows: int, name: str = "y"
) -> Array | None:
    """A copy of the outcomes: a vector, or a matrix if there are several outputs."""
    if y is None:
        return None
    values = np.array(aligned(y, X, name))
    if values.ndim not in (1, 2) or len(values) != rows:
        raise ValueError(
            f"{name} must have an entry for each of the {rows} rows, "
            f"but has the shape {values.shape}."
        )
    if values.shape == (rows, 1):
        return values[:, 0]
    return values


def aligned(values: ArrayLike, X: UserTable, name: str) -> ArrayLike:
    """The values, unless their index has X's labels in another order.

    Rows match by position, so that would be a silent mistake.
    """
    indexed = isinstance(values, pd.Series | pd.DataFrame)
    if indexed and isinstance(X, pd.DataFrame) and _is_reordered(values.index, X.index):
        raise ValueError(
            f"{name} has X's index in another order. "
            f"Pass {name}.loc[X.index], or {name}.to_numpy()."
        )
    return values


def _is_reordered(index: pd.Index, other: pd.Index) -> bool:
    if len(index) != len(other) or index.equals(other):
        return False
    return index.isin(other).all() and other.isin(index).all()


def _column_named(name: str, X: UserTable, argument: str) -> ArrayLike:
    if isinstance(getattr(X, "columns", None), pd.Index):  # pandas' or Dask's
        names = [str(label) for label in X.columns]
        _check_among(name, names, argument)
        return X[X.columns[names.index(name)]]

    source = source_of(X, 0.0, "X")
    if source.labels is None:
        raise ValueError(
            f"{argument} is the name {name!r}, but the table's columns have no names. "
            "Pass an array."
        )
    _check_among(name, source.names, argument)
    return source.column(source.names.index(name))


def _side_by_side(pair: list[ArrayLike]) -> ArrayLike:
    first, second = pair
    if not isinstance(first, pd.Series):
        raise TypeError(
            "With a Dask table, y must be one column. Bring the rows into memory."
        )
    return pd.concat([first, second], axis=1)


def _check_among(name: str, names: list[str], argument: str) -> None:
    if name not in names:
        raise ValueError(
            f"{argument} is {name!r}, but the table has no such column. "
            f"{suggestion(name, names)}"
        )


def _groups(
    groups: ArrayLike, X: UserTable, rows: int, name: str
) -> tuple[Array, pd.Index]:
    """Each row's code, and the groups' labels in sorted order."""
    values = np.asarray(aligned(groups, X, name))
    _check_length(values, rows, name, "label")
    codes, labels = pd.factorize(values, sort=True)
    _require(codes >= 0, values, f"{name} must not be missing", MISSING_GROUPS)
    return codes, pd.Index(labels)


def _numbers(given: ArrayLike, X: UserTable, rows: int, name: str) -> Array:
    try:
        values = np.array(aligned(given, X, name), dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be numbers, one for each row: {error}"
        ) from error
    _check_length(values, rows, name, "number")
    return values


def _check_length(values: Array, rows: int, name: str, entry: str) -> None:
    if values.shape != (rows,):
        raise ValueError(
            f"{name} must hold one {entry} for each of the {rows} rows, "
            f"but has the shape {values.shape}."
        )


def _require(valid: Array, values: Array, rule: str, advice: str = "") -> None:
    if not valid.all():
        row = int(np.argmin(valid))
        raise ValueError(f"{rule}, but row {row} has {values[row]}.{advice}")
