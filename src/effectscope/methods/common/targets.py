"""`y` in the model's terms."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from effectscope.execution.study import Study
from effectscope.models import Outputs
from effectscope.models.estimands import COUNT, PROPORTION, Estimand
from effectscope.support.typing import Array, ArrayLike

type Targets = Callable[[ArrayLike], Array]

_LISTED_CLASSES = 20  # in a message: enough to show how they are spelled


class TargetColumn(NamedTuple):
    """Where an output's class is found in a `y` of several targets."""

    column: int
    label: Hashable


def targets_of(study: Study) -> Targets:
    """A function from `y` to rows by chosen outputs.

    It gives the numbers themselves, or 1 where a row is of an output's class.
    """
    check_comparable(study)
    if study.survival is not None:
        raise ValueError(
            "This is a survival model, and a time that may be censored cannot be "
            "compared with its output as a number. Use the default metric, the C-index."
        )
    selection = study.engines.selection
    y = np.asarray(study.table.y)
    convert: Targets
    if _has_classes_by_target(study):
        columns = target_columns(study)
        convert = partial(_indicators_by_target, columns, selection.chosen)
    elif has_trials(study):
        if study.partitions is not None:
            raise ValueError(
                "With a Dask table, y cannot be successes and failures. Pass the "
                "proportions as y, and the numbers of trials as `weights`."
            )
        convert = partial(_success_fractions, selection)
    elif selection.names == (0, 1) and selection.binary and _are_fractions(y):
        convert = partial(_class_fractions, selection)
    elif gives_classes(study) and y.ndim == 1:
        convert = partial(_indicators, selection.names, selection.chosen)
    else:
        if gives_classes(study) and selection.binary and not np.isin(y, (0, 1)).all():
            raise ValueError(
                "The model is a binary classifier, so y must be one column of labels "
                "or proportions. Pass any numbers of trials as `weights`."
            )
        convert = partial(_numbers, len(selection.names), selection.chosen)
    convert(y)  # refuses a `y` that does not suit the model, before any long work
    return convert


def check_comparable(study: Study) -> None:
    """Refuse to set predictions beside `y` while they lack the model's offset."""
    model = study.engines.model
    if model.had_offset and not study.table.shifted:
        raise ValueError(
            f"This {type(model.last.estimator).__name__} was fitted with an exposure "
            "or an offset, and its predictions cannot be compared with y without it. "
            "Pass Explainer(..., exposure=...) or Explainer(..., offset=...)."
        )


def get_estimand(study: Study) -> Estimand:
    """Return the statistic of `y` that the outputs estimate, with a level for each.

    Every loss, score, observed value and test is chosen by it.
    """
    if study.table.exposure is not None:
        return COUNT
    estimand = study.engines.model.estimand
    selection = study.engines.selection
    if not estimand.levels:
        return estimand
    levels = np.broadcast_to(estimand.levels, len(selection.names))
    return estimand._replace(levels=tuple(levels[list(selection.chosen)].tolist()))


def has_trials(study: Study) -> bool:
    """Whether `y` is two columns, of successes and failures."""
    y = np.asarray(study.table.y)
    return get_estimand(study) == PROPORTION and y.shape[1:] == (2,)


def gives_classes(study: Study) -> bool:
    return study.provenance.output_kind == "class"


def one_of_many(study: Study) -> bool:
    """Whether the outputs are classes of which each row has exactly one."""
    one_target = np.asarray(study.table.y).ndim == 1
    return gives_classes(study) and study.engine.outputs > 1 and one_target


def target_columns(study: Study) -> list[TargetColumn]:
    """One for each output of a classifier of several targets."""
    if not _has_classes_by_target(study):
        n_outputs = len(study.engines.selection.names)
        return [TargetColumn(column, 1) for column in range(n_outputs)]
    columns = []
    for column, labels in enumerate(study.engines.model.classes or ()):
        columns += [TargetColumn(column, label) for label in labels]
    return columns


def _has_classes_by_target(study: Study) -> bool:
    """Whether each target has an output for each of its classes, as in a forest."""
    classes = study.engines.model.classes
    if not isinstance(classes, list) or np.ndim(classes[0]) != 1:
        return False
    return sum(map(len, classes)) == len(study.engines.selection.names)


def _indicators_by_target(
    columns: list[TargetColumn], chosen: tuple[int, ...], y: Array
) -> Array:
    n_targets = columns[-1].column + 1
    if y.shape[1:] != (n_targets,):
        raise ValueError(
            f"The model has {n_targets} targets, so y needs as many columns."
        )
    indicators = np.column_stack([y[:, column] == label for column, label in columns])
    if (indicators.sum(axis=1) < n_targets).any():
        raise ValueError("y holds a label that is not one of its target's classes.")
    return indicators[:, chosen].astype(float)


def _indicators(
    classes: tuple[Hashable, ...], chosen: tuple[int, ...], y: Array
) -> Array:
    codes, labels = pd.factorize(y, use_na_sentinel=False)
    places = []
    for label in labels.tolist():
        if label not in classes:
            raise ValueError(
                f"y holds {label!r}, which is not one of the model's classes, "
                f"{list(classes[:_LISTED_CLASSES])}."
            )
        places.append(classes.index(label))
    own_class = np.array(places)[codes, None]
    return (own_class == chosen).astype(float)


def _are_fractions(y: Array) -> bool:
    """Whether `y` holds proportions, of which some are neither 0 nor 1."""
    if y.ndim != 1 or y.dtype.kind != "f":
        return False
    return bool(((y >= 0) & (y <= 1)).all() and (y % 1).any())


def _success_fractions(selection: Outputs, y: Array) -> Array:
    successes, failures = np.asarray(y, dtype=float).T
    trials = successes + failures  # a row with none has no weight
    return _class_fractions(selection, successes / np.where(trials > 0, trials, 1))


def _class_fractions(selection: Outputs, y: Array) -> Array:
    """`y` is the proportion of the second class, or of the only output's event."""
    return selection.among(np.asarray(y, dtype=float)[:, None], linked=False)


def _numbers(n_outputs: int, chosen: tuple[int, ...], y: Array) -> Array:
    try:
        numbers = np.asarray(y, dtype=float).reshape(len(y), -1)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The model gives numbers, so y must hold numbers too: {error}."
        ) from error
    if not np.isfinite(numbers).all():
        raise ValueError(
            "y has missing or infinite values. Leave those rows out of X and y."
        )
    if numbers.shape[1] not in (1, n_outputs):
        raise ValueError(
            f"y has {numbers.shape[1]} columns, but the model has {n_outputs} outputs."
        )
    return np.broadcast_to(numbers, (len(y), n_outputs))[:, chosen]
