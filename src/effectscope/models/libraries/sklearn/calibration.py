"""`CalibratedClassifierCV`: the mean over folds of a function of a model's scores.

Up to scikit-learn 1.9, a score is the model's decision function if it has one, and else
its probability. From 1.10 the probability comes first, and a sigmoid takes its logit.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from effectscope.models.inspection import Estimator
from effectscope.models.links import LOGIT, SOFTMAX, Link
from effectscope.models.model import Layout, Model
from effectscope.models.parts import Affine, Mapped, Member, Part, Sum
from effectscope.models.refusal import Unreadable, unknown_layout
from effectscope.support.typing import Array, Scale, UserTable

_LOG_GUARD = 1e-12  # what temperature scaling adds to a probability before its log
_CLIP = np.finfo(float).eps  # how near to 0 and 1 a probability may come, from 1.10


def calibrated(model: Model, members: Sequence[Model]) -> Model:
    """The model with its parts, and with a link where one fold gives it one."""
    folds = model.estimator.calibrated_classifiers_
    classes = model.estimator.classes_
    linked = None
    if len(folds) == 1 and len(folds[0].estimator.classes_) == len(classes):
        linked = _margins(folds[0], members[0], Layout.of_classes(classes))

    model = replace(model, read_parts=partial(_parts, folds, members, linked))
    if linked is None:
        return model
    link = _usual_link(Layout.of_classes(classes))
    return replace(model, link=link, margin=partial(_evaluate, linked))


def _parts(
    folds: Sequence[Estimator],
    members: Sequence[Model],
    linked: Part | None,
    scale: Scale,
    layout: Layout,
) -> Part:
    if scale == "link" and linked is not None:
        return linked
    pairs = zip(folds, members, strict=True)
    return Sum.mean([_probabilities(fold, member, layout) for fold, member in pairs])


def normalised(scores: Array) -> Array:
    """Each class's share of the scores. Where all are zero, the shares are equal."""
    totals = scores.sum(axis=-1, keepdims=True)
    equal = np.full_like(scores, 1 / scores.shape[-1])
    return np.divide(scores, totals, out=equal, where=totals != 0)


def _usual_link(layout: Layout) -> Link:
    return LOGIT if layout.binary else SOFTMAX


def _prefers_probabilities(fold: Estimator) -> bool:
    is_recent = hasattr(sys.modules["sklearn.calibration"], "_get_calibration_logits")
    return is_recent and hasattr(fold.estimator, "predict_proba")


def _scores(fold: Estimator, member: Model, layout: Layout) -> Member | Mapped:
    if not _prefers_probabilities(fold):
        decides = hasattr(fold.estimator, "decision_function")
        return Member.of(member, "link" if decides else "response", layout)
    probabilities = Member.of(member, "response", layout)
    if fold.method != "sigmoid":
        return probabilities
    if layout.binary and member.link is LOGIT:
        return Member.of(member, "link", layout)
    return Mapped(probabilities, _logits, probabilities.width)


def _logits(probabilities: Array) -> Array:
    clipped = probabilities.clip(_CLIP, 1 - _CLIP)
    return np.log(clipped / (1 - clipped))


def _margins(fold: Estimator, member: Model, layout: Layout) -> Affine | None:
    """A fold's log-odds or softmax margins, where they are a line in its model's."""
    scores = _scores(fold, member, layout)
    if not isinstance(scores, Member):
        return None
    first = fold.calibrators[0]
    if fold.method == "sigmoid" and layout.binary:
        return Affine.line(scores, -first.a_, -first.b_)
    if fold.method != "temperature":
        return None
    if scores.scale == "link":
        # One decision function d is taken as the two margins -d and d.
        n_margins = 2 if layout.binary else 1
        return Affine.line(scores, n_margins * float(first.beta_))
    if member.link is _usual_link(layout):
        return Affine.line(replace(scores, scale="link"), float(first.beta_))
    return None


def _evaluate(margins: Affine, X: UserTable) -> Array:
    member = margins.inner
    assert isinstance(member, Member)
    answer = member.model.answer(X, linked=member.scale == "link")
    scores = np.asarray(answer, dtype=float).reshape(len(answer), -1)
    # Of a binary classifier's two probabilities, the second.
    return scores[:, -member.width :] @ margins.matrix + margins.constant


def _probabilities(fold: Estimator, member: Model, layout: Layout) -> Part:
    if len(fold.estimator.classes_) != layout.size:
        raise Unreadable("some of its folds never saw one of the classes")
    scores = _scores(fold, member, layout)

    if fold.method == "temperature":
        if isinstance(scores, Member) and scores.scale == "response":
            beta = float(fold.calibrators[0].beta_)
            tempered = partial(_tempered, beta, _prefers_probabilities(fold))
            return Mapped(scores, tempered, scores.width)
        margins = _margins(fold, member, layout)
        assert margins is not None
        return Mapped(margins, _usual_link(layout).inverse, scores.width)

    if fold.method == "sigmoid":
        slopes = np.array([-own.a_ for own in fold.calibrators], dtype=float)
        starts = np.array([-own.b_ for own in fold.calibrators], dtype=float)
        each_class = Mapped(scores, partial(_sigmoids, slopes, starts), scores.width)
    elif fold.method == "isotonic":
        each_class = Mapped(scores, partial(_isotonic, fold.calibrators), scores.width)
    else:
        raise unknown_layout(f"it calibrates by the method {fold.method!r}")
    if layout.binary:
        return each_class
    return Mapped(each_class, normalised, scores.width)


def _sigmoids(slopes: Array, starts: Array, scores: Array) -> Array:
    return LOGIT.inverse(scores * slopes + starts)


def _isotonic(calibrators: Sequence[Estimator], scores: Array) -> Array:
    probabilities = np.empty_like(scores)
    for place, own in enumerate(calibrators):
        knots, heights = own.X_thresholds_, own.y_thresholds_
        probabilities[..., place] = np.interp(scores[..., place], knots, heights)
    return probabilities


def _tempered(beta: float, clips: bool, probabilities: Array) -> Array:
    clip, guard = (_CLIP, 0) if clips else (0, _LOG_GUARD)
    probabilities = probabilities.clip(clip, 1 - clip)
    logs = np.log(probabilities + guard)
    if probabilities.shape[-1] > 1:
        return SOFTMAX.inverse(beta * logs)
    return LOGIT.inverse(beta * (logs - np.log(1 - probabilities + guard)))
