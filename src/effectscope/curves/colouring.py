"""A second feature by which to colour points or lines."""

import numpy as np

from effectscope.curves.buckets import Buckets
from effectscope.curves.records import Colouring
from effectscope.data import Feature, Table
from effectscope.stats.sums import means, tally
from effectscope.support.typing import Array

_SCREENED_ROWS = 10_000  # plenty to choose one feature by
_PARTNER_GROUPS = 4  # quartiles show a partner's trend
_ROWS_IN_A_GROUP = 60  # of the feature's own, which leaves 15 in each quartile
_MOST_GROUPS = 40  # as fine as a curve


def colouring_of(table: Table, feature: Feature) -> Colouring:
    """Each row's value of the feature."""
    floats = table.values(feature)
    values = np.array(feature.decode(floats))
    if not feature.categorical:
        return Colouring(feature.name, feature.kind, values)
    level_order = feature.decode(np.unique(floats[~np.isnan(floats)]))
    return Colouring(feature.name, feature.kind, values, level_order)


def strongest_partner(table: Table, feature: Feature, values: Array) -> Feature | None:
    """The feature that best explains how SHAP values scatter about their curve."""
    rows = np.unique(np.linspace(0, len(table) - 1, _SCREENED_ROWS).astype(int))
    table = table.take(rows)
    values = values[rows]
    weights = table.resamples[:, :1]
    n_groups = int(np.clip(len(rows) // _ROWS_IN_A_GROUP, 2, _MOST_GROUPS))
    own = Buckets.of(table, feature, n_groups).cells(table)

    def residual_variance(other: Feature) -> float:
        """About the means of the cells that the two features' groups make."""
        groups = Buckets.of(table, other, _PARTNER_GROUPS)
        pairs = own * len(groups) + groups.cells(table)
        occupied, cells = np.unique(pairs, return_inverse=True)
        size = len(occupied)
        sums = tally(cells, size, weights, values)
        fitted = means(sums, tally(cells, size, weights))[0, cells]
        squares = (weights * (values - fitted) ** 2).sum()
        return float(squares / max(1, len(rows) - size))

    others = [other for other in table.features if other is not feature]
    return min(others, key=residual_variance, default=None)
