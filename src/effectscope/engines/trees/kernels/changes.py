"""Each row's margin as it is, and under changes to some of its columns.

Rows go down a tree as bits. A change matters to a row only from the first split where
it turns the row the other way. So only those rows are followed from there, in detours.
A detour is the rows of one word, under one change, at one node. A set of rows lists
only its occupied words, which keeps deep trees quick.

Example, on the tree in this package's docstring, with `a` changed to (1, 1, -1)::

           (a, b)    own leaf   turned at   detour ends at   difference
    row 0  (-1, 1)      10      the root          40            +30
    row 1  (1, -1)      20      no split                          0
    row 2  (1, 1)       40      the root          10            -30

One detour starts at the root, with rows 0b101. It splits in two on the way down.
"""

from typing import NamedTuple

import numpy as np

from effectscope.engines.trees.kernels.compiling import ZERO, helper, kernel
from effectscope.engines.trees.kernels.lanes import WIDTH, fill, lowest_bit, zeros
from effectscope.engines.trees.kernels.routing import (
    NONE,
    ONE,
    first_bits,
    going_left,
    is_leaf,
)
from effectscope.models.trees.ensemble import Ensemble, Nodes
from effectscope.support.typing import Array

MOST_CHANGES = 128  # in one call; a power of two, so that a key unpacks by shifts
# A detour's key is `word * MOST_CHANGES + change`, which keeps the record to 16 bytes.
_DETOUR = np.dtype(
    [("key", np.uint32), ("node", np.uint32), ("rows", np.uint64)], align=True
)


class _Work(NamedTuple):
    stack: Array  # the nodes still to visit, each with its number of occupied words
    words: Array  # for each of those nodes, its occupied words
    bits: Array  # and its rows in them
    left: Array  # the rows that the current split sends left
    leaves: Array  # each row's own leaf
    turned: Array  # for each change, the rows that it has already turned in this tree
    detours: Array  # those that are at splits
    next_detours: Array  # the same, a step later
    arrived: Array  # those that are at leaves


def margins(ensemble: Ensemble, ranks: Array, n_rows: int, lines: Array) -> Array:
    """Margins less the base: (1 + changes) by margins by rows.

    The first are the rows' own, and the rest are differences from those. `ranks` has a
    line for each column in use, and then further lines. Change `c` reads column `j`
    from line `lines[j, c]`.
    """
    n_changes = lines.shape[1]
    padded_rows = ranks.shape[1]
    n_words = padded_rows // WIDTH
    levels = ensemble.depth + 2
    # At worst each row is alone under each change. `_write` needs one spare.
    detours, next_detours, arrived = np.empty((3, n_changes * n_rows + 1), _DETOUR)
    work = _Work(
        stack=np.empty((levels, 2), np.uint32),
        words=np.empty((levels, n_words + 1), np.uint32),
        bits=np.empty((levels, n_words + 1), np.uint64),
        left=np.empty(n_words, np.uint64),
        leaves=zeros(padded_rows, dtype=np.uint32),
        turned=np.zeros((n_changes, n_words), np.uint64),
        detours=detours,
        next_detours=next_detours,
        arrived=arrived,
    )
    out = np.zeros((1 + n_changes, len(ensemble.base), n_rows))
    _add_margins(ensemble.nodes, ranks, lines, work, out)
    return out


@kernel
def _add_margins(
    nodes: Nodes, ranks: Array, lines: Array, work: _Work, out: Array
) -> None:
    n_rows = out.shape[2]
    for tree in range(len(nodes.roots)):
        started = _find_leaves(nodes, nodes.roots[tree], ranks, n_rows, lines, work)
        arrived = _follow_detours(nodes, ranks, lines, work, started)
        for place in range(len(nodes.values)):
            values = nodes.values[place]
            margin = nodes.first_margin[tree] + place
            own = out[0, margin]
            for row in range(n_rows):
                own[row] += values[work.leaves[row]]
            _add_differences(values, margin, work, arrived, out)


