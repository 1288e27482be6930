"""scikit-learn's scorers, with the meaning that they have there."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from effectscope.data.names import suggestion
from effectscope.execution.study import Study
from effectscope.methods.common.targets import (
    gives_classes,
    has_trials,
    target_columns,
    targets_of,
)
from effectscope.methods.importance.responses import (
    Response,
    Responses,
    UserModel,
    follows_sklearn,
    of_one_class,
    of_one_column,
    responses_of,
)
from effectscope.methods.importance.trials import Trial
from effectscope.models.inspection import can_predict
from effectscope.support.typing import Array, ArrayLike

if TYPE_CHECKING:
    from sklearn.utils import Tags

type UserMetric = Any  # a scorer or its name, a function, or several of those

_SCORER_MODULE = "sklearn.metrics._scorer"


@dataclass(frozen=True)
class Given:
    """The user's own objects, which a scorer may look into.

    Attributes:
        model: The model, with any search or wrapper around it.
        empty_y: No rows of a pandas `y`, for its names and dtypes.
    """

    model: UserModel
    empty_y: pd.Series | pd.DataFrame | None = None

    @classmethod
    def of(cls, model: UserModel, y: ArrayLike) -> Self:
        if isinstance(y, pd.Series | pd.DataFrame):
            return cls(model, y.iloc[:0].copy())
        return cls(model)


@dataclass(frozen=True)
class Score:
    """`of` gives a trial's score, or a dict of scores. Higher is better."""

    of: Callable[[Trial], float | Mapping[str, float]]
    notes: tuple[str, ...] = ()


def is_scorer(metric: UserMetric) -> bool:
    """Whether it is called with `(estimator, X, y)`, and not with `(y, prediction)`."""
    if isinstance(metric, str):
        return True
    if any(kind.__module__ == _SCORER_MODULE for kind in type(metric).__mro__):
        return True
    positional = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
    arguments = [p for p in _parameters(metric) if p.kind in positional]
    if len(arguments) < 3 or arguments[2].name == "sample_weight":
        return False
    third = arguments[2]
    return third.default is Parameter.empty or third.name in ("y", "y_true")


def takes_weights(metric: UserMetric) -> bool:
    function = getattr(metric, "_score_func", metric)
    return any(
        p.name == "sample_weight" or p.kind is Parameter.VAR_KEYWORD
        for p in _parameters(function)
    )


def _parameters(function: UserMetric) -> list[Parameter]:
    try:
        return list(signature(function).parameters.values())
    except ValueError:  # a compiled function may have no signature
        return []


def scorer_named(name: str) -> UserMetric:
    from sklearn.metrics import get_scorer, get_scorer_names

    if name not in get_scorer_names():
        hint = suggestion(name, get_scorer_names())
        raise ValueError(f"scikit-learn has no scorer {name!r}. {hint}")
    return get_scorer(name)


