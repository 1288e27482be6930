"""Linear models: one call for a block, and arithmetic for every change to it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from effectscope.data import Change, Table
from effectscope.engines.base import (
    ChangedPiece,
    Engine,
    ShapleyRequest,
    ShapleyValues,
    SweptPiece,
    points_of,
    slices,
    weigh,
)
from effectscope.engines.mapped import OutputTransform
from effectscope.engines.predict import PredictEngine
from effectscope.models import Link, Model, Outputs
from effectscope.models.trees.inputs import Inputs
from effectscope.support.typing import Array

_SHAP_ROWS = 2**16  # each block costs a call of the model, for the base
_PIECE_FLOATS = 2**16  # so that a link finds them in the nearer caches
_PLAIN_NUMBERS = Inputs(single=False)


def linear_engine(
    model: Model, slopes: Array, link: Link | None, selection: Outputs
) -> Engine:
    """The engine of the selected outputs, from slopes that are columns by margins."""
    transform = OutputTransform.of(slopes.shape[1], link, selection)
    if len(transform.margins) > 1:
        selection = replace(selection, chosen=transform.margins)
    needed = transform.sign * slopes[:, transform.margins]
    return transform.after(LinearEngine(model, selection, "link", needed))


@dataclass(frozen=True)
class LinearEngine(PredictEngine):
    """The margins of a linear model. `slopes` is columns by margins."""

    slopes: Array

    @property
    def additive(self) -> bool:
        return True

    @property
    def calls_model(self) -> bool:
        return False

    def changed_pieces(
        self, block: Table, changes: list[Change]
    ) -> Iterator[ChangedPiece]:
        own = self._own(block)
        own_numbers = cache(partial(_numbers, block))
        for place, change in enumerate(changes):
            margins = own.copy()
            for column, values in change.items():
                moves = _numbers(block, column, values) - own_numbers(column)
                margins += moves[:, None] * self.slopes[column]
            _require_finite(margins)
            yield ChangedPiece(slice(place, place + 1), slice(None), margins[None])

    def swept_pieces(self, block: Table, grids: list[Change]) -> Iterator[SweptPiece]:
        most_points = max(1, _PIECE_FLOATS // (len(block) * self.outputs))
        for place, (by_row, by_point) in enumerate(self._parts(block, grids)):
            for points in slices(len(by_point), most_points):
                yield SweptPiece(place, points, block, by_row + by_point[points, None])

    def summed(self, block: Table, grids: list[Change]) -> list[Array]:
        weights = block.resamples.sum(axis=0)[:, None, None]
        return [
            weigh(block, by_row[None]) + weights * by_point
            for by_row, by_point in self._parts(block, grids)
        ]

    def shapley_rows(self, request: ShapleyRequest) -> int | None:
        if request.background is None or request.pairs:
            return None
        # Each block reads the whole background.
        return max(_SHAP_ROWS, len(request.background))

    def shapley(self, block: Table, request: ShapleyRequest) -> ShapleyValues:
        """Each slope times the distance from the background's mean."""
        background = request.background
        assert background is not None
        weights = background.weights

        # Column by column in memory, as results hold them.
        values = np.zeros((self.outputs, request.count, len(block)))
        for column, player in enumerate(request.players):
            mean = np.average(_numbers(background, column), weights=weights)
            distances = _numbers(block, column) - mean
            values[:, player] += self.slopes[column, :, None] * distances
        _require_finite(values)
        base = np.average(self.predict(background), axis=0, weights=weights)
        return ShapleyValues(base, values.T)

    def together(self) -> list[tuple[int, int]]:
        return []

    def _own(self, block: Table) -> Array:
        """The rows' margins, from the model."""
        engine = PredictEngine(self.model, self.selection, self.scale)
        return engine.predict(block)

    def _parts(
        self, block: Table, grids: list[Change]
    ) -> Iterator[tuple[Array, Array]]:
        """For each grid, the rows' margins less its columns' terms, and its points'."""
        own = self._own(block)
        for grid in grids:
            by_row = own.copy()
            by_point = np.zeros((points_of(grid), self.outputs))
            for column, values in grid.items():
                slopes = self.slopes[column]
                by_row -= _numbers(block, column)[:, None] * slopes
                by_point += _numbers(block, column, values)[:, None] * slopes
            _require_finite(by_point)
            yield by_row, by_point


def _require_finite(margins: Array) -> None:
    """Refuse what the model would, had it been called for these values."""
    if not np.isfinite(margins).all():
        raise ValueError(
            "The model would be given NaN or infinity for some rows, as from the log "
            "of zero. Leave out such rows or grid points."
        )


def _numbers(block: Table, column: int, values: Array | None = None) -> Array:
    """A column's values, by default its own, as the numbers that its slope takes."""
    if values is None:
        values = block.column(column)
    return _PLAIN_NUMBERS.convert(block.columns[column], values)
