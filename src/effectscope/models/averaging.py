"""Several models as one: their mean, on whichever scale is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from effectscope.data import ModelColumns, read_table
from effectscope.models.checking import checked
from effectscope.models.estimands import find_common_estimand
from effectscope.models.fingerprint import Fingerprint
from effectscope.models.inspection import has_base
from effectscope.models.libraries.sklearn.composites import handed_on
from effectscope.models.libraries.sklearn.wrappers import Adapt, after_steps
from effectscope.models.links import Link
from effectscope.models.model import Label, Model
from effectscope.models.outputs import Outputs, has_identity_link, matrix_of
from effectscope.support.typing import Array, UserTable

# At which to tell two links apart: uneven, and positive, as some links need.
_TRIAL_MARGINS = np.array([[0.2], [0.5], [1.7]])


def unpack_folds(model: Any) -> Any:
    """Return the boosters of `lightgbm.cv` as a list, and any other model as it is."""
    return list(model.boosters) if has_base(model, "CVBooster") else model


def adapt_any(given: object, adapt: Adapt) -> Model:
    """One model, or the mean of a list of them, each of which `adapt` reads."""
    if not isinstance(given, list | tuple):
        return adapt(given)
    if not given:
        raise ValueError("The list of models is empty. Pass at least one fitted model.")
    members = [adapt(own) for own in given]
    _check_classes(members)
    expected = _columns_of_all(members)
    members = [_among(expected, member) for member in members]
    responses = [member.response for member in members]
    if None in responses and any(responses):
        raise ValueError(
            "Some of the models give probabilities and others only a decision "
            "function, so they have no mean. Calibrate those that give none."
        )
    # What kind of outputs it has is the members'; how it finds them is its own.
    model = replace(
        members[0],
        estimator=list(given),
        expected=expected,
        steps=(),
        final=None,
        concurrent=all(member.concurrent for member in members),
        identity=all(map(has_identity_link, members)),
        estimand=find_common_estimand(member.estimand for member in members),
        had_offset=any(member.had_offset for member in members),
        read_trees=None,
        read_slopes=None,
        read_parts=None,
    )
    return mean_of(model, members, link=None)


def checked_any(
    model: Model, fingerprints: Sequence[Fingerprint], output: Label | None
) -> tuple[Model, Outputs]:
    """As `checked`. A mean has a link only where all its members bear out the same.

    There is a fingerprint for each member, or else for the model.
    """
    if not model.members:
        return checked(model, fingerprints[0], output)
    pairs = zip(model.members, fingerprints, strict=True)
    members, selections = zip(*(checked(*pair, output) for pair in pairs), strict=True)
    first = selections[0]
    for number, selection in enumerate(selections):
        if selection != first:
            raise ValueError(
                f"The models must have the same outputs, but the first has "
                f"{list(first.names)} and number {number + 1} has "
                f"{list(selection.names)}."
            )
    kinds = {member.survival and member.survival.score.kind for member in members}
    if len(kinds) > 1:
        raise ValueError(
            "The models must predict the same thing, but their scores are of different "
            "kinds. For survival models, pass `times`, which gives probabilities."
        )
    link = _common_link(members, len(first.names))
    return mean_of(model, members, link), first


def mean_of(model: Model, members: Sequence[Model], link: Link | None) -> Model:
    response = None
    if members[0].response is not None:
        response = partial(_mean_answer, members, False)
    margin = None
    all_decide = all(member.margin and not member.link for member in members)
    if link is not None or response is None or all_decide:
        margin = partial(_mean_answer, members, True)
    return replace(
        model, response=response, margin=margin, link=link, members=tuple(members)
    )


def _mean_answer(members: Sequence[Model], linked: bool, X: UserTable) -> Array:
    answers = []
    for member in members:
        answer = matrix_of(member.answer(X, linked), X.shape[0])
        if answer.shape[1] == 1 and _has_two_classes(member):
            total = 0 if linked else 1  # of the two classes' margins, or probabilities
            answer = np.hstack([total - answer, answer])
        answers.append(answer)
    widths = sorted({answer.shape[1] for answer in answers})
    if len(widths) > 1:
        raise ValueError(
            f"The models must have the same outputs, but some have {widths[0]} and "
            f"others {widths[-1]}."
        )
    return np.mean(answers, axis=0)


def _has_two_classes(model: Model) -> bool:
    classes = model.classes
    return classes is not None and len(classes) == 2 and np.ndim(classes[0]) == 0


def _check_classes(members: Sequence[Model]) -> None:
    def listed(member: Model) -> list[Label] | None:
        if member.classes is None:
            return None
        return [np.asarray(label).tolist() for label in member.classes]

    first = listed(members[0])
    for number, member in enumerate(members, start=1):
        if listed(member) != first:
            raise ValueError(
                f"The models must have the same classes, but the first has "
                f"{first or 'none'} and number {number} has "
                f"{listed(member) or 'none'}. In cross-validation, every training "
                "fold must hold every class."
            )


def _common_link(members: Sequence[Model], n_outputs: int) -> Link | None:
    first = members[0].link
    if first is None:
        return None
    trial = _TRIAL_MARGINS * np.linspace(1, 2, n_outputs)
    for member in members:
        link = member.link
        if link is first:
            continue
        if link is None or link.unit != first.unit:
            return None
        if not np.allclose(link.inverse(trial), first.inverse(trial), equal_nan=True):
            return None
    return first


def _columns_of_all(members: Sequence[Model]) -> ModelColumns:
    """Every column that some member reads: all, if any does not name its own."""
    wanted = [member.expected for member in members]
    first = wanted[0]
    if all(_names(own) == _names(first) for own in wanted):
        return _same_columns(members)
    if any(own.names is None for own in wanted):
        return ModelColumns()

    spelling = next((own.spelling for own in wanted if own.spelling is not str), str)
    names: dict[str, Label] = {}
    levels: set[str] = set()
    for own in wanted:
        for position, name in enumerate(_names(own) or ()):
            names.setdefault(spelling(name), name)
            if position in own.categories:
                levels.add(spelling(name))
    return ModelColumns(
        names=list(names.values()),
        width=len(names),
        spelling=spelling,
        categories=[j for j, name in enumerate(names) if name in levels],
    )


def _same_columns(members: Sequence[Model]) -> ModelColumns:
    wanted = [member.expected for member in members]
    widths = sorted({own.width for own in wanted if own.width is not None})
    if len(widths) > 1:
        raise ValueError(
            f"Some of the models take {widths[0]} columns and others {widths[-1]}, "
            "without names by which to tell which. Fit them on frames."
        )
    shared = ModelColumns(
        names=wanted[0].names,
        width=widths[0] if widths else None,
        spelling=wanted[0].spelling,
        categories=sorted({j for own in wanted for j in own.categories}),
        missing={j: mark for own in wanted for j, mark in own.missing.items()},
        dropped=set.intersection(*(set(own.dropped) for own in wanted)),
    )
    return handed_on(shared, members)


def _names(expected: ModelColumns) -> list[Label] | None:
    return None if expected.names is None else list(expected.names)


def _among(expected: ModelColumns, member: Model) -> Model:
    """The member, as a model of the columns that all are given."""
    own = member.expected
    if own.names is None or _names(own) == _names(expected):
        return member
    return after_steps((_OwnColumns(own),), member)


@dataclass(frozen=True, eq=False)
class _OwnColumns:
    """A step that picks out one model's columns by name."""

    expected: ModelColumns

    def transform(self, X: UserTable) -> UserTable:
        return read_table(X, self.expected).native()
