"""Thresholds of a curve that lingers near zero before it jumps or climbs away.

On such a stretch the curve may cross zero many times. Its threshold is the crossing
nearest to where it leaves.
"""

from typing import NamedTuple

import numpy as np

from effectscope.stats.crossings import Crossings, sign_changes, stretches
from effectscope.support.typing import Array

# Heights are shares of the curve's largest size.
_NEAR = 0.2  # a stretch stays within this, and on average within half of it
_AWAY = 0.5
_LONGER = 5.0  # a stretch over the climb from near to away; on a line it is 1.3
_FEWEST = 0.1  # of the rows, on a stretch


class Threshold(NamedTuple):
    """Where a curve crosses zero, and the ends of any stretch on which it lingers."""

    at: float
    up: bool
    linger_start: float = np.nan
    linger_end: float = np.nan


def departures(
    x: Array, curve: Array, mass: Array, found: Crossings
) -> list[Threshold]:
    """The crossings, with those on a lingering stretch replaced by its exits."""
    thresholds = _list_thresholds(found)
    if not thresholds:
        return []
    heights = curve / np.abs(curve[mass > 0]).max()
    for start, end in stretches(x, _NEAR - np.abs(heights)):
        crossings = [own for own in thresholds if start <= own.at <= end]
        inside = mass * ((x >= start) & (x <= end))
        if not crossings or inside.sum() < _FEWEST:
            continue
        if np.average(np.abs(heights), weights=inside) > _NEAR / 2:
            continue
        thresholds = [own for own in thresholds if own not in crossings]
        thresholds += _on_stretch(x, heights, start, end, crossings)
    return sorted(thresholds)


def _list_thresholds(crossings: Crossings) -> list[Threshold]:
    return [Threshold(at, bool(up)) for at, up in zip(*crossings, strict=True)]


def _on_stretch(
    x: Array, heights: Array, start: float, end: float, lasting: list[Threshold]
) -> list[Threshold]:
    changes = _list_thresholds(sign_changes(x, heights))
    changes = [change for change in changes if start <= change.at <= end]
    right_foot = _find_foot(x, heights, start, end)
    left_foot = -_find_foot(-x[::-1], heights[::-1], -end, -start)
    leaves_left, leaves_right = np.isfinite([left_foot, right_foot])
    if not leaves_left and not leaves_right:
        return lasting

    # A side that the curve leaves gently, or not at all, keeps its lasting crossing.
    first = changes[0] if leaves_left else lasting[0]
    last = changes[-1] if leaves_right else lasting[-1]
    thresholds = [first, last]
    if first.up == last.up or start <= x[0] or end >= x[-1]:
        # It has one threshold, at the side that it leaves, or else at the taller.
        if leaves_left and leaves_right:
            sizes = np.abs(heights)
            leaves_right = sizes[x > end].max() >= sizes[x < start].max()
        thresholds = [last if leaves_right else first]

    # The stretch ends at the foot of each climb, unless a crossing lies beyond that.
    low = np.fmin(left_foot if np.isfinite(left_foot) else start, thresholds[0].at)
    high = np.fmax(right_foot if np.isfinite(right_foot) else end, thresholds[-1].at)
    return [own._replace(linger_start=low, linger_end=high) for own in thresholds]


def _find_foot(x: Array, heights: Array, start: float, end: float) -> float:
    """Return where the curve leaves to the right if it does so steeply, or else NaN."""
    first = int(x.searchsorted(end))
    if end >= x[-1]:
        return np.nan
    up = bool(heights[first] > 0)
    outwards = heights if up else -heights
    is_settled = (outwards[first:] >= _AWAY) | (outwards[first:] < _NEAR / 2)
    last = first + int(is_settled.argmax())
    if outwards[last] < _AWAY:
        return np.nan

    def reaching(height: float, point: int) -> float:
        between = slice(point - 1, point + 1)
        return float(np.interp(height, outwards[between], x[between]))

    away = reaching(_AWAY, last)
    climb = away - reaching(_NEAR, first)
    if end - start < _LONGER * climb:
        return np.nan
    return away - climb * _AWAY / (_AWAY - _NEAR)  # the climb, traced back to zero
