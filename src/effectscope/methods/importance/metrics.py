"""Losses for permutation importance: ours, scikit-learn's scorers, and functions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from effectscope.execution.study import Study
from effectscope.methods.common.survival import c_index, get_comparable_events
from effectscope.methods.common.targets import (
    Targets,
    get_estimand,
    gives_classes,
    one_of_many,
    targets_of,
)
from effectscope.methods.importance.scorers import (
    Scoring,
    UserMetric,
    is_scorer,
    scorer_named,
    takes_weights,
)
from effectscope.methods.importance.trials import Trial
from effectscope.models.estimands import COUNT, Estimand
from effectscope.stats.asymmetric import compute_asymmetric_loss
from effectscope.stats.deviance import poisson_deviance
from effectscope.support.typing import Array, ArrayLike

_C_INDEX = "c_index"


@dataclass(frozen=True)
class RowLoss:
    """`of(outputs, y)` is each row's loss, which can be summed over blocks."""

    measure: str
    of: Callable[[Array, ArrayLike], Array]


@dataclass(frozen=True)
class Metric:
    """A loss or a score that needs every row at once.

    Attributes:
        of: Gives a trial's value, or a dict of values by name.
        higher_is_better: Whether it is a score, and not a loss.
        weighted_shuffle: Whether heavier rows give their values more often, as
            repeated rows would. In scikit-learn they do not.
    """

    name: str
    of: Callable[[Trial], float | Mapping[str, float]]
    higher_is_better: bool
    weighted_shuffle: bool
    notes: tuple[str, ...] = ()

    def measure(self, name: str | None = None) -> str:
        """What a worsening is called, for itself or one of the values that it names."""
        words = (name or self.name).replace("_", " ")
        if words.startswith("neg "):
            return f"rise in {words.removeprefix('neg ')}"
        return f"{'fall' if self.higher_is_better else 'rise'} in {words}"


def default_metric(study: Study) -> RowLoss | str:
    """Our own loss, or the name of a score that needs every row at once."""
    if study.survival is not None:
        return _C_INDEX
    targets = targets_of(study)
    if study.provenance.unit_kind == "decision function":
        return "roc_auc" if study.engine.outputs == 1 else "accuracy"
    if study.provenance.unit_kind == "prediction":
        estimand = get_estimand(study)
        if estimand.levels:
            measure = f"rise in mean {estimand.loss_name}"
            return RowLoss(measure, partial(_asymmetric_loss, estimand, targets))
        if estimand == COUNT:
            return RowLoss("rise in mean Poisson deviance", partial(_deviance, targets))
        return RowLoss("rise in mean squared error", partial(_squared_error, targets))
    loss = _log_loss if one_of_many(study) else _binary_log_loss
    return RowLoss("rise in log loss", partial(loss, targets))


def _squared_error(targets: Targets, outputs: Array, y: ArrayLike) -> Array:
    errors = outputs - targets(y)
    return np.einsum("...k,...k->...", errors, errors) / errors.shape[-1]


def _deviance(targets: Targets, outputs: Array, y: ArrayLike) -> Array:
    return poisson_deviance(targets(y), outputs).mean(axis=-1)


def _asymmetric_loss(
    estimand: Estimand, targets: Targets, outputs: Array, y: ArrayLike
) -> Array:
    levels = np.array(estimand.levels)
    return compute_asymmetric_loss(targets(y) - outputs, levels, estimand.kind).mean(-1)


def _log_loss(targets: Targets, outputs: Array, y: ArrayLike) -> Array:
    return _surprise(np.einsum("...rk,rk->...r", outputs, targets(y)))


def _binary_log_loss(targets: Targets, outputs: Array, y: ArrayLike) -> Array:
    truth = targets(y)
    if (truth % 1).any():  # a proportion needs both logarithms
        losses = truth * _surprise(outputs) + (1 - truth) * _surprise(1 - outputs)
        return losses.mean(axis=-1)
    chances = outputs * (2 * truth - 1) + (1 - truth)
    return _surprise(chances).mean(axis=-1)


def _surprise(chances: Array) -> Array:
    return -np.log(chances.clip(np.finfo(float).eps))


def is_several(metric: UserMetric) -> bool:
    return isinstance(metric, list | tuple | set | Mapping)


