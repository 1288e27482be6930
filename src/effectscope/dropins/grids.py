"""The values at which scikit-learn would evaluate a feature."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn import inspection
from sklearn.tree import DecisionTreeRegressor

from effectscope.data import Feature
from effectscope.data.arguments import percentile_range
from effectscope.dropins.errors import reading_arguments
from effectscope.dropins.inspector import Inspector
from effectscope.support.checks import whole_number
from effectscope.support.typing import Array, ArrayLike, FeatureKey, FeatureKeys


@dataclass(frozen=True)
class Grid:
    """`points` are a table's floats, and `values` the same as the user knows them."""

    feature: Feature
    points: Array
    values: Array


class GridMaker:
    """Makes each feature's grid, from the arguments that choose it.

    Attributes
    ----------
    categorical : list of int
        The places of the features that the user declared to be categories.
    """

    @reading_arguments()
    def __init__(
        self,
        inspector: Inspector,
        *,
        categorical: FeatureKeys,
        custom: Mapping[FeatureKey, ArrayLike] | None,
        resolution: int,
        percentiles: tuple[float, float],
    ) -> None:
        self._inspector = inspector
        self.categorical = inspector.places(categorical)
        if custom is None:
            custom = {}
        if not isinstance(custom, Mapping):
            raise TypeError(
                "custom_values must be a dict from features to their values."
            )
        places = inspector.places(list(custom))
        self._custom = dict(zip(places, custom.values(), strict=True))
        self._resolution = whole_number(resolution, "grid_resolution", least=2)
        self._percentiles = percentile_range(percentiles)

    def grid(self, place: int) -> Grid:
        feature = self._inspector.feature(place)
        if place in self._custom:
            return _custom_grid(feature, self._custom[place])

        column = self._inspector.study.table.values(feature)
        if feature.marker is not None:  # scikit-learn's grid takes it as a number
            column = np.where(np.isnan(column), feature.marker, column)
        is_category = feature.categorical or place in self.categorical
        if is_category or len(np.unique(column)) < self._resolution:
            return _distinct_grid(feature, column)
        return _even_grid(feature, column, self._resolution, self._percentiles)


def _custom_grid(feature: Feature, values: ArrayLike) -> Grid:
    if np.ndim(values) != 1 or not len(values):
        raise ValueError(
            f"custom_values for {feature.name!r} must be a flat list of values."
        )
    return Grid(feature, feature.parse(values), pd.Index(list(values)).to_numpy())


def _distinct_grid(feature: Feature, column: Array) -> Grid:
    """Sorted by value, whatever a category's own order, with missing last."""
    points = np.unique(column)
    values = pd.Series(feature.decode(points).tolist()).sort_values()
    return Grid(feature, points[values.index], values.to_numpy())


def _even_grid(
    feature: Feature, column: Array, resolution: int, percentiles: tuple[float, float]
) -> Grid:
    present = column[np.isfinite(column)]
    values = make_sklearn_grid(present, resolution, percentiles)
    points = feature.rounded(values.astype(float))
    if feature.kind == "date":
        values = feature.decode(points)
    return Grid(feature, points, values)


def make_sklearn_grid(
    values: Array, resolution: int, percentiles: tuple[float, float]
) -> Array:
    """Return the installed scikit-learn's grid, as its percentiles vary by version.

    With a single leaf for a model, its recursion method does nothing but make the grid.
    """
    leaf = DecisionTreeRegressor().fit([[0]], [0])
    bunch = inspection.partial_dependence(
        leaf,
        values[:, None].astype(float),
        features=[0],
        percentiles=percentiles,
        grid_resolution=resolution,
        method="recursion",
    )
    return bunch.grid_values[0]
