"""What can be looked up by leaf, where every tree is small."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from effectscope.engines.trees.kernels.lanes import WIDTH, words_for, zeros
from effectscope.engines.trees.kernels.lookups import Lookups, look_up
from effectscope.engines.trees.kernels.path_shap import PathValues, path_values
from effectscope.engines.trees.numbering import (
    CODE_BITS,
    MOST_LEAVES,
    Numbering,
    number_leaves,
)
from effectscope.models.trees.ensemble import Ensemble
from effectscope.support.typing import Array

_FEWEST_SHAP_ROWS = 1024  # with fewer, making the tables costs more than it saves
_JUDGED_ROWS = 256  # enough to tell how far a change moves its rows
_MOST_TABLE_FLOATS = 2**23  # 64 MB
_MOST_SPLIT_STARTS = 2**22  # one for each tree and column: 32 MB
_MOST_ANSWERS = 2**18  # tests whose answers are held at once: 16 MB

# Rough processor cycles for one row in one deep tree. They only choose between two
# kernels that give the same answer.
_LOOKUP = 0.2
_LOOKUP_BY_SPLIT = 0.02
_WALK = 2.0
_WALK_BY_SPLIT = 0.1
_DETOUR = 40.0


class _ShapleyTables(NamedTuple):
    expected: Array
    lookups: Lookups


@dataclass(frozen=True)
class SmallTrees:
    """An ensemble's answers from `kernels.lookups`, and when those are the quicker."""

    ensemble: Ensemble
    _shapley_tables: dict[bytes, _ShapleyTables] = field(default_factory=dict)

    def suits_changes(self, ranks: Array, lines: Array) -> bool:
        """Whether to find every row's leaf, rather than follow only the turned rows."""
        if not self._serves(tables_per_tree=1):
            return False
        n_columns, n_changes = lines.shape
        columns, changes = np.nonzero(lines != np.arange(n_columns)[:, None])
        n_tests = np.diff(self._numbering.test_starts)
        if n_tests.sum() + n_tests[columns].sum() > _MOST_ANSWERS:
            return False
        if self.ensemble.depth <= CODE_BITS:
            return True

        before = ranks[columns, :_JUDGED_ROWS].astype(float)
        after = ranks[lines[columns, changes], :_JUDGED_ROWS]
        n_cuts = np.diff(self.ensemble.cuts.starts)[columns]
        chance_of_turning = np.abs(after - before).mean(axis=1) / n_cuts

        n_splits = self.ensemble.most_nodes // 2
        n_met = self.ensemble.depth / n_columns  # on one column, along one path
        n_compared = n_splits * (1 + len(columns) / n_columns)
        walking = _WALK + _WALK_BY_SPLIT * n_compared
        following = _DETOUR * n_met * chance_of_turning.sum()
        looking_up = n_changes * (_LOOKUP + _LOOKUP_BY_SPLIT * n_splits)
        return looking_up < walking + following

    def margins(self, ranks: Array, n_rows: int, lines: Array) -> Array:
        """As `kernels.changes.margins`."""
        nodes = self.ensemble.nodes
        return look_up(nodes, self._numbering, self._leaf_values, ranks, n_rows, lines)

    def suits_shapley(self, ranks: Array) -> bool:
        """Whether the trees are symmetric, so that a row's leaf fixes its values."""
        if ranks.shape[1] < _FEWEST_SHAP_ROWS:
            return False
        return self._serves(self.ensemble.depth) and self._is_symmetric

    def path_values(self, ranks: Array, players: Array, n_players: int) -> PathValues:
        """As `kernels.path_shap.path_values`, without pairs."""
        key = np.append(players, n_players).tobytes()
        if key not in self._shapley_tables:
            self._shapley_tables[key] = self._tabulate_shapley(players, n_players)
        expected, lookups = self._shapley_tables[key]

        n_rows = ranks.shape[1]
        no_changes = np.empty((len(players), 0), np.uint32)
        nodes = self.ensemble.nodes
        sums = look_up(nodes, self._numbering, lookups, ranks, n_rows, no_changes)
        return PathValues(expected, sums.reshape(-1, n_players, n_rows), np.empty(0))

    def _serves(self, tables_per_tree: int) -> bool:
        nodes = self.ensemble.nodes
        most_leaves = (self.ensemble.most_nodes + 1) // 2
        n_tables = len(nodes.roots) * len(nodes.values) * tables_per_tree
        n_codes = 2 ** min(self.ensemble.depth, CODE_BITS)
        return (
            most_leaves <= MOST_LEAVES
            and n_tables * n_codes <= _MOST_TABLE_FLOATS
            and len(nodes.roots) * len(self.ensemble.used) <= _MOST_SPLIT_STARTS
            and self._has_splits
        )

    @cached_property
    def _has_splits(self) -> bool:
        """The trees of a rare class may have none, though other classes' do."""
        nodes = self.ensemble.nodes
        return bool(nodes.children[nodes.roots].any())

    @cached_property
    def _numbering(self) -> Numbering:
        return number_leaves(self.ensemble.nodes, len(self.ensemble.used))

    @cached_property
    def _leaf_values(self) -> Lookups:
        nodes = self.ensemble.nodes
        by_place = nodes.values.take(self._numbering.leaves, axis=1)
        tables = np.ascontiguousarray(by_place.swapaxes(0, 1))
        return Lookups(tables, self._margins, len(self.ensemble.base))

    @cached_property
    def _margins(self) -> Array:
        """Trees by places: the margin that each of a leaf's values adds to."""
        nodes = self.ensemble.nodes
        return nodes.first_margin[:, None] + np.arange(len(nodes.values))

    @cached_property
    def _n_splits(self) -> Array:
        starts = self._numbering.split_starts
        return starts[:, -1] - starts[:, 0]

    @cached_property
    def _split_trees(self) -> Array:
        return np.arange(len(self._n_splits)).repeat(self._n_splits)

    @cached_property
    def _level_tests(self) -> Array:
        """Trees by levels: the test of some split there, or -1 below the leaves."""
        numbering = self._numbering
        tests = np.full((len(numbering.leaves), self.ensemble.depth), -1)
        tests[self._split_trees, numbering.split_levels] = numbering.splits["test"]
        return tests

    @cached_property
    def _is_symmetric(self) -> bool:
        """Whether each tree is full, with one test for each of its levels."""
        if self.ensemble.most_nodes < 2 ** (self.ensemble.depth + 1) - 1:
            return False
        numbering = self._numbering
        is_full = self._n_splits == 2**numbering.depths - 1
        shared = self._level_tests[self._split_trees, numbering.split_levels]
        return bool(is_full.all() and (shared == numbering.splits["test"]).all())

    def _tabulate_shapley(self, players: Array, n_players: int) -> _ShapleyTables:
        """Each tree's SHAP values for a row that ends in each of its leaves."""
        nodes = self.ensemble.nodes
        n_trees, depth = self._level_tests.shape
        level_columns = nodes.column[self._numbering.tests[self._level_tests]]
        level_players = players[level_columns]
        # Within a tree, a player goes by the first level that tests it.
        same_player = level_players[:, :, None] == level_players[:, None, :]
        seats = same_player.argmax(axis=2)
        found = self._values_by_leaf(seats)

        is_seat = (seats == np.arange(depth)) & (self._level_tests >= 0)
        targets = self._margins[:, :, None] * n_players + level_players[:, None]
        targets = np.where(is_seat[:, None], targets, -1).reshape(n_trees, -1)
        tables = np.ascontiguousarray(found.values).reshape(*targets.shape, -1)

        n_margins = len(self.ensemble.base)
        expected = np.bincount(self._margins.ravel(), found.expected, n_margins)
        return _ShapleyTables(expected, Lookups(tables, targets, n_margins * n_players))

    def _values_by_leaf(self, seats: Array) -> PathValues:
        """Run the general kernel on one made-up row for each leaf's code.

        Each tree gets margins of its own. A split reads a made-up column, which holds
        one bit of the row's code and belongs to the seat of the split's player.
        """
        nodes = self.ensemble.nodes
        numbering = self._numbering
        n_trees, depth = seats.shape
        bits = numbering.split_levels
        split_seats = seats[self._split_trees, bits]
        columns = np.zeros_like(nodes.column)
        columns[numbering.split_nodes] = bits * depth + split_seats

        column_bits, column_seats = np.divmod(np.arange(depth * depth), depth)
        numbers = np.arange(words_for(2**depth) * WIDTH)
        ranks = zeros(depth * depth, len(numbers), dtype=np.uint16)
        ranks[:] = ~(numbers >> column_bits[:, None]) & 1

        n_places = len(nodes.values)
        on_bits = nodes._replace(  # rank 0 alone goes left
            first_margin=np.arange(n_trees, dtype=np.uint32) * n_places,
            column=columns,
            lowest=np.zeros_like(nodes.lowest),
            span=np.zeros_like(nodes.span),
            set_start=np.zeros_like(nodes.set_start),
        )
        apart = replace(self.ensemble, nodes=on_bits, base=np.zeros(n_trees * n_places))
        return path_values(apart, ranks, column_seats, depth, pairs=False)
