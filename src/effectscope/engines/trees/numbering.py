"""Small trees laid out for `kernels.lookups`, with a byte that names each leaf.

That byte is the leaf's *code*. `kernels.codes` explains its two kinds: a shallow tree's
spells out the path, and a deeper tree's counts the leaves from the left.
"""

from typing import NamedTuple

import numpy as np

from effectscope.models.trees.assembly import stable_order
from effectscope.models.trees.ensemble import Nodes
from effectscope.support.typing import Array

CODE_BITS = 8
MOST_LEAVES = 2**CODE_BITS

# One split: the distinct test that it makes, and where its tree keeps the answer.
SPLIT = np.dtype([("test", np.uint32), ("slot", np.uint32)], align=True)
# The leaves below a split have the numbers from `first` to just before `end`, and those
# on its right start at `middle`.
SPAN = np.dtype([("first", np.uint16), ("middle", np.uint16), ("end", np.uint16)])


class Numbering(NamedTuple):
    """Every tree's splits, and the distinct tests among them.

    Attributes:
        depths: The most splits on any path of each tree.
        splits: A `SPLIT` for each, in the order of trees and then of columns.
        split_starts: Trees by (columns + 1): where the splits on each column start, and
            lastly where the tree's all end.
        split_nodes: Each split's node.
        split_levels: How many splits lie above each.
        spans: For deep trees, a `SPAN` for each split, in the order of trees and slots.
        tests: For each distinct test, a node that makes it, in the order of columns.
        test_starts: Where each column's tests start, and lastly where they all end.
        leaves: Trees by codes: the leaf's node, or 0 where there is none.
    """

    depths: Array
    splits: Array
    split_starts: Array
    split_nodes: Array
    split_levels: Array
    spans: Array
    tests: Array
    test_starts: Array
    leaves: Array


class _Places(NamedTuple):
    """Where each node lies. They come level by level, so children follow parents."""

    nodes: Array
    trees: Array
    levels: Array
    paths: Array  # bit k is set if it lies to the left of its ancestor at level k
    is_split: Array


def number_leaves(nodes: Nodes, n_columns: int) -> Numbering:
    """Lay out trees of at most `MOST_LEAVES` leaves each."""
    n_trees = len(nodes.roots)
    places = _places(nodes)
    depths = np.zeros(n_trees, np.intp)
    np.maximum.at(depths, places.trees, places.levels)

    slots = (1 << places.levels.clip(max=CODE_BITS)) | places.paths
    codes = places.paths
    spans = np.zeros(0, SPAN)
    if depths.max() > CODE_BITS:
        is_deep = depths[places.trees] > CODE_BITS
        turns, numbers, spans = _count_from_the_left(nodes, places)
        slots = np.where(is_deep, turns, slots)
        codes = np.where(is_deep, numbers ^ (numbers >> 1), codes)

    at_leaves = np.flatnonzero(~places.is_split)
    leaves = np.zeros((n_trees, codes[at_leaves].max() + 1), np.intp)
    leaves[places.trees[at_leaves], codes[at_leaves]] = places.nodes[at_leaves]

    at_splits = np.flatnonzero(places.is_split)
    columns = nodes.column[places.nodes[at_splits]]
    cells = places.trees[at_splits] * (n_columns + 1) + columns
    at_splits = at_splits[stable_order(cells)]
    counts = np.bincount(cells, minlength=n_trees * (n_columns + 1))
    starts = counts.cumsum() - counts

    split_nodes = places.nodes[at_splits]
    splits = np.empty(len(split_nodes), SPLIT)
    tests, splits["test"] = _distinct_tests(nodes, split_nodes)
    splits["slot"] = slots[at_splits]
    return Numbering(
        depths=depths,
        splits=splits,
        split_starts=starts.reshape(n_trees, -1),
        split_nodes=split_nodes,
        split_levels=places.levels[at_splits],
        spans=spans,
        tests=tests,
        test_starts=nodes.column[tests].searchsorted(np.arange(n_columns + 1)),
        leaves=leaves,
    )


def _places(nodes: Nodes) -> _Places:
    level = nodes.roots.astype(np.intp)
    trees = np.arange(len(level))
    paths = np.zeros_like(trees)
    found: list[_Places] = []
    while len(level):
        depth = len(found)
        children = nodes.children.take(level, axis=0)
        is_split = children[:, 0] > 0
        found.append(_Places(level, trees, np.full(len(level), depth), paths, is_split))

        splits = np.flatnonzero(is_split)
        level = children.take(splits, axis=0).ravel().astype(np.intp)
        trees = trees[splits].repeat(2)
        paths = paths[splits].repeat(2)
        if depth < CODE_BITS:
            paths[::2] |= 1 << depth
    return _Places(*map(np.concatenate, zip(*found, strict=True)))


def _count_from_the_left(nodes: Nodes, places: _Places) -> tuple[Array, Array, Array]:
    """By place, a split's turn in its tree and a node's first leaf; and the spans."""
    splits = np.flatnonzero(places.is_split)
    # After the roots, the places are the splits' children, in the splits' order.
    lefts = len(nodes.roots) + 2 * np.arange(len(splits))
    level_ends = np.bincount(places.levels[splits]).cumsum()[:-1]
    by_level = list(
        zip(np.split(splits, level_ends), np.split(lefts, level_ends), strict=True)
    )

    n_leaves = np.ones(len(places.nodes), np.intp)
    for parents, left in reversed(by_level):
        n_leaves[parents] = n_leaves[left] + n_leaves[left + 1]
    first = np.zeros_like(n_leaves)
    for parents, left in by_level:
        first[left] = first[parents]
        first[left + 1] = first[parents] + n_leaves[left]

    order = stable_order(places.trees[splits])
    splits = splits[order]
    spans = np.empty(len(splits), SPAN)
    spans["first"] = first[splits]
    spans["middle"] = first[lefts[order] + 1]
    spans["end"] = first[splits] + n_leaves[splits]

    n_splits = n_leaves[: len(nodes.roots)] - 1
    tree_starts = n_splits.cumsum() - n_splits
    turns = np.zeros_like(first)
    turns[splits] = np.arange(len(splits)) - tree_starts.repeat(n_splits)
    return turns, first, spans


def _distinct_tests(nodes: Nodes, splits: Array) -> tuple[Array, Array]:
    """A node for each distinct test, and each split's place among those."""
    is_category = nodes.set_start[splits] > 0
    rule = np.where(is_category, nodes.set_start[splits], nodes.span[splits])
    # One number that sorts by column: its lower 34 bits are the rule and two flags.
    key = nodes.column[splits].astype(np.int64) << 34
    key |= rule.astype(np.int64) << 2
    key |= 2 * is_category + nodes.lowest[splits]
    distinct, places = np.unique(key, return_inverse=True)
    tests = np.empty(len(distinct), np.intp)
    tests[places] = splits
    return tests, places
