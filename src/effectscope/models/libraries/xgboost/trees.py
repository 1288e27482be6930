"""XGBoost's trees, from its Universal Binary JSON."""

import json
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import logit

from effectscope.data.features import Levels
from effectscope.data.labels import places_in
from effectscope.models import ubjson
from effectscope.models.inspection import Estimator
from effectscope.models.libraries.xgboost.levels import read_training_levels
from effectscope.models.links import LOG, LOG_HAZARD, LOG_TIME, Link
from effectscope.models.refusal import Unreadable, unknown_layout
from effectscope.models.trees.assembly import (
    Forest,
    Tree,
    among_all,
    assemble,
    end_to_end,
    require_trees,
)
from effectscope.models.trees.ensemble import Ensemble
from effectscope.models.trees.inputs import Coder, Inputs
from effectscope.support.typing import Array

# Of an output's size: XGBoost adds its leaves in float32, and we in float64.
_TOLERANCE = 5e-5
# With several outputs, these sort each row's predictions, so that none cross.
_SORTING_OBJECTIVES = ("reg:quantileerror", "reg:expectileerror")


def read(
    booster: Estimator, link: Link | None, missing: float, stop_at_best: bool
) -> Ensemble:
    """`missing` is the number that the model takes as missing."""
    saved = booster.save_raw("ubj")
    learner = learner_of(saved)
    last_round = None
    if stop_at_best and "best_iteration" in learner["attributes"]:
        last_round = int(learner["attributes"]["best_iteration"])
    forest = _forest(learner["gradient_booster"], last_round)

    coders = {}
    if "c" in (booster.feature_types or ()):
        coders = _coders(saved)
    inputs = Inputs(single=True, coders=coders, category_codes=True, missing=missing)
    base = base_margins(learner, link)
    return assemble(forest, base, inputs, tolerance=_TOLERANCE, strict=True)


def learner_of(saved: bytearray) -> ubjson.Object:
    try:
        document = ubjson.loads(saved)
    except ubjson.UnknownMarker as error:
        raise unknown_layout(str(error)) from error
    return document["learner"]


def _forest(booster: ubjson.Object, last_round: int | None) -> Forest:
    if booster.get("name") == "gblinear":
        raise Unreadable("it is linear")
    forest = booster["model"]

    n_trees = len(forest["trees"])
    if last_round is not None:
        round_starts = forest["iteration_indptr"]
        if last_round + 1 >= len(round_starts):
            raise Unreadable("its best round is not among its trees")
        n_trees = round_starts[last_round + 1]

    weights = forest.get("weight_drop", [1] * n_trees)  # only dart weighs its trees
    margins = forest["tree_info"]
    if min(len(weights), len(margins)) < n_trees:
        raise unknown_layout("some trees have no weight or no output")
    trees = forest["trees"][:n_trees]
    require_trees(trees)
    sizes = np.array([len(tree["left_children"]) for tree in trees])
    nodes = _nodes(trees, sizes, np.array(weights[:n_trees], float))
    return Forest(nodes, sizes, np.array(margins[:n_trees]))


def _nodes(trees: list[ubjson.Object], sizes: Array, weights: Array) -> Tree:
    def of_all(field: str) -> Array:
        return end_to_end([tree[field] for tree in trees])

    conditions = of_all("split_conditions")
    n_margins = _leaf_size(trees)
    if n_margins == 1:  # a leaf keeps its value where a split keeps its threshold
        values = conditions[:, None]
    else:
        values = np.vstack([_leaf_vectors(tree, n_margins) for tree in trees])
    return Tree(
        left=of_all("left_children"),
        right=of_all("right_children"),
        column=of_all("split_indices"),
        threshold=conditions,
        missing_left=of_all("default_left"),
        cover=of_all("sum_hessian"),
        values=values * weights.repeat(sizes)[:, None],
        sets=among_all([_sets(tree) for tree in trees], sizes),
    )


def _leaf_size(trees: list[ubjson.Object]) -> int:
    sizes = set()
    for tree in trees:
        sizes.add(max(1, int(tree["tree_param"]["size_leaf_vector"])))
    if len(sizes) > 1:
        raise unknown_layout("its trees differ in their number of outputs")
    return sizes.pop()


def _leaf_vectors(tree: ubjson.Object, n_margins: int) -> Array:
    """Nodes by margins. What it holds for a split is never read."""
    # A leaf keeps the place of its vector where a split keeps its right child.
    vectors = tree["leaf_weights"].reshape(-1, n_margins)
    is_leaf = tree["left_children"] < 0
    return vectors[np.where(is_leaf, tree["right_children"], 0)]


def _sets(tree: ubjson.Object) -> dict[int, Array]:
    """XGBoost lists the codes that go right. Any other value goes left."""
    nodes = tree["categories_nodes"].tolist()
    if not nodes:
        return {}
    starts = tree["categories_segments"].tolist()
    sizes = tree["categories_sizes"].tolist()
    codes = tree["categories"].astype(np.intp)
    n_codes = codes.max(initial=0) + 1
    sets = {}
    for node, start, size in zip(nodes, starts, sizes, strict=True):
        goes_left = np.ones(n_codes + 1, bool)
        goes_left[codes[start : start + size]] = False
        sets[node] = goes_left
    return sets


def _coders(saved: bytearray) -> dict[int, Coder]:
    levels = read_training_levels(saved)
    return {column: partial(_codes, labels) for column, labels in levels.items()}


def _codes(known: pd.Index, column: Levels) -> Array:
    codes = places_in(known, column.levels)
    is_new = np.isnan(codes)
    if is_new.any():  # XGBoost refuses it too
        label = column.levels[is_new].tolist()[0]
        raise ValueError(
            f"The level {label!r} of {column.name!r} is not in the training set of "
            "this model."
        )
    return np.append(codes, np.nan)


def base_margins(learner: ubjson.Object, link: Link | None) -> Array:
    """The margins before any tree. XGBoost keeps some as responses."""
    settings = learner["learner_model_param"]
    objective = learner["objective"]["name"]
    n_margins = max(int(settings["num_class"]), int(settings["num_target"]))
    if objective in _SORTING_OBJECTIVES and n_margins > 1:
        raise Unreadable("it reorders its outputs")

    score = np.array(json.loads(settings["base_score"]), np.float32)
    if score.size not in (1, n_margins):
        raise unknown_layout("its base score does not match its outputs")
    score = np.broadcast_to(score, n_margins).astype(float)
    if objective.endswith(":logistic"):
        return logit(score)
    if link in (LOG, LOG_HAZARD, LOG_TIME):
        return np.log(score)
    return score
