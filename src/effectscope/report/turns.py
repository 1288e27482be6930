"""A curve's steps and turns, each with its verdict and its sentence."""

from typing import NamedTuple

import numpy as np

from effectscope.report.findings import Landmark, Verdict
from effectscope.report.numbers import place_of, rounded
from effectscope.report.points import Points
from effectscope.report.tracing import Trace
from effectscope.report.verdicts import Witness
from effectscope.stats import landmarks
from effectscope.support.typing import Array

_WHOLE_STEP = 0.9  # of a step's size must lie between the two points that are quoted
_VISIBLE_STEP = 0.1  # of the curve's range
_MAIN_STEP = 0.5  # of that range: the curve cannot be described without such a step
_WIDEST_STEP = 5  # bins, over which a model may have blurred one step
_VAGUE = 0.5
_INTERVAL_STEPS = 5  # so that rounding widens an interval by little

_GRADES = {
    Verdict.BORNE_OUT: "The data bear that out",
    Verdict.MODEL_ONLY: "That is in the model only",
    Verdict.TOO_LITTLE: "The data do not confirm that exact shape",
}


class Turn(NamedTuple):
    """A landmark, what to say of it, and the points whose values that quotes."""

    landmark: Landmark
    sentence: str
    cited: tuple[int, ...]


def turns_of(trace: Trace, additive: Array, witness: Witness | None) -> list[Turn]:
    """`additive` is the same effect on the scale of the data's test.

    There a straight line is straight, though as a chance it is an S.
    """
    points = trace.points
    n_own = len(points.values)
    if points.feature.categorical or n_own < 2:
        return []
    effect = additive[:n_own]
    if not np.isfinite(effect).all():
        return []
    detector = landmarks.Detector(points.values, points.shares[:n_own])
    (found,) = detector.find(effect)
    turns = [_turn(trace, effect, own, witness) for own in found]
    return [turn for turn in turns if _is_worth_saying(turn, trace)]


def _is_worth_saying(turn: Turn, trace: Trace) -> bool:
    """Trees make small steps and kinks of noise, which the data then do not confirm."""
    is_doubted = turn.landmark.verdict == Verdict.TOO_LITTLE
    if turn.landmark.kind != "step":
        return not is_doubted
    values = trace.values
    share = np.ptp(values[list(turn.cited)]) / (np.nanmax(values) - np.nanmin(values))
    return bool(share >= (_MAIN_STEP if is_doubted else _VISIBLE_STEP))


def _turn(
    trace: Trace, effect: Array, found: landmarks.Landmark, witness: Witness | None
) -> Turn:
    points = trace.points
    verdict = Verdict.MODEL_ONLY
    interval = None
    if witness is not None:
        interval = witness.interval_of(found)
        verdict = Verdict.TOO_LITTLE if interval is None else Verdict.BORNE_OUT

    labels = points.axis.labels
    texts = trace.curve.texts
    cited: tuple[int, ...]
    if found.kind == "step":
        cited = first, last = _around(points, effect, found)
        at = float(np.array(points.axis.x, dtype=float)[[first, last]].mean())
        label = f"{labels[first]} and {labels[last]}"
        text = f"step between {label}"
        verb = "jumps" if trace.values[last] > trace.values[first] else "drops"
        claim = f"It {verb} from {texts[first]} to {texts[last]} between {label}."
    else:
        nearest = int(np.abs(points.values - found.at).argmin())
        cited = (nearest,)
        at = points.axis.x[nearest] or 0.0
        label = labels[nearest]
        text = f"{_change(found)} near {label}"
        claim = f"It {_change(found)} near {label}, where it is {texts[nearest]}."

    grade = _GRADES[verdict]
    lower = upper = None
    if interval is not None and _is_vague(points, interval):
        grade = "The data show such a turn, but not where it lies"
    elif interval is not None:
        lower, upper, place = _outwards(points, interval)
        ends = f"{points.text(lower, place)} and {points.text(upper, place)}"
        grade = f"{grade}, and put it between {ends}"
    landmark = Landmark(found.kind, at, lower, upper, label, text, verdict)
    return Turn(landmark, f"{claim} {grade}.", cited)


def _around(points: Points, effect: Array, step: landmarks.Landmark) -> tuple[int, int]:
    """The nearest two points that have nearly all of the step between them."""
    rising = np.sign(step.size) * effect
    gains = np.r_[-np.inf, np.diff(rising), -np.inf]  # on the way to each point
    last = int(points.values.searchsorted(step.at).clip(1, len(effect) - 1))
    first = last - 1
    while last - first < _WIDEST_STEP:
        is_whole = rising[last] - rising[first] >= _WHOLE_STEP * abs(step.size)
        if is_whole or max(gains[first], gains[last + 1]) <= 0:
            break
        if gains[first] > gains[last + 1]:
            first -= 1
        else:
            last += 1
    return first, last


def _change(turn: landmarks.Landmark) -> str:
    if turn.kind == "peak":
        return "peaks"
    if turn.kind == "trough":
        return "bottoms out"
    if turn.kind == "plateau":
        return "levels off"
    rises = turn.slope_after > 0
    if turn.kind == "onset":
        return "starts to rise" if rises else "starts to fall"
    pace = "faster" if abs(turn.slope_after) > abs(turn.slope_before) else "more slowly"
    return f"starts to {'rise' if rises else 'fall'} {pace}"


def _is_vague(points: Points, interval: Array) -> bool:
    """Whether the interval takes in most of the axis and most of the rows."""
    values = points.values
    is_inside = (interval[0] <= values) & (values <= interval[1])
    rows = points.shares[: len(values)] @ is_inside
    return bool(min(rows, np.ptp(interval) / np.ptp(values)) > _VAGUE)


def _outwards(points: Points, interval: Array) -> tuple[float, float, int]:
    """An interval widened to round numbers, since its ends may be two rows' values."""
    x = points.values / points.unit
    lower, upper = (interval / points.unit).clip(x[0], x[-1])
    place = place_of(max((upper - lower) / _INTERVAL_STEPS, np.median(np.diff(x))))
    if points.feature.kind == "date":
        place = min(place, 0)
    step = 10.0**place
    lower = rounded(step * np.floor(round(lower / step, 6)), place)
    upper = rounded(step * np.ceil(round(upper / step, 6)), place)
    if lower == upper:  # the data name one value, which may be that of a single row
        return rounded(lower - step, place), rounded(upper + step, place), place
    return lower, upper, place
