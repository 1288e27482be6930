"""Engines that are linear in others: sums, outputs side by side, and a matrix.

Every question is linear in the output, so each member answers in its own way, and SHAP
values that are exact for the members are exact for the whole.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from effectscope.data import Change, Table
from effectscope.engines.base import (
    CACHED_FLOATS,
    ChangedPiece,
    Engine,
    EngineName,
    ShapleyRequest,
    ShapleyValues,
    SweptPiece,
    WrappingEngine,
    points_of,
    slices,
)
from effectscope.support.typing import Array

# As for one tree model: with fewer rows, walking the trees outweighs the rows.
_FEWEST_SWEPT_ROWS = 512
_SWEPT_FLOATS = 2 * CACHED_FLOATS


@dataclass(frozen=True)
class GroupEngine(Engine):
    """An engine made of several that read the same columns, whose costs it adds up."""

    members: tuple[Engine, ...]

    @property
    def name(self) -> EngineName:
        return "trees" if self.walks_trees else "predict"

    @property
    def outputs(self) -> int:
        return self.members[0].outputs

    @property
    def concurrent(self) -> bool:
        return all(member.concurrent for member in self.members)

    @property
    def additive(self) -> bool:
        return all(member.additive for member in self.members)

    @property
    def calls_model(self) -> bool:
        return any(member.calls_model for member in self.members)

    @property
    def tree_nodes(self) -> int:
        return sum(member.tree_nodes for member in self.members)

    @property
    def sweep_copies(self) -> int:
        running_sum = 1
        return running_sum + max(member.sweep_copies for member in self.members)

    @property
    def tolerance(self) -> float:
        return max(member.tolerance for member in self.members)

    def block_rows(self, rows: int) -> int:
        return min(member.block_rows(rows) for member in self.members)

    def swept_pieces(self, block: Table, grids: list[Change]) -> Iterator[SweptPiece]:
        """Few rows over many grids, since a member reads the rows once for them all."""
        most_points = max(map(points_of, grids))
        grid_floats = most_points * self.outputs
        n_rows = max(_FEWEST_SWEPT_ROWS, _SWEPT_FLOATS // (grid_floats * len(grids)))
        for rows in block.blocks(n_rows):
            most_grids = max(1, _SWEPT_FLOATS // (grid_floats * len(rows)))
            for batch in slices(len(grids), most_grids):
                answers = self.swept(rows, grids[batch])
                for place, outputs in enumerate(answers, batch.start):
                    yield SweptPiece(place, slice(None), rows, outputs)

    def shapley_rows(self, request: ShapleyRequest) -> int | None:
        sizes = [member.shapley_rows(request) for member in self.members]
        if None in sizes:
            return None
        return min(size for size in sizes if size is not None)

    def together(self) -> list[tuple[int, int]] | None:
        pairs: set[tuple[int, int]] = set()
        for member in self.members:
            own = member.together()
            if own is None:
                return None
            pairs.update(own)
        return sorted(pairs)


@dataclass(frozen=True)
class _MergingEngine(GroupEngine):
    """Asks every member about every row, and merges the answers."""

    @abstractmethod
    def _merged(self, answers: Iterable[list[Array]]) -> list[Array]:
        """Merge the members' arrays, place by place."""

    def changed_pieces(
        self, block: Table, changes: list[Change]
    ) -> Iterator[ChangedPiece]:
        answers = ([member.changed(block, changes)] for member in self.members)
        (outputs,) = self._merged(answers)
        yield ChangedPiece(slice(None), slice(None), outputs)

    def swept(self, block: Table, grids: list[Change]) -> list[Array]:
        return self._merged(member.swept(block, grids) for member in self.members)

    def summed(self, block: Table, grids: list[Change]) -> list[Array]:
        return self._merged(member.summed(block, grids) for member in self.members)

    def shapley(self, block: Table, request: ShapleyRequest) -> ShapleyValues:
        answers = (member.shapley(block, request) for member in self.members)
        return ShapleyValues(*self._merged(map(_arrays_of, answers)))

    def rounding(self, block: Table) -> Array:
        (rounding,) = self._merged([member.rounding(block)] for member in self.members)
        return np.abs(rounding)