def metrics_of(scoring: Scoring, several: UserMetric) -> dict[str, Metric]:
    """A list of scorers' names, or a dict of metrics."""
    if not several:
        raise ValueError(
            "metric is empty. Name a scorer, or pass None for the default."
        )
    if not all(isinstance(name, str) for name in several):
        raise ValueError(
            "Several metrics need names. Pass a list of scorers' names, "
            "or a dict such as {'mine': scorer}."
        )
    if not isinstance(several, Mapping):
        names = sorted(several) if isinstance(several, set) else several
        several = {name: name for name in names}
    return {key: metric_of(scoring, metric, key) for key, metric in several.items()}


def metric_of(scoring: Scoring, metric: UserMetric, key: str | None = None) -> Metric:
    """One metric. It has a `key` where it is one of several."""
    if not isinstance(metric, str) and not callable(metric):
        raise TypeError(
            "metric must be a scorer, its name, a list or dict of those, "
            f"or a function (y, prediction) giving a loss, not {metric!r}."
        )
    if metric == _C_INDEX:
        return _concordance(scoring.study)
    if isinstance(metric, str):
        return _of_scorer(scoring, scorer_named(metric), metric, bool(key))
    if is_scorer(metric):
        return _of_scorer(scoring, metric, _name(metric, key or "the score"), bool(key))
    return _of_function(scoring.study, metric, _name(metric, key or "the loss"))


def needs_targets(metric: UserMetric) -> bool:
    """A scorer that is a plain function may do without them, as for a density."""
    plain_function = callable(metric) and not hasattr(metric, "_score_func")
    return not (plain_function and is_scorer(metric))


def _name(metric: UserMetric, otherwise: str) -> str:
    name = getattr(getattr(metric, "_score_func", metric), "__name__", "")
    if not name.isidentifier():
        return otherwise
    # A scorer that was made from a loss is its negative.
    return f"neg_{name}" if getattr(metric, "_sign", 1) < 0 else name


def _concordance(study: Study) -> Metric:
    if study.survival is None:
        raise ValueError(f"The metric {_C_INDEX!r} is for survival models.")
    events = get_comparable_events(study)

    def value(trial: Trial) -> float:
        return c_index(study, events, trial.outputs(study))

    return Metric("C-index", value, higher_is_better=True, weighted_shuffle=True)


def _of_scorer(
    scoring: Scoring, scorer: UserMetric, name: str, among_others: bool
) -> Metric:
    weights = scoring.study.table.case_weights
    notes: tuple[str, ...] = ()
    if among_others and weights is not None and not takes_weights(scorer):
        # Among several, scikit-learn gives the weights to those that take them.
        weights = None
        notes = (f"The metric {name} takes no weights, so it is unweighted.",)
    _check_takes(weights, scorer)
    score = scoring.score(scorer, name, weights)
    return Metric(
        name,
        score.of,
        higher_is_better=True,
        weighted_shuffle=False,
        notes=notes + score.notes,
    )


def _of_function(study: Study, function: UserMetric, name: str) -> Metric:
    truth = _truth(study)
    weights = study.table.case_weights
    _check_takes(weights, function)
    options = {} if weights is None else {"sample_weight": weights}

    def value(trial: Trial) -> float:
        prediction = study.provenance.squeeze(trial.outputs(study))
        return float(function(truth, prediction, **options))

    # scikit-learn's convention: a function called a score is better when higher.
    is_score = getattr(function, "__name__", "").endswith("_score")
    return Metric(name, value, higher_is_better=is_score, weighted_shuffle=True)


def _check_takes(weights: Array | None, metric: UserMetric) -> None:
    if weights is not None and not takes_weights(metric):
        raise ValueError(
            "The rows have weights, so the metric must take a sample_weight argument."
        )


def _truth(study: Study) -> Array:
    """Numbers; or each row's place among the classes; or 1 for the one explained."""
    if study.survival is not None:  # only the user's function knows what to do with it
        return np.asarray(study.table.y)
    targets = targets_of(study)(study.table.y)
    if one_of_many(study):
        return targets.argmax(axis=1)
    if gives_classes(study) and not (targets % 1).any():
        targets = targets.astype(int)
    return study.provenance.squeeze(targets)
