"""The four steps with `by`: each subgroup's sums, and a curve from each."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from effectscope.curves.axes import Axis
from effectscope.curves.building import CurveBuilder
from effectscope.curves.subgroups import Subgroup, narrowed
from effectscope.data import Table
from effectscope.data.subgroups import Subgroups
from effectscope.engines import Engine
from effectscope.execution.study import Study, Task
from effectscope.methods.common.axes import Axes
from effectscope.methods.common.bands import Estimate
from effectscope.results import Curve
from effectscope.stats.bootstrap import Bootstrap
from effectscope.support.typing import Array

type _Finish[T] = Callable[[CurveBuilder, Axis, Array, T], Curve]


def totals_by[Sums](
    study: Study, by: Subgroups, task: Task[Sums], width: int = 1
) -> list[Sums]:
    """As `Study.total`, for each subgroup.

    A row keeps its bootstrap draws, so the subgroups' replicates are paired.
    """
    totals = study.total(partial(sums_by, by, task), width)
    return [totals[code] for code in range(len(by))]


def curves_by[T](
    study: Study,
    by: Subgroups,
    axes: Axes,
    bands: Bootstrap | None,
    estimate: Estimate[list[T]],
    finish: _Finish[T],
) -> list[Curve]:
    """A curve for each feature and, within it, for each subgroup.

    The estimate is in that order too.
    """
    parts = [subgroup.rows_of(study.table) for subgroup in Subgroup.each_of(by)]
    found = zip(estimate.effects, estimate.support, strict=True)
    whole = CurveBuilder(study.provenance.rows, bands, study.table)
    curves = []
    for (axis,) in axes:
        for label, part in zip(by.labels, parts, strict=True):
            curve = finish(whole.of_part(part), narrowed(axis, part), *next(found))
            curves.append(replace(curve, group=label))
    return curves


def sums_by[Sums](
    by: Subgroups, task: Task[Sums], engine: Engine, block: Table
) -> dict[int, Sums]:
    """The task's sums for each subgroup that has rows in the block."""
    codes = by.codes(block)
    sums = {}
    for code in np.unique(codes[codes >= 0]).tolist():
        sums[code] = task(engine, block.take(np.flatnonzero(codes == code)))
    return sums
