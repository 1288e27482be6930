"""Margins over grids: every grid and every point from one walk of each tree.

Each node on the walk has a list of entries. Entry 0 is the rows that reach it as they
are. Each other entry belongs to a grid whose columns the path has met. It holds the
grid's points that pass the splits on those columns, and the rows that pass the rest.

A leaf adds its value for those rows over those points. The output holds differences
from one point to the next, so a run of points costs two additions, whatever its length.

Example, on the tree in this package's docstring, with the grid b = (-1, 1)::

    leaf   entry 0   the grid's entry
     10    row 0     none, as the path has not met b
     20    row 1     rows 1 and 2, at point 0
     40    row 2     rows 1 and 2, at point 1

               differences      running sum
    own        10   20   40
    point 0     0    0  -20     10   20   20
    point 1     0   20   20     10   40   40
"""

from typing import NamedTuple

import numpy as np

from effectscope.engines.trees.kernels.compiling import ZERO, helper, kernel
from effectscope.engines.trees.kernels.lanes import (
    RUN,
    WIDTH,
    choose,
    count_bits,
    count_each,
    load,
    lowest_bit,
    runs_for,
    spread,
    store,
    total,
    words_for,
    zeros,
)
from effectscope.engines.trees.kernels.routing import (
    NONE,
    ONE,
    first_bits,
    going_left,
    is_leaf,
    mark_left,
)
from effectscope.models.trees.ensemble import Ensemble, Nodes
from effectscope.support.typing import Array

_LISTED_AT_ONCE = 4  # as many as a word of a leaf's rows usually holds
_LONG_LINE = 256  # from this many floats, adding whole lines beats numpy's `cumsum`


class Grids(NamedTuple):
    ranks: Array  # lines of the points' ranks
    lines: Array  # columns by grids: the line that the grid gives the column, or -1
    sizes: Array  # each grid's number of points


class _Work(NamedTuple):
    stack: Array  # the nodes still to visit, each with its number of entries
    grid: Array  # for each of those nodes, each entry's grid
    n_rows: Array  # its number of rows
    rows: Array  # its rows, as bits
    points: Array  # its points, as bits
    last_node: Array  # for each grid, the last node that had an entry for it
    left: Array  # the rows that the current split sends left
    listed: Array  # one entry's rows, as positions
    starts: Array  # each grid's first line of the output


def sweep(
    ensemble: Ensemble,
    ranks: Array,
    n_rows: int,
    grids: Grids,
    weights: Array | None,
    by_row: bool,
) -> list[Array]:
    """For each grid, points by margins by rows, less the base.

    Unless `by_row`, the rows are summed into one, by their weights if they have any.
    """
    n_words = runs_for(words_for(n_rows)) * RUN
    work = _allocate(ensemble.depth, n_words, n_rows, grids)
    padded_weights = zeros(0)
    if weights is not None:
        padded_weights = zeros(n_words * WIDTH)
        padded_weights[:n_rows] = weights

    n_lines = work.starts[-1]
    out = np.zeros((n_lines, len(ensemble.base), n_rows if by_row else 1))
    nodes = ensemble.nodes
    _add_differences(nodes, ranks, n_rows, grids, padded_weights, by_row, work, out)

    starts = work.starts[:-1]
    out[starts] += out[0]
    spans = zip(starts, starts + grids.sizes, strict=True)
    return [_running_sum(out[start:stop]) for start, stop in spans]


def _allocate(depth: int, n_words: int, n_rows: int, grids: Grids) -> _Work:
    levels = depth + 2
    n_grids = len(grids.sizes)
    grids_on_a_column = int((grids.lines >= 0).sum(axis=1).max(initial=0))
    entries = 1 + min(n_grids, depth * grids_on_a_column)
    point_words = grids.ranks.shape[1] // WIDTH
    return _Work(
        stack=np.empty((levels, 2), np.intp),
        grid=np.empty((levels, entries), np.intp),
        n_rows=np.empty((levels, entries), np.intp),
        rows=zeros(levels, entries, n_words, dtype=np.uint64),
        points=np.empty((levels, entries, point_words), np.uint64),
        last_node=np.full(n_grids, -1),
        left=zeros(n_words, dtype=np.uint64),
        listed=np.empty(n_rows + 2 * _LISTED_AT_ONCE, np.uint32),
        # Line 0 is the rows' own margins. Each grid has a spare line, where runs end.
        starts=np.cumsum([1, *(grids.sizes + 1)]),
    )


