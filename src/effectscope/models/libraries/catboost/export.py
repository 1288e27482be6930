"""CatBoost's JSON export, and the hashes by which it knows the labels of categories."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from effectscope.data.features import Levels
from effectscope.data.labels import places_in
from effectscope.models.inspection import Estimator
from effectscope.models.model import Label
from effectscope.support.typing import Array

type Json = dict[str, Any]


def export(estimator: Estimator, pool: object = None) -> Json:
    """The model as JSON. With a `Pool` of rows, that has their labels' hashes too."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        estimator.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


class LabelHashes:
    """The hashes of labels, each asked of CatBoost when it is first needed."""

    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        self._known: dict[str, int] = {}

    def codes(self, hashes: list[int], column: Levels) -> Array:
        """The place of each level among the `hashes` that the model splits on."""
        labels = [_as_text(level) for level in column.levels]
        new = [label for label in labels if label not in self._known]
        if new:
            self._known.update(self._look_up(new))
        own = [self._known.get(label) for label in labels]
        return places_in(hashes, [*own, None])

    def _look_up(self, labels: list[str]) -> dict[str, int]:
        names = self._estimator.feature_names_
        categories = self._estimator.get_cat_feature_indices()
        rows = []
        for label in labels:
            rows.append([label if j in categories else 0.0 for j in range(len(names))])
        catboost = sys.modules["catboost"]
        pool = catboost.Pool(rows, cat_features=categories, feature_names=names)

        features = export(self._estimator, pool)["features_info"]
        hashes = {}
        for entry in features["cat_features_hash"]:
            hashes[entry["value"]] = _as_signed(entry["hash"])
        return hashes


def _as_text(level: Label) -> str:
    if isinstance(level, bool):
        level = int(level)
    return str(level)


def _as_signed(unsigned: int) -> int:
    """The same 32 bits: a label's hash is exported unsigned, but a split's signed."""
    return (unsigned + 2**31) % 2**32 - 2**31
