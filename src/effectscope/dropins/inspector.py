"""A model and its rows, read from scikit-learn's arguments."""

import numpy as np

from effectscope.data import Feature, Lookup
from effectscope.data.arguments import listed
from effectscope.data.names import place_of
from effectscope.data.reading import labels_of
from effectscope.dropins.errors import check_choice, reading_arguments
from effectscope.explainer import Explainer
from effectscope.support.checks import is_whole_number
from effectscope.support.typing import (
    ArrayLike,
    FeatureKey,
    FeatureKeys,
    Scale,
    UserTable,
)

# For each `response_method`.
_SCALES: dict[str, Scale | None] = {
    "auto": None,
    "predict_proba": "response",
    "decision_function": "link",
}


class Inspector:
    """A model and its rows, with features known by their place in the user's table.

    Attributes
    ----------
    study : Study
        The model on the scale of `response_method`.
    names : list of str
        Each column's name: from `feature_names`, or else the table's own label.
    """

    @reading_arguments()
    def __init__(
        self,
        estimator: object,
        X: UserTable,
        *,
        weights: ArrayLike,
        names: ArrayLike,
        response_method: str,
        method: str,
        n_jobs: int = -1,
        progress: bool | None = None,
    ) -> None:
        check_choice("method", method, ("auto", "recursion", "brute"))
        check_choice("response_method", response_method, tuple(_SCALES))
        explainer = Explainer(
            estimator,
            X,
            scale=_SCALES[response_method],
            weights=weights,
            n_jobs=n_jobs,
            progress=progress,
        )
        self.study = explainer._study()
        is_classifier = self.study.provenance.output_kind == "class"
        if response_method != "auto" and not is_classifier:
            raise ValueError(
                "response_method is for classifiers. For this model leave it at 'auto'."
            )

        self._labels = [str(label) for label in labels_of(X)]
        self.names = self._labels
        if names is not None:
            self.names = [str(name) for name in names]
        n_columns = len(self._labels)
        if len(self.names) != n_columns or len(set(self.names)) != n_columns:
            raise ValueError(
                f"feature_names must be {n_columns} different names, one for each "
                "column."
            )

    @reading_arguments()
    def places(self, keys: FeatureKeys) -> list[int]:
        """Places in the user's table, from names, positions or a mask."""
        keys = listed(keys)
        is_mask = keys and all(isinstance(key, bool | np.bool_) for key in keys)
        if not is_mask:
            return [self._place(key) for key in keys]
        if len(keys) != len(self.names):
            raise ValueError(
                f"A mask needs an entry for each of the {len(self.names)} columns, "
                f"not {len(keys)}."
            )
        return np.flatnonzero(keys).tolist()

    def feature(self, place: int) -> Feature:
        lookup = Lookup(self.study.table, list(self._labels))
        return lookup.feature(self._labels[place])

    def _place(self, key: FeatureKey) -> int:
        if is_whole_number(key) and int(key) < 0:
            last = len(self.names) - 1
            raise ValueError(f"Positions run from 0 to {last}, not {key}.")
        if key in self._labels and key not in self.names:
            return place_of(key, self._labels)
        return place_of(key, self.names)