def _running_sum(differences: Array) -> Array:
    if differences[0].size < _LONG_LINE:
        return differences.cumsum(axis=0)
    for point in range(1, len(differences)):
        differences[point] += differences[point - 1]
    return differences


@kernel
def _add_differences(
    nodes: Nodes,
    ranks: Array,
    n_rows: int,
    grids: Grids,
    weights: Array,
    by_row: bool,
    work: _Work,
    out: Array,
) -> None:
    for tree in range(len(nodes.roots)):
        for word in range(len(work.left)):
            work.rows[0, 0, word] = first_bits(n_rows - word * WIDTH)
        work.stack[0, 0] = nodes.roots[tree]
        work.stack[0, 1] = 1
        work.n_rows[0, 0] = n_rows
        top = ZERO
        while top >= 0:
            node = work.stack[top, 0]
            if work.stack[top, 1] == 1 and work.n_rows[top, 0] == 0:
                top -= 1  # nothing reaches this node
            elif is_leaf(nodes, node):
                _add_leaf(nodes, tree, top, weights, by_row, work, out)
                top -= 1
            else:
                _open_entries(nodes, top, grids, work)
                _push_children(nodes, top, ranks, grids, work)
                top += 1


@helper
def _open_entries(nodes: Nodes, top: int, grids: Grids, work: _Work) -> None:
    """Give an entry to each grid whose columns the path first meets here."""
    node = work.stack[top, 0]
    entries = work.stack[top, 1]
    if work.n_rows[top, 0] == 0:
        return
    for entry in range(1, entries):
        work.last_node[work.grid[top, entry]] = node
    for grid in range(len(grids.sizes)):
        if grids.lines[nodes.column[node], grid] >= 0 and work.last_node[grid] != node:
            work.grid[top, entries] = grid
            work.n_rows[top, entries] = work.n_rows[top, 0]
            _copy(work.rows[top, 0], work.rows[top, entries])
            for word in range(work.points.shape[2]):
                remaining = grids.sizes[grid] - word * WIDTH
                work.points[top, entries, word] = first_bits(remaining)
            entries += 1
    work.stack[top, 1] = entries


