"""How well the model predicts, and whether that is too poor or too good to believe."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from effectscope.execution.study import Study
from effectscope.methods.common.survival import c_index, get_comparable_events
from effectscope.methods.common.targets import (
    check_comparable,
    get_estimand,
    target_columns,
    targets_of,
)
from effectscope.methods.importance.responses import follows_sklearn
from effectscope.models.estimands import COUNT, Estimand
from effectscope.stats.asymmetric import compute_asymmetric_loss, find_minimizer
from effectscope.stats.deviance import poisson_deviance
from effectscope.stats.resampling import Units
from effectscope.stats.survival import concordance, kaplan_meier
from effectscope.support.typing import Array

_NEAR_PERFECT = 0.99
_STANDARD_ERRORS = 2  # chance seldom gains more
_ROUNDING = 1e-7  # a constant prediction may seem to gain this much
_REPLICATES = 50  # enough to know a standard error to a tenth

# A mean prediction misses if it is off by more than both of these.
_MISS_ERRORS = 3  # standard errors, as there may be several outputs and tables
_MISS_SHARE = 0.1  # of the observed rate, or of its complement if that is smaller

Measure = Literal["R²", "AUC", "deviance explained", "loss explained", "C-index"]


@dataclass(frozen=True)
class Fit:
    """The scores of a model's predictions.

    Attributes
    ----------
    measure : str
        The one among `scores` by which it is judged.
    skill : float
        That score, on a scale from 0 for guessing to 1 for no mistakes.
    error : float
        The skill's standard error, from resampling the rows or their groups.
    is_exact : bool
        Whether next to nothing is left to predict.
    is_training : bool
        Whether the rows are known to be training rows. With `held_out`, each was
        predicted by a refit without it.
    """

    scores: dict[str, float]
    measure: Measure
    skill: float
    error: float
    rows: int
    held_out: bool
    is_exact: bool = False
    is_training: bool = False

    def __str__(self) -> str:
        return ", ".join(f"{name} {self.text(name)}" for name in self.scores)

    def text(self, name: str) -> str:
        """One of the scores, rounded."""
        score = self.scores[name]
        return f"{score:,.0f}" if score >= 1000 else f"{score:.3g}"

    @property
    def margin(self) -> float:
        """How far the skill may be off by chance."""
        return _STANDARD_ERRORS * self.error

    @property
    def beats_guessing(self) -> bool:
        return self.skill > max(self.margin, _ROUNDING)

    @property
    def warning(self) -> str | None:
        if not self.beats_guessing:
            return (
                "On these rows the model is no better than a constant prediction, "
                "beyond what chance would give. Its effects may be noise."
            )
        if not self.is_exact or (self.is_training and not self.held_out):
            return None
        leak = "The fit is so near perfect that a column probably gives the target away"
        if self.held_out:
            return f"{leak}."
        return f"{leak}, unless the model was fitted on these very rows."


class Miss(NamedTuple):
    """An output whose mean probability is not the rate that was observed."""

    output: int
    predicted: float
    observed: float


def gives_probabilities(study: Study) -> bool:
    """As a classifier does, or any model with a logit link."""
    link = study.engines.model.link
    if study.provenance.scale == "response" and link and link.kind == "logit":
        return True
    return study.provenance.unit_kind == "probability"


def fit_of_study(study: Study, held_out: bool, outputs: Array | None = None) -> Fit:
    """Score `outputs`, by default the model's own, by the measure of its estimand."""
    table = study.table
    weights = table.case_weights
    unit = "probability" if gives_probabilities(study) else study.provenance.unit_kind
    decided = None
    check_comparable(study)
    truth = None if study.survival is not None else targets_of(study)(table.y)
    if outputs is None:
        outputs = study.predictions()
        decided = _decided(study)
    if truth is None:
        return _fit_of_times(study, outputs, held_out)
    estimand = get_estimand(study)
    if estimand.levels:
        return _score_asymmetric(study, estimand, truth, outputs, held_out)
    if estimand != COUNT or unit != "prediction":
        return fit_of(truth, outputs, weights, unit, held_out, decided, table.groups)

    sizes = np.ones(len(table)) if table.exposure is None else table.exposure
    expected = outputs * sizes[:, None]
    link = study.engines.model.link
    if table.offset is not None and link is not None and link.kind == "log":
        sizes = sizes * np.exp(table.offset)
    return fit_of_counts(truth, expected, sizes, weights, held_out, table.groups)


