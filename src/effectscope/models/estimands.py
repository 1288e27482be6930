"""The statistic of `y` that a model predicts, given the features."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

type EstimandKind = Literal["mean", "count", "proportion", "quantile", "expectile"]


class Estimand(NamedTuple):
    """What a model's outputs estimate, by the model's own account.

    Attributes
    ----------
    kind : str
        "count" is the mean of a count or a rate, and "proportion" is that of a
        binomial outcome, whose `y` may be two columns of successes and failures.
    levels : tuple of float
        For a quantile or an expectile, its level: one for all outputs, or one each.
    """

    kind: EstimandKind = "mean"
    levels: tuple[float, ...] = ()

    @property
    def name(self) -> str:
        """Such as "median" or "90% quantile"."""
        if self == MEDIAN:
            return "median"
        if len(set(self.levels)) != 1:
            return self.kind
        return f"{100 * self.levels[0]:g}% {self.kind}"

    @property
    def loss_name(self) -> str:
        """The loss that a quantile or an expectile minimizes."""
        return "pinball loss" if self.kind == "quantile" else "expectile loss"


MEAN = Estimand("mean")
COUNT = Estimand("count")
PROPORTION = Estimand("proportion")
MEDIAN = Estimand("quantile", (0.5,))


def make_estimand(kind: EstimandKind, *levels: float | str) -> Estimand:
    """Return a quantile or an expectile, at levels that a library may store as text."""
    # Six digits undo the float32 in which boosters store a level.
    return Estimand(kind, tuple(round(float(level), 6) for level in levels))


def find_common_estimand(estimands: Iterable[Estimand]) -> Estimand:
    """Return the estimand that all members of an ensemble share, or else the mean."""
    distinct = set(estimands)
    return distinct.pop() if len(distinct) == 1 else MEAN
