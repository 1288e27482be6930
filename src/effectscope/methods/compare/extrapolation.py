"""How much of a PDP rests on rows unlike any real one.

A synthetic row takes the feature from one row and the rest from another. Take the
ranks of the feature and of one of the three most associated with it: the row is away
from the data if in any such plane it is farther from every real row than 99.5% of
real rows are from their nearest neighbour. So an independent feature scores about 1%.
Distances in many dimensions at once would hardly notice one feature.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial import KDTree

from effectscope.curves.buckets import Buckets
from effectscope.data import Feature, Table
from effectscope.execution.study import Study
from effectscope.stats.association import association
from effectscope.support.streams import stream
from effectscope.support.typing import Array

# These rows, each with this many donors, give a share to about a percent.
_ROWS = 2000
_PASSES = 2
_COMPANIONS = 3  # each adds half a percent by chance
_BUCKETS = 8  # for association: 64 cells still hold some thirty rows each
_USUAL_SHARE = 0.995
_FARTHEST_USUAL = 0.5  # in ranges, so that another level is never near
_ROUNDING = 1e-12


def extrapolation(study: Study, features: Sequence[Feature]) -> dict[str, float]:
    """For each feature, the share of synthetic rows that are away from the data."""
    rng = stream(study.seed, "extrapolation")
    table = study.table.sample(_ROWS, rng)
    donors = np.array([table.draw(len(table), rng) for _ in range(_PASSES)])
    cells = {
        feature: Buckets.of(table, feature, _BUCKETS).cells(table)
        for feature in table.features
    }
    shares = {}
    for feature in features:
        ranks = _ranks(table, feature)
        away = np.zeros(donors.shape, bool)
        for other in _companions(feature, cells):
            away |= _away(ranks, _ranks(table, other), donors)
        share = np.average(away.mean(axis=0), weights=table.weights)
        shares[feature.name] = float(share)
    return shares


def _companions(feature: Feature, cells: Mapping[Feature, Array]) -> list[Feature]:
    """The features that are most associated with this one."""

    def strength(other: Feature) -> float:
        return association(cells[feature], cells[other]).excess

    others = [other for other in cells if other is not feature]
    return sorted(others, key=strength, reverse=True)[:_COMPANIONS]


def _away(own: Array, other: Array, donors: Array) -> Array:
    """Which rows, given a donor's `own`, are unusually far from every real row."""
    real = np.column_stack([own, other])
    distinct, counts = np.unique(real, axis=0, return_counts=True)
    tree = KDTree(distinct)
    neighbours, _ = tree.query(distinct, k=2)  # the nearest is the point itself
    gaps = np.where(counts > 1, 0, neighbours[:, 1]).repeat(counts)
    usual = min(np.quantile(gaps, _USUAL_SHARE, method="higher"), _FARTHEST_USUAL)

    synthetic = np.stack(np.broadcast_arrays(own[donors], other), axis=-1)
    distances, _ = tree.query(synthetic)
    return distances > usual + _ROUNDING


def _ranks(table: Table, feature: Feature) -> Array:
    """Ranks from 0 to 1. Missing values and unordered levels lie a range apart."""
    values = table.values(feature)
    if feature.kind == "nominal":
        return np.nan_to_num(values, nan=-1)
    ordered = np.sort(values)
    below = ordered.searchsorted(values)
    up_to = ordered.searchsorted(values, side="right")
    ranks = (below + up_to) / (2 * len(values))
    return np.where(np.isnan(values), -1, ranks)