def fit_of(
    truth: Array,
    outputs: Array,
    weights: Array | None,
    unit: str,
    held_out: bool,
    decided: Array | None = None,
    groups: Array | None = None,
) -> Fit:
    """The arrays are rows by outputs.

    For a classifier, `truth` is 1 where the row is of that class, and `decided` where
    the model says so. By default it says the likeliest.
    """
    rows = len(truth)
    weights = np.ones(rows) if weights is None else weights
    errors = (outputs - truth) ** 2
    deviations = (truth - np.average(truth, 0, weights)) ** 2
    is_varied = weights @ deviations > 0
    if unit == "prediction" or not np.isin(truth, (0, 1)).all():
        removed = partial(_share_removed, errors, deviations)
        skill = removed(weights)
        rmse = float(np.sqrt(np.average(errors, 0, weights).mean()))
        error = _standard_error(removed, weights, groups)
        scores = {"R²": skill, "RMSE": rmse}
        return Fit(scores, "R²", skill, error, rows, held_out, skill >= _NEAR_PERFECT)

    if decided is None:
        decided = _likeliest(truth, outputs, cut=0.5 if unit == "probability" else 0)
    matches = decided == truth
    right = matches.all(axis=1) if _one_class_each(truth) else matches.mean(axis=1)
    ranks = [np.unique(own, return_inverse=True)[1] for own in outputs.T[is_varied]]
    area = partial(_mean_auc, truth.T[is_varied], ranks)
    scores = {"AUC": area(weights), "accuracy": float(np.average(right, 0, weights))}
    skill = explained = 2 * scores["AUC"] - 1
    if unit == "probability":
        brier = errors.sum(axis=1, keepdims=True)
        constant = deviations.sum(axis=1, keepdims=True)
        explained = scores["Brier skill"] = _share_removed(brier, constant, weights)
    error = 2 * _standard_error(area, weights, groups)
    return Fit(scores, "AUC", skill, error, rows, held_out, explained >= _NEAR_PERFECT)


def fit_of_counts(
    counts: Array,
    expected: Array,
    sizes: Array,
    weights: Array | None,
    held_out: bool,
    groups: Array | None = None,
) -> Fit:
    """Against one rate for all rows, which have these `sizes`, such as exposures.

    Rare events are mostly chance, so a sound model may remove only 1% of the deviance.
    """
    rows = len(counts)
    weights = np.ones(rows) if weights is None else weights
    rate = np.average(counts, 0, weights) / np.average(sizes, 0, weights)
    own = poisson_deviance(counts, expected)
    constant = poisson_deviance(counts, sizes[:, None] * rate)
    removed = partial(_share_removed, own, constant)
    skill = removed(weights)
    deviance = float(np.average(own, 0, weights).mean())
    scores = {"deviance explained": skill, "mean Poisson deviance": deviance}
    error = _standard_error(removed, weights, groups)
    is_exact = skill >= _NEAR_PERFECT
    return Fit(scores, "deviance explained", skill, error, rows, held_out, is_exact)


def _score_asymmetric(
    study: Study, estimand: Estimand, truth: Array, outputs: Array, held_out: bool
) -> Fit:
    """Score quantiles or expectiles against the same statistic of all the rows."""
    weights = study.table.resamples[:, 0]
    levels = np.array(estimand.levels)
    constants = [
        find_minimizer(y, weights, level, estimand.kind)
        for y, level in zip(truth.T, levels, strict=True)
    ]
    loss = compute_asymmetric_loss(truth - outputs, levels, estimand.kind)
    constant_loss = compute_asymmetric_loss(truth - constants, levels, estimand.kind)
    removed = partial(_share_removed, loss, constant_loss)
    skill = removed(weights)
    scores = {
        "loss explained": skill,
        f"mean {estimand.loss_name}": float(np.average(loss, 0, weights).mean()),
    }
    if estimand.kind == "quantile" and len(levels) == 1:
        scores["coverage"] = float(np.average(truth <= outputs, 0, weights)[0])
    error = _standard_error(removed, weights, study.table.groups)
    is_exact = skill >= _NEAR_PERFECT
    return Fit(scores, "loss explained", skill, error, len(truth), held_out, is_exact)


