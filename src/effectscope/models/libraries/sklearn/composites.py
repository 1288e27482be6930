"""scikit-learn's wrappers that combine other models, each described as parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from effectscope.data import ModelColumns
from effectscope.models.estimands import find_common_estimand
from effectscope.models.inspection import Estimator, all_stock, has_base
from effectscope.models.libraries.sklearn.calibration import calibrated, normalised
from effectscope.models.libraries.sklearn.wrappers import Adapt, after_steps
from effectscope.models.links import LOGIT, Link
from effectscope.models.model import Layout, Model
from effectscope.models.parts import (
    Affine,
    Joined,
    Mapped,
    Member,
    Part,
    Sum,
    both_classes,
)
from effectscope.models.refusal import Unreadable
from effectscope.support.typing import Array, Scale, UserTable

_ONE = Layout(1)
_BINARY = Layout(2, binary=True)
# Far enough out, on both sides, to show a clip that a straight line does not have.
_FAR_MARGINS = np.array([[-1e9], [-1e3], [-1.0], [1.0], [1e3], [1e9]])
_STRAIGHT_ROUNDING = 1e-9


def with_parts(model: Model, adapt: Adapt) -> Model:
    """The model, with its parts and any link that they give it, if it is a wrapper."""
    for base, describe in _WRAPPERS.items():
        if has_base(model.estimator, base):
            return describe(_inherit_estimand(model, adapt), adapt)
    return model


def _inherit_estimand(model: Model, adapt: Adapt) -> Model:
    """Give a regression wrapper the estimand of the models that it predicts with."""
    wrapper = model.estimator
    if model.classes is not None or has_base(wrapper, "ClassifierMixin"):
        return model
    if has_base(wrapper, "TransformedTargetRegressor"):
        # Only a quantile is preserved by an increasing transformation.
        inner = adapt(wrapper.regressor_).estimand
        return replace(model, estimand=inner) if inner.kind == "quantile" else model
    if has_base(wrapper, "_BaseStacking"):
        members = [wrapper.final_estimator_]
    elif has_base(wrapper, "_BaseVoting"):
        members = wrapper.estimators_
    else:  # clones of one estimator
        members = wrapper.estimators_[:1]
    estimands = (adapt(member).estimand for member in members)
    return replace(model, estimand=find_common_estimand(estimands))


def _thresholded(model: Model, adapt: Adapt) -> Model:
    """The cut-off changes only the labels."""
    wrapper = model.estimator
    inner = adapt(getattr(wrapper, "estimator_", wrapper.estimator))
    model = _reading_as(model, [inner])
    return replace(
        model,
        margin=inner.margin,
        link=inner.link,
        read_parts=partial(Member.of, inner),
    )


def _calibrated(model: Model, adapt: Adapt) -> Model:
    folds = model.estimator.calibrated_classifiers_
    members = [adapt(fold.estimator) for fold in folds]
    return calibrated(_reading_as(model, members), members)


def _voting(model: Model, adapt: Adapt) -> Model:
    wrapper = model.estimator
    members = [adapt(member) for member in wrapper.estimators_]
    weights = []
    if wrapper.weights is not None:
        named = zip(wrapper.estimators, wrapper.weights, strict=True)
        weights = [weight for (_, member), weight in named if member != "drop"]

    read = partial(_vote, members, weights)
    return replace(_reading_as(model, members), read_parts=read)


def _vote(
    members: Sequence[Model], weights: Sequence[float], scale: Scale, layout: Layout
) -> Part:
    return Sum.mean([Member.of(own, scale, layout) for own in members], weights)


def _bagging(model: Model, adapt: Adapt) -> Model:
    if model.read_trees is not None:  # single trees are read as one forest
        return model

    read = partial(_bag, model, adapt)
    return replace(model, read_parts=read)


def _bag(model: Model, adapt: Adapt, scale: Scale, layout: Layout) -> Part:
    wrapper = model.estimator
    terms = []
    drawn = zip(wrapper.estimators_, wrapper.estimators_features_, strict=True)
    for estimator, columns in drawn:
        if model.classes is not None:
            _require_scores(estimator, scale, layout)
        step = ColumnSubset(columns, wrapper.n_features_in_)
        member = after_steps((step,), adapt(estimator))
        terms.append(Member.of(member, scale, layout))
    return Sum.mean(terms)


@dataclass(frozen=True, eq=False)
class ColumnSubset:
    """What bagging hands to a member: some columns of an array, which may repeat."""

    columns: Array
    n_features_in_: int

    def transform(self, X: UserTable) -> UserTable:
        if sparse.issparse(X):
            return X.tocsr()[:, self.columns]
        return np.asarray(X)[:, self.columns]


def _require_scores(classifier: Estimator, scale: Scale, layout: Layout) -> None:
    if scale == "response" and not hasattr(classifier, "predict_proba"):
        raise Unreadable("it counts the votes of members that give no probabilities")
    if len(classifier.classes_) != layout.size:
        raise Unreadable("some of its members never saw one of the classes")


def _multi_output(model: Model, adapt: Adapt) -> Model:
    members = [adapt(member) for member in model.estimator.estimators_]

    read = partial(_each_target, members)
    model = replace(_reading_as(model, members), read_parts=read)
    link = _shared_link(members)
    if link is None:
        return model
    signs = [1] if model.classes is None else [-1, 1]
    return replace(model, link=link, margin=partial(_margins, members, signs))


def _each_target(members: Sequence[Model], scale: Scale, layout: Layout) -> Part:
    return Joined(tuple(_outputs_of(member, scale) for member in members))


def _outputs_of(member: Model, scale: Scale) -> Part:
    if member.classes is None:
        return Member.of(member, scale, _ONE)
    part = Member.of(member, scale, Layout.of_classes(member.classes))
    return both_classes(part, scale) if part.layout.binary else part


def _one_against_rest(model: Model, adapt: Adapt) -> Model:
    wrapper = model.estimator
    if any(has_base(own, "_ConstantPredictor") for own in wrapper.estimators_):
        return replace(model, read_parts=_refuse_constant)
    members = [adapt(member) for member in wrapper.estimators_]
    are_rivals = len(members) > 1 and not wrapper.multilabel_

    read = partial(_each_class, members, are_rivals)
    model = replace(_reading_as(model, members), read_parts=read)
    if model.response is None or _shared_link(members) is not LOGIT:
        return model
    link = _SHARES_OF_SIGMOIDS if are_rivals else LOGIT
    return replace(model, link=link, margin=partial(_margins, members, [1]))


def _each_class(
    members: Sequence[Model], are_rivals: bool, scale: Scale, layout: Layout
) -> Part:
    joined = Joined(tuple(Member.of(own, scale, _BINARY) for own in members))
    if are_rivals and scale == "response":
        return Mapped(joined, normalised, joined.width)
    return joined


def _refuse_constant(scale: Scale, layout: Layout) -> Part:
    raise Unreadable("one of its labels was the same in every training row")


def _shares_of_sigmoids(margins: Array) -> Array:
    return normalised(LOGIT.inverse(margins))


_SHARES_OF_SIGMOIDS = Link("margin", _shares_of_sigmoids, joint=True)


def _transformed_target(model: Model, adapt: Adapt) -> Model:
    wrapper = model.estimator
    inner = adapt(wrapper.regressor_)
    link = model.link
    assert link is not None  # its transformer

    read = partial(_target, inner, link, all_stock(wrapper.transformer_))
    return replace(_reading_as(model, [inner]), read_parts=read)


def _target(
    inner: Model, link: Link, thread_safe: bool, scale: Scale, layout: Layout
) -> Part:
    margins = Member.of(inner, "response", layout)
    if scale == "link":
        return margins
    line = _as_line(link, margins) if link.straight else None
    if line is not None:
        return line
    inverse = partial(_finite, link.inverse)
    return Mapped(margins, inverse, margins.width, thread_safe)


def _as_line(link: Link, margins: Part) -> Part | None:
    """The link's inverse as a slope for each target, if it is that far out too."""
    far = _FAR_MARGINS * np.arange(1, margins.width + 1)
    with np.errstate(all="ignore"):
        start = link.inverse(np.zeros((1, margins.width)))[0]
        responses = link.inverse(far)
    slope = (responses[-1] - start) / far[-1]
    if not np.allclose(start + slope * far, responses, _STRAIGHT_ROUNDING, atol=0):
        return None
    return Affine.line(margins, slope, start)


