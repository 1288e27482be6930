"""The model's outputs for rows that it was not fitted on, as controls.

A tested feature is set to one typical value, so that the outputs depend on the other
features alone.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtri

from effectscope.data import Feature, Table, Term
from effectscope.execution.refits import RefitError, announce, in_parallel
from effectscope.execution.refits.subsamples import fit_on_some
from effectscope.execution.study import Study
from effectscope.methods.evidence.covariates import compute_ranks
from effectscope.methods.evidence.scales import AdditiveScale
from effectscope.models.outputs import scale_for
from effectscope.support.streams import stream
from effectscope.support.typing import Array

FOLD_COUNT = 5

type _Setting = dict[Feature, float]


def fit_on_half(study: Study) -> Study:
    """Return the study of half its rows, with a model fitted to the other half."""
    table = study.table
    rng = stream(study.seed, "model folds")
    drawn, order = table.units.subsample(0.5, rng)
    announce(study, 1)
    engines = fit_on_some(study, table, drawn, order, rng)
    return study.on(table.take(np.flatnonzero(~drawn))).with_model(engines)


def predict_without_terms(
    study: Study, scale: AdditiveScale, terms: Sequence[Term], fit_count: int
) -> tuple[Array, Array | None]:
    """Return margins as terms by rows by outputs, and any out-of-fold responses.

    With a `fit_count` of 0, the model has not seen the study's rows. Otherwise it is
    fitted again without each of so many folds.
    """
    table = study.table
    settings = [
        {feature: _find_typical_value(table, feature) for feature in term}
        for term in terms
    ]
    responses = None
    if fit_count:
        folds = table.units.folds(fit_count, stream(study.seed, "model folds"))
        margins, responses = _predict_out_of_fold(study, scale, settings, folds)
    else:
        margins = _predict_margins(scale.study(study, study.engines), settings, table)

    if not scale.reaches(study.engines.model):  # such a score may be very skewed
        sign = 1 if study.survival is None else study.survival.score.sign
        margins = sign * ndtri(np.apply_along_axis(compute_ranks, 1, margins))
    elif table.offset is not None:  # the outcome's family adds it
        margins -= table.offset[:, None]
    return margins, responses


def _find_typical_value(table: Table, feature: Feature) -> float:
    """Return the most frequent level or the lower median, or NaN if there is none."""
    values = table.values(feature)
    values = values[np.isfinite(values)]
    if not len(values):
        return np.nan
    if feature.categorical:
        return float(pd.Series(values).mode()[0])
    return float(np.quantile(values, 0.5, method="lower"))


def _predict_out_of_fold(
    study: Study, scale: AdditiveScale, settings: list[_Setting], folds: Array
) -> tuple[Array, Array]:
    masks = [folds == fold for fold in range(folds.max() + 1)]
    announce(study, len(masks))
    margins = np.empty((len(settings), len(folds), study.engine.outputs))
    responses = np.empty(margins.shape[1:])
    task = partial(_predict_fold, scale, settings)
    predictions = in_parallel(study, task, list(enumerate(masks)))
    for mask, prediction in zip(masks, predictions, strict=True):
        margins[:, mask], responses[mask] = prediction
    return margins, responses


def _predict_fold(
    scale: AdditiveScale,
    settings: list[_Setting],
    study: Study,
    fold: tuple[int, Array],
) -> tuple[Array, Array]:
    index, test_mask = fold
    order = np.argsort(test_mask, kind="stable")  # a test row is the last resort
    rng = stream(study.seed, "fold fit", index)
    try:
        engines = fit_on_some(study, study.table, ~test_mask, order, rng)
    except MemoryError:
        raise
    except Exception as error:  # each library, and the user's `fit`, has its own
        raise RefitError(f"The fit for fold {index + 1} failed: {error}") from error
    rows = study.table.take(np.flatnonzero(test_mask))
    margins = _predict_margins(scale.study(study, engines), settings, rows)
    engine = engines.choose(study.table, scale_for(engines.model, None)).engine
    return margins, replace(study, engine=engine).on(rows).predictions()


def _predict_margins(study: Study, settings: list[_Setting], rows: Table) -> Array:
    margins = np.empty((len(settings), len(rows), study.engine.outputs))
    size = study.block_rows(len(rows), len(settings))
    for start in range(0, len(rows), size):
        block = rows.take(slice(start, start + size))
        changes = [
            {
                position: column
                for feature, value in setting.items()
                for position, column in feature.assign(
                    np.full(len(block), value)
                ).items()
            }
            for setting in settings
        ]
        margins[:, start : start + size] = study.engine.changed(block, changes)
    return margins
