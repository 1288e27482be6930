"""Path-dependent SHAP values (Lundberg et al. 2020), by quadrature.

Let each feature be known with probability t. The tree's expected value is then that of
a soft tree, in which a split sends a row right with probability

    p = r + d t / F,    F = t + (1 - t) w.

- r is the right child's share of the cover.
- w is the product of the shares taken at earlier splits on the same feature.
- d is the row's deviation from the share: 1 - r if it goes right, -r if it goes left,
  and 0 if it failed one of those earlier splits.

A Shapley value is the integral over t of the derivative in that feature's t, to which a
split adds

    d w / F^2 * (probability of reaching it) * (right child's value - left child's).

The total is a polynomial of degree below the number of distinct features on a path, so
Gauss-Legendre with half as many points is exact. Interactions are the same integral of
the mixed second derivative.

Example, on the tree in this package's docstring, for row 2, which goes right twice. Two
features need one point, t = 1/2. Each split has r = d = 1/2, w = F = 1 and p = 3/4::

    split   reached   children     its value   adds to its feature
      b       3/4     20 and 40       35       1/2 * 3/4 * 20 =  7.5
      a        1      10 and 35                1/2 *  1  * 25 = 12.5

With the expected value of 20, these sum to the row's 40.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from effectscope.engines.trees.kernels.compiling import helper, kernel
from effectscope.engines.trees.kernels.lanes import (
    WIDTH,
    choose,
    load,
    spread,
    store,
    zeros,
)
from effectscope.engines.trees.kernels.routing import ALL, going_left, is_leaf
from effectscope.models.trees.ensemble import Ensemble, Nodes
from effectscope.support.typing import Array

# A tree's tour visits each split twice: on the way down, and on the way back up. The
# nodes along the current path, and their siblings, keep their numbers in slots. The
# root has slot 0, and a split's children have slot 2 * level + 2 and the next.
_STEP = np.dtype(
    [
        ("node", np.uint32),
        ("player", np.uint32),
        ("level", np.uint32),
        ("slot", np.uint32),
        ("earlier", np.uint32),  # the slot taken at the player's last split, or 0
        ("split", np.uint32),  # its number among the tree's splits
        ("down", bool),
        ("left_leaf", bool),
        ("right_leaf", bool),
        ("share", float),  # r
    ],
    align=True,
)

# The factors that each split has at each point.
_PULL = 0  # t / F
_WEIGHTED_SLOPE = 1  # w / F^2, times the point's weight
_SLOPE = 2  # w / F^2
_EARLIER_SHARE = 3  # w, kept at the first point only
_N_FACTORS = 4

_TINY = 1e-300  # keeps a probability of 0 from dividing


class PathValues(NamedTuple):
    expected: Array  # the expected margins, less the base
    values: Array  # margins by players by rows
    pairs: Array  # margins by upper split's player by lower split's by rows, or empty


class _Work(NamedTuple):
    tour: Array
    path: Array  # by level: the steps down to the current split
    player_share: Array  # by slot: w, for a later split on the last split's player
    n_players: Array  # by slot: the distinct players so far
    cover_share: Array  # by slot: the probability of reaching it with nothing known
    factors: Array  # by split and point
    passing: Array  # by slot: the rows that pass all splits on the last split's player
    deviation: Array  # by level: d
    # By slot and point: the probability of reaching it, and once the tour has left it,
    # the soft tree's value from there. One array for both stays in the nearest cache.
    soft: Array
    log_slope: Array  # by slot and point: the derivative of the last step's log p
    term: Array  # by point: what the current split adds


def path_values(
    ensemble: Ensemble, ranks: Array, players: Array, n_players: int, pairs: bool
) -> PathValues:
    """The SHAP values of padded rows. `players` has one for each column in use."""
    n_margins = len(ensemble.base)
    n_rows = ranks.shape[1]
    n_words = n_rows // WIDTH
    n_paired = n_players if pairs else 0
    players_on_a_path = min(ensemble.depth, n_players)
    n_points = max(1, (players_on_a_path + 1) // 2)
    # Where the library itself sums in float32, twice the lanes lose nothing that it
    # has. Pairs divide by probabilities, which may be too small for that.
    dtype = np.float32 if ensemble.sums_in_float32 and not pairs else float

    # All that one word of rows receives lies together, so that it stays in the cache.
    sums = PathValues(
        expected=np.zeros(n_margins),
        values=zeros(n_margins, n_words, n_players * WIDTH, dtype=dtype),
        pairs=zeros(n_margins, n_words, n_paired, n_players * WIDTH, dtype=dtype),
    )
    work = _allocate(ensemble, n_points, dtype)
    # numba compiles the kernel apart for `None`, which makes it a third faster.
    joint = sums.pairs if pairs else None
    nodes = ensemble.nodes
    rules = _rules(n_points)
    _add_values(nodes, ranks, players, rules, work, sums.expected, sums.values, joint)

    by_word = sums.values.reshape(n_margins, n_words, n_players, WIDTH)
    by_word = by_word.astype(float, copy=False)
    values = by_word.transpose(0, 2, 1, 3).reshape(n_margins, n_players, n_rows)
    pairs_by_word = sums.pairs.reshape(n_margins, n_words, n_paired, n_players, WIDTH)
    words_last = pairs_by_word.transpose(0, 2, 3, 1, 4)
    by_pair = words_last.reshape(n_margins, n_paired, n_players, n_rows)
    return PathValues(sums.expected, values, by_pair)


def _allocate(ensemble: Ensemble, n_points: int, dtype: DTypeLike) -> _Work:
    levels = ensemble.depth + 1
    slots = 2 * levels + 2
    splits = ensemble.most_nodes // 2
    work = _Work(
        tour=np.empty(2 * splits + 1, _STEP),
        path=np.empty(levels, np.intp),
        player_share=np.ones(slots),
        n_players=np.zeros(slots, np.intp),
        cover_share=np.ones(slots),
        factors=np.empty((splits + 1, n_points, _N_FACTORS), dtype),
        passing=np.full(slots, ALL),
        deviation=zeros(levels * WIDTH, dtype=dtype),
        soft=zeros(slots, n_points * WIDTH, dtype=dtype),
        log_slope=zeros(slots, n_points * WIDTH, dtype=dtype),
        term=zeros(n_points * WIDTH, dtype=dtype),
    )
    work.soft[0] = 1  # every row reaches the root
    return work


@cache
def _rules(most: int) -> Array:
    """Gauss-Legendre points and weights on [0, 1], for each number of points."""
    rules = np.zeros((most + 1, 2, most))
    for size in range(1, most + 1):
        points, weights = np.polynomial.legendre.leggauss(size)
        rules[size, 0, :size] = (points + 1) / 2
        rules[size, 1, :size] = weights / 2
    return rules


@kernel
def _add_values(
    nodes: Nodes,
    ranks: Array,
    players: Array,
    rules: Array,
    work: _Work,
    expected: Array,
    values: Array,
    joint: Array | None,
) -> None:
    for tree in range(len(nodes.roots)):
        n_steps, n_points = _plan_tour(nodes, tree, players, work, expected)
        _fill_factors(rules[n_points], n_points, n_steps, work)
        for place in range(len(nodes.values)):
            margin = nodes.first_margin[tree] + place
            for word in range(values.shape[1]):
                for k in range(n_steps):
                    step = work.tour[k]
                    if step.down:
                        work.path[step.level] = k
                        _go_down(nodes, step, ranks, word, n_points, work, joint)
                    else:
                        leaves = nodes.values[place]
                        singles = values[margin, word]
                        _go_up(nodes, step, leaves, n_points, work, singles, joint)
                        if joint is not None:
                            _credit_pairs(step, n_points, work, joint[margin, word])


@helper
def _plan_tour(
    nodes: Nodes, tree: int, players: Array, work: _Work, expected: Array
) -> tuple[int, int]:
    """Write the tree's tour, and add its expected value.

    Returns the number of steps, and the number of points that the tree needs.
    """
    node = int(nodes.roots[tree])
    slot = 0
    level = 0
    n_steps = 0
    n_splits = 0
    most_players = 1
    while True:
        if not is_leaf(nodes, node):
            step = work.tour[n_steps]
            step.player = players[nodes.column[node]]
            step.node = node
            step.level = level
            step.slot = slot
            step.down = True
            step.split = n_splits
            work.path[level] = n_steps
            _describe_split(nodes, step, work)

            # Go on to the left child.
            slot = 2 * level + 2
            most_players = max(most_players, work.n_players[slot])
            node = int(nodes.children[node, 0])
            level += 1
            n_steps += 1
            n_splits += 1
            continue

        for place in range(len(nodes.values)):
            margin = nodes.first_margin[tree] + place
            expected[margin] += work.cover_share[slot] * nodes.values[place, node]

        # A right child has an odd slot. Once it is done, so is its parent.
        while slot % 2:
            level -= 1
            work.tour[n_steps] = work.tour[work.path[level]]
            work.tour[n_steps].down = False
            slot = int(work.tour[n_steps].slot)
            n_steps += 1
        if level == 0:
            return n_steps, (most_players + 1) // 2

        # Go across to the right sibling.
        parent = work.tour[work.path[level - 1]].node
        node = int(nodes.children[parent, 1])
        slot += 1


@helper
def _describe_split(nodes: Nodes, step: np.record, work: _Work) -> None:
    """Fill in the rest of a new step, and its children's slots."""
    left = nodes.children[step.node, 0]
    right = nodes.children[step.node, 1]
    cover = nodes.cover[left] + nodes.cover[right]
    step.share = nodes.cover[right] / cover if cover > 0 else 0.5
    step.left_leaf = is_leaf(nodes, left)
    step.right_leaf = is_leaf(nodes, right)

    step.earlier = 0
    for level in range(step.level):
        if work.tour[work.path[level]].player == step.player:
            step.earlier = work.tour[work.path[level + 1]].slot
    work.factors[step.split, 0, _EARLIER_SHARE] = work.player_share[step.earlier]

    for side in range(2):
        child = 2 * step.level + 2 + side
        share = step.share if side else 1 - step.share
        work.player_share[child] = work.player_share[step.earlier] * share
        work.cover_share[child] = work.cover_share[step.slot] * share
        is_new_player = step.earlier == 0
        work.n_players[child] = work.n_players[step.slot] + is_new_player


