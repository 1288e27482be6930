"""Regions (Herbinger et al. 2022, Gkolemis et al. 2024): where an effect differs.

Rows in one ALE bin have different local effects only if the feature interacts with
another. Rows are split greedily on other features to remove that scatter. A feature
may sort a bin's few rows by chance, so it counts only if shuffling it changes their
effects. The rules describe the model; they are not tests.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from effectscope.curves.axes import Axis
from effectscope.curves.buckets import Buckets
from effectscope.data import Feature, Table
from effectscope.execution.study import Study
from effectscope.methods.ale.effects import ale, ale_axes
from effectscope.methods.ale.scatter import RowEffects
from effectscope.results import Region, Regions
from effectscope.stats.sums import spread
from effectscope.support.streams import stream
from effectscope.support.typing import Array

# A region needs enough rows for a curve of its own.
_LEAST_SHARE = 0.05
_LEAST_ROWS = 20
# A split must be worth a reader's attention. It removes this share of the scatter,
_LEAST_GAIN = 0.1
# and its two sides' own curves add this much, in standard deviations of the output.
_LEAST_STRENGTH = 0.05
_CUTS = 16  # quantiles at which a number may be split: rules need be no finer
# Few rows are shuffled again, up to about this many in all, to steady the check.
_SHUFFLED_ROWS = 10_000
_MOST_SHUFFLES = 8
_TIE = 1e-6  # gains this close, as a share, differ only by rounding


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A feature on which rows may be split, and each row's bucket of it."""

    buckets: Buckets
    cells: Array


type Rules = dict[_Candidate, Array]  # the buckets that a region allows


class _Node(NamedTuple):
    """A region in the search: its rules, a mask of its rows, and their effects."""

    rules: Rules
    inside: Array
    local: RowEffects


class _Split(NamedTuple):
    """The scatter that a split removes, and which buckets go to its first side."""

    candidate: _Candidate
    gain: float
    side: Array


def regions(study: Study, feature: Feature, depth: int) -> Regions:
    study = study.sampled(len(study.table), "Regions use")
    table = study.table
    overall = ale(study, [(feature,)])
    ((axis,),) = ale_axes(study, [(feature,)])

    search = _Search(study, axis, _candidates(table, feature))
    root = _Node({}, np.ones(len(table), bool), RowEffects.of(study, axis))
    leaves = [leaf for leaf in search.leaves(root, depth) if leaf.rules]
    subgroups = tuple(_region(study, feature, leaf) for leaf in leaves)

    gain = 0.0
    if leaves:
        scatter_left = sum(leaf.local.scatter for leaf in leaves)
        gain = 1 - scatter_left / root.local.scatter
    return Regions(overall.provenance, overall[feature.name], subgroups, gain)


def _candidates(table: Table, feature: Feature) -> list[_Candidate]:
    candidates = []
    for other in table.features:
        if other is not feature:
            buckets = Buckets.of(table, other, _CUTS)
            cells = buckets.cells(table).astype(np.uint8)
            candidates.append(_Candidate(buckets, cells))
    return candidates


def _region(study: Study, feature: Feature, leaf: _Node) -> Region:
    table = study.table
    weights = table.resamples[:, 0]
    share = float(weights[leaf.inside].sum() / weights.sum())
    rows = table.take(np.flatnonzero(leaf.inside))
    curve = ale(study.on(rows), [(feature,)])[feature.name]
    rule = _in_words(leaf.rules, table, str)
    labelled_rule = _in_words(leaf.rules, table, study.provenance.label)
    return Region(rule, share, curve, labelled_rule)


def _in_words(rules: Rules, table: Table, label: Callable[[str], str]) -> str:
    conditions = []
    for candidate, chosen in rules.items():
        buckets = candidate.buckets
        values = table.values(buckets.feature)
        conditions.append(buckets.in_words(chosen, values, label(buckets.feature.name)))
    return " and ".join(conditions)


