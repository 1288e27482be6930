"""Where a reference lies on a feature's curves, and which one to take by default."""

from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from effectscope.curves.contrasts import Place
from effectscope.curves.records import Curve
from effectscope.curves.subgroups import point_counts

_MOST_LISTED = 8  # levels in a message: enough to show how they are spelt


def typical_value(curves: Sequence[Curve]) -> Hashable:
    """The median or the commonest level of all the curves' rows.

    Where a curve does not reach it, the nearest or next commonest that all do.
    """
    spans = [_known_x(curve) for curve in curves]
    if _has_levels(curves[0]):
        counts = [pd.Series(point_counts(curve), _index(curve)) for curve in curves]
        totals = pd.concat(counts).groupby(level=0, sort=False).sum()
        for level in totals.sort_values(ascending=False, kind="stable").index:
            if all(level in span for span in spans):
                return level
    elif all(len(span) for span in spans):
        low = max(span[0] for span in spans)
        high = min(span[-1] for span in spans)
        if low <= high:
            return min(max(_median(curves), low), high)
    raise ValueError(
        f"No value of {curves[0].feature!r} is on all of its curves, so they cannot "
        "share a reference. Leave that feature out."
    )


def place_on(curve: Curve, reference: Any, role: str = "reference") -> Place:
    """Where a value or a level lies on the curve. Errors call it by its `role`."""
    x = _index(curve)
    known = _known_x(curve)
    subject = repr(curve.feature)
    if curve.group is not None:
        subject += f" in the subgroup {curve.group!r}"

    if _has_levels(curve):
        if not isinstance(reference, Hashable) or reference not in known:
            raise ValueError(
                f"The {role} {reference!r} is not a level of {subject}. "
                f"Its levels begin {known[:_MOST_LISTED].tolist()}."
            )
        return Place(x.get_loc(reference))

    value = _parsed(curve, reference, role)
    if not len(known) or not known[0] <= value <= known[-1]:
        extent = f"runs from {known[0]} to {known[-1]}" if len(known) else "is empty"
        raise ValueError(
            f"The {role} {reference} is outside the curve of {subject}, which "
            f"{extent}. Choose a value on it."
        )
    point = int((x <= value).sum()) - 1
    if x[point] == value:
        return Place(point)
    share = (value - x[point]) / (x[point + 1] - x[point])
    return Place(point, share, x.insert(point + 1, value).to_numpy())


def _has_levels(curve: Curve) -> bool:
    return curve.kind in ("nominal", "ordered")


def _index(curve: Curve) -> pd.Index:
    if _has_levels(curve):
        return pd.Index(curve.x, dtype=object, tupleize_cols=False)
    return pd.Index(curve.x)


def _known_x(curve: Curve) -> pd.Index:
    """The points at which the curve has a value."""
    known = np.isfinite(curve.effect)
    outputs = tuple(range(1, known.ndim))
    return _index(curve)[known.any(axis=outputs)]


def _parsed(curve: Curve, reference: Any, role: str) -> Any:
    """A number, or a date in the curve's own time zone."""
    if curve.kind == "number" and isinstance(reference, Real):
        return reference
    if curve.kind == "date" and not isinstance(reference, Real):
        zone = _index(curve).tz
        time = pd.Timestamp(reference)
        return time.tz_convert(zone) if time.tz else time.tz_localize(zone)
    raise TypeError(
        f"The {role} for {curve.feature!r} must be a {curve.kind}, not {reference!r}."
    )


def _median(curves: Sequence[Curve]) -> Any:
    """The median that all record, or else the middle one of all their quantiles."""
    distributions = [curve.distribution for curve in curves if curve.distribution]
    medians = pd.Index([rows.median for rows in distributions]).unique()
    if len(medians) == 1 and medians[0] is not None:
        return medians[0]
    shares = [pd.Series(rows.counts.sum(), rows.quantiles) for rows in distributions]
    running = pd.concat(shares).sort_index().cumsum()
    return running.index[running.searchsorted(running.iloc[-1] / 2)]
