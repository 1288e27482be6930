"""lifelines' Cox and accelerated failure time (AFT) fitters."""

import sys
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from effectscope.data import ModelColumns, Table
from effectscope.data.events import events_of
from effectscope.models import hazards
from effectscope.models.inspection import Estimator, Settings, has_base, unfitted
from effectscope.models.library import Library, Refit
from effectscope.models.links import LOG_HAZARD, LOG_TIME
from effectscope.models.model import Label, Model, Predict, Survival
from effectscope.support.typing import Array, ArrayLike, UserTable

_INTERCEPT = "Intercept"
# Columns that a refit adds to the table, under names that no feature has.
_TIME = "effectscope time"
_EVENT = "effectscope event"
_WEIGHT = "effectscope weight"


def adapt(fitter: Estimator) -> Model:
    is_cox = has_base(fitter, "CoxPHFitter")
    if not is_cox and not has_base(fitter, "ParametericAFTRegressionFitter"):
        raise TypeError(
            f"Of lifelines' models, CoxPHFitter and the AFT fitters are supported, but "
            f"not {type(fitter).__name__}. Pass a function of the table instead."
        )
    if not hasattr(fitter, "params_"):
        raise unfitted(fitter)

    names = _names(fitter)
    levels = _levels(fitter)
    categories = [j for j, name in enumerate(names) if name in levels]
    expected = ModelColumns(names=names, width=len(names), categories=categories)
    survival = Survival(
        hazards.RELATIVE_HAZARD,
        "columns",
        _at_times,
        follow_up=_follow_up(fitter),
        is_right_censored=_is_right_censored(fitter),
    )
    if fitter.entry_col is not None:
        survival = replace(survival, read_entry=partial(_read_entry, fitter.entry_col))
    if strata := _strata(fitter):
        survival = replace(survival, read_strata=partial(_read_strata, strata))
    if is_cox:
        response = partial(_predict, partial(_predict_hazard_ratio, fitter), names)
        link = LOG_HAZARD
    else:
        response = partial(_predict, fitter.predict_median, names)
        link = LOG_TIME
        median = hazards.PREDICTED_TIME._replace(unit="median time")
        survival = replace(survival, score=median)

    model = Model(
        fitter,
        response,
        margin=lambda X: np.log(response(X)),
        link=link,
        expected=expected,
        survival=survival,
    )
    if is_cox and isinstance(fitter.regressors.mappings["beta_"], list):
        model = replace(model, read_slopes=partial(_slopes, fitter, names))
    return model


def _follow_up(fitter: Estimator) -> float:
    """A model of interval-censored times has no durations, but has a timeline."""
    return float(np.max(getattr(fitter, "durations", fitter.timeline)))


def _is_right_censored(fitter: Estimator) -> bool:
    censoring = sys.modules["lifelines.utils"].CensoringType
    return bool(censoring.is_right_censoring(fitter))


def _read_entry(name: Label, table: Table) -> Array:
    if str(name) not in table.other_names:
        raise ValueError(
            f"This model was fitted with late entry, so comparing it with y needs the "
            f"column {name!r}. Include that column in the table."
        )
    entry = table.other(str(name)).to_numpy(dtype=float)
    if np.isnan(entry).any():
        raise ValueError(f"The entry times in {name!r} must not be missing.")
    return entry


def _read_strata(names: list[Label], table: Table) -> Array:
    strata = [column for column in table.columns if column.name in map(str, names)]
    codes = np.column_stack([table.values(column) for column in strata])
    return np.unique(codes, axis=0, return_inverse=True)[1]


def _predict_hazard_ratio(cox: Estimator, frame: pd.DataFrame) -> pd.Series:
    if cox.baseline_estimation_method == "breslow":
        return cox.predict_partial_hazard(frame)
    # With a parametric baseline, lifelines' reference row holds the central values.
    reference = cox._central_values.head(1).reset_index(drop=not _strata(cox))
    slopes = cox.params_["beta_"]
    terms = cox.regressors.transform_df(frame)["beta_"]
    reference_terms = cox.regressors.transform_df(reference)["beta_"].iloc[0]
    return np.exp((terms - reference_terms) @ slopes)


def _strata(fitter: Estimator) -> list[Label]:
    strata = getattr(fitter, "strata", None)
    if strata is None:
        return []
    return strata if isinstance(strata, list) else [strata]


