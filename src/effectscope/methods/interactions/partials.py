"""The partial dependences behind Friedman's H, and its numerators and denominators."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from effectscope.data import Change, Feature, Table
from effectscope.engines import Engine
from effectscope.execution.study import Study
from effectscope.methods.pdp import averages
from effectscope.support.typing import Array

type Members = tuple[Feature, ...]

_NOISE = 1e-20  # a numerator below this share of the output's variance is rounding
# Grids in one question to the engine, which reads the rows anew for each question.
_FEWEST_GRIDS = 24
_MOST_GRIDS = 256
_QUESTIONS = 4  # between those limits, so that a few threads have one each
_HELD_GROUPS = 1024  # joint effects in memory at once
_SWEPT_CELLS = 2**22  # the outputs at every row and point, for features swept together


class HParts(NamedTuple):
    """The two halves of H squared, each as groups by outputs."""

    numerators: Array
    denominators: Array


class _Grid(NamedTuple):
    """The rows' distinct combinations of some features, and each row's among them."""

    points: Change
    places: Array


class Dependences:
    """Centred partial dependences at the rows. Those of single features are kept."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.table = study.table
        self.output = self.centred(study.predictions())
        self.variance = self._mean_square(self.output)
        self._kept: dict[Members, Array] = {}

    def centred(self, values: Array) -> Array:
        return values - np.average(values, axis=0, weights=self.table.weights)

    def share_left_by(self, explained: Array) -> Array:
        """The share of the output's variance that these fitted values leave."""
        return ratio(self._excess(self.output - explained), self.variance)

    def of(self, groups: Sequence[Members]) -> list[Array]:
        """Each group's partial dependence, as rows by outputs. They are kept."""
        new = [group for group in dict.fromkeys(groups) if group not in self._kept]
        self._kept |= self._evaluated(new)
        return [self._kept[group] for group in groups]

    def among(self, groups: Sequence[Members]) -> HParts:
        """How far each group's joint effect is from the sum of its parts."""
        numerators = []
        denominators = []
        for batch in _batches(groups, _HELD_GROUPS):
            self.of([part for group in batch for part in _parts(group)])
            joint = self._evaluated(list(filter(self._may_interact, batch)))
            for group in batch:
                separate = self._without_interaction(group)
                whole = joint.get(group, separate)
                numerators.append(self._excess(whole - separate))
                denominators.append(self._mean_square(whole))
        return HParts(np.array(numerators), np.array(denominators))

    def against_the_rest(self, features: Sequence[Feature]) -> HParts:
        """How far the output is from each feature's effect plus all the others'."""
        cells = len(self.table) ** 2 * self.study.engine.outputs
        numerators = []
        for batch in _batches(features, max(1, _SWEPT_CELLS // cells)):
            numerators += self._against_the_rest(batch)
        denominators = np.tile(self.variance, (len(features), 1))
        return HParts(np.array(numerators), denominators)

    @cached_property
    def linked(self) -> set[Members] | None:
        """The pairs that can interact, in both orders, if the engine knows them.

        In a sum of trees, they are the features that share a path.
        """
        engine = self.study.engine
        columns = engine.together() if engine.additive else None
        if columns is None:
            return None
        owners = [self.table.features[player] for player in self.table.players()]
        pairs: set[Members] = set()
        for first, second in columns:
            pairs.add((owners[first], owners[second]))
            pairs.add((owners[second], owners[first]))
        return pairs

    def _may_interact(self, group: Members) -> bool:
        return self.linked is None or self.linked.issuperset(combinations(group, 2))

    def _without_interaction(self, group: Members) -> Array:
        """By inclusion and exclusion: a + b, or ab + ac + bc - a - b - c."""
        total = np.zeros_like(self.output)
        for part in _parts(group):
            sign = (-1) ** (len(group) - len(part) + 1)
            total += sign * self._kept[part]
        return total

    def _against_the_rest(self, features: Sequence[Feature]) -> list[Array]:
        """One sweep of a feature gives its partial dependence and all the others'."""
        grids = [_grid(self.table, (feature,)) for feature in features]
        weights = self.table.weights
        total_weight = self.table.resamples[:, 0].sum()
        shares = [np.bincount(grid.places, weights) / total_weight for grid in grids]
        task = partial(_both_ways, [grid.points for grid in grids], shares)
        blocks = self.study.map(task, sum(map(len, shares)))
        by_feature = zip(*blocks, strict=True)

        numerators = []
        for feature, grid, parts in zip(features, grids, by_feature, strict=True):
            own_sums, rest_means = zip(*parts, strict=True)
            own = self.centred(np.sum(own_sums, axis=0)[grid.places] / total_weight)
            rest = self.centred(np.concatenate(rest_means))
            self._kept[feature,] = own
            numerators.append(self._excess(self.output - own - rest))
        return numerators

    def _evaluated(self, groups: Sequence[Members]) -> dict[Members, Array]:
        # Few rows make one block, so the threads share out the groups instead.
        size = int(np.clip(len(groups) // _QUESTIONS, _FEWEST_GRIDS, _MOST_GRIDS))
        batches = list(_batches(groups, size))
        threads = self.study.engine.concurrent
        effects: dict[Members, Array] = {}
        for found in self.study.runner.map(self._ask, batches, len(batches), threads):
            effects |= found
        return effects

    def _ask(self, groups: Sequence[Members]) -> dict[Members, Array]:
        grids = [_grid(self.table, group) for group in groups]
        study = replace(self.study, runner=self.study.runner.alone())
        means = averages(study, [grid.points for grid in grids])
        return {
            group: self.centred(mean[0, grid.places])
            for group, grid, mean in zip(groups, grids, means, strict=True)
        }

    def _mean_square(self, values: Array) -> Array:
        return np.average(values**2, axis=0, weights=self.table.weights)

    def _excess(self, values: Array) -> Array:
        """The mean square, or zero where it is only rounding."""
        squares = self._mean_square(values)
        return np.where(squares > _NOISE * self.variance, squares, 0)


def ratio(numerator: Array, denominator: Array) -> Array:
    """Zero where the denominator is."""
    zeros = np.zeros(numerator.shape)
    return np.divide(numerator, denominator, out=zeros, where=denominator > 0)


def _batches[T](items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    for first in range(0, len(items), size):
        yield items[first : first + size]


def _parts(group: Members) -> Iterator[Members]:
    """Every smaller group within it."""
    for size in range(1, len(group)):
        yield from combinations(group, size)


def _grid(table: Table, group: Members) -> _Grid:
    keys = np.zeros(len(table), np.int64)
    for feature in group:
        _, ranks = np.unique(table.values(feature), return_inverse=True)
        keys = keys * len(table) + ranks
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    columns = [column for feature in group for column in feature.positions]
    points = {column: table.column(column)[firsts] for column in columns}
    return _Grid(points, places)


def _both_ways(
    grids: list[Change], shares: list[Array], engine: Engine, block: Table
) -> list[tuple[Array, Array]]:
    """For each grid, its outputs summed over the rows, and averaged over the points."""
    weights = block.resamples[:, 0]
    found = []
    for outputs, own in zip(engine.swept(block, grids), shares, strict=True):
        over_rows = np.einsum("prk,r->pk", outputs, weights)
        over_points = np.einsum("prk,p->rk", outputs, own)
        found.append((over_rows, over_points))
    return found