def _finite(inverse: Callable[[Array], Array], margins: Array) -> Array:
    responses = inverse(margins)
    if not np.isfinite(responses).all():
        raise ValueError(
            "The model returned NaN or infinity, from its target's inverse transform. "
            "Every output must be finite. Use scale='link'."
        )
    return responses


def _stacking(model: Model, adapt: Adapt) -> Model:

    read = partial(_stack, model, adapt)
    return replace(model, read_parts=read)


def _stack(model: Model, adapt: Adapt, scale: Scale, layout: Layout) -> Part:
    wrapper = model.estimator
    final = adapt(wrapper.final_estimator_)
    if wrapper.passthrough:
        raise Unreadable("its final estimator also reads the columns themselves")
    if final.steps or final.read_slopes is None:
        raise Unreadable("its final estimator is not linear")
    if model.classes is not None and np.ndim(model.classes[0]) > 0:
        raise Unreadable("it stacks the predictions of several labels")

    members = []
    for own, method in zip(wrapper.estimators_, wrapper.stack_method_, strict=True):
        if method == "predict" and model.classes is not None:
            raise Unreadable("it stacks labels")
        own_scale: Scale = "link" if method == "decision_function" else "response"
        members.append(Member.of(adapt(own), own_scale, layout))

    slopes = final.read_slopes()
    intercept = final.estimator.intercept_ * np.ones(slopes.shape[1])
    margins = Affine(Joined(tuple(members)), slopes, intercept)
    if scale == "link" or final.margin is None:
        return margins
    if final.link is None:
        raise Unreadable("its final estimator's link is not known")
    return Mapped(margins, final.link.inverse, margins.width)