@helper
def _fill_factors(rule: Array, n_points: int, n_steps: int, work: _Work) -> None:
    """Work out the parts of the formulas that are the same for every row."""
    for split in range(n_steps // 2):
        factors = work.factors[split]
        for point in range(n_points):
            t = rule[0, point]
            w = factors[0, _EARLIER_SHARE]
            inverse = 1 / (t + (1 - t) * w)
            factors[point, _PULL] = t * inverse
            factors[point, _SLOPE] = w * inverse * inverse
            factors[point, _WEIGHTED_SLOPE] = rule[1, point] * factors[point, _SLOPE]


@helper
def _go_down(
    nodes: Nodes,
    step: np.record,
    ranks: Array,
    word: int,
    n_points: int,
    work: _Work,
    joint: Array | None,
) -> None:
    """Divide the probability of reaching a split between its children."""
    left = 2 * step.level + 2
    factors = work.factors[step.split]
    share = step.share

    going = going_left(nodes, step.node, ranks[nodes.column[step.node]], word, ALL)
    passing = work.passing[step.earlier]
    work.passing[left] = passing & going
    work.passing[left + 1] = passing & ~going
    if_left = spread(-share, work.deviation)
    deviation = choose(passing, choose(going, if_left, 1 - share), 0.0)
    store(work.deviation, step.level, deviation)
    left_is_leaf = step.left_leaf
    right_is_leaf = step.right_leaf
    if left_is_leaf and right_is_leaf:
        return  # only a split needs to know how likely it is to be reached

    own_reach = work.soft[step.slot]
    left_reach = work.soft[left]
    right_reach = work.soft[left + 1]
    for point in range(n_points):
        reach = load(own_reach, point)
        to_right = reach * (share + deviation * factors[point, _PULL])
        if not left_is_leaf:
            store(left_reach, point, reach - to_right)
        if not right_is_leaf:
            store(right_reach, point, to_right)
    if joint is not None:
        for point in range(n_points):
            p_right = share + deviation * factors[point, _PULL]
            slope = deviation * factors[point, _SLOPE]
            store(work.log_slope[left], point, slope / (p_right - 1.0 - _TINY))
            store(work.log_slope[left + 1], point, slope / (p_right + _TINY))


@helper
def _go_up(
    nodes: Nodes,
    step: np.record,
    leaves: Array,
    n_points: int,
    work: _Work,
    values: Array,
    joint: Array | None,
) -> None:
    """Find a split's value from its children's, and credit its player."""
    left_leaf = leaves[nodes.children[step.node, 0]]
    right_leaf = leaves[nodes.children[step.node, 1]]
    left_value = work.soft[2 * step.level + 2]
    right_value = work.soft[2 * step.level + 3]
    # Each case is compiled apart, as a leaf's one number saves work and registers.
    if step.left_leaf and step.right_leaf:
        _credit(step, left_leaf, right_leaf, n_points, work, values, joint)
    elif step.left_leaf:
        _credit(step, left_leaf, right_value, n_points, work, values, joint)
    elif step.right_leaf:
        _credit(step, left_value, right_leaf, n_points, work, values, joint)
    else:
        _credit(step, left_value, right_value, n_points, work, values, joint)


@helper
def _credit(
    step: np.record,
    left: Array | float,
    right: Array | float,
    n_points: int,
    work: _Work,
    values: Array,
    joint: Array | None,
) -> None:
    factors = work.factors[step.split]
    share = step.share
    reach = work.soft[step.slot]
    own_value = work.soft[max(step.slot, 1)]  # the root's goes to the one spare slot
    deviation = load(work.deviation, step.level)
    integral = spread(0.0, values)
    for point in range(n_points):
        on_left = load(left, point)
        gap = load(right, point) - on_left
        weighted_gap = gap * factors[point, _WEIGHTED_SLOPE]
        reached = load(reach, point)
        integral += reached * weighted_gap
        if joint is not None:
            store(work.term, point, reached * deviation * weighted_gap)
        p_right = share + deviation * factors[point, _PULL]
        store(own_value, point, on_left + p_right * gap)
    store(values, step.player, load(values, step.player) + deviation * integral)


@helper
def _credit_pairs(step: np.record, n_points: int, work: _Work, joint: Array) -> None:
    """Credit the split's term to its pair with each split above it."""
    slot = step.slot
    for level in range(int(step.level) - 1, -1, -1):
        above = work.tour[work.path[level]]
        credit = load(joint[above.player], step.player)
        for point in range(n_points):
            credit += load(work.term, point) * load(work.log_slope[slot], point)
        store(joint[above.player], step.player, credit)
        slot = above.slot
