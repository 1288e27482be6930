"""Refits on a part of the training rows.

No row is drawn twice. A model that splits its rows, to choose a penalty or to encode
levels, would find the same row on both sides and overfit.
"""

from math import ceil

import numpy as np
import pandas as pd

from effectscope.data import Table
from effectscope.engines import Engines
from effectscope.execution.refits.fitting import fit_on, training_of
from effectscope.execution.study import Study
from effectscope.support.typing import Array

_CLASS_ROWS = 5  # one for each of the folds that scikit-learn makes by default


def fit_on_subsample(study: Study, share: float, rng: np.random.Generator) -> Engines:
    """A new model, fitted to this share of the training rows, or of their groups."""
    training = training_of(study)
    drawn, order = training.units.subsample(share, rng)
    return fit_on_some(study, training.table, drawn, order, rng)


def fit_on_some(
    study: Study, rows: Table, drawn: Array, order: Array, rng: np.random.Generator
) -> Engines:
    """A new model, fitted to the rows that are marked as `drawn`.

    A few more are added, the first in `order`, where the model would otherwise lose a
    class, or refuse a level that it has not seen.
    """
    units = rows.units
    drawn = drawn.copy()
    if study.provenance.output_kind == "class" and rows.y is not None:
        drawn |= units.whole(_rows_of_each_class(rows.y, order))
    engines = fit_on(study, _masked(rows, drawn), rng)

    lost = _rows_of_lost_levels(rows, drawn, order)
    if lost.any() and not _predicts(engines, _masked(rows, lost)):
        drawn |= units.whole(lost)
        engines = fit_on(study, _masked(rows, drawn), rng)
    return engines


def _masked(rows: Table, mask: Array) -> Table:
    return rows.take(np.flatnonzero(mask))


def _rows_of_each_class(y: Array, order: Array) -> Array:
    """Marks the first few rows of each class, lest a classifier lose an output.

    Drawing by class instead would hide how much the classes' shares vary.
    """
    kept = np.zeros(len(y), dtype=bool)
    for target in y.reshape(len(y), -1).T:
        labels = pd.factorize(target[order], use_na_sentinel=False)[0]
        for label in range(labels.max() + 1):
            members = order[labels == label]
            half = ceil(len(members) / 2)
            kept[members[: min(_CLASS_ROWS, half)]] = True
    return kept


def _rows_of_lost_levels(rows: Table, drawn: Array, order: Array) -> Array:
    """Marks one row for each level that no drawn row has."""
    lost = np.zeros(len(rows), dtype=bool)
    for feature in rows.features:
        if feature.categorical:
            codes = np.nan_to_num(rows.values(feature), nan=-1)
            levels, first = np.unique(codes[order], return_index=True)
            is_lost = ~np.isin(levels, codes[drawn])
            lost[order[first[is_lost]]] = True
    return lost


def _predicts(engines: Engines, rows: Table) -> bool:
    try:
        engines.model.answer(rows.native())
    except Exception:  # a model may refuse an unknown level with any error
        return False
    return True
