"""Finished curves less a reference point or another curve, with bands made anew.

Each replicate loses its own value at the reference, or the other curve's replicate of
the same resample. So what two estimates have in common cancels, and the band is that
of the contrast itself.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from effectscope.curves.records import Curve, Missing, squeeze
from effectscope.curves.subgroups import point_counts
from effectscope.stats.bootstrap import Bootstrap
from effectscope.support.typing import Array

# The fields that have a curve for each row or model, and those that hold one curve.
_FAMILIES = ("lines", "model_curves")
_EFFECTS = ("effect", "lower", "upper", "replicates", *_FAMILIES)

# What was measured beside a curve, and says nothing of a contrast.
_OBSERVED = ("observed", "observed_lower", "observed_upper")
_BESIDE = (*_OBSERVED, "heterogeneity", "points", "unsmoothed", "nearest_counts")


@dataclass(frozen=True)
class Place:
    """A place on a curve: this `share` of the way from one point to the next.

    Between two points, `x` has all the curve's points with the new one among them.
    """

    point: int
    share: float = 0.0
    x: Array | None = None


@dataclass(frozen=True)
class _Resamples:
    """A curve as one array, with any missing point last.

    Attributes
    ----------
    values
        Resamples by points by outputs. The estimate comes first.
    rows
        How many rows, or groups, lie behind each point.
    """

    values: Array
    rows: Array

    @classmethod
    def of(cls, curve: Curve) -> Self:
        values = curve.effect[None]
        if curve.replicates is not None:
            values = np.concatenate([values, curve.replicates])
        if curve.effect.ndim == 1:
            values = values[..., None]

        missing = curve.when_missing
        if missing is not None:
            last = np.full((len(values), 1, values.shape[-1]), np.nan)
            last[0] = missing.effect
            if missing.replicates is not None:
                last[1:] = missing.replicates.reshape(last[1:].shape)
            values = np.hstack([values, last])

        if curve.rows_behind is None:
            return cls(values, np.full(values.shape[1], np.inf))
        return cls(values, curve.rows_behind)


def less_reference(curve: Curve, place: Place, bands: Bootstrap | None) -> Curve:
    """The curve less its value at a place, which becomes one of its points."""
    own = _Resamples.of(curve)
    values = _from_place(own.values, place)
    counts = point_counts(curve)
    rows = np.minimum(own.rows, own.rows[place.point])
    if place.x is not None:
        counts = np.insert(counts, place.point + 1, 0)
        rows = np.insert(rows, place.point + 1, rows[place.point])

    families: dict[str, Any] = {}
    for name in _FAMILIES:
        family = getattr(curve, name)
        if family is not None:
            families[name] = _from_place(family, place)
    x = curve.x if place.x is None else place.x
    moved = replace(curve, x=x, counts=counts, **families)
    return _rebuilt(moved, _Resamples(values, rows), bands)


def less_curve(
    curve: Curve, other: Curve, bands: Bootstrap | None, centre: Curve | None
) -> Curve:
    """The difference of two curves on the same points. It is NaN where either is.

    Given `centre`, it averages zero over that curve's rows at the remaining points.
    """
    own = _Resamples.of(curve)
    theirs = _Resamples.of(other)
    values = own.values - theirs.values
    if centre is not None:
        weights = centre.counts
        if centre.when_missing is not None:
            weights = np.append(weights, centre.when_missing.count)
        values -= _mean(values, weights)

    cleared: dict[str, Any] = dict.fromkeys(_FAMILIES)
    plain = replace(curve, counts=point_counts(curve), colouring=None, **cleared)
    return _rebuilt(plain, _Resamples(values, np.minimum(own.rows, theirs.rows)), bands)


def mapped(record: Curve, function: np.ufunc) -> Curve:
    """The curve, its band and its replicates through a rising function."""
    missing = record.when_missing
    if missing is not None:
        missing = replace(missing, **_through(missing, function))
    return replace(record, when_missing=missing, **_through(record, function))


def _through(record: Curve | Missing, function: np.ufunc) -> dict[str, Any]:
    fields = {name: getattr(record, name, None) for name in _EFFECTS}
    return {name: function(own) for name, own in fields.items() if own is not None}


def _from_place(curves: Array, place: Place) -> Array:
    """Each of several curves, less its own value at the place."""
    reference = curves[:, [place.point]]
    if place.x is None:
        return curves - reference
    step = curves[:, [place.point + 1]] - reference
    moved = curves - (reference + place.share * step)
    return np.insert(moved, place.point + 1, 0, axis=1)


def _mean(values: Array, weights: Array) -> Array:
    """Each resample's mean over the points that it has."""
    weights = weights[:, None] * np.isfinite(values)
    sums = (np.nan_to_num(values) * weights).sum(axis=1, keepdims=True)
    totals = weights.sum(axis=1, keepdims=True)
    return sums / np.where(totals > 0, totals, 1)


def _rebuilt(curve: Curve, resamples: _Resamples, bands: Bootstrap | None) -> Curve:
    """The curve with these values, and a band from their replicates."""
    estimate = resamples.values[0]
    replicates = resamples.values[1:]
    by_point = {"effect": estimate}
    if bands is not None:
        band = bands.band(estimate, replicates, resamples.rows[:, None])
        by_point |= band._asdict()

    def fields(points: slice | int) -> dict[str, Any]:
        found = {name: squeeze(own)[points] for name, own in by_point.items()}
        if bands is not None:
            found["replicates"] = squeeze(replicates)[:, points]
        return found

    cleared: dict[str, Any] = dict.fromkeys(_BESIDE)
    missing = curve.when_missing
    if missing is not None:
        unobserved: dict[str, Any] = dict.fromkeys(_OBSERVED)
        missing = replace(missing, **unobserved, **fields(-1))
    return replace(
        curve,
        when_missing=missing,
        rows_behind=None if bands is None else resamples.rows,
        **cleared,
        **fields(slice(len(curve.x))),
    )
