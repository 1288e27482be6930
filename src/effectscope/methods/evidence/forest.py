"""Out-of-bag predictions by extremely randomized trees (Geurts et al. 2006)."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from effectscope.support.typing import Array

_MIN_LEAF_SIZE = 2
_ROWS_PER_ROOT_ROW = 30  # on which each tree is grown
_SPLIT_CANDIDATES = 10  # covariates tried at each node


class OutOfBagForest(NamedTuple):
    """Grows pairs of trees on random halves of the independent units.

    Attributes
    ----------
    inputs : ndarray of float32
        Rows by covariates, of which the trees do not use those in `excluded`.
    units : ndarray
        Each row's unit, numbered from 0.
    """

    inputs: Array
    excluded: Collection[int]
    units: Array
    rng: np.random.Generator

    def predict(self, targets: Array, pair_count: int) -> Array:
        """Return each row's sum over the trees that lack its unit, standardized."""
        from sklearn.tree import ExtraTreeRegressor

        spreads = targets.std(axis=0)
        targets = (targets - targets.mean(axis=0)) / np.where(spreads > 0, spreads, 1)
        targets = targets.round(6)  # so that rounding errors break no ties
        size = round(_ROWS_PER_ROOT_ROW * np.sqrt(len(targets)))
        tree = ExtraTreeRegressor(
            min_samples_leaf=_MIN_LEAF_SIZE,
            max_features=min(_SPLIT_CANDIDATES, self.inputs.shape[1]),
            random_state=np.random.RandomState(self.rng.bit_generator),
        )
        sums = np.zeros_like(targets)
        for _ in range(pair_count):
            in_first = (self.rng.permutation(self.units.max() + 1) % 2 == 0)[self.units]
            halves = np.flatnonzero(in_first), np.flatnonzero(~in_first)
            for training, others in (halves, halves[::-1]):
                rows = self.rng.choice(
                    training, min(size, len(training)), replace=False
                )
                sample = self.inputs[rows]
                sample[:, list(self.excluded)] = 0
                tree.fit(sample, targets[rows], check_input=False)
                values = tree.tree_.predict(self.inputs.take(others, axis=0))
                sums[others] += values.reshape(len(others), -1)
        return sums
