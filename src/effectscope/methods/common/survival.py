"""Setting a survival model's outputs beside times that may be censored."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri

from effectscope.data import Table
from effectscope.execution.study import Study
from effectscope.methods.common.gathering import GatheredRows
from effectscope.models.model import Survival
from effectscope.stats.bootstrap import Bootstrap
from effectscope.stats.observed import Observed
from effectscope.stats.survival import Events, concordance, kaplan_meier
from effectscope.support.typing import Array


def get_comparable_events(study: Study) -> Events:
    """Hazard ratios rank rows only within a stratum; risks by a time rank them all."""
    assert study.survival is not None
    events = study.events()
    return events if study.survival.times else events.separate_strata()


def c_index(study: Study, events: Events, outputs: Array) -> float:
    """Harrell's C-index of outputs for the study's table. Of several, the mean.

    `events` come from `get_comparable_events`.
    """
    assert study.survival is not None
    risks = study.survival.score.sign * outputs
    weights = study.table.weights
    return float(np.mean([concordance(events, own, weights) for own in risks.T]))


@dataclass(frozen=True)
class RiskObserver:
    """Gives each cell's Kaplan-Meier risk by each time.

    The interval is Greenwood's, on the scale of the log cumulative hazard. That takes
    rows to be independent and to count once each, so groups or weights leave none.
    """

    survival: Survival
    times: Array
    level: float | None

    @classmethod
    def of(cls, study: Study, bands: Bootstrap | None) -> Self | None:
        """`None` unless the outputs are risks by some times, of rows in memory."""
        table = study.table
        survival = study.survival
        if survival is None or study.provenance.unit_kind != "probability":
            return None
        if table.y is None or study.partitions is not None:
            return None
        survival = replace(survival, read_strata=None)  # a risk needs no strata
        survival.read_events(table)  # refuses an unsuitable `y` before long work
        times = np.array(study.provenance.outputs, dtype=float)
        level = (bands or Bootstrap()).level
        independent = table.groups is None and table.weights is None
        return cls(survival, times, level if independent else None)

    def read(self, block: Table, outputs: Array) -> Array:
        """Return rows by (weight, time, event, entry)."""
        events = self.survival.read_events(block)
        entry = np.full(len(block), -np.inf) if events.entry is None else events.entry
        weights = block.resamples[:, 0]
        return np.column_stack([weights, events.time, events.event, entry])

    def sums(self, cells: Array, size: int, rows: Array) -> GatheredRows:
        return GatheredRows(size, (cells,), (rows,))

    def finish(self, gathered: GatheredRows) -> Observed:
        by_cell = []
        for rows in gathered.split_by_cell():
            weights, time, event, entry = rows.T
            events = Events(time, event > 0, entry)
            by_cell.append(kaplan_meier(events, weights, self.times))
        risk = np.array([own.risk for own in by_cell])
        error = np.sqrt([own.variance for own in by_cell])
        reach = np.nan if self.level is None else ndtri((1 + self.level) / 2)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            hazard = -np.log1p(-risk)
            factor = np.exp(reach * error / hazard)
            lower = -np.expm1(-hazard / factor)
            upper = -np.expm1(-hazard * factor)
        return Observed(risk, lower, upper)
