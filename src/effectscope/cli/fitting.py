"""The model that the command fits where it is given none."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder

from effectscope.cli.cox import CoxByPoisson, as_rates
from effectscope.cli.options import Job, Task
from effectscope.cli.reading.roles import Roles
from effectscope.cli.rows import HELD_OUT_FRACTION, held_out_rows, rows_of
from effectscope.data import Data, ModelColumns, read_table
from effectscope.data.dependence import find_dependence
from effectscope.data.events import events_of
from effectscope.data.per_row import attached
from effectscope.support.typing import Array, UserTable

_FEWEST_ROWS = 20  # with fewer, under four rows would be held out
_FEWEST_EVENTS = 10  # so that two are held out
_FEW_VALUES = 10  # so few whole numbers are more likely classes than amounts
_MOST_CLASSES = 50  # each class takes its own trees, and its own curves
_MOST_LEVELS = 255  # all that scikit-learn's boosted trees take in a category

# scikit-learn's defaults would learn a small table by heart, so there the steps are
# shorter and the trees smaller. Each upper bound is its default.
_SMALL_TABLE = 2000
_ROWS_PER_LEAF = 60
_LEAVES = (4, 31)
_LEAF_ROWS = (2, 20)

# Rare events are mostly chance, so for counts and times the trees stop early.
_OF_EVENTS = (Task.counts, Task.survival)
_ROUNDS = (10, 200)  # the fewest to keep, and the most to try
_LEAST_GAIN = 1e-5  # in mean loss: less than any curve would show
_EVENTS_PER_SPLIT = 200  # a tree gets one more leaf for each so many
_EVENTS_PER_LEAF = 10  # with fewer, a leaf's rate is uncertain by over a third


def task_for(y: pd.Series, job: Job, has_classes: bool) -> Task:
    """The task that the options ask for, or else the one that suits the target."""
    if len(y) < _FEWEST_ROWS:
        raise ValueError(
            f"Only {len(y)} rows have a target. "
            f"Fitting a model takes at least {_FEWEST_ROWS}."
        )
    distinct = y.nunique()
    if distinct < 2 and not job.time:
        raise ValueError(
            f"The target {y.name!r} has only one value, so there is nothing to predict."
        )

    if job.time:
        task = Task.survival
    elif job.exposure:
        task = Task.counts
    elif job.task:
        task = job.task
    elif has_classes or _looks_like_classes(y, distinct):
        task = Task.classification
    else:
        task = Task.regression

    if task in _OF_EVENTS:
        _check_events(y)
    if task == Task.regression and not _is_finite(y):
        raise ValueError(
            "Regression needs finite numbers, "
            f"but the target {y.name!r} holds other values."
        )
    if task == Task.classification and distinct > _MOST_CLASSES:
        raise ValueError(
            f"The target {y.name!r} has {distinct:,} classes, "
            f"over the limit of {_MOST_CLASSES}."
        )
    return task


def split(
    frame: pd.DataFrame, roles: Roles, task: Task, seed: int
) -> tuple[Array, str]:
    """Return a mask of the rows to hold out, and a note on how they were chosen.

    They are the end of a time series, or else whole groups and a share of each class.
    """
    strata = _strata(frame[roles.target], task)
    if roles.groups:
        groups = frame[roles.groups]
        is_held_out = held_out_rows(strata, groups, seed)
        if not is_held_out.any():
            raise ValueError(
                f"--groups: {roles.groups!r} has too few groups ({groups.nunique()}) "
                "to hold a fifth of them out. To compare so few, use --by."
            )
        return is_held_out, ""

    rows = rows_of(frame, roles)
    categorical = [name for name in roles.categorical if name in roles.inputs]
    table = read_table(rows.X, ModelColumns(), categorical=categorical)
    dependence = find_dependence(attached(table, rows))
    if dependence is None:
        return held_out_rows(strata, None, seed), ""
    if dependence.kind == "copies":
        is_held_out = held_out_rows(strata, dependence.groups, seed)
        return is_held_out, "Copies of a row stay on one side."
    is_late = dependence.groups >= (1 - HELD_OUT_FRACTION) * dependence.group_count
    # A class that appears only at the end has to be fitted all the same.
    is_held_out = is_late & np.isin(strata, strata[~is_late])
    note = "Neighbouring rows are alike, as in a time series, so the last are held out."
    return is_held_out, note


def fitted(frame: pd.DataFrame, roles: Roles, task: Task, seed: int) -> BaseEstimator:
    """Boosted trees, behind an encoder if some columns are not numbers."""
    train = rows_of(frame, roles)
    dates = []
    labels = []
    for name, dtype in train.X.dtypes.items():
        if dtype.kind == "M":
            dates.append(name)
        elif name in roles.categorical or dtype.kind not in "iuf":
            labels.append(name)

    X = train.X
    encoder = None
    if labels or dates:
        encoder = _as_numbers(labels, dates)
        X = encoder.fit_transform(X)

    trees = _trees(task, len(X), len(labels), seed)
    if task in _OF_EVENTS:
        trees = _fitted_to_events(trees, X, train, task, seed)
    else:
        trees.fit(X, train.y, sample_weight=train.weights)
    if encoder is None:
        return trees
    return Pipeline([("columns", encoder), ("trees", trees)])


def _fitted_to_events(
    trees: BaseEstimator, X: UserTable, train: Data, task: Task, seed: int
) -> BaseEstimator:
    """Poisson trees, of a size that suits the number of events."""
    rates, sizes = _rates(train, task)
    n_events = np.count_nonzero(rates)
    rows_per_event = len(rates) / n_events
    trees.set_params(
        loss="poisson",
        max_leaf_nodes=int(np.clip(n_events // _EVENTS_PER_SPLIT, *_LEAVES)),
        min_samples_leaf=int(min(_EVENTS_PER_LEAF * rows_per_event, len(rates) / 10)),
    )
    is_judge = held_out_rows(rates > 0, train.groups, seed)
    if rates[is_judge].any():
        trees.set_params(max_iter=_rounds(trees, X, rates, sizes, is_judge))

    if task == Task.survival:
        return CoxByPoisson(trees).fit(X, train.y, train.weights)
    return trees.fit(X, rates, sample_weight=sizes)


def _rates(train: Data, task: Task) -> tuple[Array, Array]:
    """The events per unit of exposure, and the weights that go with them."""
    ones = np.ones(len(train.X))
    weights = ones if train.weights is None else np.asarray(train.weights, float)
    if task == Task.survival:
        return as_rates(events_of(train.y, "columns"), weights, hazards=ones)
    exposure = ones if train.exposure is None else np.asarray(train.exposure, float)
    return np.asarray(train.y) / exposure, weights * exposure


def _rounds(
    trees: BaseEstimator, X: UserTable, rates: Array, sizes: Array, is_judge: Array
) -> int:
    """Twice the number of rounds that best predicts the judging rows from the others.

    The best round leaves real effects too small, and the loss rises slowly after it.
    """
    fewest, most = _ROUNDS
    trial = clone(trees).set_params(max_iter=most, early_stopping=True, tol=_LEAST_GAIN)
    trial.fit(
        X[~is_judge],
        rates[~is_judge],
        sample_weight=sizes[~is_judge],
        X_val=X[is_judge],
        y_val=rates[is_judge],
        sample_weight_val=sizes[is_judge],
    )
    best = int(np.argmax(trial.validation_score_))
    return max(fewest, 2 * best)


def _check_events(y: pd.Series) -> None:
    if y.dtype.kind not in "biuf" or not (np.isfinite(y) & (y >= 0)).all():
        raise ValueError(
            f"Counts are numbers of zero or more, but {y.name!r} holds other values."
        )
    n_events = np.count_nonzero(y)
    if n_events < _FEWEST_EVENTS:
        raise ValueError(
            f"Only {n_events} rows have an event in {y.name!r}. "
            f"Fitting a model takes at least {_FEWEST_EVENTS}."
        )


def _strata(y: pd.Series, task: Task) -> Array:
    if task == Task.classification:
        return y.to_numpy()
    if task in _OF_EVENTS:
        return y.to_numpy() > 0
    return np.zeros(len(y))


def _looks_like_classes(y: pd.Series, distinct: int) -> bool:
    """Labels, two values, or a few whole numbers."""
    if y.dtype.kind not in "iuf" or distinct == 2:
        return True
    return y.dtype.kind in "iu" and distinct <= _FEW_VALUES


def _is_finite(y: pd.Series) -> bool:
    return y.dtype.kind in "iuf" and np.isfinite(y).all()


def _trees(task: Task, n_rows: int, n_categories: int, seed: int) -> BaseEstimator:
    estimator = HistGradientBoostingRegressor
    if task == Task.classification:
        estimator = HistGradientBoostingClassifier
    categories = list(range(n_categories))  # the encoder puts them first
    return estimator(
        learning_rate=0.05 if n_rows < _SMALL_TABLE else 0.1,
        max_leaf_nodes=int(np.clip(n_rows // _ROWS_PER_LEAF, *_LEAVES)),
        min_samples_leaf=int(np.clip(n_rows // 10, *_LEAF_ROWS)),
        categorical_features=categories or None,
        early_stopping=False,
        random_state=seed,
    )


def _as_numbers(labels: list[str], dates: list[str]) -> ColumnTransformer:
    encoder = OrdinalEncoder(
        handle_unknown="use_encoded_value",
        unknown_value=np.nan,
        max_categories=_MOST_LEVELS,
    )
    steps = [("levels", encoder, labels)]
    # A step for each date, so that the tree engine can tell where a number comes from.
    for number, name in enumerate(dates):
        steps.append((f"date{number}", FunctionTransformer(_days), [name]))
    return ColumnTransformer(steps, remainder="passthrough")


def _days(dates: pd.DataFrame) -> Array:
    """One column of dates as days since 1970."""
    elapsed = pd.to_datetime(dates.iloc[:, 0], utc=True) - pd.Timestamp(0, tz="UTC")
    days = elapsed / pd.Timedelta(days=1)
    return days.to_numpy()[:, None]
