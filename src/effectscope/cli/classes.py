"""Which label each class of a saved model stands for, and whether the data agree."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata

from effectscope.cli.reading.text import folded
from effectscope.results.base import listing
from effectscope.support.typing import Array, ArrayLike

type Label = Any  # a value of the target: text, a number or a truth value

# Another order must raise a class's AUC by both of these. Of two classes, that is an
# AUC below 0.4, and three standard errors below 0.5.
_LEAST_GAIN = 0.2
_LEAST_STANDARD_ERRORS = 6


def _is_numbered(classes: ArrayLike) -> bool:
    """Whether the model knows its classes only as 0, 1, ..., as boosters do."""
    return np.array_equal(classes, range(len(classes)))


def class_labels(
    y: pd.Series, classes: ArrayLike | None, given: Sequence[str]
) -> list[Label]:
    """The label of class 0, 1, ... Empty for a model that has no use for that."""
    if classes is None or not _is_numbered(classes):
        if given:
            raise ValueError(
                "--classes is for a classifier that numbers its classes 0, 1, ... "
                "This model has labels of its own, or no classes."
            )
        return []
    held = sorted(y.unique().tolist())
    if given:
        return _as_given(given, held, len(classes))
    if set(held) <= set(classes):
        return list(classes)
    if len(classes) == 2 and y.dtype.kind == "f" and y.between(0, 1).all():
        return []  # shares, to which a logistic loss can be fitted
    if len(held) != len(classes):
        raise ValueError(
            f"The model has {len(classes)} classes, but {y.name!r} has {len(held)}: "
            f"{listing(list(map(str, held)), 10)}. Correct the target, or name each "
            "of the model's classes in order with --classes."
        )
    return held


def matching(text: str, labels: Sequence[Label]) -> Label:
    """The label that is typed as `text`, in any case if need be. Else the text."""
    exact = [label for label in labels if str(label) == text]
    alike = exact or [label for label in labels if folded(str(label)) == folded(text)]
    return alike[0] if len(alike) == 1 else text


def _as_given(given: Sequence[str], held: list[Label], count: int) -> list[Label]:
    labels = [matching(text, held) for text in given]
    if len(labels) != count or len(set(labels)) != count:
        raise ValueError(f"--classes must name the model's {count} classes once each.")
    unnamed = [str(label) for label in held if label not in labels]
    if unnamed:
        raise ValueError(f"--classes lacks labels of the target: {listing(unnamed)}.")
    return labels


def check_order(labels: list[Label], codes: Array, scores: Array) -> None:
    """Refuse an order of labels that fits far worse than another.

    Parameters
    ----------
    labels
        The label of each class.
    codes
        Each row's class.
    scores
        Rows by classes: higher where the model finds the class likelier.
    """
    sizes = np.bincount(codes, minlength=len(labels))
    others = len(codes) - sizes
    judged = np.flatnonzero((sizes > 0) & (others > 0))
    if not len(judged):
        return

    # Mann and Whitney's U gives the AUC of each output (column) for each label (row),
    # and its standard error where the output is no guide to the label.
    ranks = pd.DataFrame(rankdata(scores, axis=0))
    mean_ranks = ranks.groupby(codes).mean().to_numpy()
    least_mean_ranks = (sizes[judged, None] + 1) / 2
    areas = np.full((len(labels), len(labels)), 0.5)
    areas[judged] = (mean_ranks - least_mean_ranks) / others[judged, None]
    pairs = (sizes * others)[judged]
    standard_errors = np.sqrt((len(codes) + 1) / (12 * pairs))

    each_label, best = linear_sum_assignment(areas, maximize=True)
    gains = (areas[each_label, best] - areas.diagonal())[judged]
    needed = np.maximum(_LEAST_GAIN, _LEAST_STANDARD_ERRORS * standard_errors)
    if not (gains > needed).any():
        return
    worst = judged[np.argmax(gains - needed)]
    better = [labels[place] for place in np.argsort(best)]
    raise ValueError(
        f"With its classes taken as {_joined(labels)}, the model has an AUC of "
        f"{areas[worst, worst]:.2f} for {labels[worst]}, where chance gives 0.5 and "
        f"another order {areas[worst, best[worst]]:.2f}. If that is how it was "
        f"trained, pass --classes {_joined(better)}. Else check --target and --model."
    )


def _joined(labels: Sequence[Label]) -> str:
    return ",".join(map(str, labels))
