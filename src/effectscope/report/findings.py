"""All that a report says, as plain records. The page presents them and adds nothing.

Numbers are already rounded, and none rests on fewer than five rows. Sentences, charts
and tables all read the same `Curve`. `dataclasses.asdict` gives valid JSON: there is
no NaN, and an absent number is `None`. Any text may be a user's, so it needs escaping.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

ScaleKey = Literal["response", "link"]
Numbers = tuple[float | None, ...]


class Verdict(StrEnum):
    """How far a finding can be trusted, in the words that the page shows."""

    BORNE_OUT = "borne out by the data"
    MODEL_ONLY = "in the model only"
    TOO_LITTLE = "too little to say"


@dataclass(frozen=True)
class Scale:
    """One position of the switch between scales.

    Attributes
    ----------
    key : {"response", "link"}
    name : str
        For the switch: "chance", "log-odds".
    """

    key: ScaleKey
    name: str


@dataclass(frozen=True)
class Axis:
    """A feature's points, which all of its curves share.

    Attributes
    ----------
    kind : {"number", "date", "levels"}
    x : tuple of float or None
        Each point's place: the number, days since 1970, or 0, 1, ... for levels. A
        number's or date's point for missing values comes last, and has `None`.
    labels : tuple of str
        Each point as text: "2,000", "2021-03-04", "married", "(missing)".
    rows : tuple of int
        The rows at or nearest each point. There are at least five.
    edges, density : tuple of float
        For a number or date, a histogram whose bars may differ in width. Each has
        five rows or more, or none. The tallest has a density of 1.
    """

    kind: Literal["number", "date", "levels"]
    x: Numbers
    labels: tuple[str, ...]
    rows: tuple[int, ...]
    edges: tuple[float, ...] = ()
    density: tuple[float, ...] = ()


@dataclass(frozen=True)
class Curve:
    """The prediction at each point of an axis, for one output on one scale.

    Attributes
    ----------
    output : int
        A position in `Findings.outputs`.
    scale : {"response", "link"}
    quantity : str
        The axis title and column heading, with its unit: "chance of default (%)".
    suffix : str
        What follows a number on the axis: "%" or nothing. Percentages are 0 to 100.
    average : float or None
        The mean over all rows, for a line of reference.
    values, lower, upper : tuple of float or None
        One for each point. Without an interval, the last two are empty.
    texts, intervals : tuple of str
        The same numbers for tables and read-outs: "15%" and "12% to 18%", or "".
    name : str
        Among several curves in one chart, the method's or the subgroup's.
    """

    output: int
    scale: ScaleKey
    quantity: str
    suffix: str
    average: float | None
    values: Numbers
    lower: Numbers
    upper: Numbers
    texts: tuple[str, ...]
    intervals: tuple[str, ...]
    name: str = ""


@dataclass(frozen=True)
class Landmark:
    """A place where a curve jumps or turns, in the units of `Axis.x`.

    Attributes
    ----------
    kind : str
        "step", "onset", "plateau", "peak", "trough" or "bend".
    at : float
    lower, upper : float or None
        The data's interval for the place, where they bear it out.
    label : str
        The place as the sentence has it: "1,000".
    text : str
        For the chart: "step at 1,000".
    verdict : Verdict
    """

    kind: str
    at: float
    lower: float | None
    upper: float | None
    label: str
    text: str
    verdict: Verdict


@dataclass(frozen=True)
class Reading:
    """What one feature does to one output, on the page's first scale.

    Attributes
    ----------
    output : int
        A position in `Findings.outputs`.
    verdict : Verdict
    sentences : tuple of str
        The first stands alone, and is the one for a list.
    reason : str
        A sentence on why it has this verdict.
    size : float
        From the curve's lowest value to its highest, for sorting and for a bar.
    size_text : str
        The same, such as "30 points" or "24,000".
    cited : tuple of int
        The points of the axis whose values the sentences quote.
    landmarks : tuple of Landmark
        Those that the sentences name.
    """

    output: int
    verdict: Verdict
    sentences: tuple[str, ...]
    reason: str
    size: float
    size_text: str
    cited: tuple[int, ...] = ()
    landmarks: tuple[Landmark, ...] = ()


@dataclass(frozen=True)
class Comparison:
    """Several methods' curves of one feature, each centred on zero.

    Attributes
    ----------
    sentence : str
        How to read them.
    curves : tuple of Curve
        One for each method and output, on the feature's axis and all on one scale.
    """

    sentence: str
    curves: tuple[Curve, ...]


@dataclass(frozen=True)
class FeatureFindings:
    """One feature.

    Attributes
    ----------
    name, label : str
        Its column, and what to call it.
    in_depth : bool
        Whether it is among the `top`.
    importance : float
        How far it moves the predictions, from 0 to the leading feature's 1.
    axis : Axis
        It has no points if too few rows share any value, and there are then no curves.
    readings : tuple of Reading
        One for each output.
    curves : tuple of Curve
        One for each output and scale.
    comparison : Comparison or None
        For a feature shown in depth.
    related : str
        A sentence naming the features that go closely with it, or nothing.
    """

    name: str
    label: str
    in_depth: bool
    importance: float
    axis: Axis
    readings: tuple[Reading, ...]
    curves: tuple[Curve, ...]
    comparison: Comparison | None = None
    related: str = ""


@dataclass(frozen=True)
class Interaction:
    """One feature's curves in the subgroups of another.

    Attributes
    ----------
    feature, by : str
        The labels of the feature on the axis, and of the one that makes the subgroups.
    sentences : tuple of str
        One for each output.
    axis : Axis
    curves : tuple of Curve
        One for each subgroup, output and scale. A value is `None` where the subgroup
        has under five rows.
    """

    feature: str
    by: str
    sentences: tuple[str, ...]
    axis: Axis
    curves: tuple[Curve, ...]


@dataclass(frozen=True)
class Table:
    """Text in rows. Each heading has its unit."""

    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Together:
    """Which features act together.

    Attributes
    ----------
    sentences : tuple of str
        Which pair leads and whether others tie with it, or that none stands out.
    ranking : Table
        The strongest pairs. It may have no rows.
    interactions : tuple of Interaction
        The leading pair, if it stands out.
    """

    sentences: tuple[str, ...]
    ranking: Table
    interactions: tuple[Interaction, ...] = ()


@dataclass(frozen=True)
class Term:
    """A name and its meaning in plain words. A measure of fit has a value too."""

    name: str
    meaning: str
    value: str = ""


@dataclass(frozen=True)
class Findings:
    """The whole page, in the order in which to read it.

    Attributes
    ----------
    title : str
    subject : str
        A sentence on what is predicted, and for how many rows.
    fit : str
        A sentence or two on how well, against guessing, or on why that is unknown.
    warnings : tuple of str
        What a reader must know before trusting the rest.
    headlines : tuple of str
        The main findings: up to three sentences, each with its verdict.
    notes : tuple of str
        The user's own sentences.
    outputs : tuple of str
        The positions of the switch between classes, times or targets. Often just one.
    scales : tuple of Scale
        One or two. The first is the default, and that of all sentences.
    features : tuple of FeatureFindings
        The most important first.
    together : Together or None
        `None` with a single feature.
    measures : tuple of Term
        The measures of fit.
    verdicts : tuple of Term
        What each verdict means.
    reading : tuple of str
        Sentences on how to read the curves and bands, and how percentages are made.
    terms : tuple of Term
        The methods that a `Comparison` names.
    made : tuple of Term
        How the page was made: each part, with the rows and fits that it used.
    """

    title: str
    subject: str
    fit: str
    warnings: tuple[str, ...]
    headlines: tuple[str, ...]
    notes: tuple[str, ...]
    outputs: tuple[str, ...]
    scales: tuple[Scale, ...]
    features: tuple[FeatureFindings, ...]
    together: Together | None
    measures: tuple[Term, ...]
    verdicts: tuple[Term, ...]
    reading: tuple[str, ...]
    terms: tuple[Term, ...]
    made: tuple[Term, ...]


def table_of(label: str, axis: Axis, curve: Curve) -> Table:
    """A curve's numbers, as the page prints and saves them."""
    columns = [label, "rows", curve.quantity]
    cells = [axis.labels, [f"{rows:,}" for rows in axis.rows], curve.texts]
    if curve.lower:
        columns.append("95% range for this model")
        cells.append(curve.intervals)
    return Table(tuple(columns), tuple(zip(*cells, strict=True)))
