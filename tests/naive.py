"""Slow, obvious twins of what the engines compute."""

from functools import cache
from itertools import combinations
from math import factorial

import numpy as np
import pandas as pd

from effectscope.data import read_table
from effectscope.models import adapt


def pdp(predict, X, column, grid):
    """The mean prediction of a pandas frame with the column overwritten."""
    means = []
    for value in grid:
        filled = pd.Series([value] * len(X), X.index, X[column].dtype)
        means.append(np.mean(predict(X.assign(**{column: filled})), axis=0))
    return np.array(means)


def shapley(worth, size):
    """Shapley's formula, as rows by players.

    `worth` maps a frozenset of players to its worth for each row.
    """
    worth = cache(worth)
    values = []
    for player in range(size):
        value = 0
        for known in _subsets(set(range(size)) - {player}):
            gain = worth(known | {player}) - worth(known)
            value = value + _share(len(known), size) * gain
        values.append(value)
    return np.stack(values, axis=1)


def shapley_interactions(worth, size):
    """Half of Shapley's interaction index, with the rest of each value on the diagonal.

    The answer is rows by players by players.
    """
    worth = cache(worth)
    values = shapley(worth, size)
    joint = np.zeros((len(values), size, *values.shape[1:]))
    for i, j in combinations(range(size), 2):
        for known in _subsets(set(range(size)) - {i, j}):
            gain_with_j = worth(known | {i, j}) - worth(known | {j})
            gain_without_j = worth(known | {i}) - worth(known)
            synergy = gain_with_j - gain_without_j
            joint[:, i, j] += _share(len(known), size - 1) * synergy / 2
        joint[:, j, i] = joint[:, i, j]
    joint[:, range(size), range(size)] = values - joint.sum(axis=2)
    return joint


def interventional_worth(predict, X, background):
    """A coalition's worth, where the other columns come from each background row."""
    own_rows = np.arange(len(X)).repeat(len(background))
    other_rows = np.tile(np.arange(len(background)), len(X))
    own = X.iloc[own_rows].reset_index(drop=True)
    others = background.iloc[other_rows].reset_index(drop=True)

    def worth(known):
        columns = {}
        for column, name in enumerate(X):
            columns[name] = own[name] if column in known else others[name]
        outputs = np.asarray(predict(pd.DataFrame(columns)), dtype=float)
        return outputs.reshape(len(X), len(background), *outputs.shape[1:]).mean(axis=1)

    return worth


def path_worth(estimator, X):
    """A coalition's worth, as rows by margins.

    At a split on any other column, both sides count by their cover.
    """
    model = adapt(estimator)
    ensemble = model.read_trees()
    table = read_table(X, model.expected)
    nodes = ensemble.nodes
    convert = ensemble.inputs.convert
    cells = {j: convert(table.columns[j], table.column(j)) for j in ensemble.used}

    def descend(node, known):
        left, right = nodes.children[node]
        if not left:
            return nodes.values[:, node]
        column = ensemble.used[nodes.column[node]]
        cover = nodes.cover[left] + nodes.cover[right]
        if column in known:
            going = [_goes_left(ensemble, node, float(cell)) for cell in cells[column]]
            share = np.array(going, float)[:, None]
        else:
            share = nodes.cover[left] / cover if cover else 0.5
        return share * descend(left, known) + (1 - share) * descend(right, known)

    def worth(known):
        margins = np.tile(ensemble.base, (len(table), 1))
        for root, first in zip(nodes.roots, nodes.first_margin, strict=True):
            margins[:, first : first + len(nodes.values)] += descend(root, known)
        return margins

    return worth


def _goes_left(ensemble, node, cell):
    nodes = ensemble.nodes
    if np.isnan(cell):
        return nodes.lowest[node] == 0
    if not nodes.set_start[node]:
        first_cut = ensemble.cuts.starts[nodes.column[node]]
        highest_rank = nodes.lowest[node] + nodes.span[node]
        return cell <= ensemble.cuts.values[first_cut + highest_rank - 1]
    parts = nodes.sets[nodes.set_start[node] :].astype("<u2").view(np.uint8)
    members = np.unpackbits(parts, count=nodes.span[node] + 1, bitorder="little")
    return members[int(cell)] if 0 <= cell < len(members) else members[-1]


def _subsets(players):
    return (
        frozenset(known)
        for size in range(len(players) + 1)
        for known in combinations(players, size)
    )


def _share(known, size):
    return factorial(known) * factorial(size - known - 1) / factorial(size)
