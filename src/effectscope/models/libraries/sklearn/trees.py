"""scikit-learn's trees, and its forests, bagging and boosting of them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from effectscope.data.features import Levels
from effectscope.data.labels import places_in
from effectscope.models.inspection import Estimator, has_base, is_stock, package_of
from effectscope.models.model import Label
from effectscope.models.refusal import (
    Unreadable,
    require_fields,
    unknown_layout,
)
from effectscope.models.trees.assembly import (
    Forest,
    Tree,
    among_all,
    assemble,
    end_to_end,
    require_trees,
    unpack_set,
)
from effectscope.models.trees.ensemble import Ensemble
from effectscope.models.trees.inputs import Coder, Inputs
from effectscope.support.typing import Array

# For each column that a model takes as categories, its labels in the order of codes.
type _Labels = dict[int, list[Label]]
type _Leaves = Callable[[Estimator, Array], Array]

# The kinds of split on categories, in a node's `split_kind`.
_BITSET = 1
_HASH = 2
_NODE_FIELDS = (
    "left_child",
    "right_child",
    "feature",
    "threshold",
    "missing_go_to_left",
    "weighted_n_node_samples",
)
_HISTOGRAM_NODE_FIELDS = (
    "left",
    "right",
    "is_leaf",
    "feature_idx",
    "num_threshold",
    "missing_go_to_left",
    "count",
    "value",
    "is_categorical",
    "bitset_idx",
)


def reader_of(estimator: Estimator) -> Callable[[], Ensemble] | None:
    """What reads the estimator's trees, if it descends from a tree model."""
    readers = {
        "BaseDecisionTree": _read_forest,
        "ForestClassifier": _read_forest,
        "ForestRegressor": _read_forest,
        "BaseGradientBoosting": _read_boosting,
        "BaseHistGradientBoosting": _read_histogram_boosting,
    }
    for base in type(estimator).__mro__:
        if base.__name__ in readers and package_of(base) == "sklearn":
            return partial(readers[base.__name__], estimator)
    if has_base(estimator, "BaggingClassifier", "BaggingRegressor"):
        if all(map(_is_plain_tree, estimator.estimators_)):
            return partial(_read_bagging, estimator)
    elif has_base(estimator, "AdaBoostClassifier", "AdaBoostRegressor"):
        return partial(_read_adaboost, estimator)
    return None


def _is_plain_tree(member: Estimator) -> bool:
    on_numbers = getattr(member, "is_categorical_", None) is None
    return is_stock(member) and hasattr(member, "tree_") and on_numbers


def _read_bagging(bagging: Estimator) -> Ensemble:
    """A forest whose trees number their columns within their own subsets."""
    trees = []
    drawn = zip(bagging.estimators_, bagging.estimators_features_, strict=True)
    for member, columns in drawn:
        tree = _tree(member, labels={})
        own_columns = tree.column.clip(0)  # a leaf's is negative
        trees.append(tree._replace(column=columns[own_columns]))
    base = np.zeros(trees[0].values.shape[1])
    return assemble(trees, base, Inputs(single=True), scale=1 / len(trees))


def _read_adaboost(boosting: Estimator) -> Ensemble:
    """Each leaf votes for its likeliest class, and evenly against the others."""
    if not hasattr(boosting, "classes_"):
        raise Unreadable("it takes the median of its members, not their sum")
    if not all(map(_is_plain_tree, boosting.estimators_)):
        raise Unreadable("its members are not single trees")
    n_classes = len(boosting.classes_)
    if n_classes < 2:
        raise Unreadable("it has only one class")

    trees = []
    weights = boosting.estimator_weights_  # zero for the rounds after an early stop
    for member, weight in zip(boosting.estimators_, weights, strict=False):
        tree = _tree(member, labels={})
        voted = member.classes_[tree.values.argmax(axis=1)]
        votes = np.where(voted[:, None] == boosting.classes_, 1, -1 / (n_classes - 1))
        if n_classes == 2:
            votes = np.diff(votes)
        trees.append(tree._replace(values=weight * votes))
    base = np.zeros(trees[0].values.shape[1])
    return assemble(trees, base, Inputs(single=True), scale=1 / weights.sum())


def _read_forest(forest: Estimator) -> Ensemble:
    """A single tree is a forest of one."""
    labels = _category_labels(forest, encoder="categorical")
    members = getattr(forest, "estimators_", [forest])
    trees = [_tree(member, labels) for member in members]
    require_trees(trees)
    base = np.zeros(trees[0].values.shape[1])
    inputs = Inputs(single=True, coders=_coders(labels))
    return assemble(trees, base, inputs, scale=1 / len(trees))


def _read_boosting(boosting: Estimator) -> Ensemble:
    if boosting.init not in (None, "zero"):
        raise Unreadable("it starts from another model")
    trees = []
    for stage in boosting.estimators_:
        for margin, member in enumerate(stage):
            trees.append(_tree(member, labels={}, margin=margin))
    any_row = np.zeros((1, boosting.n_features_in_), np.float32)
    base = boosting._raw_predict_init(any_row)
    return assemble(trees, base, Inputs(single=True), scale=boosting.learning_rate)


