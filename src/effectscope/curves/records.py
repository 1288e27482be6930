"""One feature's curve and one pair's surface.

Arrays of effects have a last axis of outputs only where the result has several.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from effectscope.support.typing import Array, Kind

type PerOutput = Any  # a float, or an array with a value for each output


def squeeze(values: Array) -> Array:
    """Drop the last axis, that of outputs, where there is only one."""
    if values.shape[-1] == 1:
        return values[..., 0]
    return values


class Frozen:
    """Makes a frozen dataclass's arrays read-only too."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                view = value.view()
                view.flags.writeable = False
                object.__setattr__(self, name, view)


@dataclass(frozen=True, eq=False)
class Distribution(Frozen):
    """Where a number's or a date's rows lie, in the column's own values.

    Attributes
    ----------
    quantiles : ndarray
        200 evenly spaced weighted quantiles, at (i + 0.5) / 200.
    edges : ndarray
        The edges of an equal-width histogram.
    counts : ndarray
        The rows in each of its bars.
    n_values : int or None
        How many different values the rows hold, if that was recorded.
    gap_starts : ndarray or None
        The held value below each gap. With up to 30 values there is a gap between each
        two; with more, only the wide gaps count.
    gap_ends : ndarray or None
        The held value above each gap.
    median : float, date or None
        The weighted median, if that was recorded.
    """

    quantiles: Array
    edges: Array
    counts: Array
    n_values: int | None = None
    gap_starts: Array | None = None
    gap_ends: Array | None = None
    median: Any = None


@dataclass(frozen=True, eq=False)
class Missing(Frozen):
    """A curve's separate point for missing values. Its fields are as in `Curve`."""

    effect: PerOutput
    count: float
    lower: PerOutput = None
    upper: PerOutput = None
    replicates: Array | None = None
    observed: PerOutput = None
    observed_lower: PerOutput = None
    observed_upper: PerOutput = None


@dataclass(frozen=True, eq=False)
class Colouring(Frozen):
    """Another feature's value for each point or line. A missing level is `None`.

    `level_order` has the levels as the column orders them, where that is known.
    """

    feature: str
    kind: Kind
    values: Array
    level_order: Array | None = None


@dataclass(frozen=True, eq=False)
class Points(Frozen):
    """Each row's feature value (NaN, NaT or `None` where missing) and SHAP value."""

    x: Array
    values: Array


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Frozen):
    """One feature's effect.

    Attributes
    ----------
    feature : str
        The feature's name.
    kind : str
        `"number"`, `"date"`, `"ordered"` or `"nominal"`.
    x : ndarray
        Where the effect was evaluated, in the column's own values.
    effect : ndarray
        The effect at each `x`.
    counts : ndarray
        The weighted rows at or nearest each `x`. For the ALE of a number: in each bin
        between them.
    distribution : Distribution or None
        The feature's distribution, for a number or a date.
    when_missing : Missing or None
        The point for missing values, where the column has any.
    lower : ndarray or None
        The band's lower limit.
    upper : ndarray or None
        The band's upper limit.
    replicates : ndarray or None
        The bootstrap's curves, replicates by `x`.
    lines : ndarray or None
        ICE lines, rows by `x`.
    points : Points or None
        The SHAP values that a dependence curve smooths.
    colouring : Colouring or None
        Another feature's value for each line or point.
    observed : ndarray or None
        For an M plot with `y`, the mean of `y` at each `x`, per unit of any exposure.
    observed_lower : ndarray or None
        The lower limit of that mean's confidence interval.
    observed_upper : ndarray or None
        Its upper limit.
    heterogeneity : ndarray or None
        For ALE, the standard deviation of the rows' own steps between neighbouring `x`.
    span : float, tuple of float or None
        For a dependence curve, the share of rows in the smoother's window.
    nearest_counts : ndarray or None
        For ALE, whose `counts` are of bins, the weighted rows at or nearest each point.
    unsmoothed : ndarray or None
        For a dependence curve with a band, the mean SHAP value of the rows nearest each
        `x`: first the sample's, then each replicate's.
    level_order : ndarray or None
        The levels in the column's own order, in which figures show them. ALE's `x` has
        them in the order in which it steps.
    group : str or None
        With `by`, the subgroup's label. The effect is NaN where it has no rows, except
        in a PDP.
    rows_behind : ndarray or None
        With a band, about how many rows or groups each `x` rests on, and then any
        missing point.
    model_curves : ndarray or None
        For the ALE or PDP of a list of models or of folds, each model's own curve:
        models by `x`. Their spread is not an interval.
    """

    feature: str
    kind: Kind
    x: Array
    effect: Array
    counts: Array
    distribution: Distribution | None = None
    when_missing: Missing | None = None
    lower: Array | None = None
    upper: Array | None = None
    replicates: Array | None = None
    lines: Array | None = None
    points: Points | None = None
    colouring: Colouring | None = None
    observed: Array | None = None
    heterogeneity: Array | None = None
    span: float | tuple[float, ...] | None = None
    nearest_counts: Array | None = None
    unsmoothed: Array | None = None
    observed_lower: Array | None = None
    observed_upper: Array | None = None
    level_order: Array | None = None
    group: str | None = None
    rows_behind: Array | None = None
    model_curves: Array | None = None

    @property
    def missing(self) -> PerOutput:
        """The effect for missing values, or `None`."""
        if self.when_missing is None:
            return None
        return self.when_missing.effect

    def __repr__(self) -> str:
        subgroup = "" if self.group is None else f" in {self.group}"
        return f"<Curve of {self.feature}{subgroup}: {len(self.x)} points>"


@dataclass(frozen=True, eq=False, repr=False)
class Surface(Frozen):
    """A pair's effect.

    Attributes
    ----------
    features : tuple of str
        The two names.
    kinds : tuple of str
        The two kinds.
    x : ndarray
        The first feature's values. Among levels, `None` stands for missing.
    y : ndarray
        The second feature's values.
    effect : ndarray
        `x` by `y`.
    counts : ndarray
        The weighted rows in each cell. Along an axis that is one shorter than
        `effect`'s, as for the ALE of a number, cells lie between the values; otherwise
        around them.
    lower : ndarray or None
        The band's lower limit.
    upper : ndarray or None
        The band's upper limit.
    nearest_counts : ndarray or None
        For ALE, whose `counts` are of bins, the weighted rows at or nearest each point.
    distributions : tuple of Distribution or None
        Each feature's distribution, for a number or a date, if it was recorded.
    level_orders : tuple of ndarray or None
        Each feature's `Curve.level_order`.
    """

    features: tuple[str, str]
    kinds: tuple[Kind, Kind]
    x: Array
    y: Array
    effect: Array
    counts: Array
    lower: Array | None = None
    upper: Array | None = None
    nearest_counts: Array | None = None
    distributions: tuple[Distribution | None, Distribution | None] = (None, None)
    level_orders: tuple[Array | None, Array | None] = (None, None)

    def __repr__(self) -> str:
        first, second = self.features
        size = f"{len(self.x)} by {len(self.y)} points"
        return f"<Surface of {first} by {second}: {size}>"
