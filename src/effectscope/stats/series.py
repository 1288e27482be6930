"""Telling a time series from a column that is merely sorted. NaN is skipped."""

import numpy as np

from effectscope.support.typing import Array

_LONG_LAG = 10
_MIN_ROW_COUNT = 5 * _LONG_LAG
# By which neighbours must be more alike than distant rows: about a lag-1 correlation
# of 0.5, or four standard errors.
_MIN_ROUGHNESS_GAP = 0.35
_MAX_RUN_LENGTH = 20  # on average; longer runs of one value come from sorting
_STANDARD_ERRORS = 4
_SORTED_FRACTION = 0.9  # of the steps; a second sort key restarts now and then
_MIN_STEP_COUNT = 10
_TREND_BLOCK_COUNT = 8


def is_serial(values: Array) -> bool:
    """Whether the noise is correlated between neighbouring rows.

    Second differences remove a trend. For independent noise, what is left is the same
    at every lag.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=500)
    >>> is_serial(noise.cumsum()), is_serial(np.arange(500) + noise)
    (True, False)
    """
    values = values[np.isfinite(values)]
    step_count = len(_list_steps(values))
    if len(values) < _MIN_ROW_COUNT or step_count < _MIN_STEP_COUNT:
        return False
    if len(values) > _MAX_RUN_LENGTH * step_count:
        return False
    gap = max(_MIN_ROUGHNESS_GAP, _STANDARD_ERRORS / np.sqrt(len(values)))
    distant = _measure_roughness(values, _LONG_LAG)
    return bool(_measure_roughness(values, 1) < (1 - gap) * distant)


def is_sort_key(values: Array) -> bool:
    """Whether the values only ever rise or fall, but for a few restarts."""
    steps = _list_steps(values)
    if len(steps) < _MIN_STEP_COUNT:
        return bool(len(steps)) and bool((steps > 0).all() or (steps < 0).all())
    rising = np.mean(steps > 0)
    return bool(max(rising, 1 - rising) >= _SORTED_FRACTION)


def has_monotone_trend(values: Array) -> bool:
    """Whether the mean only rises, or only falls, from one block to the next."""
    blocks = np.array_split(values, min(_TREND_BLOCK_COUNT, len(values)))
    steps = np.diff([block.mean() for block in blocks])
    return bool((steps > 0).all() or (steps < 0).all())


def is_counter(values: Array) -> bool:
    """Whether the values are integers that advance evenly, as years or seconds do."""
    steps = _list_steps(values)
    if not len(steps) or (steps % 1).any():
        return False
    return bool(np.mean(steps == np.median(steps)) > 0.5) and is_sort_key(values)


def is_row_counter(values: Array) -> bool:
    """Whether the values are a counter that advances in most rows."""
    return is_counter(values) and len(_list_steps(values)) > len(values) / 2


def count_blocks(series: Array) -> int:
    """Return how many blocks are each about eight correlation lengths long."""
    series = series[np.isfinite(series)]
    correlation = max(np.corrcoef(series[1:], series[:-1])[0, 1], 0)
    return int(len(series) * (1 - correlation) / (8 * (1 + correlation)))


def _measure_roughness(values: Array, lag: int) -> float:
    second = values[2 * lag :] - 2 * values[lag:-lag] + values[: -2 * lag]
    return float(np.abs(second).mean())


def _list_steps(values: Array) -> Array:
    steps = np.diff(values[np.isfinite(values)])
    return steps[steps != 0]
