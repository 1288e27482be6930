"""Natural cubic splines."""

import numpy as np

from effectscope.support.typing import Array


def natural_spline(x: Array, knots: Array, *, flat_ends: bool = True) -> Array:
    """Rows by one column fewer than the knots. With a constant, they span the splines.

    A column is 1 at one knot and 0 at the others, and 0 where `x` is missing. Beyond
    the outer knots it is flat, or else goes on straight.
    """
    from scipy.interpolate import CubicSpline

    knots = np.unique(knots)
    if len(knots) < 2:
        return np.empty((len(x), 0))
    spline = CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural")
    columns = spline(np.fmin(np.fmax(x, knots[0]), knots[-1]))
    if not flat_ends:
        beyond = np.column_stack([np.fmin(x - knots[0], 0), np.fmax(x - knots[-1], 0)])
        columns += beyond @ spline(knots[[0, -1]], 1)
    return columns
