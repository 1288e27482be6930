"""Interventional SHAP values of trees, over all the rows of a background.

At a leaf, all that matters of a row is its pattern: which of the path's features it
fails. Say that a row fails the set B, and a background row the set A. A mixture of the
two can reach the leaf only if these are disjoint. Then, with m and n the sizes of A and
B, and in units of the leaf's value,

    each feature of A gains  (m - 1)! n! / (m + n)!
    each feature of B loses  m! (n - 1)! / (m + n)!

Rows with one pattern share that work. So the cost follows the rows plus the background,
and not their product.

Example, on the tree in this package's docstring, for row 2, at (1, 1), against one
background row at (-1, -1)::

    leaf   row fails   background fails   a gets   b gets
     10        a           nothing          -10
     20        b              a             +10      -10
     40     nothing        a and b          +20      +20

The totals, 20 and 10, lead from the background's 10 to the row's 40.
"""

from functools import cache
from math import comb
from typing import NamedTuple

import numpy as np

from effectscope.engines.trees.kernels.compiling import ZERO, helper, kernel
from effectscope.engines.trees.kernels.lanes import WIDTH, count_bits, lowest_bit
from effectscope.engines.trees.kernels.routing import (
    ALL,
    NONE,
    ONE,
    going_left,
    is_leaf,
)
from effectscope.models.trees.ensemble import Ensemble, Nodes
from effectscope.support.typing import Array

MOST_PLAYERS = 64  # on one path, since a pattern is one word
# Patterns are grouped through a table with a place for each. With more players on a
# path it would outgrow the cache, and every row is its own group.
_MOST_GROUPED = 18


class _Patterns(NamedTuple):
    """The state of the rows to explain, or that of the background."""

    ranks: Array
    by_node: Array  # for each node on the stack, each row's pattern
    by_group: Array  # at the current leaf, each group's pattern
    group: Array  # and each row's group


class _Work(NamedTuple):
    stack: Array  # the nodes still to visit, each with the players on its path counted
    players: Array  # the players on the current path, one for each bit of a pattern
    group_of: Array  # by pattern: 1 + its group, or 0
    mass: Array  # by group of the background: its share of the weight
    disjoint: Array  # the background's groups that fail nothing that a row does
    unit_values: Array  # by bit and group of rows: the values for a leaf of 1


def background_values(
    ensemble: Ensemble,
    ranks: Array,
    background: Array,
    shares: Array,
    players: Array,
    n_players: int,
) -> Array:
    """Margins by players by padded rows.

    `shares` has one for each background row, and they sum to 1. `players` has one for
    each column in use.
    """
    levels = ensemble.depth + 2
    most_players = min(ensemble.depth, n_players)
    n_rows = ranks.shape[1]
    weights = np.zeros(background.shape[1])
    weights[: len(shares)] = shares
    rows = _blank_patterns(ranks, levels)
    others = _blank_patterns(background, levels)
    work = _Work(
        stack=np.empty((levels, 2), np.intp),
        players=np.empty(most_players + 1, np.intp),
        group_of=np.zeros(2 ** min(most_players, _MOST_GROUPED), np.uint32),
        mass=np.empty(len(weights)),
        disjoint=np.empty(len(weights), np.uint32),
        unit_values=np.empty((most_players + 1, n_rows)),
    )
    out = np.zeros((len(ensemble.base), n_players, n_rows))
    _add_values(ensemble.nodes, rows, others, weights, players, _gains(), work, out)
    return out


def _blank_patterns(ranks: Array, levels: int) -> _Patterns:
    n_rows = ranks.shape[1]
    return _Patterns(
        ranks=ranks,
        by_node=np.zeros((levels, n_rows), np.uint64),
        by_group=np.empty(n_rows, np.uint64),
        group=np.empty(n_rows, np.uint32),
    )


@cache
def _gains() -> Array:
    """(m - 1)! n! / (m + n)! at [m, n], and 0 where m is 0."""
    size = MOST_PLAYERS + 1
    gains = np.zeros((size, size))
    for m in range(1, size):
        gains[m] = [1 / (m * comb(m + n, m)) for n in range(size)]
    return gains


@kernel
def _add_values(
    nodes: Nodes,
    rows: _Patterns,
    others: _Patterns,
    weights: Array,
    players: Array,
    gains: Array,
    work: _Work,
    out: Array,
) -> None:
    for tree in range(len(nodes.roots)):
        work.stack[0, 0] = nodes.roots[tree]
        work.stack[0, 1] = 0
        top = ZERO
        _clear(rows.by_node[0])
        _clear(others.by_node[0])
        while top >= 0:
            node = work.stack[top, 0]
            n_bits = work.stack[top, 1]
            if is_leaf(nodes, node):
                _find_unit_values(rows, others, top, n_bits, weights, gains, work)
                for place in range(len(nodes.values)):
                    value = nodes.values[place, node]
                    margin = nodes.first_margin[tree] + place
                    _add_leaf(value, n_bits, rows.group, work, out[margin])
                top -= 1
                continue

            # Find the player's bit. Writing it at the end first makes the search stop.
            work.players[n_bits] = players[nodes.column[node]]
            bit = ZERO
            while work.players[bit] != work.players[n_bits]:
                bit += 1

            _push_patterns(nodes, node, rows, top, bit)
            _push_patterns(nodes, node, others, top, bit)
            for side in range(2):
                work.stack[top + side, 0] = nodes.children[node, 1 - side]
                work.stack[top + side, 1] = max(n_bits, bit + 1)
            top += 1


