"""How sure a detector's findings are: the same detector, run on each replicate.

A detector is a function from a curve's values to places along it, each of a kind, as
a `Crossings` record. Every detector gets its intervals and its stability from here.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from effectscope.curves.positions import Positions
from effectscope.stats.bootstrap import Bootstrap
from effectscope.stats.crossings import Crossings, matched
from effectscope.support.typing import Array

type Detector = Callable[[Array], Crossings]


class Intervals(NamedTuple):
    """For each finding, its limits and the share of replicates that have it."""

    lower: Array
    upper: Array
    stability: Array


def match_replicates(found: Crossings, detect: Detector, replicates: Array) -> Array:
    """Where each replicate has each finding, or NaN: replicates by findings."""
    return np.array([matched(found, detect(values)) for values in replicates])


def intervals(
    at: Array, places: Array, bands: Bootstrap, positions: Positions, blur: float
) -> Intervals:
    """Percentiles of `places`, over the replicates that have each finding.

    Smoothing or binning shifts a jump by up to `blur`, a share of the rows. Refits
    speak of where the jump is in the data, so their intervals widen by as much.
    """
    seen = np.isfinite(places)
    limits = np.full((len(at), 2), np.nan)
    for finding in np.flatnonzero(seen.any(axis=0)):
        limits[finding] = bands.percentiles(places[seen[:, finding], finding])
    lower = np.minimum(limits[:, 0], at)
    upper = np.maximum(limits[:, 1], at)
    if bands.refit and blur:
        lower = positions.shifted(lower, -blur)
        upper = positions.shifted(upper, blur)
    # No resample can tell one place in a gap from another.
    gaps = positions.gaps
    return Intervals(gaps.floor(lower), gaps.ceil(upper), seen.mean(axis=0))
