"""From the trees that a library's reader gives to one `Ensemble`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from effectscope.models.refusal import Unreadable, unknown_layout
from effectscope.models.trees.ensemble import SET_PART, Cuts, Ensemble, Nodes
from effectscope.models.trees.inputs import Inputs
from effectscope.support.typing import Array

# Of an output's size: float64 sums taken in another order stay well within it.
_FLOAT64_ROUNDING = 1e-9


class Tree(NamedTuple):
    """One tree, as arrays by node with the root first.

    For example, "if column 3 is at most 2.5 then 10, else 20" has `left` [1, -1, -1],
    `right` [2, -1, -1], `column` [3, 0, 0], `threshold` [2.5, 0, 0] and `values`
    [[0], [10], [20]].

    Attributes:
        left: The left child. It is negative at a leaf, which needs nothing else but
            its cover and values.
        right: The right child.
        column: The position of the column that the node reads.
        threshold: A value goes left if it is at most this.
        missing_left: Whether a missing value goes left.
        cover: The weight of the training rows that reached the node.
        values: Nodes by margins: what a leaf adds.
        sets: By node, for a split on categories: whether each code goes left, and
            lastly whether any other value does. Such a node has no threshold.
        first_margin: The margin that the first column of `values` adds to.
    """

    left: Array
    right: Array
    column: Array
    threshold: Array
    missing_left: Array
    cover: Array
    values: Array
    sets: dict[int, Array]
    first_margin: int = 0


class Forest(NamedTuple):
    """Trees end to end. To read many small ones at once is several times quicker.

    Attributes:
        nodes: Children are numbered within their own tree, and sets among all nodes.
        sizes: Each tree's number of nodes.
        first_margins: Each tree's `first_margin`.
    """

    nodes: Tree
    sizes: Array
    first_margins: Array


class _Sets(NamedTuple):
    """All the trees' sets end to end, and by node a start and a number of codes."""

    members: Array
    starts: Array
    n_codes: Array


def require_trees(trees: Sequence[object]) -> None:
    if not trees:
        raise Unreadable("it has no trees")


def unpack_set(bitset: Array) -> Array:
    """Codes held in 32-bit words along the last axis, as one of `Tree.sets`.

    Other values go right.
    """
    as_bytes = np.ascontiguousarray(bitset, "<u4").view(np.uint8)
    one_more = 8 * as_bytes.shape[-1] + 1
    return np.unpackbits(as_bytes, axis=-1, count=one_more, bitorder="little")


def among_all(sets: Sequence[dict[int, Array]], sizes: Array) -> dict[int, Array]:
    """Each tree's sets, by the places of their nodes in a `Forest`."""
    roots = (np.cumsum(sizes) - sizes).tolist()
    return {
        root + node: members
        for root, own in zip(roots, sets, strict=True)
        for node, members in own.items()
    }


def end_to_end(arrays: Sequence[Array]) -> Array:
    """As `np.concatenate`, which is slow for short records or swapped bytes."""
    dtype = arrays[0].dtype
    if any(array.dtype != dtype for array in arrays):
        raise unknown_layout("its trees differ in their types")
    return np.frombuffer(b"".join([array.tobytes() for array in arrays]), dtype)


def stable_order(keys: Array) -> Array:
    """The order of whole numbers from 0 up. numpy sorts small ones in linear time."""
    small_keys = keys.astype(np.min_scalar_type(keys.max(initial=0)))
    return small_keys.argsort(kind="stable")


def assemble(
    trees: Sequence[Tree] | Forest,
    base: Array,
    inputs: Inputs,
    *,
    scale: float = 1,
    tolerance: float = _FLOAT64_ROUNDING,
    strict: bool = False,
) -> Ensemble:
    """Join trees, with every leaf multiplied by `scale`.

    If `strict`, a value that equals a threshold goes right.
    """
    given, sizes, first_margins = trees if isinstance(trees, Forest) else joined(trees)
    roots = np.cumsum(sizes) - sizes

    left = np.asarray(given.left, np.int32)
    right = np.asarray(given.right, np.int32)
    is_split = left >= 0
    own_root = roots.astype(np.int32).repeat(sizes)
    left = (left + own_root) * is_split
    right = (right + own_root) * is_split
    children = np.stack([left, right], axis=1).view(np.uint32)

    # Here columns count from 1, which leaves 0 for the leaves.
    column = (np.asarray(given.column, np.int32) + 1) * is_split
    in_use = np.bincount(column, minlength=1)[1:] > 0
    place_in_use = np.append(0, np.cumsum(in_use) - 1).astype(np.uint32)

    threshold = np.asarray(given.threshold, float)
    if strict:
        threshold = np.nextafter(threshold, -np.inf)
    sets = _join_sets(given.sets, n_nodes=len(column))
    cuts, highest = _cuts(column, threshold, sets.n_codes)
    lowest = ~np.asarray(given.missing_left, bool)

    nodes = Nodes(
        roots=roots.astype(np.uint32),
        first_margin=np.array(first_margins, np.uint32),
        children=children,
        column=place_in_use[column],
        lowest=lowest.view(np.uint8),
        span=np.where(sets.starts > 0, sets.n_codes, highest - lowest),
        set_start=sets.starts,
        sets=sets.members,
        cover=np.array(given.cover, float),
        values=np.multiply(given.values.T, scale, order="C", dtype=float),
    )
    return Ensemble(
        nodes=nodes,
        cuts=cuts,
        base=np.array(base, dtype=float).ravel(),
        inputs=inputs,
        used=np.flatnonzero(in_use),
        depth=_depth(nodes),
        most_nodes=int(sizes.max()),
        tolerance=tolerance,
    )


