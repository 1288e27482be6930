"""From any of the user's objects to a `Model`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

from effectscope.models.columns import recorded_columns
from effectscope.models.hazards import PREDICTED_TIME, RISK_SCORE
from effectscope.models.inspection import Estimator, can_predict, overrides_predict
from effectscope.models.libraries import LIBRARIES, library_for
from effectscope.models.libraries.sklearn import SKLEARN
from effectscope.models.libraries.sklearn.adapter import methods_of
from effectscope.models.libraries.sklearn.composites import with_parts
from effectscope.models.libraries.sklearn.wrappers import from_wrapper
from effectscope.models.model import Model, Survival
from effectscope.models.refusal import Unreadable, reading_internals

# Those whose `predict` we know. imbalanced-learn has a Pipeline of its own.
_KNOWN_PACKAGES = {"imblearn", *(library.package for library in LIBRARIES)}
_READER_FIELDS = ("read_trees", "read_slopes", "read_parts")


def adapt(estimator: Estimator, shifted: bool = False) -> Model:
    """A fitted model of any library, or a function of the table, as a `Model`.

    `shifted` says that its rows come with an exposure or an offset.
    """
    if isinstance(estimator, type):
        raise TypeError(
            f"model is the class {estimator.__name__}. Pass a fitted instance of it."
        )
    try:
        with reading_internals():
            wrapped = from_wrapper(estimator, partial(adapt, shifted=shifted))
            model = wrapped or _guard_readers(_from_library(estimator, shifted))
            model = replace(model, expected=recorded_columns(model))
    except Unreadable as refusal:
        raise TypeError(
            f"effectscope cannot read this {type(estimator).__name__}: {refusal}. "
            "Pass a function of the table that returns its predictions."
        ) from refusal
    if overrides_predict(estimator, _KNOWN_PACKAGES):
        return _overridden(estimator, model)
    return model


def _guard_readers(model: Model) -> Model:
    """Make each fast path raise `Unreadable` on a layout that it does not know."""
    readers = {name: getattr(model, name) for name in _READER_FIELDS}
    guarded: dict[str, Any] = {
        name: partial(_call_reader, reader)
        for name, reader in readers.items()
        if reader
    }
    return replace(model, **guarded)


def _call_reader[T](reader: Callable[..., T], *arguments: object) -> T:
    with reading_internals():
        return reader(*arguments)


def _from_library(estimator: Estimator, shifted: bool) -> Model:
    library = library_for(estimator)
    if shifted and library.under_offset is not None:
        return library.under_offset(library.adapt(estimator))
    if library is not SKLEARN or can_predict(estimator):
        return with_parts(library.adapt(estimator), adapt)
    if callable(estimator):
        return Model(estimator, response=estimator)
    raise TypeError(
        "model must be a fitted model or a function of the table, "
        f"not {type(estimator).__name__}."
    )


def _overridden(estimator: Estimator, base: Model) -> Model:
    """A subclass whose base's link, steps and trees may not lead to its predictions."""
    response, margin = methods_of(estimator, base.classes)
    if response is not None:
        margin = None
    read_trees = _refuse_subclass if base.read_trees or base.read_parts else None
    final = base.final
    if final is not None:
        final = replace(final, read_trees=read_trees, read_slopes=None, read_parts=None)
    return Model(
        estimator,
        response,
        margin,
        classes=base.classes,
        expected=base.expected,
        final=final,
        overridden=True,
        survival=_unknown_score(base.survival),
        read_trees=read_trees,
    )


def _unknown_score(survival: Survival | None) -> Survival | None:
    """Only the direction of a subclass's predictions is taken to be its base's."""
    if survival is None:
        return None
    score = RISK_SCORE if survival.score.sign > 0 else PREDICTED_TIME
    return Survival(score, survival.form)


def _refuse_subclass() -> NoReturn:
    raise Unreadable("it is a subclass that predicts in its own way")
