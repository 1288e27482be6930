"""CatBoost's trees, from its JSON export."""

import sys
from collections import defaultdict
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from effectscope.models.inspection import Estimator
from effectscope.models.libraries.catboost.export import Json, LabelHashes, export
from effectscope.models.refusal import Unreadable, unknown_layout
from effectscope.models.trees.assembly import Forest, Tree, among_all, assemble, joined
from effectscope.models.trees.ensemble import Ensemble
from effectscope.models.trees.inputs import Coder, Inputs
from effectscope.support.typing import Array

_PLAIN_FEATURES = {"float_features", "categorical_features"}
_TARGET_STATISTICS = "it uses target statistics of categories"
_TRIED_TREES = 3  # the last, as the first ones often need only the strongest numbers


class _Split(NamedTuple):
    """One node's entries in a `Tree`. `goes_left` is the set, for a category split."""

    column: int
    threshold: float
    missing_left: bool
    goes_left: Array | None = None


_LEAF = _Split(column=0, threshold=0.0, missing_left=False)


def read(estimator: Estimator) -> Ensemble:
    has_text = estimator.get_text_feature_indices()
    if has_text or estimator.get_embedding_feature_indices():  # these have no export
        raise Unreadable("it uses text or embedding features")

    # Target statistics make the whole export long, so a few trees are tried alone.
    shortened = estimator
    if estimator.get_cat_feature_indices():
        shortened = _last_trees(estimator)
        if "ctrs" in export(shortened)["features_info"]:
            raise Unreadable(_TARGET_STATISTICS)

    document = export(estimator)
    features = document["features_info"]
    if features.keys() - _PLAIN_FEATURES:
        raise Unreadable(_TARGET_STATISTICS)
    if "oblivious_trees" in document:
        forest = _symmetric_forest(document["oblivious_trees"], features)
    else:
        nested = document.get("trees", ())
        forest = joined([_nested_tree(tree, features) for tree in nested])

    scale, bias = document["scale_and_bias"]
    n_margins = forest.nodes.values.shape[1]
    if np.size(bias) not in (1, n_margins):
        raise unknown_layout("its bias does not match its outputs")
    base = np.broadcast_to(bias, n_margins)
    inputs = Inputs(single=True, coders=_coders(shortened, features))
    return assemble(forest, base, inputs, scale=scale)


def _last_trees(estimator: Estimator) -> Estimator:
    """Or the whole model: only symmetric trees with splits can be cut off."""
    shortened = estimator.copy()
    with suppress(sys.modules["catboost"].CatBoostError):
        n_trees = estimator.tree_count_
        shortened.shrink(n_trees, ntree_start=max(0, n_trees - _TRIED_TREES))
    return shortened


def _coders(estimator: Estimator, features: Json) -> dict[int, Coder]:
    hashes = LabelHashes(estimator)
    coders: dict[int, Coder] = {}
    for feature in features.get("categorical_features", ()):
        split_on = feature.get("values", [])
        coders[feature["flat_feature_index"]] = partial(hashes.codes, split_on)
    return coders


def _split(split: Json, features: Json) -> _Split:
    kind = split.get("split_type")
    if kind == "FloatFeature":
        return _number_split(split, features)
    if kind == "OneHotFeature":
        return _category_split(split, features)
    raise unknown_layout(f"a split has the type {kind!r}")


def _number_split(split: Json, features: Json) -> _Split:
    feature = features["float_features"][split["float_feature_index"]]
    return _Split(
        column=feature["flat_feature_index"],
        threshold=float(np.float32(split["border"])),
        missing_left=feature["nan_value_treatment"] != "AsTrue",
    )


def _category_split(split: Json, features: Json) -> _Split:
    """One label goes right, and any other value left."""
    feature = features["categorical_features"][split["cat_feature_index"]]
    is_another = np.not_equal(feature["values"], split["value"])
    return _Split(
        column=feature["flat_feature_index"],
        threshold=0.0,
        missing_left=True,
        goes_left=np.append(is_another, True),
    )


