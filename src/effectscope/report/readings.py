"""A curve in sentences. Every value in them is one of the curve's own texts."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from effectscope.report.findings import Reading, Verdict
from effectscope.report.numbers import percent, rounded
from effectscope.report.points import LEAST_ROWS
from effectscope.report.tracing import Trace
from effectscope.report.turns import turns_of
from effectscope.report.verdicts import UNTESTED, Witness
from effectscope.support.typing import Array
from effectscope.support.wording import listed

_WEAK = 0.05  # of the output's standard deviation: a smaller range has no shape to tell
_NOTABLE = 0.25  # of the whole range, for a further leg of a curve or a further level
_NEARLY = 0.15  # of the whole range
_MOST = 0.6  # of the whole range
_SHORT = 1 / 3  # of the axis and of the rows, where a line would need `_MOST`
_FEWEST_STEEP_POINTS = 6
_SMALL_GROUP = 0.1  # of the rows
_FURTHER_LEVELS = 3  # more would not be read


class _Said(NamedTuple):
    """A sentence, and the points whose values it quotes."""

    sentence: str
    cited: tuple[int, ...] = ()


def reading_of(trace: Trace, additive: Array, witness: Witness | None) -> Reading:
    """`additive` is the same effect on the scale of the data's test."""
    points = trace.points
    quantity = trace.quantity
    values = trace.values
    if np.isfinite(values).sum() < 2:
        sentence = f"Too few rows differ in {points.label} to show what it does."
        reason = f"A curve needs two values with {LEAST_ROWS} rows each."
        return Reading(quantity.output, Verdict.TOO_LITTLE, (sentence,), reason, 0, "")

    size = rounded(_span(values), trace.place)
    size_text = quantity.difference(size, trace.place)
    verdict, reason = UNTESTED
    if witness is not None:
        verdict, reason = witness.judge(trace.effect * bool(size))

    turns = []
    subject = f"the {quantity.name}"
    if not size:
        said = [_Said(f"On average, {points.label} does not move {subject}.")]
    elif size < _WEAK * quantity.factor * quantity.spread:
        hardly = f"On average, {points.label} hardly moves {subject}"
        said = [_Said(f"{hardly}: by {size_text} at most.")]
    elif verdict == Verdict.TOO_LITTLE:
        said = [_unconfirmed(trace, size_text), *_small_group(trace)]
    else:
        said = [*_shape(trace), *_small_group(trace)]
        is_ruled_out = witness is not None and verdict == Verdict.MODEL_ONLY
        if not is_ruled_out and _known_values_matter(trace):
            turns = turns_of(trace, additive, witness)
            said += [_Said(own.sentence, own.cited) for own in turns] or _steepest(
                trace
            )

    cited = dict.fromkeys(point for own in said for point in own.cited)
    return Reading(
        output=quantity.output,
        verdict=verdict,
        sentences=tuple(own.sentence for own in said),
        reason=reason,
        size=size,
        size_text=size_text if size else "",
        cited=tuple(cited),
        landmarks=tuple(turn.landmark for turn in turns),
    )


def _span(values: Array) -> float:
    known = values[np.isfinite(values)]
    return float(np.ptp(known)) if len(known) else 0.0


def _known(trace: Trace) -> Array:
    """The values without that for missing ones."""
    values = trace.values
    return values[:-1] if trace.points.has_missing else values


def _known_values_matter(trace: Trace) -> bool:
    return _span(_known(trace)) >= _NOTABLE * _span(trace.values)


def _ends(values: Array) -> tuple[int, int]:
    """The lowest point and the highest. Among equals, those farthest apart."""
    lowest = np.flatnonzero(values == np.nanmin(values))
    highest = np.flatnonzero(values == np.nanmax(values))
    if lowest[0] < highest[-1]:
        return int(lowest[0]), int(highest[-1])
    return int(lowest[-1]), int(highest[0])


def _unconfirmed(trace: Trace, size_text: str) -> _Said:
    low, high = _ends(trace.values)
    return _Said(
        f"In the model, {trace.points.label} moves the {trace.quantity.name} by about "
        f"{size_text}, from {_at(trace, low)} to {_at(trace, high)}.",
        (low, high),
    )


def _at(trace: Trace, point: int) -> str:
    """A value with its place: "15% at 500", "30% for married"."""
    points = trace.points
    text = trace.curve.texts[point]
    if points.has_missing and point == len(points) - 1:
        return f"{text} where it is missing"
    if point == len(points.values):
        return f"{text} for the rarer levels"
    joint = {"levels": "for", "date": "on", "number": "at"}[points.axis.kind]
    return f"{text} {joint} {points.axis.labels[point]}"


def _shape(trace: Trace) -> list[_Said]:
    """What the known values do and what being missing does, the larger first."""
    points = trace.points
    if not _known_values_matter(trace):
        return [_missing_first(trace)]
    if points.feature.categorical or len(points.values) == 2:
        said = _levels(trace)
    else:
        said = [_course(trace)]
    if not points.has_missing or np.isnan(trace.values[-1]):
        return said
    if _span(trace.values) > 2 * _span(_known(trace)):
        return [_missing_first(trace), *said]
    last = len(points) - 1
    where = f"Where {points.label} is missing ({percent(points.shares[last])} of rows)"
    return [*said, _Said(f"{where}, it is about {trace.curve.texts[last]}.", (last,))]


def _missing_first(trace: Trace) -> _Said:
    points = trace.points
    texts = trace.curve.texts
    last = len(points) - 1
    low, high = _ends(_known(trace))
    otherwise = " to ".join(dict.fromkeys([texts[low], texts[high]]))
    return _Said(
        f"The {trace.quantity.name} is about {texts[last]} where {points.label} is "
        f"missing ({percent(points.shares[last])} of rows), against {otherwise} where "
        "it is known.",
        (last, low, high),
    )