@helper
def _push_children(
    nodes: Nodes, top: int, ranks: Array, grids: Grids, work: _Work
) -> None:
    """Replace the node on top of the stack by its right child, and push its left.

    A split on a grid's column divides that entry's points. Any other divides its rows.
    """
    node = work.stack[top, 0]
    column = nodes.column[node]
    mark_left(nodes, node, ranks[column], work.left[: ranks.shape[1] // WIDTH])

    left_entry = 0
    right_entry = 0
    for entry in range(work.stack[top, 1]):
        grid = work.grid[top, entry]
        n_rows = work.n_rows[top, entry]
        line = grids.lines[column, grid] if entry else -1

        rows = work.rows[top, entry]
        left_rows = work.rows[top + 1, left_entry]
        if line >= 0:
            _copy(rows, left_rows)
            if right_entry != entry:
                _copy(rows, work.rows[top, right_entry])
            n_left = n_rows
            n_right = n_rows
        else:
            n_left = _split(rows, work.left, left_rows, work.rows[top, right_entry])
            n_right = n_rows - n_left

        has_left_points = False
        has_right_points = False
        for word in range(work.points.shape[2]):
            left = right = work.points[top, entry, word]
            if line >= 0:
                left = going_left(nodes, node, grids.ranks[line], word, left)
                right &= ~left
            work.points[top + 1, left_entry, word] = left
            work.points[top, right_entry, word] = right
            has_left_points |= left != 0
            has_right_points |= right != 0

        work.grid[top + 1, left_entry] = grid
        work.n_rows[top + 1, left_entry] = n_left
        work.grid[top, right_entry] = grid
        work.n_rows[top, right_entry] = n_right

        # An entry that is not kept is overwritten by the next. One without points is
        # still needed while entry 0 has rows, to take back what that entry adds.
        needed_left = has_left_points | (work.n_rows[top + 1, 0] > 0)
        needed_right = has_right_points | (work.n_rows[top, 0] > 0)
        left_entry += (entry == 0) | ((n_left > 0) & needed_left)
        right_entry += (entry == 0) | ((n_right > 0) & needed_right)

    work.stack[top, 0] = nodes.children[node, 1]
    work.stack[top, 1] = right_entry
    work.stack[top + 1, 0] = nodes.children[node, 0]
    work.stack[top + 1, 1] = left_entry


@helper
def _copy(source: Array, target: Array) -> None:
    for run in range(len(source) // RUN):
        store(target, run, load(source, run))


@helper
def _split(rows: Array, going: Array, left: Array, right: Array) -> np.intp:
    """Put the rows that are `going` in `left`, the rest in `right`. Counts the former.

    `right` may be `rows` itself.
    """
    counts = spread(NONE, rows)
    for run in range(len(rows) // RUN):
        own = load(rows, run)
        to_left = own & load(going, run)
        store(left, run, to_left)
        store(right, run, own ^ to_left)
        counts += count_each(to_left)
    return np.intp(total(counts))


@helper
def _add_leaf(
    nodes: Nodes,
    tree: int,
    top: int,
    weights: Array,
    by_row: bool,
    work: _Work,
    out: Array,
) -> None:
    """Add a leaf's value for each of its entries."""
    leaf = work.stack[top, 0]
    entries = work.stack[top, 1]
    for entry in range(entries):
        n_listed = work.n_rows[top, entry]
        weight = 1.0
        if by_row:
            _list_rows(work.rows[top, entry], work.listed)
        else:
            if len(weights):
                weight = _total_weight(work.rows[top, entry], weights)
            else:
                weight = float(n_listed)
            n_listed = 0

        for place in range(len(nodes.values)):
            value = weight * nodes.values[place, leaf]
            margin = nodes.first_margin[tree] + place
            if entry == 0:
                # Add it to the rows' own margins. Take it back from each grid with an
                # entry here, since that entry says what the rows get in its place.
                for other in range(entries):
                    line = work.starts[work.grid[top, other]] if other else 0
                    signed = -value if other else value
                    _add(out[line, margin], signed, by_row, work.listed, n_listed)
                continue

            # Add it where a run of points begins, and take it back where the run ends.
            start = work.starts[work.grid[top, entry]]
            carry = np.uint64(0)
            for word in range(work.points.shape[2]):
                points = work.points[top, entry, word]
                edges = points ^ ((points << ONE) | carry)
                carry = points >> np.uint64(WIDTH - 1)
                while edges:
                    edge = start + word * WIDTH + lowest_bit(edges)
                    _add(out[edge, margin], value, by_row, work.listed, n_listed)
                    edges &= edges - ONE
                    value = -value


@helper
def _add(line: Array, value: float, by_row: bool, listed: Array, n_listed: int) -> None:
    """Add a value to the listed rows, or to the sum that stands for all rows."""
    if not by_row:
        line[0] += value
    for k in range(n_listed):
        line[listed[k]] += value


@helper
def _list_rows(rows: Array, listed: Array) -> None:
    """Write the positions of the set bits.

    They go a few at a time, past the end if need be, which spares branches.
    """
    count = 0
    for word in range(len(rows)):
        bits = rows[word]
        end = count + count_bits(bits)
        while True:
            for k in range(_LISTED_AT_ONCE):
                listed[np.uint64(count + k)] = word * WIDTH + lowest_bit(bits)
                bits &= bits - ONE
            count += _LISTED_AT_ONCE
            if count >= end:
                break
        count = end


@helper
def _total_weight(rows: Array, weights: Array) -> float:
    sums = spread(0.0, weights)
    for word in range(len(rows)):
        sums = choose(rows[word], sums + load(weights, word), sums)
    return total(sums)