@helper
def _find_leaves(
    nodes: Nodes, root: int, ranks: Array, n_rows: int, lines: Array, work: _Work
) -> np.uint64:
    """Find each row's leaf, and start a detour wherever a change first turns rows.

    Returns the number of detours.
    """
    for word in range(len(work.left)):
        work.words[0, word] = word
        work.bits[0, word] = first_bits(n_rows - word * WIDTH)
    work.stack[0, 0] = root
    work.stack[0, 1] = len(work.left)
    top = ZERO
    count = NONE
    while top >= 0:
        node = work.stack[top, 0]
        n_words = work.stack[top, 1]
        words = work.words[top]
        bits = work.bits[top]
        if n_words == 0 or is_leaf(nodes, node):
            for k in range(n_words):
                fill(work.leaves, words[k], bits[k], node)
            top -= 1
            continue

        column = nodes.column[node]
        for k in range(n_words):
            work.left[k] = going_left(nodes, node, ranks[column], words[k], bits[k])
        for change in range(lines.shape[1]):
            if lines[column, change] != column:
                new_ranks = ranks[lines[column, change]]
                turned = work.turned[change]
                for k in range(n_words):
                    word = words[k]
                    left = work.left[k]
                    new_left = going_left(nodes, node, new_ranks, word, bits[k])
                    turning = (left ^ new_left) & ~turned[word]
                    turned[word] |= turning
                    key = word * MOST_CHANGES + change
                    count += _write(work.detours[count], key, node, turning)
        _push_children(nodes, top, work)
        top += 1
    return count


@helper
def _write(detour: np.record, key: int, node: int, rows: np.uint64) -> np.uint64:
    """Fill in a detour. Returns 1 if it has rows, and otherwise 0.

    An empty one is written too, and later overwritten. That is quicker than a branch
    that the processor cannot predict.
    """
    detour.key = key
    detour.node = node
    detour.rows = rows
    return np.uint64(rows != 0)


@helper
def _push_children(nodes: Nodes, top: int, work: _Work) -> None:
    """Replace the node on top of the stack by its right child, and push its left."""
    node = work.stack[top, 0]
    n_left = NONE
    n_right = NONE
    for k in range(work.stack[top, 1]):
        word = work.words[top, k]
        bits = work.bits[top, k]
        left = bits & work.left[k]
        right = bits & ~work.left[k]
        work.words[top + 1, n_left] = word
        work.bits[top + 1, n_left] = left
        work.words[top, n_right] = word
        work.bits[top, n_right] = right
        n_left += np.uint64(left != 0)
        n_right += np.uint64(right != 0)
    work.stack[top, 0] = nodes.children[node, 1]
    work.stack[top, 1] = n_right
    work.stack[top + 1, 0] = nodes.children[node, 0]
    work.stack[top + 1, 1] = n_left


@helper
def _follow_detours(
    nodes: Nodes, ranks: Array, lines: Array, work: _Work, count: np.uint64
) -> np.uint64:
    """Take the detours to their leaves, and return how many arrive.

    Each takes one step in turn, so that their loads from memory overlap.
    """
    current = work.detours
    following = work.next_detours
    arrived = NONE
    while count:
        n_current = count
        count = NONE
        for k in range(n_current):
            key = current[k].key
            node = current[k].node
            rows = current[k].rows
            word = key // MOST_CHANGES
            change = key % MOST_CHANGES
            line = lines[nodes.column[node], change]
            left = going_left(nodes, node, ranks[line], word, rows)
            to_left = (nodes.children[node, 0], left)
            to_right = (nodes.children[node, 1], rows ^ left)
            for child, part in (to_left, to_right):
                # Written to both lists, and counted in one.
                at_leaf = np.uint64(is_leaf(nodes, child))
                count += _write(following[count], key, child, part) & ~at_leaf
                arrived += _write(work.arrived[arrived], key, child, part) & at_leaf
        current, following = following, current
    return arrived


@helper
def _add_differences(
    values: Array, margin: int, work: _Work, count: np.uint64, out: Array
) -> None:
    """Add each turned row's new leaf less its own, one row of each detour in turn."""
    detours = work.arrived
    while count:
        n_current = count
        count = NONE
        for k in range(n_current):
            key = detours[k].key
            leaf = detours[k].node
            rows = detours[k].rows
            word = key // MOST_CHANGES
            change = key % MOST_CHANGES
            row = np.uint64(word * WIDTH + lowest_bit(rows))
            out[1 + change, margin, row] += values[leaf] - values[work.leaves[row]]
            work.turned[change, word] = 0  # ready for the next tree
            other_rows = rows & (rows - ONE)
            count += _write(work.detours[count], key, leaf, other_rows)
        detours = work.detours
