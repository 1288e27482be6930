"""Which way a split sends a value. Only here are gaps and category sets handled.

Kernels read each value as its rank among its column's cuts. That decides every split as
the value itself would, in a quarter of the space.

Example, for a column that the trees cut at 0 and at 2.5::

    value   NaN  -1   0   1   7
    rank      0   1   1   2   3

The split "at most 2.5, with missing values to the right" sends ranks 1 to 2 left. Its
`lowest` is 1 and its `span` is 1, and of these five rows it sends 0b01110 left.
"""

import numpy as np

from effectscope.engines.trees.kernels.compiling import helper, kernel
from effectscope.engines.trees.kernels.lanes import (
    WIDTH,
    among,
    count_bits,
    lowest_bit,
    within,
    zeros,
)
from effectscope.models.trees.ensemble import FIRST_CODE, SET_PART, Cuts, Nodes
from effectscope.support.typing import Array

# Typed as words, since numba makes a float of a word and a plain integer together.
NONE = np.uint64(0)
ONE = np.uint64(1)
ALL = ~np.uint64(0)

_SHORT_CUTS = 2**16 - 2  # n cuts need n + 2 ranks, with that of a missing value


def ranked(cuts: Cuts, values: Array, columns: Array) -> Array:
    """Rank lines of values, given the column of each.

    A missing value gets 0, and any other gets 1 plus the number of cuts below it.
    """
    most_cuts = np.diff(cuts.starts).max(initial=0)
    dtype = np.uint16 if most_cuts < _SHORT_CUTS else np.uint32
    ranks = zeros(*values.shape, dtype=dtype)
    _rank(cuts, values, columns, np.empty(values.shape[1]), ranks)
    return ranks


@kernel
def _rank(
    cuts: Cuts, values: Array, columns: Array, pivots: Array, ranks: Array
) -> None:
    """A binary search that moves a whole line by each step, and so never branches."""
    for line in range(len(columns)):
        column = columns[line]
        own_cuts = cuts.values[cuts.starts[column] : cuts.starts[column + 1]]
        candidates = len(own_cuts) + 1
        given = values[line]
        found = ranks[line]
        while candidates > 1:
            half = candidates // 2
            ahead = own_cuts[half - 1 :]
            candidates -= half
            for row in range(len(given)):
                pivots[row] = ahead[found[row]]
            # Kept apart from the loads, or the compiler would make a branch of it.
            for row in range(len(given)):
                found[row] += half * (pivots[row] < given[row])
        for row in range(len(given)):
            is_present = given[row] == given[row]
            found[row] += is_present


@helper
def is_leaf(nodes: Nodes, node: int) -> bool:
    return nodes.children[node, 0] == 0


@helper
def going_left(
    nodes: Nodes, node: int, ranks: Array, word: int, rows: np.uint64
) -> np.uint64:
    """Those of the rows, in one word of a line of ranks, that the split sends left."""
    if nodes.set_start[node] == 0:
        return rows & within(ranks, word, nodes.lowest[node], nodes.span[node])

    members = nodes.sets[nodes.set_start[node] :]
    return _in_set(members, nodes.lowest[node], nodes.span[node], ranks, word, rows)


@helper
def mark_left(nodes: Nodes, node: int, ranks: Array, left: Array) -> None:
    """Fill `left` with the rows that the split sends left, from the first word on."""
    # Read once, as the compiler cannot tell that the loops leave them alone.
    lowest = nodes.lowest[node]
    span = nodes.span[node]
    if nodes.set_start[node] == 0:
        for word in range(len(left)):
            left[word] = within(ranks, word, lowest, span)
    else:
        members = nodes.sets[nodes.set_start[node] :]
        for word in range(len(left)):
            left[word] = _in_set(members, lowest, span, ranks, word, ALL)


@helper
def _in_set(
    members: Array, lowest: int, n_codes: int, ranks: Array, word: int, rows: np.uint64
) -> np.uint64:
    listed = rows & within(ranks, word, FIRST_CODE, n_codes - 1)
    missing = rows & within(ranks, word, 0, 0)
    left = NONE if lowest else missing
    # The set's last place answers for every code that it does not list.
    if _is_member(members, n_codes):
        left |= rows ^ listed ^ missing

    # Ask about a part of the set at a time, or a row at a time if that is fewer.
    n_parts = n_codes // SET_PART + 1
    if n_parts <= count_bits(listed):
        for part in range(n_parts):
            first = FIRST_CODE + part * SET_PART
            left |= listed & among(ranks, word, first, members[part])
        return left
    while listed:
        lane = np.uint64(lowest_bit(listed))
        code = np.uint32(ranks[np.uint64(word * WIDTH) + lane] - FIRST_CODE)
        left |= _is_member(members, code) << lane
        listed &= listed - ONE
    return left


@helper
def _is_member(members: Array, code: np.uint32) -> np.uint64:
    return np.uint64(members[code // SET_PART] >> (code % SET_PART)) & ONE


@helper
def first_bits(count: int) -> np.uint64:
    """A word whose lowest `count` bits are set, for any count."""
    if count >= WIDTH:
        return ALL
    return (ONE << np.uint64(max(count, 0))) - ONE
