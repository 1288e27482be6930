"""The one array form of a tree model, as the kernels read it.

Kernels compare no values, only their *ranks*. A missing value has rank 0. Any other has
rank 1, plus the number of its column's cuts that lie below it. So with the cuts 2.5 and
7, the values NaN, 1, 2.5, 3 and 9 have the ranks 0, 1, 1, 2 and 3.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from effectscope.models.trees.inputs import Inputs
from effectscope.support.typing import Array

FIRST_CODE = 2  # the rank of a category's code 0, after missing and negative values
SET_PART = 16  # the codes in one number of `Nodes.sets`
_FLOAT32_ROUNDING = 1e-6


class Nodes(NamedTuple):
    """Every tree's nodes, end to end.

    No child is node 0 and no set starts at 0, so in both 0 means none.

    Attributes:
        roots: For each tree, its first node.
        first_margin: For each tree, the first of the margins that it adds to.
        children: Nodes by two: the left child and the right.
        column: The place of the node's column among those in use.
        lowest: The lowest rank that goes left: 0 if missing values do, else 1.
        span: How many further ranks go left. For a category split, how many codes
            its set has.
        set_start: For a category split, where its set starts in `sets`.
        sets: For each set in turn, a bit for whether each code goes left, and lastly
            one for whether any other value does. Each set starts a new number.
        cover: The weight of the training rows that reached the node.
        values: Margins by nodes: what a leaf adds.
    """

    roots: Array
    first_margin: Array
    children: Array
    column: Array
    lowest: Array
    span: Array
    set_start: Array
    sets: Array
    cover: Array
    values: Array


class Cuts(NamedTuple):
    """The values just above which some split turns.

    Attributes:
        values: Each used column's cuts in rising order, end to end.
        starts: Where each column's cuts start, and lastly where they all end.
    """

    values: Array
    starts: Array


@dataclass(frozen=True)
class Ensemble:
    """A model whose margins are `base` plus one leaf of each tree.

    Attributes:
        nodes: The trees.
        cuts: What turns values into the ranks that the nodes compare.
        base: Each margin before any tree.
        inputs: What the library does to a cell before it compares it.
        used: The table's columns that some split reads.
        depth: The most splits on any path.
        most_nodes: The size of the largest tree.
        tolerance: How far the library's own rounding may take its answer from ours, as
            a share of the output's size.
    """

    nodes: Nodes
    cuts: Cuts
    base: Array
    inputs: Inputs
    used: Array
    depth: int
    most_nodes: int
    tolerance: float

    @property
    def sums_in_float32(self) -> bool:
        """Whether the library's own answers have only that precision."""
        return self.tolerance >= _FLOAT32_ROUNDING

    def select(self, margins: Sequence[int], sign: int = 1) -> Self:
        """The model of one margin, or of all, multiplied by `sign`."""
        nodes = self.nodes
        base = self.base
        if len(margins) < len(base):
            (margin,) = margins
            nodes = _of_one_margin(nodes, margin)
            base = base[[margin]]
        if sign != 1:
            nodes = nodes._replace(values=-nodes.values)
        return replace(self, nodes=nodes, base=sign * base)

    def together(self) -> list[tuple[int, int]]:
        """The pairs of columns that share a path."""
        n_used = len(self.used)
        pairs = np.empty(0, np.int64)  # each as one number, to find the distinct ones

        # Go down all the trees a level at a time, with the columns above each node.
        level = self.nodes.roots
        above = np.empty((len(level), 0), np.int64)
        while len(level):
            is_split = self.nodes.children[level, 0] > 0
            splits = level[is_split]
            above = above[is_split]
            columns = self.nodes.column[splits].astype(np.int64)[:, None]
            pairs = np.union1d(pairs, above * n_used + columns)
            level = self.nodes.children[splits].ravel()
            above = np.hstack([above, columns]).repeat(2, axis=0)

        upper = self.used[pairs // n_used].tolist()
        lower = self.used[pairs % n_used].tolist()
        return list(zip(upper, lower, strict=True))


def _of_one_margin(nodes: Nodes, margin: int) -> Nodes:
    if len(nodes.values) > 1:  # each leaf holds every margin
        nodes = nodes._replace(values=nodes.values[[margin]])
    else:  # each margin has its own trees
        nodes = nodes._replace(roots=nodes.roots[nodes.first_margin == margin])
    return nodes._replace(first_margin=np.zeros_like(nodes.roots))
