"""A Pipeline's steps before an engine: transform few rows, and ask the final model.

A grid that sets whole groups of features needs only a transformed row for each point.
Where a control row fails, the block is done again with nothing assumed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from effectscope.data import Change, Table
from effectscope.engines.base import (
    CACHED_FLOATS,
    ChangedPiece,
    ShapleyRequest,
    ShapleyValues,
    SweptPiece,
    WrappingEngine,
    points_of,
    slices,
    weigh,
)
from effectscope.engines.lineage import NO_GROUP, Lineage
from effectscope.engines.steps import Steps
from effectscope.engines.translating import Translator
from effectscope.support.typing import Array
from effectscope.support.wording import listed

_MOST_LISTED = 5  # features in a note


class _Sweep(NamedTuple):
    """The grids that the final model can sweep, and the places of the others.

    Attributes:
        rows: The transformed block.
        grids: By place, those that reach the final model, in its columns.
        dropped: Those along which nothing moves.
        by_row: Those whose transformed values differ from row to row.
    """

    rows: Table
    grids: dict[int, Change]
    dropped: list[int]
    by_row: list[int]


@dataclass(frozen=True)
class PipelineEngine(WrappingEngine):
    """Turns changes to a Pipeline's inputs into changes to its transformed columns.

    Attributes:
        inner: The engine of the final model.
    """

    steps: Steps
    lineage: Lineage

    @property
    def outputs(self) -> int:
        return self.inner.outputs

    @property
    def additive(self) -> bool:
        return self.inner.additive and not self.lineage.mixed

    @property
    def slow_to_start(self) -> bool:
        return not self.inner.calls_model  # then running the steps is most of the work

    @property
    def walks_trees(self) -> bool:
        # Each value of a mixed feature costs a transformed copy of the rows.
        return self.inner.walks_trees and not self.lineage.mixed

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.lineage.mixed:
            return self.inner.notes
        names = [repr(name) for name in self.lineage.mixed]
        if len(names) > _MOST_LISTED + 1:
            names[_MOST_LISTED:] = [f"{len(names) - _MOST_LISTED} more"]
        note = (
            f"{self.steps.model.steps_name} mix {listed(names)}, "
            "so their curves take longer, and SHAP values come from predictions."
        )
        return (*self.inner.notes, note)

    def predict(self, block: Table) -> Array:
        return self.inner.predict(self._transform(block))

    def rounding(self, block: Table) -> Array:
        return self.inner.rounding(self._transform(block))

    def changed_pieces(
        self, block: Table, changes: list[Change]
    ) -> Iterator[ChangedPiece]:
        for batch in self._translator.batches(block, changes):
            translation = self._translator.translate(block, changes[batch], repeats=1)
            if translation is None:
                pieces = self._unshared.changed_pieces(block, changes[batch])
            else:
                pieces = self.inner.changed_pieces(*translation)
            for piece in pieces:
                places = range(batch.start, batch.stop)[piece.changes]
                yield piece._replace(changes=slice(places.start, places.stop))

    def swept(self, block: Table, grids: list[Change]) -> list[Array]:
        sweep = self._sweep(block, grids)
        answers: dict[int, Array] = {}
        if sweep.grids:
            found = self.inner.swept(sweep.rows, list(sweep.grids.values()))
            answers.update(zip(sweep.grids, found, strict=True))
        for place in sweep.dropped + sweep.by_row:
            shape = (points_of(grids[place]), len(block), self.outputs)
            answers[place] = np.empty(shape)
        for piece in self._other_pieces(block, grids, sweep):
            answers[piece.grid][piece.points] = piece.outputs
        return [answers[place] for place in range(len(grids))]

    def swept_pieces(self, block: Table, grids: list[Change]) -> Iterator[SweptPiece]:
        sweep = self._sweep(block, grids)
        places = list(sweep.grids)
        if places:
            reaching = list(sweep.grids.values())
            for piece in self.inner.swept_pieces(sweep.rows, reaching):
                first = piece.rows.start - block.start
                rows = block.take(slice(first, first + len(piece.rows)))
                rows = replace(rows, start=piece.rows.start)
                yield piece._replace(grid=places[piece.grid], rows=rows)
        yield from self._other_pieces(block, grids, sweep)

    def summed(self, block: Table, grids: list[Change]) -> list[Array]:
        sweep = self._sweep(block, grids)
        sums: dict[int, Array] = {}
        if sweep.grids:
            found = self.inner.summed(sweep.rows, list(sweep.grids.values()))
            sums.update(zip(sweep.grids, found, strict=True))
        for place in sweep.dropped + sweep.by_row:
            shape = (block.resamples.shape[1], points_of(grids[place]), self.outputs)
            sums[place] = np.empty(shape)
        for piece in self._other_pieces(block, grids, sweep):
            sums[piece.grid][:, piece.points] = weigh(block, piece.outputs)
        return [sums[place] for place in range(len(grids))]

    def shapley_rows(self, request: ShapleyRequest) -> int | None:
        if self.lineage.mixed:
            return None
        if request.background is None and NO_GROUP in self.lineage.origins:
            # Along the trees' paths even a constant column has a value, but whose?
            return None
        return self.inner.shapley_rows(self._credit_origins(request))

    def shapley(self, block: Table, request: ShapleyRequest) -> ShapleyValues:
        request = self._credit_origins(request)
        if request.background is not None:
            request = replace(request, background=self._checked(request.background))
        return self.inner.shapley(self._checked(block), request)

    def together(self) -> list[tuple[int, int]] | None:
        pairs = self.inner.together()
        if pairs is None or self.lineage.mixed:
            return None
        inputs = self._inputs.tolist()
        traced = [(inputs[first], inputs[second]) for first, second in pairs]
        return [pair for pair in traced if NO_GROUP not in pair]

    @property
    def _translator(self) -> Translator:
        return Translator(self.steps, self.lineage)

    @property
    def _unshared(self) -> PipelineEngine:
        """The engine that transforms each changed row whole, and so assumes nothing."""
        return replace(self, lineage=self.lineage.as_one_group())

    @property
    def _inputs(self) -> Array:
        """For each transformed column, an input column of its group, or `NO_GROUP`."""
        _, firsts = np.unique(self.lineage.groups, return_index=True)
        return np.append(firsts, NO_GROUP)[self.lineage.origins]

    def _credit_origins(self, request: ShapleyRequest) -> ShapleyRequest:
        """Let each transformed column play for the feature that it comes from.

        Against a background a constant column adds nothing, so it may play for any.
        """
        return replace(request, players=request.players[self._inputs])

    def _transform(self, block: Table) -> Table:
        traced = self.lineage.traced
        known = None if traced is None else traced.known(block)
        return self.steps.transform(block) if known is None else known

    def _checked(self, block: Table) -> Table:
        """Transformed rows for SHAP values, which have no slower way to be exact."""
        if self.lineage.covers(block):
            return self._transform(block)
        examples = self.lineage.examples
        translation = self._translator.layered(block, [examples])
        if translation is None:
            raise ValueError(
                f"{self.steps.model.steps_name} use some of these rows' values in a "
                "way that no row of the Explainer's X showed, so their SHAP values "
                "could go to the wrong feature. Make an Explainer whose X has these "
                "rows too."
            )
        return translation.block

    def _sweep(self, block: Table, grids: list[Change]) -> _Sweep:
        places = range(len(grids))
        whole = [place for place in places if self.lineage.is_whole(grids[place])]
        by_row = sorted(set(places) - set(whole))
        if not whole:
            return _Sweep(block, {}, [], by_row)

        shared = [grids[place] for place in whole]
        translation = self._translator.translate(block, shared, repeats=len(block))
        if translation is None:
            return _Sweep(block, {}, [], list(places))
        translated = dict(zip(whole, translation.changes, strict=True))
        reaching = {place: grid for place, grid in translated.items() if grid}
        dropped = [place for place in whole if place not in reaching]
        return _Sweep(translation.block, reaching, dropped, by_row)

    def _other_pieces(
        self, block: Table, grids: list[Change], sweep: _Sweep
    ) -> Iterator[SweptPiece]:
        """All the rows' outputs along the grids that the final model does not sweep."""
        if sweep.dropped:
            own = self.inner.predict(sweep.rows)
            for place in sweep.dropped:
                flat = np.broadcast_to(own, (points_of(grids[place]), *own.shape))
                yield SweptPiece(place, slice(None), block, flat)

        # A grid that sets whole groups is here because a control has failed.
        failed = any(self.lineage.is_whole(grids[place]) for place in sweep.by_row)
        engine = self._unshared if failed else self
        most_points = max(1, CACHED_FLOATS // (len(block) * self.outputs))
        for place in sweep.by_row:
            for points in slices(points_of(grids[place]), most_points):
                changes = _at_each_point(grids[place], points, len(block))
                yield SweptPiece(place, points, block, engine.changed(block, changes))


def _at_each_point(grid: Change, points: slice, rows: int) -> list[Change]:
    """A change for each of some points of a grid, which gives it to every row."""
    changes = []
    for point in range(points.start, points.stop):
        changes.append({j: np.broadcast_to(grid[j][point], rows) for j in grid})
    return changes
