"""LIME (Ribeiro et al. 2016): a linear surrogate around one row.

Samples draw each feature independently from the table. Each is described by which
features fall in the row's own quartile or level, weighted by how many do, and a ridge
regression is fitted to the outputs. A weight compares the row's condition with the
rest of the table, and is only as good as the surrogate's `r2`.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from effectscope.curves.buckets import Buckets
from effectscope.data import Change, Feature, Table
from effectscope.execution.study import Study
from effectscope.results import Surrogate
from effectscope.results.frames import ranked
from effectscope.support.memory import check_fits
from effectscope.support.streams import stream
from effectscope.support.typing import Array

# These three are the lime package's defaults.
_SAMPLES = 5000
_KERNEL_WIDTH = 0.75  # times the root of the number of features
_QUARTILES = 4

# With under five samples a feature, a regression on them all fits mostly noise.
_MOST_FEATURES = _SAMPLES // 5
_SELECTED = 100  # past that: more than anyone reads, and too few to fit much noise


class _Ridge(NamedTuple):
    """A regression for each output. `slopes` is features by outputs."""

    slopes: Array
    intercept: Array
    r2: Array


def lime(study: Study, row: Table) -> Surrogate:
    check_fits(_SAMPLES * len(row.columns), "Use `shap` or `ale` on so wide a table.")
    samples = _samples(study, row)
    outputs = study.on(samples).predictions()

    conditions = {}
    alike = np.empty((len(row.features), _SAMPLES), bool)
    for place, feature in enumerate(row.features):
        words, matches = _condition(study.table, samples, feature)
        conditions[feature.name] = words
        alike[place] = matches
    unlike_share = 1 - alike.mean(axis=0)
    weights = np.exp(-unlike_share / (2 * _KERNEL_WIDTH**2))

    provenance = study.provenance
    chosen = np.arange(len(alike))
    if len(alike) > _MOST_FEATURES:
        chosen = _strongest(alike, outputs, weights)
        provenance = provenance.noting(
            f"The surrogate has the {_SELECTED} strongest of the {len(alike):,} "
            "features. The others are given a weight of 0."
        )
    ridge = _ridge(alike[chosen].T, outputs, weights)
    slopes = np.zeros((len(alike), outputs.shape[1]))
    slopes[chosen] = ridge.slopes

    numbers = {"weight": slopes}
    frame = ranked("feature", list(conditions), numbers, "weight", provenance)
    frame.insert(1, "condition", frame["feature"].map(conditions))

    def by_output(values: Array) -> Array:
        """A plain number where there is one output."""
        return provenance.squeeze(values)[()]

    return Surrogate(
        provenance,
        frame,
        prediction=by_output(outputs[0]),
        local_prediction=by_output(ridge.intercept + slopes.sum(axis=0)),
        intercept=by_output(ridge.intercept),
        r2=by_output(ridge.r2),
    )


def _samples(study: Study, row: Table) -> Table:
    """The row, and then rows that take each feature from a different donor."""
    table = study.table.bare()
    rng = stream(study.seed, "lime")
    change: Change = {}
    for feature in table.features:
        donors = table.take(study.table.draw(_SAMPLES - 1, rng))
        for column in feature.positions:
            change[column] = np.append(row.column(column), donors.column(column))
    template = table.with_levels_of(row).take(np.zeros(_SAMPLES, int))
    if row.offset is not None:
        template = replace(template, offset=row.offset.repeat(_SAMPLES))
    if row.folds is not None:
        template = replace(template, folds=row.folds.repeat(_SAMPLES, axis=0))
    else:
        template = replace(template, folds=None)
    return template.changed(change)


def _condition(table: Table, samples: Table, feature: Feature) -> tuple[str, Array]:
    """The first sample's condition in words, and which samples meet it."""
    values = samples.values(feature)
    own_value = values[:1]
    if feature.categorical:
        buckets = Buckets(feature, own_value)
    else:
        buckets = Buckets.of(table, feature, _QUARTILES)
    cells = buckets.of_values(values)
    chosen = np.arange(len(buckets)) == cells[0]
    seen = np.append(table.values(feature), own_value)
    words = buckets.in_words(chosen, seen, feature.name, own_value)
    return words, cells == cells[0]


def _strongest(alike: Array, outputs: Array, weights: Array) -> Array:
    """The features that explain most alone. Being independent, none masks another."""
    shares = weights / weights.sum()
    deviations = shares[:, None] * (outputs - shares @ outputs)
    explained = np.zeros(len(alike))
    for place, matches in enumerate(alike):
        if not matches.all():
            share = shares @ matches
            covariances = matches @ deviations
            explained[place] = (covariances**2).sum() / (share * (1 - share))
    order = np.argsort(-explained, kind="stable")
    return np.sort(order[:_SELECTED])


def _ridge(X: Array, y: Array, weights: Array) -> _Ridge:
    """Weighted least squares with a penalty of 1 on the slopes."""
    x_mean = np.average(X, axis=0, weights=weights)
    y_mean = np.average(y, axis=0, weights=weights)
    roots = np.sqrt(weights)[:, None]
    X = (X - x_mean) * roots
    y = (y - y_mean) * roots

    penalty = np.eye(X.shape[1])
    slopes = np.linalg.solve(X.T @ X + penalty, X.T @ y)
    residual = ((y - X @ slopes) ** 2).sum(axis=0)
    total = (y**2).sum(axis=0)
    unexplained = np.divide(residual, total, out=np.zeros(len(total)), where=total > 0)
    return _Ridge(slopes, intercept=y_mean - x_mean @ slopes, r2=1 - unexplained)
