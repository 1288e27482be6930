"""Fitting a fresh copy of the model on some rows."""

from typing import NamedTuple

import numpy as np

from effectscope.data import Table
from effectscope.data.events import in_form
from effectscope.engines import Engines
from effectscope.execution.study import Study
from effectscope.execution.training import Training, offset_arguments
from effectscope.models import Model, adapt
from effectscope.models.cloning import fit_clone, offset_argument
from effectscope.models.estimands import COUNT
from effectscope.models.linking import with_link_of
from effectscope.models.survival import at_times
from effectscope.support.typing import Array

ADVICE = (
    "Pass Explainer(..., fit=function), where function(X, y, weights) fits the model "
    "as you did."
)


class RefitError(ValueError):
    """Clones of the model cannot stand for it."""


class _Outcomes(NamedTuple):
    """What a clone is fitted to."""

    y: Array | None
    weights: Array | None
    offset: Array | None = None


def training_of(study: Study, purpose: str = "This") -> Training:
    """What refits are made from. Without it, an error that starts with `purpose`."""
    if study.training is None:
        raise ValueError(
            f"{purpose} fits the model again, which needs the rows that it was fitted "
            "on. Pass Explainer(..., train=(X_train, y_train))."
        )
    return study.training


def fit_on(study: Study, rows: Table, rng: np.random.Generator) -> Engines:
    """A new model, fitted to the rows. `rng` seeds the parts that have no seed."""
    fit = training_of(study).fit
    rows = rows.with_fit_weights()
    if fit is not None:
        weights = rows.case_weights
        if weights is None:
            weights = np.ones(len(rows))
        fitted = fit(rows.native(), rows.y, weights, **offset_arguments(rows))
        if fitted is None:
            raise TypeError(
                "fit(X, y, weights) must return the fitted model, but returned None."
            )
    else:
        fitted = _clone_on(study.engines.model, rows, rng)
    model = adapt(fitted, rows.shifted)
    if study.survival is not None and study.survival.times:
        model = at_times(model, study.survival.times, rows)
    model = with_link_of(model, study.engines.model)
    return Engines(model, study.engines.selection)


def _clone_on(model: Model, rows: Table, rng: np.random.Generator) -> object:
    estimator = model.estimator
    y, weights, offset = _outcomes_for(model, rows)
    try:
        return fit_clone(estimator, rows.native(), y, weights, rng, offset)
    except MemoryError:
        raise
    except Exception as error:  # each library has errors of its own
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise RefitError(
            f"A clone of this {type(estimator).__name__} could not be fitted to "
            f"{len(rows):,} rows of `train` ({type(error).__name__}: {reason}). "
            f"{ADVICE}"
        ) from error


def _outcomes_for(model: Model, rows: Table) -> _Outcomes:
    """An estimator that has no offset is fitted to the rate, weighted by exposure."""
    if model.survival is not None:
        if rows.shifted and offset_argument(model.estimator) is None:
            raise RefitError(f"This model cannot be fitted with an offset. {ADVICE}")
        y = in_form(rows.y, model.survival.form)
        return _Outcomes(y, rows.weights, rows.offset)
    if not rows.shifted or rows.y is None:
        return _Outcomes(rows.y, rows.weights)
    offset = np.zeros(len(rows)) if rows.offset is None else rows.offset
    exposure = np.ones(len(rows)) if rows.exposure is None else rows.exposure
    if offset_argument(model.estimator) is not None:
        return _Outcomes(rows.y, rows.case_weights, offset + np.log(exposure))

    if model.link is None and model.identity:
        return _Outcomes((rows.y.T - offset).T, rows.weights)
    # Only in Poisson's likelihood is an offset the same as a further exposure.
    is_poisson = (
        model.estimand == COUNT and model.link is not None and model.link.kind == "log"
    )
    if rows.offset is not None and not is_poisson:
        kind = type(model.last.estimator).__name__
        raise RefitError(f"This {kind} cannot be fitted with an offset. {ADVICE}")
    factors = np.exp(offset)
    rates = (rows.y.T / (exposure * factors)).T
    return _Outcomes(rates, rows.resamples[:, 0] * factors)
