"""The predict engine, with the SHAP values that the model's own library gives."""

from dataclasses import dataclass

import numpy as np

from effectscope.data import Table
from effectscope.engines.base import ShapleyRequest, ShapleyValues
from effectscope.engines.mapped import OutputTransform
from effectscope.engines.predict import PredictEngine

# Each call prepares every tree anew, so a block is as large as memory allows.
_SHAP_ROWS = 2**20
_CHECKED_ROWS = 256  # of a block: so few that a prediction costs only its overhead


@dataclass(frozen=True)
class OwnShapEngine(PredictEngine):
    """The margins of a model that has `own_shap`."""

    @property
    def additive(self) -> bool:
        return True

    def shapley_rows(self, request: ShapleyRequest) -> int | None:
        # The value of several columns together is not the sum of their own values.
        one_column_each = len(set(request.players)) == len(request.players)
        if request.background is None and one_column_each and not request.pairs:
            return _SHAP_ROWS
        return None

    def shapley(self, block: Table, request: ShapleyRequest) -> ShapleyValues:
        assert self.model.own_shap is not None
        of_all_margins = self.model.own_shap(block.native())
        chosen = OutputTransform.of(of_all_margins.shape[-1], None, self.selection)
        terms = of_all_margins
        if not np.array_equal(chosen.margins, range(terms.shape[-1])):
            terms = terms[..., chosen.margins]
        if chosen.sign < 0:
            terms = -terms

        margins = self.predict(block.take(slice(_CHECKED_ROWS)))
        checked = terms[:_CHECKED_ROWS]
        limit = self.tolerance * np.abs(checked).sum(axis=1).max()
        if not np.allclose(checked.sum(axis=1), margins, rtol=0, atol=limit):
            raise ValueError(
                "The SHAP values that this model's library gives do not sum to its "
                "margin. Pass `background` to get them from its predictions."
            )
        values = np.zeros((len(block), request.count, self.outputs), order="F")
        values[:, request.players] = terms[:, :-1]
        return ShapleyValues(terms[0, -1], values)
