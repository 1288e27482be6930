"""Find every row's leaf in small trees, 512 rows at a time, and add up tables by leaf.

Each distinct test is made once, for all the trees. A tree copies its own tests' answers
into its slots, from which `codes` finds the leaves. A change replaces only the slots of
the columns that it sets. So it costs nothing in a tree that tests none of them, and a
look-up only for the rows whose leaf it moves.

Example, on the tree in this package's docstring, with `a` changed to (1, 1, -1)::

              slot 1   slot 2   codes     table at those   difference
    own       0b001    0b010    1, 2, 0   10, 20, 40
    changed   0b100    0b010    0, 2, 1   40, 20, 10       +30, 0, -30
"""

from typing import NamedTuple

import numpy as np

from effectscope.engines.trees.kernels.codes import RUN_ROWS, find_codes
from effectscope.engines.trees.kernels.compiling import ZERO, helper, kernel
from effectscope.engines.trees.kernels.lanes import (
    RUN,
    WIDTH,
    load,
    lowest_bit,
    runs_for,
    store,
    unequal,
    words_for,
    zeros,
)
from effectscope.engines.trees.kernels.routing import NONE, ONE, mark_left
from effectscope.engines.trees.numbering import CODE_BITS, MOST_LEAVES, Numbering
from effectscope.models.trees.ensemble import Nodes
from effectscope.support.typing import Array

# One column as one change has it. The answer to a test is kept `shift` places later.
_READ = np.dtype([("column", np.uint32), ("line", np.uint32), ("shift", np.intp)])


class Lookups(NamedTuple):
    """What each tree adds for a row, by the code of its leaf.

    Attributes:
        tables: Trees by tables by codes.
        targets: Trees by tables: the sum that each adds to, or -1 for none.
        n_targets: The number of sums.
    """

    tables: Array
    targets: Array
    n_targets: int


class _Work(NamedTuple):
    reads: Array  # every column as it is, and then those that each change sets
    read_starts: Array  # where each of those lists starts, and lastly where all end
    answers: Array  # a run for each test of each read: the rows that it sends left
    slots: Array  # a run for each split of the current tree
    later: Array
    reaching: Array  # 0, and then the changes that set a column of the current tree
    bits: Array  # the rows' codes under each of those
    codes: Array  # the same, as bytes


def look_up(
    nodes: Nodes,
    numbering: Numbering,
    lookups: Lookups,
    ranks: Array,
    n_rows: int,
    lines: Array,
) -> Array:
    """The sums of the tables at each row's leaves: (1 + changes) by sums by rows.

    The arguments and the answer are as for `changes.margins`.
    """
    n_columns, n_changes = lines.shape
    own = np.arange(n_columns)
    changes, columns = np.nonzero(own != lines.T)
    reads = np.empty(n_columns + len(columns), _READ)
    reads["column"] = np.append(own, columns)
    reads["line"] = np.append(own, lines[columns, changes])
    n_tests = np.diff(numbering.test_starts)[reads["column"]]
    firsts = n_tests.cumsum() - n_tests
    reads["shift"] = firsts - numbering.test_starts[reads["column"]]
    change_starts = changes.searchsorted(np.arange(n_changes + 1))

    bits = zeros(1 + n_changes, CODE_BITS * RUN, dtype=np.uint64)
    work = _Work(
        reads=reads,
        read_starts=np.append(0, n_columns + change_starts),
        answers=zeros(n_tests.sum() * RUN, dtype=np.uint64),
        slots=zeros(MOST_LEAVES * RUN, dtype=np.uint64),
        later=zeros((MOST_LEAVES + 1) * RUN, dtype=np.uint64),
        reaching=np.empty(1 + n_changes, np.uint32),
        bits=bits,
        codes=bits.view(np.uint8),
    )
    padded_rows = runs_for(words_for(n_rows)) * RUN_ROWS
    out = np.zeros((1 + n_changes, lookups.n_targets, padded_rows))
    _add_lookups(nodes, numbering, lookups, ranks, work, out)
    return out[..., :n_rows]


@kernel
def _add_lookups(
    nodes: Nodes,
    numbering: Numbering,
    lookups: Lookups,
    ranks: Array,
    work: _Work,
    out: Array,
) -> None:
    for first_row in range(0, out.shape[2], RUN_ROWS):
        for k in range(len(work.reads)):
            read = work.reads[k]
            _make_tests(nodes, numbering, read, ranks[read.line, first_row:], work)

        for tree in range(len(nodes.roots)):
            n_reaching = _find_all_codes(numbering, tree, work)
            for place in range(lookups.targets.shape[1]):
                target = lookups.targets[tree, place]
                if target < 0:
                    continue
                table = lookups.tables[tree, place]
                own = work.codes[0]
                _add_own(table, own, out[0, target, first_row:])
                for k in range(1, n_reaching):
                    sums = out[work.reaching[k], target, first_row:]
                    _add_differences(table, own, work.codes[k], sums)


@helper
def _find_all_codes(numbering: Numbering, tree: int, work: _Work) -> np.intp:
    """The rows' own codes, and those under each change that reaches the tree.

    Returns how many sets of codes that is. They are all found before any is used, so
    that the processor can overlap their work.
    """
    # A path that ends early goes right from there on.
    for slot in range(1 << min(numbering.depths[tree], CODE_BITS)):
        store(work.slots, slot, NONE)
    count = ZERO
    for change in range(len(work.bits)):
        n_filled = _fill_slots(numbering, tree, change, work, True)
        if change and not n_filled:
            continue
        find_codes(numbering, tree, work.slots, work.later, work.bits[count])
        work.reaching[count] = change
        count += 1
        if change:
            _fill_slots(numbering, tree, change, work, False)
    return count


@helper
def _make_tests(
    nodes: Nodes, numbering: Numbering, read: np.record, ranks: Array, work: _Work
) -> None:
    """Find the rows of one run that each of a column's tests sends left."""
    n_words = min(RUN, len(ranks) // WIDTH)
    starts = numbering.test_starts[read.column :]
    for test in range(starts[0], starts[1]):
        first = (test + read.shift) * RUN
        left = work.answers[first : first + n_words]
        mark_left(nodes, numbering.tests[test], ranks, left)


@helper
def _fill_slots(
    numbering: Numbering, tree: int, change: int, work: _Work, as_changed: bool
) -> int:
    """Fill the slots of the columns that a change sets. Returns how many there are."""
    starts = numbering.split_starts[tree]
    count = 0
    for k in range(work.read_starts[change], work.read_starts[change + 1]):
        read = work.reads[np.uint64(k)]
        shift = read.shift if as_changed else 0
        first = starts[read.column]
        end = starts[read.column + ONE]
        for place in range(first, end):
            split = numbering.splits[np.uint64(place)]
            store(work.slots, split.slot, load(work.answers, split.test + shift))
        count += end - first
    return count


@helper
def _add_own(table: Array, codes: Array, sums: Array) -> None:
    for lane in range(WIDTH):
        for word in range(RUN):
            sums[RUN * lane + word] += table[codes[WIDTH * word + lane]]


@helper
def _add_differences(table: Array, own: Array, changed: Array, sums: Array) -> None:
    for word in range(RUN):
        moved = unequal(load(own, word), load(changed, word))
        while moved:
            lane = lowest_bit(moved)
            place = np.uint64(WIDTH * word + lane)
            row = np.uint64(RUN * lane + word)
            sums[row] += table[changed[place]] - table[own[place]]
            moved &= moved - ONE
