"""What was observed in each bin, for a model of a quantile or an expectile."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from effectscope.data import Table
from effectscope.execution.study import Study
from effectscope.methods.common.gathering import GatheredRows
from effectscope.methods.common.targets import Targets, get_estimand, targets_of
from effectscope.models.estimands import Estimand
from effectscope.stats.asymmetric import compute_quantile_interval, find_minimizer
from effectscope.stats.bootstrap import Bootstrap
from effectscope.stats.observed import Observed
from effectscope.support.typing import Array


@dataclass(frozen=True)
class QuantileObserver:
    """Gives each cell's mean prediction plus that quantile of its residuals.

    The quantile of `y` itself would include the spread that other features cause within
    the cell, and so differ from the predictions of a perfect model. The interval needs
    independent rows that count once each, so groups or weights leave none.
    """

    targets: Targets
    estimand: Estimand
    confidence: float | None

    @classmethod
    def from_study(cls, study: Study, bands: Bootstrap | None) -> Self | None:
        """Return `None` unless the outputs are such statistics, of rows in memory."""
        table = study.table
        estimand = get_estimand(study)
        if not estimand.levels or study.provenance.unit_kind != "prediction":
            return None
        if table.y is None or study.partitions is not None:
            return None
        is_independent = table.groups is None and table.weights is None
        confidence = None
        if is_independent and estimand.kind == "quantile":
            confidence = (bands or Bootstrap()).level
        return cls(targets_of(study), estimand, confidence)

    def read(self, block: Table, outputs: Array) -> Array:
        """Return rows by outputs by (weight, prediction, y)."""
        weights = np.broadcast_to(block.resamples[:, :1], outputs.shape)
        return np.stack([weights, outputs, self.targets(block.y)], axis=-1)

    def sums(self, cells: Array, size: int, rows: Array) -> GatheredRows:
        return GatheredRows(size, (cells,), (rows,))

    def finish(self, gathered: GatheredRows) -> Observed:
        levels = self.estimand.levels
        estimates = np.full((3, gathered.cell_count, len(levels)), np.nan)
        for cell, rows in enumerate(gathered.split_by_cell()):
            for output, level in enumerate(levels):
                if rows[:, output, 0].any():
                    estimates[:, cell, output] = self._estimate(rows[:, output], level)
        return Observed(*estimates)

    def _estimate(self, rows: Array, level: float) -> Array:
        weights, predictions, y = rows.T
        residuals = y - predictions
        shift = find_minimizer(residuals, weights, level, self.estimand.kind)
        interval = (np.nan, np.nan)
        if self.confidence is not None:
            interval = compute_quantile_interval(residuals, level, self.confidence)
        return np.average(predictions, weights=weights) + np.array([shift, *interval])