@helper
def _clear(values: Array) -> None:
    for k in range(len(values)):
        values[k] = 0


@helper
def _push_patterns(
    nodes: Nodes, node: int, table: _Patterns, top: int, bit: int
) -> None:
    """Turn the patterns on top into the right child's, and push the left child's."""
    failed = ONE << np.uint64(bit)
    for word in range(table.ranks.shape[1] // WIDTH):
        going = going_left(nodes, node, table.ranks[nodes.column[node]], word, ALL)
        right = table.by_node[top, word * WIDTH :]
        left = table.by_node[top + 1, word * WIDTH :]
        for lane in range(WIDTH):
            goes_left = (going >> np.uint64(lane)) & ONE
            fails_right = goes_left << np.uint64(bit)
            fails_left = fails_right ^ failed
            left[lane] = right[lane] | fails_left
            right[lane] |= fails_right


@helper
def _group(table: _Patterns, top: int, n_bits: int, group_of: Array) -> int:
    """Number the distinct patterns, and return how many there are."""
    patterns = table.by_node[top]
    count = 0
    if n_bits > _MOST_GROUPED:
        for row in range(len(patterns)):
            table.by_group[row] = patterns[row]
            table.group[row] = row
        return len(patterns)

    for row in range(len(patterns)):
        if group_of[patterns[row]] == 0:
            table.by_group[count] = patterns[row]
            group_of[patterns[row]] = count + 1
            count += 1
        table.group[row] = group_of[patterns[row]] - 1
    for group in range(count):
        group_of[table.by_group[group]] = 0  # ready for the next call
    return count


@helper
def _weigh_groups(
    others: _Patterns, top: int, n_bits: int, weights: Array, work: _Work
) -> int:
    """Group the background, find each group's mass, and return how many there are."""
    if n_bits > _MOST_GROUPED or 1 << n_bits > len(weights):
        count = _group(others, top, n_bits, work.group_of)
        _clear(work.mass[:count])
        for row in range(len(weights)):
            work.mass[others.group[row]] += weights[row]
        return count

    # With more rows than patterns, it is quicker to weigh every pattern.
    patterns = others.by_node[top]
    _clear(work.mass[: 1 << n_bits])
    for row in range(len(weights)):
        work.mass[patterns[row]] += weights[row]
    count = 0
    for pattern in range(1 << n_bits):
        others.by_group[count] = pattern
        work.mass[count] = work.mass[pattern]
        count += work.mass[count] > 0
    return count


@helper
def _find_unit_values(
    rows: _Patterns,
    others: _Patterns,
    top: int,
    n_bits: int,
    weights: Array,
    gains: Array,
    work: _Work,
) -> None:
    """Find the Shapley values of each group of rows, for a leaf of value 1."""
    n_groups = _group(rows, top, n_bits, work.group_of)
    n_other_groups = _weigh_groups(others, top, n_bits, weights, work)
    for bit in range(n_bits):
        _clear(work.unit_values[bit, :n_groups])

    for group in range(n_groups):
        row_fails = rows.by_group[group]
        n = count_bits(row_fails)
        # Listed first, which spares a branch that the processor cannot predict.
        n_disjoint = NONE
        for other in range(n_other_groups):
            work.disjoint[n_disjoint] = other
            n_disjoint += np.uint64(others.by_group[other] & row_fails == 0)
        loss = 0.0
        for k in range(n_disjoint):
            other_fails = others.by_group[work.disjoint[k]]
            mass = work.mass[work.disjoint[k]]
            m = count_bits(other_fails)
            loss += mass * gains[n, m]
            _add_at_bits(work.unit_values, group, other_fails, mass * gains[m, n])
        _add_at_bits(work.unit_values, group, row_fails, -loss)


@helper
def _add_at_bits(values: Array, group: int, bits: np.uint64, amount: float) -> None:
    while bits:
        values[lowest_bit(bits), group] += amount
        bits &= bits - ONE


@helper
def _add_leaf(value: float, n_bits: int, group: Array, work: _Work, out: Array) -> None:
    """Give each row its group's values, scaled by the leaf's."""
    for bit in range(n_bits):
        unit_values = work.unit_values[bit]
        line = out[work.players[bit]]
        for row in range(len(group)):
            line[row] += value * unit_values[group[row]]