def joined(trees: Sequence[Tree]) -> Forest:
    """The trees end to end."""
    require_trees(trees)
    if len({tree.values.shape[1] for tree in trees}) > 1:
        raise unknown_layout("its trees differ in their number of outputs")
    sizes = np.array([len(tree.left) for tree in trees])
    nodes = Tree(
        left=_join([tree.left for tree in trees], np.int32),
        right=_join([tree.right for tree in trees], np.int32),
        column=_join([tree.column for tree in trees], np.int32),
        threshold=_join([tree.threshold for tree in trees], float),
        missing_left=_join([tree.missing_left for tree in trees], bool),
        cover=_join([tree.cover for tree in trees], float),
        values=_join([tree.values for tree in trees], float),
        sets=among_all([tree.sets for tree in trees], sizes),
    )
    return Forest(nodes, sizes, np.array([tree.first_margin for tree in trees]))


def _join(arrays: list[Array], dtype: type) -> Array:
    return np.concatenate(arrays, dtype=dtype, casting="unsafe")


def _join_sets(sets: dict[int, Array], n_nodes: int) -> _Sets:
    """Equal sets are kept once, so that they can be known as one test."""
    nodes = list(sets)
    set_of_node = []
    places = {b"": 0}  # so that no node's set starts at 0
    for members in sets.values():
        set_of_node.append(places.setdefault(_shortest(members), len(places)))
    sizes = np.array([len(key) for key in places])
    n_parts = sizes // SET_PART + 1
    first_parts = np.cumsum(n_parts) - n_parts

    padding_before = first_parts * SET_PART - (np.cumsum(sizes) - sizes)
    bits = np.zeros(n_parts.sum() * SET_PART, bool)
    padded_places = np.arange(sizes.sum()) + padding_before.repeat(sizes)
    bits[padded_places] = np.frombuffer(b"".join(places), bool)
    members = np.packbits(bits, bitorder="little").view("<u2").astype(np.uint16)

    starts = np.zeros(n_nodes, np.uint32)
    starts[nodes] = first_parts[set_of_node]
    n_codes = np.zeros(n_nodes, np.uint32)
    n_codes[nodes] = sizes[set_of_node] - 1
    return _Sets(members, starts, n_codes)


def _shortest(members: Array) -> bytes:
    """A set, less the last codes that go as any other value does. One code stays."""
    flags = np.asarray(members, bool).tobytes()
    otherwise = flags[-1:]
    return (flags.rstrip(otherwise) or otherwise) + otherwise


def _cuts(column: Array, threshold: Array, n_codes: Array) -> tuple[Cuts, Array]:
    """The cuts, and by node the highest rank that a split on a number sends left.

    `column` counts from 1, and is 0 at a leaf.
    """
    counts = np.bincount(column)
    by_column = np.split(stable_order(column), counts.cumsum())

    highest = np.ones(len(column), np.uint32)
    cuts = []
    for nodes in by_column[1:]:
        if len(nodes) == 0:
            continue
        most_codes = n_codes[nodes].max()
        if most_codes:
            cuts.append(_cuts_between_codes(most_codes))
        else:
            distinct, places = np.unique(threshold[nodes], return_inverse=True)
            cuts.append(distinct)
            highest[nodes] = 1 + places

    values = np.concatenate([np.empty(0), *cuts])
    starts = np.cumsum([0, *map(len, cuts)])
    return Cuts(values, starts), highest


def _cuts_between_codes(n_codes: int) -> Array:
    """Libraries truncate a code, so all that lies between -1 and 1 is code 0."""
    just_below_next = np.nextafter(np.arange(1.0, n_codes + 1), 0)
    return np.append(-1, just_below_next)


def _depth(nodes: Nodes) -> int:
    depth = 0
    level = nodes.roots
    while True:
        children = nodes.children.take(level, axis=0).ravel()
        level = children[children > 0]
        if len(level) == 0:
            return depth
        depth += 1
