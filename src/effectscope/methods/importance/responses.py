"""What a scorer asks of a model: `predict`, `predict_proba` and `decision_function`.

Each is the model's own method, unless an engine's outputs give the same answer.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from effectscope.curves.records import squeeze
from effectscope.engines.folds import TestedRows, gathered
from effectscope.execution.study import Study
from effectscope.methods.common.targets import gives_classes
from effectscope.methods.importance.trials import Trial
from effectscope.models import Model
from effectscope.models.inspection import has_base
from effectscope.models.outputs import unit_kind_of, unit_of
from effectscope.support.typing import Array, ArrayLike, UserTable

type UserModel = Any
type Response = Callable[[Trial], ArrayLike]

METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")

# Outputs this close, as a share of the largest, are the same: XGBoost adds in float32.
_TOLERANCE = 1e-4
# An engine adds leaves in its own order, so further digits would break true ties.
_DIGITS = 12
# Nearer than this to 0 or 1, a linked probability needs all its digits.
_SATURATED = 1e-6


@dataclass(frozen=True)
class Responses:
    """A model's methods, each as a function of a trial."""

    methods: dict[str, Response]
    classifier: bool
    classes: ArrayLike = None


def responses_of(study: Study, estimator: UserModel) -> Responses:
    """The responses of the whole model, whichever output is explained."""
    from sklearn.base import is_classifier

    outputs = FromOutputs(_of_every_output(study))
    # The model's own methods know nothing of an exposure or an offset.
    if not follows_sklearn(estimator) or study.table.shifted:
        return outputs.responses()

    shortcuts = outputs.responses().methods
    methods = {
        name: _own_or_shortcut(estimator, name, shortcuts.get(name), outputs)
        for name in METHODS
        if hasattr(estimator, name)
    }
    classes = getattr(estimator, "classes_", None)
    classifier = classes is not None
    if hasattr(estimator, "__sklearn_tags__"):
        classifier = is_classifier(estimator)
    return Responses(methods, classifier, classes)


def follows_sklearn(estimator: UserModel) -> bool:
    """Whether its methods mean what scikit-learn's do. A booster's do not."""
    marks = ("__sklearn_tags__", "classes_")
    return hasattr(estimator, "fit") and any(hasattr(estimator, m) for m in marks)


def _of_every_output(study: Study) -> Study:
    selection = study.engines.selection
    every = tuple(range(len(selection.names)))
    if selection.binary or selection.chosen == every:
        return study
    engines = replace(study.engines, selection=replace(selection, chosen=every))
    return study.with_model(engines)


@dataclass(frozen=True)
class FromOutputs:
    """Responses in scikit-learn's shapes, worked out from an engine's outputs."""

    study: Study

    def responses(self) -> Responses:
        model = self.study.engines.model
        if not gives_classes(self.study):
            return Responses({"predict": self.numbers}, classifier=False)
        methods: dict[str, Response] = {"predict": self.labels}
        if any(map(_has_own_threshold, model.members)):
            methods["predict"] = self.votes
        if model.response:
            methods["predict_proba"] = self.scores
        if model.margin:
            methods["decision_function"] = self.margins
        return Responses(methods, classifier=True, classes=self.classes)

    @cached_property
    def classes(self) -> Array:
        return np.asarray(self.study.engines.selection.names)

    @property
    def multilabel(self) -> bool:
        return np.asarray(self.study.table.y).ndim == 2

    def numbers(self, trial: Trial) -> Array:
        return squeeze(_with_ties(trial.outputs(self.study), self.study))

    def scores(self, trial: Trial) -> Array:
        """Rows by classes: the probabilities, or without them the margins."""
        scores = trial.outputs(self.study)
        selection = self.study.engines.selection
        if selection.binary:
            other = 1 - scores if self.study.engines.model.response else -scores
            columns = [other, scores] if selection.chosen == (1,) else [scores, other]
            scores = np.hstack(columns)
        return _with_ties(scores, self.study)

    def margins(self, trial: Trial) -> Array:
        margins = _with_ties(trial.outputs(self._linked), self._linked)
        selection = self.study.engines.selection
        if selection.binary and selection.chosen == (0,):
            margins = -margins
        return squeeze(margins)

    def labels(self, trial: Trial) -> Array:
        scores = self.scores(trial)
        if self.multilabel:
            cut = 0.5 if self.study.engines.model.response else 0
            return (scores > cut).astype(int)
        return self.classes[scores.argmax(axis=1)]

    def votes(self, trial: Trial) -> Array:
        """The label that most of a row's own models give, or else the likelier."""
        members = self.study.engines.model.members

        def ask(tested: TestedRows) -> list[Array]:
            member = members[tested.fold]
            rows = member.transform(trial.native(tested.places))
            labels = np.ravel(member.last.estimator.predict(rows))
            return [labels[:, None] == self.classes]

        (shares,) = gathered(self.study.table, len(members), ask)
        has_most = shares == shares.max(axis=1, keepdims=True)
        scores = np.where(has_most, self.scores(trial), -np.inf)
        return self.classes[scores.argmax(axis=1)]

    @cached_property
    def _linked(self) -> Study:
        study = self.study
        if study.provenance.scale == "link":
            return study
        model = study.engines.model
        provenance = replace(
            study.provenance,
            scale="link",
            unit=unit_of(model, "link"),
            unit_kind=unit_kind_of(model, "link"),
        )
        return replace(study, provenance=provenance).with_model(study.engines)


