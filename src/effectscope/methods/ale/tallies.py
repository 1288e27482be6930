"""ALE's partial sums: one block's local effects, added up by cell."""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from effectscope.curves.axes import Axis
from effectscope.methods.ale.moves import LocalEffects
from effectscope.methods.common.bins import n_cells
from effectscope.stats.sums import tally
from effectscope.support.typing import Array


class Tallies(NamedTuple):
    """One panel's sums over the rows, each as resamples by cells by columns.

    Attributes:
        weights: The weight in each bin.
        sums: For each step, the weighted sum of local effects.
        squares: The same of their squares, for the sample alone. A pair has none.
        past: In each bin, the weighted sum of how far the rows lie across it. For a
            pair there are three: along the first axis, the second, and their product.
        past_half: The same with each row at its nearest point, for the sample alone.
    """

    weights: Array
    sums: Array
    squares: Array
    past: Array
    past_half: Array


def tallies_of(panel: Sequence[Axis], local: LocalEffects, resamples: Array) -> Tallies:
    shape = [n_cells(axis) for axis in panel]
    paired = len(panel) > 1
    sample = resamples[:, :1]

    def by_cell(cells: Array, weights: Array, values: Array | None = None) -> Array:
        sums = tally(cells, prod(shape), weights, values)
        return sums.reshape(len(sums), *shape, -1)

    outputs = local.effects.shape[-1]
    sums = np.zeros((resamples.shape[1], *shape, outputs))
    squares = np.zeros((0 if paired else 1, *shape, outputs))
    measured = product(*(move.steps for move in local.moves))
    for steps, effects in zip(measured, local.effects, strict=True):
        cells = _flat(steps, shape)
        sums += by_cell(cells, resamples, effects)
        if not paired:
            squares += by_cell(cells, sample, effects**2)

    bins = _flat([move.bins for move in local.moves], shape)
    weights = by_cell(bins, resamples)
    if not paired and panel[0].feature.categorical:  # each row lies on its own point
        past = np.zeros_like(weights)
        past_half = np.zeros_like(weights[:1])
    else:
        shares = [move.past for move in local.moves]
        rounded = [share > 0.5 for share in shares]
        past = by_cell(bins, resamples, _products(shares))
        past_half = by_cell(bins, sample, _products(rounded))
    return Tallies(weights, sums, squares, past, past_half)


def _products(shares: Sequence[Array]) -> Array:
    """Rows by columns: one axis's shares, or a pair's and their product."""
    if len(shares) == 1:
        return shares[0][:, None]
    first, second = shares
    return np.column_stack([first, second, first * second])


def _flat(cells: Sequence[Array], shape: list[int]) -> Array:
    """From each row's cell on each axis to its cell in the flattened panel."""
    if len(cells) == 1:
        return cells[0]
    first, second = cells
    return first * shape[1] + second
