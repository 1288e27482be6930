"""statsmodels' Cox model, `PHReg`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from effectscope.data import Table
from effectscope.data.events import events_of
from effectscope.models import hazards
from effectscope.models.inspection import Estimator, has_base
from effectscope.models.libraries.statsmodels.designs import design_of
from effectscope.models.library import Refit
from effectscope.models.links import LOG_HAZARD
from effectscope.models.model import Answer, Model, Survival
from effectscope.stats.survival import Events, breslow
from effectscope.support.typing import Array, ArrayLike, UserTable


def as_cox(adapted: Model, predict: Callable[..., Answer]) -> Model:
    return replace(
        adapted,
        response=lambda X: predict(X, pred_type="hr").predicted_values,
        margin=lambda X: predict(X, pred_type="lhr").predicted_values,
        link=LOG_HAZARD,
        survival=_read_survival(adapted.estimator.model),
    )


def _read_survival(cox: Estimator) -> Survival:
    survival = Survival(hazards.RELATIVE_HAZARD, "columns")
    if cox.endog is None:  # `remove_data` leaves no times
        return survival
    survival = replace(survival, at_times=_at_times, follow_up=float(cox.endog.max()))
    if (entry := _get_entry(cox)) is not None:
        read_entry = partial(_match_rows, cox.endog, entry, "entry times")
        survival = replace(survival, read_entry=read_entry)
    if cox.strata is not None:
        codes = np.unique(cox.strata, return_inverse=True)[1]
        read_strata = partial(_match_rows, cox.endog, codes, "strata")
        survival = replace(survival, read_strata=read_strata)
    return survival


def _get_entry(cox: Estimator) -> Array | None:
    """statsmodels counts a row as at risk at its entry time, and `Events` after it."""
    if cox.entry is None:
        return None
    return np.nextafter(np.asarray(cox.entry, dtype=float), -np.inf)


def _match_rows(times: Array, values: Array, name: str, table: Table) -> Array:
    """Return the table's rows of `values`, if these are the training rows."""
    rows = np.asarray(table.rows)
    is_same_size = table.source.n_rows == len(times)
    if is_same_size and np.array_equal(events_of(table.y, "columns").time, times[rows]):
        return values[rows]
    raise ValueError(
        f"This PHReg was fitted with {name}, and records them only for its training "
        "rows, so it cannot be compared with the y of other rows. Pass the training "
        "rows in their order, leave out y, or pass a function of your own as `metric`."
    )


def _at_times(model: Model, times: Array) -> Model:
    """Use Breslow's baseline, as statsmodels' own omits the jump at each time."""
    results = model.estimator
    cox = results.model
    if cox.strata is not None and len(np.unique(cox.strata)) > 1:
        raise ValueError(
            "This PHReg has a baseline hazard for each stratum, and does not record "
            "which column holds the strata. Leave out `times` to explain its hazard."
        )
    margins = cox.exog @ np.asarray(results.params)
    if cox.offset is not None:
        margins += np.asarray(cox.offset)
    events = Events(cox.endog, np.asarray(cox.status, dtype=bool), _get_entry(cox))
    baseline = breslow(events, np.exp(margins), np.ones(len(margins)), times)
    return hazards.proportional(model, baseline)


def refit_of(results: Estimator) -> Refit | None:
    if not has_base(getattr(results, "model", None), "PHReg"):
        return None
    return partial(_refit, results)


def _refit(
    results: Estimator, X: UserTable, y: ArrayLike, weights: Array | None
) -> Estimator:
    model = results.model
    if weights is not None:
        raise ValueError("it takes no weights")
    if model.strata is not None or model.entry is not None:
        raise ValueError("it does not record which columns hold its strata or entry")
    events = events_of(y, "columns")
    exog, _ = results._transform_predict_exog(design_of(results)(X)["exog"])
    fresh = type(model)(
        events.time, np.asarray(exog), status=events.event, ties=model.ties
    )

    # These say how a table becomes its matrix, which is the same for both models.
    fresh.data = model.data
    if hasattr(model, "formula"):
        fresh.formula = model.formula
    return fresh.fit()
