"""Partial dependence on given grids, in the Bunches that scikit-learn returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from sklearn.utils import Bunch

from effectscope.data import Change
from effectscope.dropins.errors import ArgumentError, check_choice
from effectscope.dropins.grids import Grid
from effectscope.execution.study import Study
from effectscope.methods.pdp import averages, individual_lines
from effectscope.support.memory import check_fits
from effectscope.support.typing import Array

# For each point and output: the mesh, the blocks' sums, their total and the means.
_FLOATS_PER_POINT = 8


@dataclass(frozen=True)
class Request:
    """One Bunch to be made: a grid for each feature that varies, and the `kind`."""

    grids: Sequence[Grid]
    kind: str

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, ("average", "individual", "both"))
        features = {grid.feature for grid in self.grids}
        if not features or len(features) < len(self.grids):
            raise ArgumentError(
                "features must name at least one feature, and none twice."
            )

    @property
    def shape(self) -> list[int]:
        return [len(grid.points) for grid in self.grids]

    def change(self) -> Change:
        """Every combination of the grids' points, as values for the columns."""
        mesh = np.meshgrid(*(grid.points for grid in self.grids), indexing="ij")
        change: dict[int, Array] = {}
        for grid, points in zip(self.grids, mesh, strict=True):
            change.update(grid.feature.assign(points.ravel()))
        return change


def evaluate(study: Study, requests: Sequence[Request]) -> list[Bunch]:
    """A Bunch for each request. They go together, as trees serve all in one walk."""
    n_points = sum(prod(request.shape) for request in requests)
    n_floats = _FLOATS_PER_POINT * n_points * study.engine.outputs
    check_fits(n_floats, "Lower `grid_resolution`.")

    for_means = []
    for_lines = []
    for request in requests:
        if request.kind == "average":
            for_means.append(request.change())
        else:
            for_lines.append(request.change())
    means = iter(averages(study, for_means) if for_means else ())
    lines = iter(individual_lines(study, for_lines) if for_lines else ())

    bunches = []
    for request in requests:
        values = [grid.values for grid in request.grids]
        bunch = Bunch(grid_values=values, values=values)
        # Ours have the outputs last and the points flat. scikit-learn's do not.
        if request.kind == "average":
            of_sample = next(means)[0]
            bunch.average = of_sample.T.reshape(-1, *request.shape)
        else:
            n_rows = len(study.table)
            bunch.individual = next(lines).T.reshape(-1, n_rows, *request.shape)
        if request.kind == "both":
            weights = study.table.weights
            bunch.average = np.average(bunch.individual, axis=1, weights=weights)
        bunches.append(bunch)
    return bunches
