"""A pair of a number and a few levels, as one curve for each level."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from effectscope.curves.records import Curve, Surface
from effectscope.plots.rulers import LEVELS, in_order
from effectscope.support import wording
from effectscope.support.typing import Array

_MOST_CURVES = 6  # more cannot be told apart where their bands overlap


class Slices(NamedTuple):
    """Curves of one of a pair's features, by the label of each level of `other`."""

    other: str
    curves: dict[str, Curve]


def slices(surface: Surface) -> Slices | None:
    """One output's surface as curves, or None if it is no number by a few levels."""
    for across in (1, 0):
        if _is_few(surface, across) and _is_continuous(surface, 1 - across):
            return _cut(surface, across)
    return None


def _is_few(surface: Surface, side: int) -> bool:
    """Whether a side has a few levels, or a number's few values."""
    n_points = surface.effect.shape[side]
    if surface.kinds[side] in LEVELS:
        return n_points <= _MOST_CURVES
    distribution = surface.distributions[side]
    if distribution is None or surface.kinds[side] == "date":
        return False
    return distribution.n_values == n_points <= _MOST_CURVES


def _is_continuous(surface: Surface, side: int) -> bool:
    return surface.kinds[side] not in LEVELS and not _is_few(surface, side)


def _cut(surface: Surface, across: int) -> Slices:
    along = 1 - across
    x = (surface.x, surface.y)[along]
    levels = (surface.x, surface.y)[across]
    counts = surface.nearest_counts
    if counts is None:
        counts = surface.counts

    def part(values: Array | None, level: int, held: slice) -> Array | None:
        return None if values is None else values.take(level, across)[held]

    curves = {}
    for level, value in enumerate(levels):
        own_counts = counts.take(level, across)
        filled = np.flatnonzero(own_counts)
        if not len(filled):
            continue
        # A curve ends where its level's rows do. Counts of bins are one short.
        held = slice(filled[0], filled[-1] + 1 + len(x) - len(own_counts))
        label = "missing" if pd.isna(value) else wording.level(value)
        curves[label] = Curve(
            feature=surface.features[along],
            kind=surface.kinds[along],
            x=x[held],
            effect=surface.effect.take(level, across)[held],
            counts=own_counts[filled[0] : filled[-1] + 1],
            distribution=surface.distributions[along],
            lower=part(surface.lower, level, held),
            upper=part(surface.upper, level, held),
        )
    labels = in_order(list(curves), surface.level_orders[across])
    return Slices(surface.features[across], {label: curves[label] for label in labels})
