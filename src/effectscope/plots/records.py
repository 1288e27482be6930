"""What a figure is told to draw. Each `...Plot` fills one panel.

All words are final and all numbers are found already. Curves and surfaces are those of
one output.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from effectscope.curves.records import Curve, Missing, Points, Surface
from effectscope.support.typing import Array, Kind

# A number, a date or a level, as the feature's column holds it.
type FeatureValue = Any


# The fields of those records that have a last axis of outputs.
_BY_OUTPUT = (
    "effect",
    "lower",
    "upper",
    "replicates",
    "lines",
    "observed",
    "observed_lower",
    "observed_upper",
    "heterogeneity",
    "values",
)


def one_output[Record: Curve | Surface | Missing | Points](
    record: Record, place: int, n_outputs: int
) -> Record:
    """A curve or surface with the arrays of only one of its outputs."""
    if n_outputs == 1:
        return record
    changes: dict[str, Any] = {}
    for name, value in vars(record).items():
        if isinstance(value, Missing | Points):
            changes[name] = one_output(value, place, n_outputs)
        elif name in _BY_OUTPUT and value is not None:
            changes[name] = np.asarray(value)[..., place]
    return replace(record, **changes)


@dataclass(frozen=True)
class Threshold:
    """A threshold or a landmark: a place to mark on a feature's axis.

    Attributes
    ----------
    at
        The place. Among levels, the first one on the far side.
    lower, upper
        The ends of its interval, if it has one.
    weak
        Whether to draw it faintly.
    gap
        Words such as "between 6 and 7", shown in place of the number.
    landmark
        For a landmark, its kind, such as "step". It opens the label.
    """

    at: FeatureValue
    lower: FeatureValue = None
    upper: FeatureValue = None
    weak: bool = False
    gap: str | None = None
    landmark: str | None = None


@dataclass(frozen=True)
class Baseline:
    """A level line. With a `meaning`, it has an entry in the legend."""

    level: float = 0.0
    meaning: str | None = None


@dataclass(frozen=True, kw_only=True)
class Series:
    """One curve among those of a panel.

    Attributes
    ----------
    name
        Its entry in the legend, where it must be told from others.
    band_name
        What its band is, for the legend.
    confidence
        Whether its band and its marks' intervals are confidence intervals. If not, they
        hold for one fitted model only, and are drawn so as not to pass for them.
    is_reference
        Whether the others are read against it. An overlay draws it broad and grey.
    """

    curve: Curve
    name: str
    band_name: str = ""
    confidence: bool = False
    thresholds: Sequence[Threshold] = ()
    is_reference: bool = False


@dataclass(frozen=True, kw_only=True)
class CurvePlot:
    """Curves of one feature. The first one's distribution stands at the foot.

    Attributes
    ----------
    colour_label
        The name of the feature that colours the rows, if one does.
    remarks
        Small lines under the x label.
    behind
        Faint curves, which do not widen the feature's axis. Those of one name share an
        entry in the legend.
    subgroups
        Whether each series is of other rows, and so shows its own distribution.
    differences
        Whether a first subgroup was subtracted. Its pen then stays unused.
    ratio
        Whether the effects are ratios, for a log axis.
    """

    series: Sequence[Series]
    x_label: str
    y_label: str
    baselines: Sequence[Baseline] = ()
    colour_label: str | None = None
    remarks: Sequence[str] = ()
    behind: Sequence[Series] = ()
    subgroups: bool = False
    differences: bool = False
    ratio: bool = False
    title: str | None = None

    @property
    def curves(self) -> list[Curve]:
        return [series.curve for series in self.series]


@dataclass(frozen=True, kw_only=True)
class SurfacePlot:
    """A pair's effect.

    Attributes
    ----------
    centred
        Whether zero means something. Colours then diverge from it.
    confidence
        Whether its band is a confidence band.
    """

    surface: Surface
    x_label: str
    y_label: str
    effect_label: str
    band_name: str = ""
    centred: bool = False
    confidence: bool = False


@dataclass(frozen=True)
class SideColumn:
    """Text beside a panel, one cell for each bar."""

    heading: str
    cells: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class BarPlot:
    """Named bars, from the top down.

    Attributes
    ----------
    whiskers
        How far a whisker reaches to each side of each bar's end.
    faint
        Which bars are pale.
    signed
        Whether positive bars have a colour of their own.
    """

    names: Sequence[str]
    lengths: Array
    value_label: str
    whiskers: Array | None = None
    faint: Array | None = None
    signed: bool = False
    column: SideColumn | None = None
    title: str | None = None
    remarks: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class DotPlot:
    """Named rows from the top down, each with a dot for every entry of the legend.

    Attributes
    ----------
    values, whiskers
        By entry: where its dots lie, and how far a whisker reaches to each side. NaN
        draws nothing.
    """

    names: Sequence[str]
    values: Mapping[str, Array]
    whiskers: Mapping[str, Array]
    value_label: str
    title: str | None = None


@dataclass(frozen=True, kw_only=True)
class ForestPlot:
    """Named estimates, from the top down.

    Attributes
    ----------
    intervals
        Rows by the estimate and its two limits.
    is_pooled
        Which rows sum up the subgroups below them.
    ratio
        Whether the estimates are ratios, for a log axis.
    """

    names: Sequence[str]
    intervals: Array
    is_pooled: Array
    column: SideColumn
    value_label: str
    ratio: bool = False
    title: str | None = None
    remarks: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Swarm:
    """A point for each row at its `values`, coloured by the feature's own `column`."""

    name: str
    values: Array
    column: pd.Series
    kind: Kind


@dataclass(frozen=True, kw_only=True)
class SwarmPlot:
    """Swarms, from the top down, and a sentence on what their zero stands for."""

    swarms: Sequence[Swarm]
    value_label: str
    zero_note: str


@dataclass(frozen=True, kw_only=True)
class WaterfallPlot:
    """Named steps that lead from `start` to an end, from the top down."""

    start: float
    steps: Array
    names: Sequence[str]
    start_name: str
    end_name: str
    value_label: str
    title: str | None = None
