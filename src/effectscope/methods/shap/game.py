"""Interventional Shapley values of any model, from its predictions alone.

A coalition's worth is the mean output over the background, with the coalition's
features taken from the row. With two features, and worths of 10 for neither, 14 for a,
11 for b and 19 for both:

    a joins first or second:  ((14 - 10) + (19 - 11)) / 2 = 6
    b joins first or second:  ((11 - 10) + (19 - 14)) / 2 = 3

This file goes through every coalition. `estimating.py` is for when that costs too much.
"""

from dataclasses import dataclass
from math import comb
from typing import NamedTuple

import numpy as np

from effectscope.data import Change, Table
from effectscope.engines import Engine
from effectscope.support.typing import Array

MOST_ENUMERATED = 10  # features, which have 1,024 coalitions
# The most hybrid rows, and cells of them, that are built at once: 16 MB.
_BATCH_ROWS = 2**16
_BATCH_CELLS = 2**21


def batch_rows(n_features: int) -> int:
    """How many hybrid rows to build at once."""
    return min(_BATCH_CELLS // n_features, _BATCH_ROWS)


class ShapValues(NamedTuple):
    """The SHAP values of some rows. Every array has a last axis of outputs.

    Attributes:
        base: The output where no feature is known: one, or one for each row.
        values: Rows by features.
        interactions: Rows by features by features, if they were asked for.
        errors: The values' standard errors, if they are estimates.
    """

    base: Array
    values: Array
    interactions: Array | None = None
    errors: Array | None = None


@dataclass(frozen=True)
class Game:
    """A task that gives a block's SHAP values, exactly for its background.

    Attributes:
        background: The rows that stand in for an unknown feature.
        pairs: Whether to find interactions too.
    """

    background: Table
    pairs: bool = False

    @property
    def evaluations(self) -> int:
        """Of the model, for one row."""
        partly_known = 2 ** len(self.background.features) - 2
        return 1 + len(self.background) * partly_known

    def __call__(self, engine: Engine, block: Table) -> ShapValues:
        outputs = engine.predict(self.background)
        base = np.average(outputs, axis=0, weights=self.background.weights)
        size = len(block.features)
        # Coalitions by features: each coalition's number, in binary.
        known = (np.arange(2**size)[:, None] >> np.arange(size)) & 1 > 0

        # The empty and the full coalition need no hybrid rows.
        partly_known = np.broadcast_to(known[1:-1], (len(block), 2**size - 2, size))
        inner = self._worth(engine, block, partly_known)
        full = engine.predict(block)[:, None]
        empty = np.broadcast_to(base, full.shape)
        worth = np.hstack([empty, inner, full])

        values = np.einsum("cj,rck->rjk", _value_weights(known), worth)
        if not self.pairs:
            return ShapValues(base, values)
        interactions = np.einsum("cij,rck->rijk", _pair_weights(known), worth)
        diagonal = np.arange(size)
        interactions[:, diagonal, diagonal] = values - interactions.sum(axis=2)
        return ShapValues(base, values, interactions)

    def _worth(self, engine: Engine, block: Table, known: Array) -> Array:
        """Rows by coalitions by outputs. `known` is rows by coalitions by features."""
        n_rows, n_coalitions, size = known.shape
        weights = self.background.resamples[:, 0]
        shares = weights / weights.sum()
        step = max(1, batch_rows(size) // len(shares))

        worth = np.empty((n_rows * n_coalitions, engine.outputs))
        for first in range(0, len(worth), step):
            cases = np.arange(first, min(first + step, len(worth)))
            rows, coalitions = np.divmod(cases, n_coalitions)
            hybrids = self._hybrids(block, rows, known[rows, coalitions])
            outputs = engine.predict(hybrids).reshape(len(cases), len(shares), -1)
            worth[cases] = np.einsum("cbk,b->ck", outputs, shares)
        return worth.reshape(n_rows, n_coalitions, engine.outputs)

    def _hybrids(self, block: Table, rows: Array, known: Array) -> Table:
        """A copy of the background for each row, with that row's known features."""
        background = self.background
        change: Change = {}
        for column, player in enumerate(block.players()):
            own = block.column(column)[rows, None]
            mixed = np.where(known[:, [player]], own, background.column(column))
            change[column] = mixed.ravel()
        copies = np.tile(np.arange(len(background)), len(rows))
        return background.bare().take(copies).changed(change)


def _value_weights(known: Array) -> Array:
    """Coalitions by features: what each coalition's worth counts in each value."""
    size = known.shape[1]
    signs = np.where(known, 1, -1)
    others = known.sum(axis=1)[:, None] - known
    return signs * _shares(size - 1)[others]


def _pair_weights(known: Array) -> Array:
    """The same for each interaction. A pair's is split between its two orders."""
    size = known.shape[1]
    most_others = max(size - 2, 0)
    signs = np.where(known, 1, -1)
    pair_signs = signs[:, :, None] * signs[:, None, :]
    members = known.sum(axis=1)[:, None, None]
    others = members - known[:, :, None] - known[:, None, :]
    shares = _shares(most_others)[others.clip(0, most_others)]
    return pair_signs * shares * (1 - np.eye(size)) / 2


def _shares(others: int) -> Array:
    """Shapley's weight for a coalition of each size from this many other players."""
    coalitions = np.array([comb(others, size) for size in range(others + 1)])
    return 1 / ((others + 1) * coalitions)
