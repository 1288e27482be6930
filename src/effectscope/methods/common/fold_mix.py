"""Giving every subgroup the same mix of cross-validation's models.

Subgroups fall unevenly into folds, above all within a bin, and the folds' models
differ. That alone would set the subgroups' curves apart. So each row's effect is taken
relative to its own model's mean over all the rows, and the pooled mean is put back.
The pooled curve stays as it is, and additive models show no difference.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from effectscope.data import Table
from effectscope.data.subgroups import Subgroups
from effectscope.engines import Engine
from effectscope.engines.folds import OutOfFoldEngine, by_fold
from effectscope.execution.study import Study, Task
from effectscope.methods.common.subgroups import sums_by
from effectscope.stats.sums import added, means
from effectscope.support.typing import Array


class Weighed(NamedTuple):
    """One curve's weighted sums, and the weight behind each."""

    sums: Array
    weights: Array


class _FoldSums[Sums](NamedTuple):
    """By fold: its model's sums over all rows, and over each subgroup's tested rows."""

    everywhere: dict[int, Sums]
    tested: dict[int, dict[int, Sums]]


type _Reader[Sums] = Callable[[Sums], list[Weighed]]


def due_to_folds[Sums](
    study: Study, by: Subgroups, task: Task[Sums], read: _Reader[Sums], width: int = 1
) -> dict[tuple[int, int], Array | float]:
    """By subgroup and curve, the part of its sums that its mix of models accounts for.

    `read` takes each curve from the task's sums. Without folds, every part is zero.
    """
    parts: dict[tuple[int, int], Array | float] = defaultdict(float)
    if not isinstance(study.engine, OutOfFoldEngine):
        return parts

    totals = study.total(partial(_fold_sums, by, task), width)
    by_subgroup = added(totals.tested.values())
    pooled = read(added(by_subgroup.values()))
    for fold, tested in totals.tested.items():
        model_means = [means(*own) for own in read(totals.everywhere[fold])]
        of_fold = read(added(tested.values()))
        for code, sums in by_subgroup.items():
            own = read(tested[code]) if code in tested else None
            for place, of_subgroup in enumerate(read(sums)):
                share = means(of_fold[place].weights, pooled[place].weights)
                held = 0 if own is None else own[place].weights
                surplus = held - share * of_subgroup.weights
                parts[code, place] += surplus * model_means[place]
    return parts


def _fold_sums[Sums](
    by: Subgroups, task: Task[Sums], engine: Engine, block: Table
) -> _FoldSums[Sums]:
    assert isinstance(engine, OutOfFoldEngine)
    plain = replace(block, folds=None)
    everywhere = {fold: task(own, plain) for fold, own in enumerate(engine.members)}
    tested = {}
    for own in by_fold(block, len(engine.members)):
        tested[own.fold] = sums_by(by, task, engine.members[own.fold], own.weighted)
    return _FoldSums(everywhere, tested)
