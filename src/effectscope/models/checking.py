"""Holding what an adapter claims of a model against what the model does."""

import math
from dataclasses import replace

import numpy as np

from effectscope.data import Table
from effectscope.models.fingerprint import Fingerprint, answers_of
from effectscope.models.model import Label, Model
from effectscope.models.outputs import MOST_LISTED, Outputs, matrix_of, uneven_outputs
from effectscope.support.typing import Array

# Of an output's size: float32 sums taken in another order stay well within it.
_ROUNDING = 1e-5
# Of an output's range over the rows: too little to be seen in a curve.
_INVISIBLE = 1e-4
# Of an output's size. Half precision rounds this differently in another size of batch.
_BATCH_ROUNDING = 1e-2
# Fewer rows than this may swap labels through ties alone.
_SWAPPED_ROWS = 4


def checked(
    model: Model, fingerprint: Fingerprint, output: Label | None
) -> tuple[Model, Outputs]:
    """The model, less any link that it does not bear out, and its outputs.

    Raises:
        ValueError: If a row has no single answer, or the labels contradict `predict`.
    """
    rows = fingerprint.rows
    responses = fingerprint.answers
    outputs = Outputs.of(model, responses, fingerprint.labels, output)

    # Asking again for other places in a smaller batch also shows whether those matter.
    plain = np.arange(fingerprint.n_plain)
    again = plain[::-1][: math.ceil(len(plain) / 2)]
    if not _link_holds(model, rows.take(again), responses[again]):
        if model.steps or model.read_trees is None:  # bare trees always repeat
            _check_repeatable(model, rows, responses, again)
        if model.link is None or not model.link.given:
            model = _without_link(model)
    _check_labels(model, rows.take(plain), responses[plain], outputs)
    return model, outputs


def _link_holds(model: Model, rows: Table, responses: Array) -> bool:
    if model.link is None or model.margin is None:
        return False
    try:
        margins = matrix_of(model.margin(rows.native()), len(rows))
    except AttributeError, TypeError, ValueError:  # a renamed method, or log(0)
        return False
    implied = model.link.inverse(margins)
    if implied.shape[1] == 1 and responses.shape[1] == 2:
        responses = responses[:, 1:]  # one margin serves two classes
    return implied.shape == responses.shape and _agree(implied, responses)


def _without_link(model: Model) -> Model:
    """A decision function stays, under that name."""
    if model.link is None:
        return model
    if not hasattr(model.last.estimator, "decision_function"):
        model = replace(model, margin=None, read_slopes=None)
    if model.final is not None:
        model = replace(model, final=_without_link(model.final))
    return replace(model, link=None)


def _check_repeatable(model: Model, rows: Table, first: Array, again: Array) -> None:
    """Refuse a model that does not repeat its `first` answers for the rows `again`."""
    second = answers_of(model, rows.take(again))
    if second.shape[1] != first.shape[1]:
        raise uneven_outputs(first.shape[1], second.shape[1])
    if _agree(second, first[again]):
        return
    if not _agree(answers_of(model, rows), first):
        raise ValueError(
            "The model answers differently each time for the same rows, and that "
            "noise would be drawn as an effect. Turn off dropout and sampling: for a "
            "PyTorch module, call its eval() first."
        )
    if model.has_formula:  # its arithmetic is exact, so any gap is real
        raise ValueError(
            "A term of this formula depends on the other rows that it is given, as "
            "I(x - x.mean()) does, so a feature has no one effect. Fit it with "
            "center(x) or standardize(x), which keep their values from training, or "
            "with a column that you have computed beforehand."
        )
    # The median, as rounding may break a tie between neighbours in a row or two.
    gap = np.median(np.abs(second - first[again]), axis=0)
    if (gap > _BATCH_ROUNDING * np.abs(first).max(axis=0)).any():
        raise ValueError(
            "The model's answer for a row depends on the other rows that it is given, "
            "so a feature has no one effect. Scale or rank by values kept from "
            "training, not by the batch: for a PyTorch module, call its eval() first."
        )


def _check_labels(
    model: Model, rows: Table, responses: Array, outputs: Outputs
) -> None:
    """Refuse a classifier whose `predict` gives one class wherever another leads.

    A cut-off or a cost may overrule the leading class, but never swaps two.
    """
    estimator = model.estimator
    if not hasattr(estimator, "classes_") or not hasattr(estimator, "predict"):
        return
    predicted = np.asarray(estimator.predict(rows.native()))
    if predicted.size != len(rows):  # several targets
        return
    labels = predicted.ravel().tolist()
    middle = 0.5 if model.response else 0.0  # of a probability, or a decision function
    if not _swapped(labels, _leaders(responses, middle, outputs)):
        return
    if model.response and model.margin:
        # An SVC predicts by its decision function, whatever its probabilities say.
        decisions = matrix_of(model.margin(rows.native()), len(rows))
        if not _swapped(labels, _leaders(decisions, 0.0, outputs)):
            return
    classes = list(outputs.names[:MOST_LISTED])
    raise ValueError(
        f"This {type(estimator).__name__} predicts one class where its scores favour "
        f"another, so its classes_, {classes}, are not in the order of its scores' "
        "columns. Put them in that order."
    )


def _leaders(scores: Array, middle: float, outputs: Outputs) -> list[Label]:
    """The class with the highest score in each row. A lone score turns at `middle`."""
    if scores.shape[1] == 1 and outputs.binary:
        scores = np.column_stack([np.full(len(scores), middle), scores])
    places = scores.argmax(axis=1)
    return [outputs.names[place] for place in places]


def _swapped(labels: list[Label], leaders: list[Label]) -> bool:
    """Whether the labels are the leading classes under other names."""
    pairs = list(zip(labels, leaders, strict=True))
    one_to_one = len(set(pairs)) == len(set(labels)) and set(labels) == set(leaders)
    differing = sum(label != leader for label, leader in pairs)
    return one_to_one and differing >= _SWAPPED_ROWS


def _agree(found: Array, expected: Array) -> bool:
    size = np.abs(expected).max()  # of all outputs, as 1 - p is rounded as p is
    limit = _ROUNDING * size + _INVISIBLE * np.ptp(expected, axis=0)
    return bool((np.abs(found - expected) <= limit).all())
