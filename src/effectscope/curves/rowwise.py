"""A finished curve read off at each row."""

import numpy as np

from effectscope.curves.axes import Axis
from effectscope.curves.records import Curve
from effectscope.data import Feature, Table
from effectscope.support.typing import Array


def at_rows(curve: Curve, table: Table, feature: Feature) -> Array:
    """Rows by outputs. Numbers are interpolated, and an unknown level gets zero."""
    values = table.values(feature)
    points = feature.parse(curve.x)
    effect = curve.effect
    if effect.ndim == 1:
        effect = effect[:, None]

    if feature.categorical or not len(points):
        places = Axis(feature, points, curve.counts).nearest(values)
        with_unknown = np.vstack([effect, np.zeros(effect.shape[1])])
        rows = with_unknown[places]
    else:
        rows = np.column_stack([np.interp(values, points, own) for own in effect.T])
    rows[np.isnan(values)] = 0 if curve.missing is None else curve.missing
    return rows