def _has_own_threshold(model: Model) -> bool:
    return has_base(model.last.estimator, "BaseThresholdClassifier")


def _with_ties(outputs: Array, study: Study) -> Array:
    """The outputs, rounded so that rows which the model ties are tied."""
    largest = np.abs(outputs).max()
    if not study.engine.walks_trees or not largest:
        return outputs
    rounded = outputs.round(_DIGITS - int(np.ceil(np.log10(largest))))
    if study.provenance.unit_kind == "probability" and study.engines.model.link:
        saturated = np.minimum(outputs, 1 - outputs) < _SATURATED
        return np.where(saturated, outputs, rounded)
    return rounded


def _own_or_shortcut(
    estimator: UserModel, name: str, shortcut: Response | None, outputs: FromOutputs
) -> Response:
    """The choice costs a call of the model, so it waits until a scorer asks."""
    method = getattr(estimator, name)

    @cache
    def choose() -> Response:
        checked = None
        if name == "predict" and gives_classes(outputs.study):
            checked = _checked_labels(method, outputs)
        elif shortcut:
            checked = _checked_numbers(method, shortcut, outputs.study)
        return checked or partial(_asking, method)

    return lambda trial: choose()(trial)


def _asking(method: Callable[[UserTable], ArrayLike], trial: Trial) -> Any:
    return method(trial.native())


def _checked_numbers(
    method: Callable[[UserTable], ArrayLike], shortcut: Response, study: Study
) -> Response | None:
    """The shortcut in the method's own dtype, if the two agree on every row."""
    unshuffled = Trial.unshuffled(study.table)
    own = method(unshuffled.native())
    if not isinstance(own, np.ndarray) or own.dtype.kind != "f":
        return None
    ours = shortcut(unshuffled)
    if ours.shape != own.shape:
        return None
    if np.abs(ours - own).max() > _TOLERANCE * np.ptp(own):
        return None
    return lambda trial: shortcut(trial).astype(own.dtype, copy=False)


def _checked_labels(
    predict: Callable[[UserTable], ArrayLike], outputs: FromOutputs
) -> Response | None:
    """The likeliest class, if that is what the model predicts for every row.

    A threshold of its own could still hide between two rows. So the model is asked
    about any shuffled row whose class leads by less than it did in those rows.
    """
    study = outputs.study
    if study.engine.calls_model or outputs.multilabel:
        return None

    unshuffled = Trial.unshuffled(study.table)
    own = np.ravel(predict(unshuffled.native()))
    best, lead = _leaders(outputs.scores(unshuffled))
    clear = lead > _TOLERANCE
    if len(own) != len(best) or (own != outputs.classes[best])[clear].any():
        return None
    least_lead = np.full(len(outputs.classes), np.inf)
    np.minimum.at(least_lead, best[clear], lead[clear])

    def labels(trial: Trial) -> Array:
        best, lead = _leaders(outputs.scores(trial))
        found = outputs.classes[best]
        doubtful = np.flatnonzero(lead < least_lead[best])
        if len(doubtful):
            found[doubtful] = np.ravel(predict(trial.native(doubtful)))
        return found

    return labels


def _leaders(scores: Array) -> tuple[Array, Array]:
    """Each row's likeliest class, and its lead over the next."""
    ranked = np.sort(scores, axis=1)
    return scores.argmax(axis=1), ranked[:, -1] - ranked[:, -2]


def of_one_column(whole: Responses, place: int) -> Responses:
    """The predictions of one target of several."""
    predict = whole.methods["predict"]

    def column(trial: Trial) -> Array:
        return np.asarray(predict(trial))[:, place]

    return Responses({"predict": column}, classifier=False)


def of_one_class(study: Study, decided: Callable[[Trial], Array]) -> Responses:
    """The explained output as class 1, against all else as class 0."""

    def output(trial: Trial) -> Array:
        return _with_ties(trial.outputs(study), study)[:, 0]

    def probabilities(trial: Trial) -> Array:
        chance = output(trial)
        return np.column_stack([1 - chance, chance])

    methods: dict[str, Response] = {"predict": lambda t: decided(t).astype(int)}
    if study.engines.model.response:
        methods["predict_proba"] = probabilities
    else:
        methods["decision_function"] = output
    return Responses(methods, classifier=True, classes=np.array([0, 1]))