def _shared_link(members: Sequence[Model]) -> Link | None:
    """The link that all have, if it acts on each output alone."""
    link = members[0].link
    if link is None or link.joint:
        return None
    return link if all(member.link is link for member in members) else None


def _margins(members: Sequence[Model], signs: Sequence[int], X: UserTable) -> Array:
    """Each member's one margin, once with each sign."""
    margins = [np.ravel(member.answer(X, linked=True)) for member in members]
    return np.column_stack([sign * margin for margin in margins for sign in signs])


def _reading_as(model: Model, members: Sequence[Model]) -> Model:
    """A wrapper that hands its table on wants it as its members do."""
    return replace(model, expected=handed_on(model.expected, members))


def handed_on(expected: ModelColumns, members: Sequence[Model]) -> ModelColumns:
    """`expected`, with the members' levels, and what they read for an absent entry."""
    wanted = [member.expected for member in members]
    levels = next((own.levels for own in wanted if own.levels), None)
    expected = replace(expected, levels=levels)
    if all(np.isnan(own.absent) for own in wanted):
        return replace(expected, absent=np.nan)
    return expected


_WRAPPERS: dict[str, Callable[[Model, Adapt], Model]] = {
    "BaseThresholdClassifier": _thresholded,
    "CalibratedClassifierCV": _calibrated,
    "_BaseVoting": _voting,
    "BaggingClassifier": _bagging,
    "BaggingRegressor": _bagging,
    "_MultiOutputEstimator": _multi_output,
    "OneVsRestClassifier": _one_against_rest,
    "TransformedTargetRegressor": _transformed_target,
    "_BaseStacking": _stacking,
}
