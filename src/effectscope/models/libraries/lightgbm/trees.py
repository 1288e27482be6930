"""LightGBM's trees, from its text format."""

from typing import NamedTuple

import numpy as np

from effectscope.models.inspection import Estimator
from effectscope.models.refusal import Unreadable, unknown_layout
from effectscope.models.trees.assembly import (
    Forest,
    Tree,
    among_all,
    assemble,
    require_trees,
    unpack_set,
)
from effectscope.models.trees.ensemble import Ensemble
from effectscope.models.trees.inputs import NEAR_ZERO, Inputs
from effectscope.support.typing import Array

# The header or one tree: lines of "name=value".
type Section = dict[str, str]

# A split's decision type has two flags, and above them what it takes as missing.
_CATEGORICAL = 0b01
_DEFAULT_LEFT = 0b10
_MISSING_SHIFT = 2
_NOTHING_IS_MISSING = 0
_ZERO_IS_MISSING = 1
_NAN_IS_MISSING = 2


class _Splits(NamedTuple):
    """For each split, the column that it reads and its decision type."""

    column: Array
    decision: Array


def parse_section(text: str) -> Section:
    section = {}
    for line in text.split("\n"):
        name, _, value = line.partition("=")
        section[name] = value
    return section


def read(booster: Estimator) -> Ensemble:
    text, _, _ = booster.model_to_string().partition("\nend of trees")
    header, *sections = [parse_section(part) for part in text.split("\nTree=")]
    n_margins = int(header["num_tree_per_iteration"])

    for section in sections:
        if section.get("is_linear", "0") != "0":
            raise Unreadable("its leaves are linear models")
    require_trees(sections)
    splits = _Splits(
        column=_numbers(sections, "split_feature", int),
        decision=_numbers(sections, "decision_type", int),
    )
    forest = _forest(sections, splits, n_margins)

    scale = 1.0
    if "average_output" in header:  # forest mode
        scale = n_margins / len(sections)
    inputs = Inputs(
        single=False,
        single_if_cast=True,
        category_codes=True,
        zero_is_missing=_zero_is_missing(splits),
    )
    return assemble(forest, np.zeros(n_margins), inputs, scale=scale)


def _numbers(sections: list[Section], name: str, dtype: type) -> Array:
    """One field of all these trees, end to end."""
    text = " ".join(section[name] for section in sections).strip()
    if not text:
        return np.empty(0, dtype)
    return np.fromstring(text, dtype, sep=" ")


def _forest(sections: list[Section], splits: _Splits, n_margins: int) -> Forest:
    """In each tree, splits come first and leaves after them."""
    n_splits = np.array([section["leaf_value"].count(" ") for section in sections])
    if n_splits.sum() != len(splits.decision):
        raise unknown_layout("a tree's leaves do not match its splits")
    is_split = np.tile([True, False], len(sections))
    is_split = is_split.repeat(np.column_stack([n_splits, n_splits + 1]).ravel())

    def by_node(at_splits: Array, at_leaves: Array | int = -1) -> Array:
        nodes = np.empty(len(is_split), at_splits.dtype)
        nodes[is_split] = at_splits
        nodes[~is_split] = at_leaves
        return nodes

    thresholds = _numbers(sections, "threshold", float)
    by_set = (splits.decision & _CATEGORICAL) > 0
    missing_left = by_node(_missing_left(splits.decision, thresholds) & ~by_set, 0)
    # A value at this threshold is itself read as zero, and so goes right.
    thresholds[thresholds == -NEAR_ZERO] = np.nextafter(-NEAR_ZERO, -1)
    thresholds = by_node(thresholds)
    by_set = by_node(by_set, 0)
    left = by_node(_children(sections, "left_child", n_splits))
    right = by_node(_children(sections, "right_child", n_splits))
    column = by_node(splits.column)
    leaf_values = _numbers(sections, "leaf_value", float)
    values = by_node(np.zeros(len(splits.column)), leaf_values)

    # A tree without splits records no count.
    counted = [
        section if size else {"leaf_count": "1"}
        for section, size in zip(sections, n_splits, strict=True)
    ]
    leaf_counts = _numbers(counted, "leaf_count", int)
    cover = by_node(_numbers(sections, "internal_count", int), leaf_counts)

    sizes = 2 * n_splits + 1
    sets = {}
    if by_set.any():
        ends = sizes.cumsum()[:-1]
        parts = np.split(by_set, ends), np.split(thresholds, ends)
        by_tree = map(_sets, sections, *parts, strict=False)
        sets = among_all(list(by_tree), sizes)
    nodes = Tree(
        left=left,
        right=right,
        column=column,
        threshold=thresholds,
        missing_left=missing_left,
        cover=cover,
        values=values[:, None],
        sets=sets,
    )
    return Forest(nodes, sizes, first_margins=np.arange(len(sections)) % n_margins)


def _children(sections: list[Section], name: str, n_splits: Array) -> Array:
    """LightGBM numbers its leaves apart, and writes leaf `k` as `~k`."""
    children = _numbers(sections, name, int)
    return np.where(children < 0, n_splits.repeat(n_splits) + ~children, children)


def _missing_left(decisions: Array, thresholds: Array) -> Array:
    """Where nothing was missing in training, NaN is read as zero."""
    read_as_zero = (decisions >> _MISSING_SHIFT) == _NOTHING_IS_MISSING
    default_left = (decisions & _DEFAULT_LEFT) > 0
    return np.where(read_as_zero, thresholds >= 0, default_left)


def _sets(section: Section, by_set: Array, thresholds: Array) -> dict[int, Array]:
    """The threshold of a split on categories is the number of its bitset."""
    if not by_set.any():
        return {}
    starts = _numbers([section], "cat_boundaries", int)
    words = _numbers([section], "cat_threshold", np.uint32)
    sets = {}
    for node in np.flatnonzero(by_set).tolist():
        number = int(thresholds[node])
        sets[node] = unpack_set(words[starts[number] : starts[number + 1]])
    return sets


def _zero_is_missing(splits: _Splits) -> set[int]:
    """The columns in which it takes zero as missing."""
    columns, decisions = splits
    missing = decisions >> _MISSING_SHIFT
    is_numeric = (decisions & _CATEGORICAL) == 0
    by_zero = columns[(missing == _ZERO_IS_MISSING) & is_numeric]
    # Splits that take nothing as missing read NaN as zero, so they may be mixed in.
    by_nan = columns[missing >= _NAN_IS_MISSING]
    if np.isin(by_zero, by_nan).any():
        raise Unreadable("only some of its trees take zero as missing")
    return set(by_zero.tolist())