def _course(trace: Trace) -> _Said:
    """From one extreme to the other, with any notable leg before or after."""
    values = _known(trace)
    first, last = sorted(_ends(values))
    rising = values * np.sign(values[last] - values[first])
    stops = [first, last]
    before = int(np.nanargmax(rising[: first + 1]))
    after = last + int(np.nanargmin(rising[last:]))
    if rising[before] - rising[first] >= _NOTABLE * _span(values):
        stops.insert(0, before)
    if rising[last] - rising[after] >= _NOTABLE * _span(values):
        stops.append(after)
    # An end that is nearly as extreme says the same, and owes less to noise.
    for stop, end in ((0, 0), (-1, len(values) - 1)):
        if abs(values[end] - values[stops[stop]]) <= _NEARLY * _span(values):
            stops[stop] = end

    subject = f"the {trace.quantity.name}"
    if len(stops) == 2:
        first, last = stops
        labels = trace.points.axis.labels
        texts = trace.curve.texts
        verb = "rises" if values[last] > values[first] else "falls"
        sentence = (
            f"As {trace.points.label} goes from {labels[first]} to {labels[last]}, "
            f"{subject} {verb} from about {texts[first]} to {texts[last]}."
        )
        return _Said(sentence, (first, last))

    legs: list[str] = []
    for start, end in pairwise(stops):
        verb = "rises" if values[end] > values[start] else "falls"
        origin = "" if legs else f" from about {_at(trace, start)}"
        legs.append(f"{verb}{origin} to {_at(trace, end)}")
    moves = "gets later" if trace.points.feature.kind == "date" else "goes up"
    opening = f"As {trace.points.label} {moves}, {subject}"
    return _Said(f"{opening} {', then '.join(legs)}.", tuple(stops))


def _steepest(trace: Trace) -> list[_Said]:
    """For a curve with no sharp turn: a short stretch that has most of its range."""
    points = trace.points
    values = _known(trace)
    if points.feature.categorical or len(values) < _FEWEST_STEEP_POINTS:
        return []
    x = points.values
    ranks = np.cumsum(points.shares[: len(x)])
    lengths = np.maximum((x - x[:, None]) / np.ptp(x), ranks - ranks[:, None])
    is_most = np.abs(values - values[:, None]) >= _MOST * _span(values)
    lengths[~is_most | (lengths <= 0)] = np.inf
    first, last = divmod(int(lengths.argmin()), len(x))
    if lengths[first, last] > _SHORT:
        return []
    labels = points.axis.labels
    texts = trace.curve.texts
    sentence = (
        f"In the model it is steepest between {labels[first]} and {labels[last]}, "
        f"where it goes from {texts[first]} to {texts[last]}."
    )
    return [_Said(sentence, (first, last))]


def _levels(trace: Trace) -> list[_Said]:
    """The highest and lowest levels, and then the next strongest."""
    points = trace.points
    values = _known(trace)
    texts = trace.curve.texts
    names = list(points.axis.labels)
    if points.feature.categorical:
        names = [f"“{name}”" for name in names]
    if len(points.pooled):
        names[len(points.values)] = "one of the rarer levels"
    low, high = _ends(values)
    if len(values) == 2:
        contrast = (
            f"is about {texts[high]} where {points.label} is {names[high]}, against "
            f"{texts[low]} where it is {names[low]}"
        )
    else:
        contrast = (
            f"is highest where {points.label} is {names[high]}, at about "
            f"{texts[high]}, and lowest where it is {names[low]}, at {texts[low]}"
        )
    extremes = _Said(f"The {trace.quantity.name} {contrast}.", (high, low))

    distances = np.nan_to_num(np.abs(values - (trace.curve.average or 0)))
    distances[[low, high]] = 0
    strongest = np.argsort(-distances, kind="stable")[:_FURTHER_LEVELS].tolist()
    further = [own for own in strongest if distances[own] >= _NOTABLE * _span(values)]
    if not further:
        return [extremes]
    named = listed([f"{names[own]} ({texts[own]})" for own in further])
    return [extremes, _Said(f"Also far from the average: {named}.", tuple(further))]


def _small_group(trace: Trace) -> list[_Said]:
    """A word on how few rows make most of the range, if few do."""
    values = trace.values
    shares = trace.points.shares
    order = np.argsort(values)
    middle = order[np.cumsum(shares[order]).searchsorted(shares.sum() / 2)]
    is_far = np.abs(values - values[middle]) > _span(values) / 2
    share = shares[is_far].sum()
    stands_apart = _span(values[~is_far]) < _span(values) / 2
    if not (stands_apart and 0 < share <= _SMALL_GROUP):
        return []
    which = _which(trace, np.flatnonzero(is_far))
    group = f"a small group, about {percent(share)} of rows{which}"
    return [_Said(f"Most of that range comes from {group}.")]


def _which(trace: Trace, far: Array) -> str:
    """A clause that names these points, if that takes few words."""
    points = trace.points
    labels = points.axis.labels
    where = f", where {points.label} is"
    if len(far) == 1 and far[0] >= len(points.values):
        return f"{where} {labels[far[0]].strip('()')}"
    if points.feature.categorical or len(points.values) == 2:
        if len(far) > _FURTHER_LEVELS:
            return ""
        return f"{where} {' or '.join(labels[point] for point in far)}"
    if far[-1] - far[0] >= len(far):  # they are not one stretch
        return ""
    if far[-1] == len(points.values) - 1:
        return f"{where} about {labels[far[0]]} or more"
    if far[0] == 0:
        return f"{where} about {labels[far[-1]]} or less"
    return ""