@dataclass(frozen=True)
class _Problem:
    """A way to put the model and `y` to a scorer."""

    responses: Responses
    y: ArrayLike
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Scoring:
    """Applies scorers to one model and its rows."""

    study: Study
    given: Given

    def score(self, scorer: UserMetric, name: str, weights: Array | None) -> Score:
        if has_trials(self.study):
            raise ValueError(
                f"The metric {name!r} would take y's successes and failures for two "
                "targets. Use the default, or a function (y, prediction, "
                "sample_weight), which receives proportions and their trials."
            )
        options = {} if weights is None else {"sample_weight": weights}
        kind = type(scorer)
        if (kind.__module__, kind.__name__) != (_SCORER_MODULE, "_Scorer"):
            # Only what make_scorer makes is sure not to look at the model or at X.
            if self.study.table.shifted:
                raise ValueError(
                    f"The metric {name!r} calls the model itself, which would leave "
                    "out the exposure or offset. Use a scorer's name, make_scorer, or "
                    "a function (y, prediction)."
                )
            if self.study.engines.model.members:
                raise ValueError(
                    "A scorer of (estimator, X, y) needs one model, not several. Use a "
                    "scorer's name, make_scorer, or a function (y, prediction)."
                )
            return Score(partial(self._on_the_model, scorer, options))

        if self.study.survival is not None and _of_sklearn(scorer):
            targets_of(self.study)  # refuses to take a censored time for a number

        errors = []
        for problem in self._problems(scorer):
            score = _score_of(scorer, problem, options)
            try:
                score.of(Trial.unshuffled(self.study.table))
            except (AttributeError, TypeError, ValueError) as error:
                errors.append(error)
            else:
                return score
        raise ValueError(self._refusal(scorer, name, errors[0])) from errors[0]

    def _on_the_model(
        self, scorer: UserMetric, options: dict[str, Array], trial: Trial
    ) -> float | Mapping[str, float]:
        X = trial.native()
        if self._index is not None:
            X = X.set_axis(self._index)
        return scorer(self.given.model, X, self._y, **options)

    def _problems(self, scorer: UserMetric) -> Iterator[_Problem]:
        """scikit-learn's own way, then one for the scorers that it would refuse."""
        study = self.study
        selection = study.engines.selection
        y = np.asarray(study.table.y)
        if not follows_sklearn(self.given.model):
            targets_of(study)  # no library has checked that y suits this model

        one_output = len(selection.chosen) == 1
        several_targets = y.ndim == 2 and len(selection.names) > 1
        if one_output and several_targets and not selection.binary:
            yield self._one_target()
            return
        yield _Problem(self._responses, self._y)

        if not one_output or not _of_sklearn(scorer):
            return
        model = study.engines.model
        is_function = not can_predict(model.estimator) and not gives_classes(study)
        if is_function and np.isin(y, (0, 1)).all():
            # With such a `y`, it is taken to give probabilities.
            yield _Problem(of_one_class(study, self._likely), y)
        names_its_class = "pos_label" in scorer._kwargs
        if gives_classes(study) and _for_classes(scorer) and not names_its_class:
            yield self._one_class()

    def _one_class(self) -> _Problem:
        (label,) = self.study.provenance.outputs
        predict = self._responses.methods["predict"]
        responses = of_one_class(self.study, lambda t: np.ravel(predict(t)) == label)
        note = f"The metric scores class {label} against the rest."
        return _Problem(responses, self._indicator(), (note,))

    def _one_target(self) -> _Problem:
        (place,) = self.study.engines.selection.chosen
        if not gives_classes(self.study):
            y = np.asarray(self.study.table.y)[:, place]
            return _Problem(of_one_column(self._responses, place), y)
        column, label = target_columns(self.study)[place]
        predict = of_one_column(self._responses, column).methods["predict"]
        responses = of_one_class(self.study, lambda trial: predict(trial) == label)
        return _Problem(responses, self._indicator())

    def _likely(self, trial: Trial) -> Array:
        return trial.outputs(self.study)[:, 0] > 0.5

    def _indicator(self) -> Array:
        return targets_of(self.study)(self.study.table.y)[:, 0].astype(int)

    def _refusal(self, scorer: UserMetric, name: str, error: Exception) -> str:
        classifier = gives_classes(self.study)
        if _of_sklearn(scorer) and _for_classes(scorer) != classifier:
            kinds = ["a classifier", "a regressor"]
            actual, wanted = kinds if classifier else reversed(kinds)
            return f"The metric {name!r} is for {wanted}, but this model is {actual}."
        return f"The metric {name!r} does not suit this model: {error}"

    @cached_property
    def _responses(self) -> Responses:
        return responses_of(self.study, self.given.model)

    @cached_property
    def _index(self) -> pd.Index | None:
        """The user's own index, by which a scorer may look up costs or groups."""
        table = self.study.table
        if not isinstance(table.source.data, pd.DataFrame):
            return None
        return table.source.data.index.take(np.asarray(table.rows))

    @cached_property
    def _y(self) -> ArrayLike:
        """`y` in the user's own form, under the index of `X`."""
        table, empty = self.study.table, self.given.empty_y
        if empty is None:
            return table.y
        if isinstance(empty, pd.Series):
            return pd.Series(table.y, self._index, name=empty.name).astype(empty.dtype)
        return pd.DataFrame(table.y, self._index, empty.columns).astype(empty.dtypes)


def _of_sklearn(scorer: UserMetric) -> bool:
    return str(scorer._score_func.__module__).startswith("sklearn.metrics.")


def _for_classes(scorer: UserMetric) -> bool:
    return not scorer._score_func.__module__.endswith("_regression")


def _score_of(
    scorer: UserMetric, problem: _Problem, options: Mapping[str, Array]
) -> Score:
    model = _StandIn(problem.responses)
    return Score(
        lambda trial: scorer(model, trial, problem.y, **options), problem.notes
    )


class _StandIn:
    """An estimator whose input is a trial, so that a scorer picks its own response."""

    def __init__(self, responses: Responses) -> None:
        self._classifier = responses.classifier
        self.classes_ = responses.classes
        for name, response in responses.methods.items():
            setattr(self, name, _named(name, response))

    def __sklearn_tags__(self) -> Tags:
        from sklearn.utils import Tags, TargetTags

        kind = "classifier" if self._classifier else "regressor"
        return Tags(estimator_type=kind, target_tags=TargetTags(required=True))


def _named(name: str, response: Response) -> Response:
    """scikit-learn tells by a method's name how to treat its answer."""

    def method(trial: Trial) -> ArrayLike:
        return response(trial)

    method.__name__ = name
    return method
