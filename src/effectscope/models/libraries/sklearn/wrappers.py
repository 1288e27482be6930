"""scikit-learn's wrappers, which may hold a model of any library."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from effectscope.data import ModelColumns
from effectscope.models.estimands import MEAN
from effectscope.models.hazards import RELATIVE_HAZARD
from effectscope.models.inspection import Estimator, all_stock, has_base, unfitted
from effectscope.models.links import LOG_HAZARD
from effectscope.models.model import Answer, Model, Predict, Survival, transform
from effectscope.support.typing import UserTable

type Adapt = Callable[[Estimator], Model]


def from_wrapper(wrapper: Estimator, adapt: Adapt) -> Model | None:
    """A wrapper in terms of the model inside it; `None` for any other object."""
    if has_base(wrapper, "BaseSearchCV"):
        return adapt(_best_of(wrapper))
    if has_base(wrapper, "FrozenEstimator"):
        return adapt(wrapper.estimator)
    if has_base(wrapper, "_ScoreOverrideMixin"):  # scikit-survival's `as_..._scorer`
        return adapt(getattr(wrapper, "estimator_", wrapper.estimator))
    if has_base(wrapper, "CoxByPoisson"):  # what the command fits to times
        return _from_rates(wrapper, adapt(wrapper.estimator_))
    if has_base(wrapper, "Pipeline") and hasattr(wrapper, "steps"):
        _, last = wrapper.steps[-1]
        return _from_pipeline(wrapper, adapt(last))
    return None


def members_of(estimator: Estimator) -> list[Estimator]:
    """The fitted models that an ensemble or a wrapper predicts with."""
    if hasattr(estimator, "estimators_"):
        members = estimator.estimators_
        if isinstance(members, np.ndarray):  # rounds by classes, in gradient boosting
            members = members.ravel()
        if hasattr(estimator, "final_estimator_"):
            return [*members, estimator.final_estimator_]
        return list(members)
    if hasattr(estimator, "estimator_"):
        return [estimator.estimator_]
    return []


def _best_of(search: Estimator) -> Estimator:
    if not search.refit:
        raise ValueError(
            "This search has refit=False, so it holds no model. "
            "Fit one with its best_params_."
        )
    if not hasattr(search, "best_estimator_"):
        raise unfitted(search)
    return search.best_estimator_


def _from_rates(cox: Estimator, rates: Model) -> Model:
    survival = Survival(RELATIVE_HAZARD, "columns")
    return replace(
        rates, estimator=cox, link=LOG_HAZARD, estimand=MEAN, survival=survival
    )


def _from_pipeline(pipeline: Estimator, final: Model) -> Model:
    steps = tuple(step for _, step in pipeline.steps[:-1] if _transforms(step))
    return replace(after_steps(steps, final), estimator=pipeline)


def after_steps(steps: tuple[Estimator, ...], final: Model) -> Model:
    """The model that transforms a table by these steps, and then asks `final`."""
    model = replace(final, final=final.last)
    if not steps:
        return model
    expected = ModelColumns(
        names=getattr(steps[0], "feature_names_in_", None),
        width=getattr(steps[0], "n_features_in_", None),
    )
    return replace(
        model,
        response=_after(steps, final.response),
        margin=_after(steps, final.margin),
        expected=expected,
        steps=steps + final.steps,
        concurrent=final.concurrent and all(all_stock(step) for step in steps),
    )


def _transforms(step: Estimator) -> bool:
    """Whether the step acts in a prediction. Resamplers act only while fitting."""
    return step not in (None, "passthrough") and not hasattr(step, "fit_resample")


def _after(steps: tuple[Estimator, ...], predict: Predict | None) -> Predict | None:
    if predict is None:
        return None
    return partial(_transform_and_predict, steps, predict)


def _transform_and_predict(
    steps: tuple[Estimator, ...], predict: Predict, X: UserTable
) -> Answer:
    return predict(transform(steps, X))