def missed_rate(study: Study) -> Miss | None:
    """The first output whose mean probability is clearly not its observed rate."""
    table = study.table
    weights = table.resamples[:, 0]
    outputs = study.predictions()
    if study.survival is None:
        truth = targets_of(study)(table.y)
        observe = partial(np.average, truth, 0)
    else:
        observe = partial(_risks, study)

    def gap(output: int, weights: Array) -> float:
        mean = np.average(outputs[:, output], weights=weights)
        return float(mean - observe(weights)[output])

    for output, observed in enumerate(observe(weights).tolist()):
        off = gap(output, weights)
        if not abs(off) > _MISS_SHARE * min(observed, 1 - observed):
            continue
        error = _standard_error(partial(gap, output), weights, table.groups)
        if abs(off) > _MISS_ERRORS * error:
            return Miss(output, observed + off, observed)
    return None


def _risks(study: Study, weights: Array) -> Array:
    times = np.array(study.provenance.outputs, dtype=float)
    return kaplan_meier(study.events(), weights, times).risk


def _fit_of_times(study: Study, outputs: Array, held_out: bool) -> Fit:
    assert study.survival is not None
    table = study.table
    events = get_comparable_events(study)
    score = c_index(study, events, outputs)
    risks = study.survival.score.sign * outputs[:, -1]

    def resampled(weights: Array) -> float:
        try:
            return concordance(events, risks, weights)
        except ValueError:  # the resample has no event
            return 0.5

    error = 2 * _standard_error(resampled, table.resamples[:, 0], table.groups)
    skill = 2 * score - 1
    is_exact = skill >= _NEAR_PERFECT
    scores = {"C-index": score}
    return Fit(scores, "C-index", skill, error, len(table), held_out, is_exact)


def _standard_error(
    score: Callable[[Array], float], weights: Array, groups: Array | None
) -> float:
    """Of a function of the rows' weights, by the bootstrap."""
    draws = Units(len(weights), groups).poisson_counts(_REPLICATES, 1.0, seed=0)
    resamples = (weights * counts for counts in draws.T)
    return float(np.nanstd([score(own) for own in resamples if own.any()]))


def _share_removed(own: Array, constant: Array, weights: Array) -> float:
    """Of a constant prediction's loss, on average over the outputs."""
    left = weights @ own
    whole = weights @ constant
    shares = np.divide(left, whole, out=np.ones(len(left)), where=whole > 0)
    return float(1 - shares.mean())


def _mean_auc(truths: Array, ranks: list[Array], weights: Array) -> float:
    """How often a row of the class outranks one outside it. A tie is half."""
    areas = []
    for truth, rank in zip(truths, ranks, strict=True):
        inside = np.bincount(rank, weights * truth)
        outside = np.bincount(rank, weights * (1 - truth))
        pairs = inside.sum() * outside.sum()
        if pairs:
            areas.append(inside @ (np.cumsum(outside) - outside / 2) / pairs)
    return float(np.mean(areas)) if areas else 0.5


def _decided(study: Study) -> Array | None:
    """Rows by outputs: whether the model's own `predict` gives that class."""
    estimator = study.engines.model.estimator
    if study.provenance.output_kind != "class" or not follows_sklearn(estimator):
        return None
    if not hasattr(estimator, "predict") or study.table.folds is not None:
        return None
    labels = np.asarray(estimator.predict(study.table.native()))
    if np.asarray(study.table.y).ndim == 1 or study.engines.selection.binary:
        classes = study.provenance.outputs
        return np.column_stack([labels.ravel() == own for own in classes])
    columns = target_columns(study)
    chosen = (columns[place] for place in study.engines.selection.chosen)
    return np.column_stack([labels[:, column] == label for column, label in chosen])


def _one_class_each(truth: Array) -> bool:
    return truth.shape[1] > 1 and bool((truth.sum(axis=1) == 1).all())


def _likeliest(truth: Array, outputs: Array, cut: float) -> Array:
    if _one_class_each(truth):
        return outputs.argmax(axis=1)[:, None] == np.arange(outputs.shape[1])
    return outputs > cut
