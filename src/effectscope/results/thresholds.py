"""What the detectors find on a result's curves, as frames."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

import numpy as np
import pandas as pd

from effectscope.curves.landmarks import find_landmarks
from effectscope.curves.matching import Intervals
from effectscope.curves.positions import Positions
from effectscope.curves.records import Curve
from effectscope.curves.thresholds import (
    find_ranges,
    find_thresholds,
    has_order,
    has_two_values,
    is_weak,
)
from effectscope.curves.traces import Trace
from effectscope.results.frames import Columns, curve_keys, stack
from effectscope.results.provenance import Provenance
from effectscope.stats.bootstrap import Bootstrap
from effectscope.support.typing import Array

type _Place = float | pd.Timestamp

# The columns that hold a feature's own values, whose type differs between features.
_PLACES = (
    *("threshold", "at", "lower", "upper", "start", "end"),
    *("held_below", "held_above", "lingers_from", "lingers_to"),
)
_GAP_COLUMNS = ("location", "held_below", "held_above")
_TEXTS = ("feature", "group", "direction", "kind", "band", "side", "caution")
_TYPES = dict.fromkeys(_TEXTS, str) | {"weak": bool}
_CAUTION = "model fixed: not a confidence interval"
_DAY = 86_400  # in the seconds of `Positions`
_GAP_DIGITS = 3  # the ends of a gap are given to a thousandth of its width


class Curves(Protocol):
    """What the detectors need of an `Effects`."""

    @property
    def provenance(self) -> Provenance: ...
    @property
    def curves(self) -> list[Curve]: ...
    @property
    def bands(self) -> Bootstrap | None: ...
    @property
    def training_rows(self) -> int: ...
    @property
    def every_crossing(self) -> bool: ...
    def traces(self, curve: Curve) -> list[Trace]: ...


def crossings(effects: Curves, curves: Sequence[Curve] | None = None) -> pd.DataFrame:
    """One row for each threshold of `curves`, by default all.

    For ordered levels, a threshold is the first level on the new side. Thresholds of
    several types become text, so ask for one curve to have its own values.
    """
    if curves is None:
        curves = effects.curves
    names = ["threshold", "direction", "weak"]
    if effects.bands:
        names += ["lower", "upper", "stability", *_band_columns(effects)]
    curves = [curve for curve in curves if not has_two_values(curve)]
    return _table(effects, curves, _threshold_columns, names)


def landmarks(effects: Curves, curves: Sequence[Curve] | None = None) -> pd.DataFrame:
    """One row for each landmark of `curves`, by default all. See `crossings`."""
    if curves is None:
        curves = effects.curves
    names = ["kind", "at", "size", "slope_before", "slope_after"]
    if effects.bands:
        names += ["lower", "upper", "stability", *_band_columns(effects)]
    return _table(effects, curves, _landmark_columns, names)


def clear_ranges(
    effects: Curves, curves: Sequence[Curve] | None = None
) -> pd.DataFrame:
    """One row for each stretch on which the band lies above or below the baseline."""
    if effects.bands is None:
        raise ValueError(
            "Ranges are read from a band: make the curves with bands=True."
        )
    if curves is None:
        curves = effects.curves
    names = ["start", "end", "side", *_band_columns(effects)]
    return _table(effects, curves, _range_columns, names)


def baseline(effects: Curves, curve: Curve) -> Array:
    """The level whose crossings are thresholds, for each output."""
    return np.array([trace.baseline(trace.estimate) for trace in effects.traces(curve)])


def for_reading(frame: pd.DataFrame, digits: str = "{:.6g}") -> pd.DataFrame:
    """Thresholds to print: one in a gap reads "between 6 and 7", and has no number.

    Any other frame comes back as it is.
    """
    if "location" not in frame:
        return frame
    name = "threshold" if "threshold" in frame else "at"
    numbers = frame.get(f"{name}_number", frame[name])
    shown = frame[name].astype(str)
    if pd.api.types.is_float_dtype(numbers):
        shown = shown.mask(numbers.notna(), numbers.map(digits.format))
    shown = frame["location"].fillna(shown)
    of_gaps = [own for own in frame if own.removesuffix("_number") in _GAP_COLUMNS]
    return frame.drop(columns=of_gaps).assign(**{name: shown})


def _table(
    effects: Curves,
    curves: Iterable[Curve],
    columns_of: Callable[[Curves, Trace], Columns],
    names: list[str],
) -> pd.DataFrame:
    """The findings on every curve and output. Without any, the columns `names`."""
    outputs = effects.provenance.outputs
    several = len(outputs) > 1
    frames = []
    for curve in filter(has_order, curves):
        for output, trace in zip(outputs, effects.traces(curve), strict=True):
            keys = curve_keys(curve)
            if several:
                keys["output"] = output
            columns = columns_of(effects, trace)
            if len(columns[names[0]]):
                frames.append(pd.DataFrame(keys | columns))
    if frames:
        return stack(frames, mixed=_PLACES)

    if several:
        names = ["output", *names]
    if any(curve.group is not None for curve in effects.curves):
        names = ["group", *names]
    types = {name: _TYPES.get(name, float) for name in ["feature", *names]}
    return pd.DataFrame({name: pd.Series(dtype=own) for name, own in types.items()})


def _threshold_columns(effects: Curves, trace: Trace) -> Columns:
    found = find_thresholds(
        trace,
        training_rows=effects.training_rows,
        every_crossing=effects.every_crossing,
        bands=effects.bands,
    )
    positions = trace.positions
    columns = {
        "threshold": positions.values(found.at),
        "direction": np.where(found.up, "up", "down"),
        "weak": found.weak,
    }
    columns |= _interval_columns(effects, found.intervals, positions)
    if np.isfinite(found.lingers).any():
        columns["lingers_from"] = positions.values(found.lingers[:, 0])
        columns["lingers_to"] = positions.values(found.lingers[:, 1])
    return columns | _gap_columns(found.at, positions)


def _landmark_columns(effects: Curves, trace: Trace) -> Columns:
    if is_weak(trace, effects.training_rows):
        return {"kind": []}
    found, limits = find_landmarks(trace, effects.bands)
    positions = trace.positions
    at = np.array([own.at for own in found])
    unit = _DAY if trace.curve.kind == "date" else 1
    columns = {
        "kind": [own.kind for own in found],
        "at": positions.values(at),
        "size": [own.size for own in found],
        "slope_before": [own.slope_before * unit for own in found],
        "slope_after": [own.slope_after * unit for own in found],
    }
    columns |= _interval_columns(effects, limits, positions)
    return columns | _gap_columns(at, positions)


def _interval_columns(
    effects: Curves, limits: Intervals | None, positions: Positions
) -> Columns:
    if limits is None:
        return {}
    columns = {
        "lower": positions.values(limits.lower),
        "upper": positions.values(limits.upper),
        "stability": limits.stability,
    }
    return columns | _band_columns(effects)


def _range_columns(effects: Curves, trace: Trace) -> Columns:
    found = find_ranges(trace)
    return {
        "start": trace.positions.values(found.starts),
        "end": trace.positions.values(found.ends, np.floor),
        "side": np.where(found.above, "above", "below"),
    } | _band_columns(effects)


def _gap_columns(at: Array, positions: Positions) -> Columns:
    """The held values around the thresholds that lie in gaps, if any does."""
    gaps = positions.gaps.around(at)
    if np.isnan(gaps.starts).all():
        return {}
    below = positions.values(gaps.starts)
    above = positions.values(gaps.ends)
    locations = [_between(low, high) for low, high in zip(below, above, strict=True)]
    return {"location": locations, "held_below": below, "held_above": above}


def _between(low: _Place, high: _Place) -> str | None:
    """Two numbers or two times, in words."""
    if pd.isna(low):
        return None
    if isinstance(low, pd.Timestamp):
        times = [low, pd.Timestamp(high)]
        if all(time == time.normalize() for time in times):
            return f"between {times[0].date()} and {times[1].date()}"
        return f"between {low} and {high}"
    magnitude = int(np.floor(np.log10(high - low)))
    decimals = max(0, _GAP_DIGITS - magnitude)
    start = np.format_float_positional(low, decimals, trim="-")
    end = np.format_float_positional(high, decimals, trim="-")
    return f"between {start} and {end}"


def _band_columns(effects: Curves) -> Columns:
    """What an interval is of. One that ignores how fits vary says so in words."""
    assert effects.bands is not None
    if effects.bands.gives_confidence:
        return {"band": effects.bands.source}
    return {"band": effects.bands.source, "caution": _CAUTION}
