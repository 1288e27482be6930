"""What was observed in each bin: the mean of `y`, and its confidence interval."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from effectscope.data import Table
from effectscope.execution.study import Study
from effectscope.methods.common.targets import (
    Targets,
    get_estimand,
    has_trials,
    targets_of,
)
from effectscope.models.estimands import COUNT
from effectscope.stats.bootstrap import Bootstrap
from effectscope.stats.observed import (
    Measure,
    Observations,
    Observed,
    ObservedSums,
    observed,
    observed_sums,
)
from effectscope.support.typing import Array


@dataclass(frozen=True)
class Observer:
    """Reads a block's `y` in the model's terms, and finishes the sums of it."""

    targets: Targets
    centre: Array
    measure: Measure
    level: float
    has_trials: bool

    @classmethod
    def of(cls, study: Study, bands: Bootstrap | None) -> Self | None:
        """`None` unless there is a `y` whose mean is on the scale of the outputs."""
        same_scale = study.provenance.unit_kind in ("prediction", "probability")
        if study.table.y is None or study.survival is not None or not same_scale:
            return None
        if get_estimand(study).levels:
            return None
        targets = targets_of(study)
        y = _per_exposure(targets, study.table)
        centre = np.average(y, axis=0, weights=study.table.weights)
        level = (bands or Bootstrap()).level
        return cls(targets, centre, _measure(study, y), level, has_trials(study))

    def read(self, block: Table, outputs: Array) -> Observations:
        exposure = block.exposure
        if self.has_trials:
            exposure = np.asarray(block.y, dtype=float).sum(axis=1).clip(1)
        return Observations(
            y=_per_exposure(self.targets, block),
            centre=self.centre,
            weights=block.resamples[:, 0],
            exposure=exposure,
            groups=block.groups,
            n_groups=0 if block.group_labels is None else len(block.group_labels),
        )

    def sums(self, cells: Array, size: int, rows: Observations) -> ObservedSums:
        return observed_sums(cells, size, rows)

    def finish(self, sums: ObservedSums) -> Observed:
        return observed(sums, self.centre, self.measure, self.level)


def _per_exposure(targets: Targets, table: Table) -> Array:
    y = targets(table.y)
    if table.exposure is None:
        return y
    return y / table.exposure[:, None]


def _measure(study: Study, y: Array) -> Measure:
    if study.table.exposure is not None and y.min() >= 0:
        return "rate"
    # With weights in place of an exposure, `y` is a rate of unknown precision.
    if get_estimand(study) == COUNT and y.min() >= 0 and (y % 1 == 0).all():
        return "rate"
    return "share" if has_trials(study) or np.isin(y, (0, 1)).all() else "number"
