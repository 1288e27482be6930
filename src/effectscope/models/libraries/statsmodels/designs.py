"""From the user's table to the arguments of a statsmodels model's `predict`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Self

import numpy as np
import pandas as pd

from effectscope.models.inspection import Estimator, has_base
from effectscope.models.libraries.statsmodels.formulas import (
    by_formula,
    columns_read,
    specification_of,
)
from effectscope.models.model import Label
from effectscope.support.typing import Array, ArrayLike, UserTable

# Makes one argument of `predict` from the table.
type Builder = Callable[[UserTable], ArrayLike]


@dataclass(frozen=True)
class Design:
    """How a model's arguments are built from a table.

    Attributes:
        arguments: For each argument of `predict`, a function of the table.
        names: The columns that they need, where the model records these.
    """

    arguments: dict[str, Builder]
    names: list[Label] | None = None

    def __call__(self, X: UserTable) -> dict[str, ArrayLike]:
        return {name: build(X) for name, build in self.arguments.items()}


@dataclass(frozen=True)
class Columns:
    """A matrix of the table's columns, and any intercept, which a table may lack.

    Attributes:
        width: The matrix's number of columns.
        intercept: The place of its column of ones.
        names: The names of the others, where they had any.
    """

    width: int
    intercept: int | None
    names: list[Label] | None

    @classmethod
    def of(cls, exog: UserTable) -> Self:
        """Learn them from a training matrix."""
        matrix = _floats(exog)
        ones = np.flatnonzero((matrix == 1).all(axis=0)).tolist()
        intercept = ones[0] if ones else None
        names = None
        if isinstance(exog, pd.DataFrame):
            names = [name for j, name in enumerate(exog.columns) if j != intercept]
        return cls(matrix.shape[1], intercept, names)

    def __call__(self, X: UserTable) -> Array:
        if self.names and _has_columns(X, self.names):
            X = _selected(X, self.names)
        matrix = _floats(X)
        if self.intercept is not None and matrix.shape[1] == self.width - 1:
            matrix = np.insert(matrix, self.intercept, 1.0, axis=1)
        if matrix.shape[1] != self.width:
            raise ValueError(
                f"X has {matrix.shape[1]} columns, but the model takes {self.width}, "
                "counting any intercept."
            )
        return matrix


def design_of(results: Estimator) -> Design:
    """Raises a TypeError where the model records too little of its columns."""
    model = results.model
    if hasattr(model, "smoother"):
        return _with_smooths(model)
    if hasattr(model, "exog_orig"):
        return _before_expansion(model)
    design = _main_design(results)
    if hasattr(model, "exog_infl"):
        return _with_inflation(model, design)
    return design


def _main_design(results: Estimator) -> Design:
    data = results.model.data
    specification = specification_of(data)
    if specification is None and data.exog is None:
        return _plain(_columns_without_data(results))
    if specification is None:
        return _plain(_columns_of(data))
    names = columns_read(specification, data.frame)
    if "transform" in signature(results.predict).parameters:
        return Design({"exog": _as_given}, names)  # predict applies the formula itself
    return Design({"exog": partial(by_formula, specification)}, names)


def _as_given(X: UserTable) -> UserTable:
    return X


def _plain(columns: Columns) -> Design:
    return Design({"exog": columns}, columns.names)


def _columns_of(data: Estimator) -> Columns:
    if not isinstance(data.orig_exog, pd.DataFrame):
        return Columns.of(data.exog)
    # Unlike the frame, `exog` has lost any rows that were dropped as missing.
    return Columns.of(pd.DataFrame(data.exog, columns=data.orig_exog.columns))


def _columns_without_data(results: Estimator) -> Columns:
    """After `remove_data`, names are left only if something had asked for them."""
    data = results.model.data
    width = len(results._results.params) - getattr(results.model, "k_extra", 0)
    names = None
    if has_base(data, "PandasData") and data.xnames:
        recorded = enumerate(data.xnames[:width])
        names = [name for j, name in recorded if j != data.const_idx]
    return Columns(width, data.const_idx, names)


def _before_expansion(model: Estimator) -> Design:
    """An ordinal or nominal GEE keeps its formula's columns, but not their recipe."""
    columns = Columns.of(model.exog_orig)
    frame = getattr(model.data, "frame", None)
    if frame is not None and not set(columns.names or ()) <= set(frame):
        raise _unrecorded(model, "how its formula's terms are made")
    return _plain(columns)


def _with_smooths(model: Estimator) -> Design:
    """A GLMGam takes its smoothed columns apart from the others."""
    smoothed = list(model.smoother.variable_names)
    arguments: dict[str, Builder] = {}
    arguments["exog_smooth"] = partial(_by_name, model, smoothed)
    if hasattr(model, "formula_linear"):
        names = columns_read(model.model_spec_linear, model.data.frame, also=smoothed)
        return Design(arguments | {"exog": _as_given}, names)
    if model.exog_linear is None:
        return Design(arguments, smoothed)
    linear = _columns_of(model.data_linear)
    if linear.names is None:
        raise _unrecorded(model, "the names of its columns")
    names = list(dict.fromkeys(linear.names + smoothed))
    return Design(arguments | {"exog": linear}, names)


def _with_inflation(model: Estimator, design: Design) -> Design:
    """A zero-inflated model has a second design, whose columns are found by value."""
    given = model.model_infl.data.orig_exog
    main = design.arguments["exog"]
    names = design.names
    builders: list[Builder] = []
    for place, values in enumerate(model.exog_infl.T):
        same_in_main = np.flatnonzero((model.exog == values[:, None]).all(axis=0))
        name = None
        if isinstance(given, pd.DataFrame):
            name = given.columns[place]
        if (values == values[0]).all():
            builders.append(partial(_constant, values[0]))
        elif len(same_in_main):
            builders.append(partial(_from_main, model, main, same_in_main[0]))
        elif name is not None and names is not None:
            names = list(dict.fromkeys([*names, name]))
            builders.append(partial(_by_name, model, [name]))
        elif name in getattr(model.data, "frame", ()):
            builders.append(partial(_by_name, model, [name]))
        else:
            raise _unrecorded(model, "which columns make its exog_infl")

    def inflation(X: UserTable) -> Array:
        return np.column_stack([build(X) for build in builders])

    return Design(design.arguments | {"exog_infl": inflation}, names)


def _constant(value: float, X: UserTable) -> Array:
    return np.full(X.shape[0], value)


def _from_main(model: Estimator, main: Builder, place: int, X: UserTable) -> Array:
    specification = specification_of(model.data)
    if specification is None:
        return main(X)[:, place]
    return by_formula(specification, X)[:, place]


def _by_name(model: Estimator, names: list[Label], X: UserTable) -> Array:
    if not _has_columns(X, names):
        raise ValueError(
            f"This {type(model).__name__} needs X to be a frame with the columns "
            f"{names}. Or pass a function of the table that calls its predict."
        )
    return _selected(X, names)


def _has_columns(X: UserTable, names: list[Label]) -> bool:
    held = getattr(X, "columns", ())
    held = getattr(X, "column_names", held)  # pyarrow's `columns` are the values
    return set(names) <= set(held)


def _selected(X: UserTable, names: list[Label]) -> Array:
    return np.column_stack([_floats(X[name]) for name in names])


def _floats(X: UserTable) -> Array:
    matrix = np.asarray(X, dtype=float)
    return matrix.reshape(len(matrix), -1)


def _unrecorded(model: Estimator, what: str) -> TypeError:
    return TypeError(
        f"This {type(model).__name__} does not record {what}. "
        "Pass a function of the table that calls its predict."
    )