def _read_histogram_boosting(boosting: Estimator) -> Ensemble:
    labels = _category_labels(boosting, encoder="encoder")
    # Its encoder moves the category columns to the front.
    numeric = [j for j in range(boosting.n_features_in_) if j not in labels]
    columns = np.array([*labels, *numeric])
    forest = _histogram_forest(boosting._predictors, columns)
    inputs = Inputs(single=False, coders=_coders(labels))
    return assemble(forest, boosting._baseline_prediction, inputs)


def _category_labels(estimator: Estimator, encoder: str) -> _Labels:
    """`encoder` is the name of the step that codes them, inside the estimator."""
    if getattr(estimator, "is_categorical_", None) is None:
        return {}
    steps = estimator._preprocessor.named_transformers_
    columns = np.flatnonzero(estimator.is_categorical_).tolist()
    labels = [known.tolist() for known in steps[encoder].categories_]
    return dict(zip(columns, labels, strict=True))


def _coders(labels: _Labels) -> dict[int, Coder]:
    return {column: partial(_codes, known) for column, known in labels.items()}


def _codes(known: list[Label], column: Levels) -> Array:
    """NaN, which ends the known labels if training had any, is missing.

    `None` is a label like any other.
    """
    without_nan = [label for label in known if label == label]
    return places_in(without_nan, [*column.levels, column.blank])


def _tree(
    member: Estimator, labels: _Labels, margin: int = 0, leaves: _Leaves | None = None
) -> Tree:
    state = member.tree_.__getstate__()
    nodes = state["nodes"]
    require_fields(nodes, *_NODE_FIELDS)
    # Copies, so that each tree's records are read while they are in the CPU's cache.
    return Tree(
        left=nodes["left_child"].astype(np.int32),
        right=nodes["right_child"].astype(np.int32),
        column=nodes["feature"].astype(np.int32),
        threshold=nodes["threshold"].copy(),
        missing_left=nodes["missing_go_to_left"].copy(),
        cover=nodes["weighted_n_node_samples"].copy(),
        values=(leaves or _values)(member, state["values"]),
        sets=_sets(nodes, labels),
        first_margin=margin,
    )


def tree_of(member: Estimator, leaves: _Leaves | None = None) -> Tree:
    """A tree of another library that keeps scikit-learn's nodes, without categories.

    `leaves` turns what its nodes hold into nodes by margins.
    """
    return _tree(member, labels={}, leaves=leaves)


def _values(member: Estimator, values: Array) -> Array:
    """From nodes by targets by classes to nodes by margins."""
    if values.ndim != 3:
        raise unknown_layout("its values are not by node, target and class")
    n_nodes, n_targets, n_classes = values.shape
    if n_targets == 1 or n_classes == 1:
        return values.reshape(n_nodes, -1)
    # Each target is padded to the most classes that any has.
    counts = enumerate(member.n_classes_)
    return np.hstack([values[:, target, :count] for target, count in counts])


def _sets(nodes: Array, labels: _Labels) -> dict[int, Array]:
    if not labels:
        return {}
    require_fields(nodes, "split_kind", "left_cat_bitset")
    is_split = nodes["left_child"] >= 0
    by_set = is_split & np.isin(nodes["split_kind"], (_BITSET, _HASH))
    sets = {}
    for place in np.flatnonzero(by_set).tolist():
        node = nodes[place]
        size = len(labels[node["feature"]]) + 1  # the last is for any other value
        if node["split_kind"] == _BITSET:
            sets[place] = unpack_set(node["left_cat_bitset"])[:size]
        else:
            sets[place] = _hashed_set(node["left_cat_bitset"][0], size)
    return sets


def _hashed_set(seed: np.uint32, size: int) -> Array:
    """A random split sends a code left by the lowest bit of its lowbias32 hash."""
    mixed = seed ^ np.arange(size, dtype=np.uint32)
    mixed = (mixed ^ (mixed >> 16)) * np.uint32(0x7FEB352D)
    mixed = (mixed ^ (mixed >> 15)) * np.uint32(0x846CA68B)
    return (mixed ^ (mixed >> 16)) & 1


def _histogram_forest(stages: list[list[Estimator]], columns: Array) -> Forest:
    predictors = [predictor for stage in stages for predictor in stage]
    require_trees(predictors)
    nodes = end_to_end([predictor.nodes for predictor in predictors])
    require_fields(nodes, *_HISTOGRAM_NODE_FIELDS)
    sizes = np.array([len(predictor.nodes) for predictor in predictors])
    of_all = Tree(
        left=nodes["left"].astype(np.int32) - nodes["is_leaf"],  # a leaf's is 0
        right=nodes["right"],
        column=columns[nodes["feature_idx"]],
        threshold=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"],
        cover=nodes["count"],
        values=nodes["value"][:, None],
        sets=among_all([_histogram_sets(own) for own in predictors], sizes),
    )
    margins = [margin for stage in stages for margin in range(len(stage))]
    return Forest(of_all, sizes, np.array(margins))


def _histogram_sets(predictor: Estimator) -> dict[int, Array]:
    bitsets = predictor.raw_left_cat_bitsets
    if not len(bitsets):
        return {}
    nodes = predictor.nodes
    by_set = np.flatnonzero(nodes["is_categorical"])
    sets = unpack_set(bitsets[nodes["bitset_idx"][by_set]])
    return dict(zip(by_set.tolist(), sets, strict=True))
