"""Which rows a sample holds. With one seed, a larger one holds all of a smaller."""

import numpy as np

from effectscope.support.streams import stream
from effectscope.support.typing import Array

_FIRST_ROUND = 1024  # rows: enough for a small sample, and quick to draw


def sample_positions(n_rows: int, size: int, seed: int) -> Array:
    """The first `size` rows of a random order, sorted.

    The order is drawn in rounds that double it, so the work grows with the sample and
    not with the table.
    """
    if size >= n_rows:
        return np.arange(n_rows)
    rng = stream(seed, "sample")
    order = np.empty(0, np.intp)
    while len(order) < size:
        n_free = n_rows - len(order)
        count = min(max(_FIRST_ROUND, len(order)), n_free)
        among_free = rng.choice(n_free, count, replace=False)
        # A free row's position is its place among them, plus the taken rows before it.
        free_before_taken = np.sort(order) - np.arange(len(order))
        taken_before = free_before_taken.searchsorted(among_free, side="right")
        order = np.append(order, among_free + taken_before)
    return np.sort(order[:size])
