"""The class labels of a statsmodels model, from what it records of its outcome."""

import re
from ast import literal_eval
from collections.abc import Iterable

import numpy as np

from effectscope.models.inspection import Estimator, has_base
from effectscope.models.model import Label
from effectscope.support.typing import ArrayLike

# How a formula names the column of one level: y[False], or C(y, levels=["b", "a"])[b].
_DUMMY = re.compile(r"(?P<term>.+\)|[^\[]+)\[(?P<level>.*)\]")
_BOOLEAN_OR_NUMBER = re.compile(r"True|False|-?(0|[1-9]\d*)(\.\d+)?")


def class_labels(model: Estimator) -> list[Label] | None:
    """The labels of a multinomial or ordered model, in the order of its columns."""
    if has_base(model, "MultinomialModel"):
        return _read_multinomial_labels(model)
    if has_base(model, "OrderedModel"):
        labels = model.labels
    elif has_base(model, "OrdinalGEE", "NominalGEE"):
        labels = model.endog_values
    else:
        return None
    return [_whole(label) for label in np.asarray(labels).tolist()]


def _read_multinomial_labels(model: Estimator) -> list[Label]:
    """Return the label of each code in `endog`, from the outcome as it was given."""
    outcome = model.data.orig_endog
    if outcome is None:  # `remove_data` leaves only this private record, as text
        return _typed(model._ynames_map.values(), [])
    if np.size(outcome) > len(outcome):  # one indicator column for each class
        return _typed(getattr(outcome, "columns", range(model.J)), [])
    first_rows = np.unique(model.endog, return_index=True)[1]
    return [_whole(label) for label in np.ravel(outcome)[first_rows].tolist()]


def dummy_labels(model: Estimator) -> list[Label] | None:
    """The two labels of an outcome that a formula has turned into two columns.

    A binomial model takes the first column as its successes, so it models the first
    label: False, for a boolean.
    """
    if model.data.orig_endog is None:  # after remove_data
        return None
    names = model.data.ynames
    if isinstance(names, str) or len(names) != 2:
        return None
    first = _DUMMY.fullmatch(str(names[0]))
    second = _DUMMY.fullmatch(str(names[1]))
    if not first or not second or first["term"] != second["term"]:
        return None
    frame = getattr(model.data, "frame", {})
    outcomes = []
    for name in frame:
        if str(name) in first["term"]:
            outcomes += _distinct(frame[name])
    return _typed([first["level"], second["level"]], outcomes)


def has_shares(model: Estimator) -> bool:
    """Whether the outcome is one column of proportions, rather than of 0 and 1."""
    outcome = model.endog
    if outcome is None or not isinstance(model.data.ynames, str):
        return False
    return not np.isin(outcome, (0, 1)).all()


def _distinct(column: ArrayLike) -> list[Label]:
    return list(set(np.asarray(column).tolist()))


def _typed(names: Iterable[Label], outcomes: list[Label]) -> list[Label]:
    """Labels that were recorded as text, as the values that they stand for."""
    by_text = {str(outcome): outcome for outcome in set(outcomes)}
    labels = [by_text.get(str(name), _literal(str(name))) for name in names]
    return [_whole(label) for label in labels]


def _literal(text: str) -> Label:
    if _BOOLEAN_OR_NUMBER.fullmatch(text):
        return literal_eval(text)
    return text


def _whole(label: Label) -> Label:
    """A formula turns whole numbers into floats."""
    if isinstance(label, float) and label.is_integer():
        return int(label)
    return label