def _names(fitter: Estimator) -> list[Label]:
    """The columns that it reads, in the order of its training table; then strata."""
    needed = set()
    for design in fitter.regressors.mappings.values():
        if isinstance(design, list):
            needed.update(design)
        else:
            needed.update(design.variables_by_source.get("data", ()))
    strata = _strata(fitter)
    needed -= {_INTERCEPT, *strata}
    trained = [name for name in fitter._central_values.columns if name in needed]
    return [*trained, *sorted(needed.difference(trained), key=str), *strata]


def _levels(fitter: Estimator) -> set[Label]:
    """Its strata, and the columns that a formula takes whole as categories."""
    levels = set(_strata(fitter))
    for design in fitter.regressors.mappings.values():
        for term, (kind, _) in getattr(design, "encoder_state", {}).items():
            if kind.value == "categorical":
                inner = term.removeprefix("C(").removesuffix(")")
                levels.add(inner.partition(",")[0])
    return levels


def _frame(X: UserTable, names: list[Label]) -> pd.DataFrame:
    """lifelines takes only pandas, and finds rows again by their index."""
    if isinstance(X, pd.DataFrame):
        return X.reset_index(drop=True)
    if isinstance(X, np.ndarray):
        return pd.DataFrame(X, columns=names).infer_objects()
    return pd.DataFrame({name: np.asarray(X[name]) for name in names})


def _predict(method: Predict, names: list[Label], X: UserTable) -> Array:
    frame = _frame(X, names)
    return method(frame).reindex(frame.index).to_numpy(dtype=float)


def _slopes(cox: Estimator, names: list[Label]) -> Array:
    slopes = cox.params_
    if slopes.index.nlevels > 1:  # it has a parametric baseline too
        slopes = slopes["beta_"]
    return slopes.reindex(names, fill_value=0).to_numpy()[:, None]


def _at_times(model: Model, times: Array) -> Model:
    fitter = model.estimator
    names = _names(fitter)

    def cumulative_hazards(frame: pd.DataFrame) -> pd.DataFrame:
        return fitter.predict_cumulative_hazard(frame, times=times).T

    def margin(X: UserTable) -> Array:
        return hazards.log_hazards(_predict(cumulative_hazards, names, X))

    link = hazards.CUMULATIVE_HAZARD
    timed = replace(
        model, response=lambda X: link.inverse(margin(X)), margin=margin, link=link
    )
    if model.read_slopes is None or _strata(fitter):  # each has its own baseline
        return replace(timed, read_slopes=None)
    slopes = _slopes(fitter, names).repeat(len(times), axis=1)
    return replace(timed, read_slopes=lambda: slopes)


def _refit(
    fitted: Estimator, X: UserTable, y: ArrayLike, weights: Array | None
) -> Estimator:
    if fitted.entry_col is not None or not _is_right_censored(fitted):
        raise ValueError("it has late entry, or censoring other than on the right")
    names = _names(fitted)
    events = events_of(y, "columns")
    features = _frame(X, names)[names]
    settings = _designs(fitted, features)
    has_ancillary_frame = isinstance(settings.get("ancillary"), pd.DataFrame)
    if has_ancillary_frame and settings["formula"] is None:
        # Without a formula, every column of the frame enters the main part.
        primary = fitted.regressors.mappings[fitted._primary_parameter_name]
        features = features[features.columns.intersection(primary)]
    frame = features.assign(**{_TIME: events.time, _EVENT: events.event})
    if weights is not None:
        frame[_WEIGHT] = weights
        settings["weights_col"] = _WEIGHT
    return copy(fitted).fit(frame, _TIME, _EVENT, **settings)


def _designs(fitted: Estimator, frame: pd.DataFrame) -> Settings:
    """The arguments of `fit` that said which columns enter, and how."""
    mappings = fitted.regressors.mappings
    if has_base(fitted, "CoxPHFitter"):
        return {"formula": _formula(mappings["beta_"])}
    settings: Settings = {"formula": _formula(mappings[fitted._primary_parameter_name])}
    if fitted.model_ancillary:
        ancillary = mappings[fitted._ancillary_parameter_name]
        settings["ancillary"] = _formula(ancillary)
        if isinstance(ancillary, list):
            settings["ancillary"] = frame[frame.columns.intersection(ancillary)]
    return settings


def _formula(design: Estimator) -> str | None:
    """`None` for a list of columns."""
    return None if isinstance(design, list) else str(design.formula)


def _refit_of(fitted: Estimator) -> Refit:
    return partial(_refit, fitted)


LIFELINES = Library("lifelines", adapt, records_columns=True, refit_of=_refit_of)
