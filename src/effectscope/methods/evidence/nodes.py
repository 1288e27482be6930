"""The nodes of a small regression tree, as candidates: they fit jumps exactly."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from effectscope.methods.evidence.candidates import (
    OUTLIER_RANGE,
    SCREENED_FRACTION,
    Candidate,
    Targets,
)
from effectscope.methods.evidence.covariates import ColumnSource, Covariates
from effectscope.support.typing import Array

_HIDDEN_GAIN = 10
_TREE_LEAVES = 8
_CUTS_PER_FEATURE = 10  # about as many independent chances as a split's search has
_TREE_ROWS_PER_ROOT_ROW = 100  # then a misplaced split shifts a z-score by a constant


class Node(NamedTuple):
    """The rows in a node of a tree, and the covariates that were split on its path."""

    mask: Array
    features: tuple[int, ...]


def grow_nodes(
    covariates: Covariates,
    excluded: Collection[int],
    values: Array,
    rng: np.random.Generator,
) -> list[Node]:
    """Return the nodes of one small tree for the columns of `values`."""
    from sklearn.tree import DecisionTreeRegressor

    row_count = len(values)
    size = min(row_count, round(_TREE_ROWS_PER_ROOT_ROW * np.sqrt(row_count)))
    rows = np.sort(rng.choice(row_count, size, replace=False))
    inputs = np.asfortranarray(covariates.ranks[rows])
    inputs[:, list(excluded)] = 0
    sample = values[rows] - values.mean(axis=0)
    spreads = sample.std(axis=0)
    sample = (sample / np.where(spreads, spreads, 1)).clip(*OUTLIER_RANGE).round(6)
    model = DecisionTreeRegressor(
        max_leaf_nodes=_TREE_LEAVES, min_samples_leaf=5, random_state=0
    )
    tree = model.fit(inputs, sample, check_input=False).tree_

    nodes = {0: Node(np.ones(row_count, bool), ())}
    for index in np.flatnonzero(tree.children_left >= 0).tolist():  # parents first
        mask, features = nodes[index]
        features = (*features, int(tree.feature[index]))
        is_left = covariates.ranks[:, features[-1]] <= tree.threshold[index]
        nodes[tree.children_left[index]] = Node(mask & is_left, features)
        nodes[tree.children_right[index]] = Node(mask & ~is_left, features)
    return list(nodes.values())[1:]


def screen_nodes(
    nodes: Sequence[Node],
    covariates: Covariates,
    excluded: Collection[int],
    targets: Targets,
) -> Iterator[Candidate]:
    """Yield the indicators of a tree's nodes."""
    row_count, feature_count = covariates.ranks.shape
    for index, (mask, features) in enumerate(nodes):
        rival_count = float(_CUTS_PER_FEATURE * feature_count) ** len(features)
        size = np.count_nonzero(mask)
        gains = targets.compute_gains(
            mask @ targets.values, size * (1 - size / row_count)
        )
        # The controls that approximate a jump hide most of its gain from screening.
        priority = float(targets.prioritize(_HIDDEN_GAIN * gains, 1, rival_count))
        if priority > SCREENED_FRACTION:
            make_columns = partial(mask[:, None].astype, float)
            yield Candidate(
                ("node", index),
                make_columns,
                1,
                ColumnSource(frozenset(features)),
                rival_count,
                priority,
            )