def _symmetric_forest(trees: list[Json], features: Json) -> Forest:
    """Those of one depth are read together, and so come together."""
    by_depth = defaultdict(list)
    for tree in trees:
        by_depth[len(tree["splits"] or [])].append(tree)
    parts = [_symmetric_trees(own, depth, features) for depth, own in by_depth.items()]
    depths = np.repeat(list(by_depth), [len(own) for own in by_depth.values()])
    return Forest(joined(parts).nodes, 2 ** (depths + 1) - 1, np.zeros_like(depths))


def _symmetric_trees(trees: list[Json], depth: int, features: Json) -> Tree:
    """Full trees with one split for each level, end to end.

    Nodes are numbered level by level, so node `k` has the children `2k + 1` and
    `2k + 2`. CatBoost lists the root's split last.
    """
    n_leaves = 2**depth
    if any(len(tree["leaf_weights"] or []) != n_leaves for tree in trees):
        raise Unreadable("it does not record how many rows reach each leaf")
    n_values, *others = {len(tree["leaf_values"]) for tree in trees}
    if others or n_values % n_leaves:
        raise unknown_layout("a tree's leaves do not match its splits")

    splits = []  # for each tree, one for each level and then one for the leaves
    for tree in trees:
        splits += [_split(split, features) for split in reversed(tree["splits"] or [])]
        splits.append(_LEAF)
    columns, thresholds, missing_left, _ = zip(*splits, strict=True)
    level_sizes = np.tile(2 ** np.arange(depth + 1), len(trees))
    left = np.append(2 * np.arange(n_leaves - 1) + 1, np.full(n_leaves, -1))

    leaf_values = np.array([tree["leaf_values"] for tree in trees], float)
    leaf_values = leaf_values.reshape(len(trees), n_leaves, -1)
    values = np.pad(leaf_values, [(0, 0), (n_leaves - 1, 0), (0, 0)])
    leaf_weights = np.array([tree["leaf_weights"] for tree in trees], float)
    level_sets = [
        {} if split.goes_left is None else dict.fromkeys(range(size), split.goes_left)
        for split, size in zip(splits, level_sizes.tolist(), strict=True)
    ]
    return Tree(
        left=np.tile(left, len(trees)),
        right=np.tile(left + 1, len(trees)),
        column=np.repeat(columns, level_sizes),
        threshold=np.repeat(thresholds, level_sizes),
        missing_left=np.repeat(missing_left, level_sizes),
        cover=_symmetric_cover(leaf_weights).ravel(),
        values=values.reshape(-1, values.shape[2]),
        sets=among_all(level_sets, level_sizes),
    )


def _symmetric_cover(leaf_weights: Array) -> Array:
    """From trees by leaves to trees by nodes."""
    level = leaf_weights
    levels = [level]
    while level.shape[1] > 1:
        level = level[:, ::2] + level[:, 1::2]
        levels.append(level)
    return np.hstack(levels[::-1])


def _nested_tree(root: Json, features: Json) -> Tree:
    """A tree of any shape, in which each split holds its two children."""
    nodes = [root]
    left = []
    splits = []
    for node in nodes:  # the list grows as the loop goes
        if "split" in node:
            splits.append(_split(node["split"], features))
            left.append(len(nodes))
            nodes += [node["left"], node["right"]]
        else:
            splits.append(_LEAF)
            left.append(-1)

    # Only leaves have a weight. Children come after their parent, so go backwards.
    cover = np.array([node.get("weight", 0) for node in nodes], float)
    for place in reversed(range(len(nodes))):
        child = left[place]
        if child > 0:
            cover[place] += cover[child] + cover[child + 1]

    sets = {}
    for place, split in enumerate(splits):
        if split.goes_left is not None:
            sets[place] = split.goes_left

    values = [np.atleast_1d(node.get("value", 0.0)) for node in nodes]
    return Tree(
        left=np.array(left),
        right=np.array(left) + 1,
        column=np.array([split.column for split in splits]),
        threshold=np.array([split.threshold for split in splits]),
        missing_left=np.array([split.missing_left for split in splits]),
        cover=cover,
        values=np.array(np.broadcast_arrays(*values)),
        sets=sets,
    )