@dataclass(frozen=True)
class _Search:
    study: Study
    axis: Axis
    candidates: list[_Candidate]

    def leaves(self, node: _Node, depth: int) -> Iterator[_Node]:
        split = None
        if depth and node.local.scatter:
            split = self._choose(node)
        if split is None:
            yield node
            return
        candidate = split.candidate
        for chosen in (split.side, ~split.side):
            inside = node.inside & chosen[candidate.cells]
            allowed = chosen & node.rules.get(candidate, True)
            rules = node.rules | {candidate: allowed}
            child = _Node(rules, inside, node.local.within(inside))
            yield from self.leaves(child, depth - 1)

    def _choose(self, node: _Node) -> _Split | None:
        """The split that gains most, among features that cause so much scatter."""
        splits = [self._best(node, candidate) for candidate in self.candidates]
        gains = np.array([split.gain for split in splits])
        least = _LEAST_GAIN * node.local.scatter
        while gains.max(initial=0) > least:
            first_best = int(np.argmax(gains >= gains.max() * (1 - _TIE)))
            split = splits[first_best]
            if self._scatter_from(split.candidate.buckets.feature, node) > least:
                return split
            gains[first_best] = 0
        return None

    def _scatter_from(self, other: Feature, node: _Node) -> float:
        """The scatter that a feature causes: half the squared change as it is shuffled.

        This is Jansen's estimate of a total Sobol index.
        """
        table = self.study.table.take(np.flatnonzero(node.inside))
        shuffles = int(np.clip(_SHUFFLED_ROWS // len(table), 1, _MOST_SHUFFLES))
        rng = stream(self.study.seed, "regions")
        squares = 0.0
        for _ in range(shuffles):
            donors = table.draw(len(table), rng)
            change = {j: table.column(j)[donors] for j in other.positions}
            shuffled = RowEffects.of(self.study.on(table.changed(change)), self.axis)
            differences = shuffled.effects - node.local.effects
            squares += node.local.weights @ (differences**2).sum(axis=1)
        return squares / (2 * shuffles)

    def _best(self, node: _Node, candidate: _Candidate) -> _Split:
        """The candidate's best split. Arrays here are splits by steps by outputs."""
        local = node.local
        sides = _sides(candidate.buckets)
        weights, sums = local.by_group(candidate.cells, len(candidate.buckets))
        left_weights = np.tensordot(sides, weights, 1)
        right_weights = np.tensordot(~sides, weights, 1)
        shared = (left_weights > 0) & (right_weights > 0)
        with np.errstate(invalid="ignore", divide="ignore"):
            left_means = np.tensordot(sides, sums, 1) / left_weights
            right_means = np.tensordot(~sides, sums, 1) / right_weights
            pooled = left_weights * right_weights / (left_weights + right_weights)
        gaps = np.where(shared, left_means - right_means, 0)
        removed = (np.where(shared, pooled, 0) * gaps**2).sum(axis=(1, 2))

        # Any split removes about one move's share of the scatter for each step.
        one_move = local.scatter / max(1, len(local.rows))
        gains = removed - shared.sum(axis=(1, 2)) * one_move

        sizes = _curve_sizes(gaps, weights[..., 0].sum(axis=0))
        gains *= self._allowed(sides, candidate.cells, node.inside, sizes)
        best = int(np.argmax(gains))
        return _Split(candidate, float(gains[best]), sides[best])

    def _allowed(
        self, sides: Array, cells: Array, inside: Array, sizes: Array
    ) -> Array:
        """Which splits leave two sides that are large enough, and differ enough."""
        n_buckets = sides.shape[1]
        weights = self.study.table.resamples[:, 0]
        shares = np.bincount(cells[inside], weights[inside], n_buckets) / weights.sum()
        counts = np.bincount(cells[inside], minlength=n_buckets)
        left = sides @ shares
        right = ~sides @ shares
        heavy = np.minimum(left, right) >= _LEAST_SHARE
        numerous = np.minimum(sides @ counts, ~sides @ counts) >= _LEAST_ROWS
        strength = sizes * np.sqrt(left * right / shares.sum())[:, None]
        strong = (strength > _LEAST_STRENGTH * self.study.output_spread).any(axis=1)
        return heavy & numerous & strong


def _sides(buckets: Buckets) -> Array:
    """Splits by buckets: one level against the rest, or all buckets up to a cut."""
    if buckets.feature.categorical:
        return np.eye(len(buckets), dtype=bool)
    return np.tri(len(buckets), dtype=bool)


def _curve_sizes(steps: Array, weights: Array) -> Array:
    """The standard deviation over the rows of each curve with these steps."""
    curves = np.insert(steps.cumsum(axis=1), 0, 0, axis=1)
    at_points = np.append(weights, 0) + np.append(0, weights)
    return spread(curves.swapaxes(0, 1), at_points)