@dataclass(frozen=True)
class SumEngine(_MergingEngine):
    """A weighted sum of engines that give the same outputs."""

    weights: tuple[float, ...]

    def __post_init__(self) -> None:
        if not self.members or len(self.weights) != len(self.members):
            raise ValueError("A sum needs at least one model, and a weight for each.")
        if len({member.outputs for member in self.members}) > 1:
            raise ValueError("The models of a sum must have the same outputs.")

    @classmethod
    def mean(cls, members: Sequence[Engine]) -> Self:
        weights = tuple(1 / len(members) for _ in members)
        return cls(tuple(members), weights)

    def _merged(self, answers: Iterable[list[Array]]) -> list[Array]:
        """The members' answers are never all held at once."""
        weighted = zip(self.weights, answers, strict=True)
        weight, arrays = next(weighted)
        totals = [weight * array for array in arrays]
        for weight, arrays in weighted:
            for total, array in zip(totals, arrays, strict=True):
                total += weight * array
        return totals


@dataclass(frozen=True)
class SumAndMembersEngine(SumEngine):
    """The sum's outputs, followed by each member's, for the same evaluations."""

    @property
    def outputs(self) -> int:
        return (1 + len(self.members)) * self.members[0].outputs

    def _merged(self, answers: Iterable[list[Array]]) -> list[Array]:
        each = list(answers)
        by_place = zip(super()._merged(each), *each, strict=True)
        return [_side_by_side(arrays) for arrays in by_place]


@dataclass(frozen=True)
class JoinedEngine(_MergingEngine):
    """The outputs of several engines, side by side."""

    @property
    def outputs(self) -> int:
        return sum(member.outputs for member in self.members)

    def _merged(self, answers: Iterable[list[Array]]) -> list[Array]:
        by_place = zip(*answers, strict=True)
        return [_side_by_side(arrays) for arrays in by_place]


@dataclass(frozen=True)
class AffineEngine(WrappingEngine):
    """The inner engine's outputs times a matrix, plus a constant."""

    matrix: Array
    constant: Array

    @property
    def outputs(self) -> int:
        return len(self.constant)

    @property
    def additive(self) -> bool:
        return self.inner.additive

    def changed_pieces(
        self, block: Table, changes: list[Change]
    ) -> Iterator[ChangedPiece]:
        for piece in self.inner.changed_pieces(block, changes):
            yield piece._replace(outputs=self._applied(piece.outputs))

    def swept(self, block: Table, grids: list[Change]) -> list[Array]:
        return [self._applied(outputs) for outputs in self.inner.swept(block, grids)]

    def swept_pieces(self, block: Table, grids: list[Change]) -> Iterator[SweptPiece]:
        for piece in self.inner.swept_pieces(block, grids):
            yield piece._replace(outputs=self._applied(piece.outputs))

    def summed(self, block: Table, grids: list[Change]) -> list[Array]:
        weights = block.resamples.sum(axis=0)[:, None, None]
        constants = weights * self.constant
        return [self._times(own) + constants for own in self.inner.summed(block, grids)]

    def shapley_rows(self, request: ShapleyRequest) -> int | None:
        return self.inner.shapley_rows(request)

    def shapley(self, block: Table, request: ShapleyRequest) -> ShapleyValues:
        base, *shares = _arrays_of(self.inner.shapley(block, request))
        return ShapleyValues(self._applied(base), *map(self._times, shares))

    def together(self) -> list[tuple[int, int]] | None:
        return self.inner.together()

    def rounding(self, block: Table) -> Array:
        return self.inner.rounding(block) @ np.abs(self.matrix)

    def _times(self, outputs: Array) -> Array:
        if len(self.matrix) == 1:  # a product of matrices is slow on so short an axis
            return outputs * self.matrix[0]
        return np.einsum("...i,ij->...j", outputs, self.matrix)

    def _applied(self, outputs: Array) -> Array:
        return self._times(outputs) + self.constant


def _arrays_of(answer: ShapleyValues) -> list[Array]:
    return [array for array in answer if array is not None]


def _side_by_side(arrays: Sequence[Array]) -> Array:
    """Joined along the last axis, with each output kept together in memory."""
    outputs_first = [np.moveaxis(array, -1, 0) for array in arrays]
    return np.moveaxis(np.concatenate(outputs_first), 0, -1)
