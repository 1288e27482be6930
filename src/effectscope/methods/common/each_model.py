"""Each model's own curves, where there is a list of models or one for each fold.

They show whether the models agree. They are no interval: folds share most of their
training rows, so they agree more than models of new data would.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from effectscope.curves.building import CurveBuilder
from effectscope.data import Table
from effectscope.engines import Engine
from effectscope.engines.folds import by_fold
from effectscope.engines.sums import GroupEngine, SumAndMembersEngine, SumEngine
from effectscope.execution.study import Study, Task
from effectscope.methods.common.axes import Axes
from effectscope.results import Curve, Surface
from effectscope.stats.sums import added, each_array
from effectscope.support.typing import Array

# From curves' axes, a study of each model and its sums, to each model's effects.
type OfEach[Sums] = Callable[[Axes, list[Study], list[list[Sums]]], list[list[Array]]]

# By a model's number, each panel's sums for the sample alone.
type ByModel[Sums] = dict[int, list[Sums]]

_MOST_MODELS = 100  # more lines than this cannot be told apart

# Side by side, each model is tallied for every replicate, which takes memory.
_MOST_RESAMPLED_MODELS = 10


class Totals[Sums](NamedTuple):
    """Each panel's sums for all the models, and any one's that came with them."""

    whole: list[Sums]
    by_model: ByModel[Sums]


@dataclass(frozen=True)
class Summing[Sums]:
    """How a method sums over rows.

    Attributes:
        task: Given the panels' axes, the task that gives each panel's sums.
        width: Given the axes, the numbers that the task holds for a row and output.
        of_outputs: Takes some outputs from a panel's sums. Only sums that are not
            linear in the outputs, such as squares, need it.
    """

    task: Callable[[Axes], Task[list[Sums]]]
    width: Callable[[Axes], int] = lambda axes: 1
    of_outputs: Callable[[Sums, slice], Sums] | None = None

    def total(self, study: Study, axes: Axes) -> list[Sums]:
        return study.total(self.task(axes), self.width(axes))

    def with_models(self, study: Study, axes: Axes) -> Totals[Sums]:
        """The total, and each model's sums too if the same evaluations give them."""
        if _has_model_curves(study, axes):
            n_models = _models_to_a_row(study)
            if n_models == 1 or (n_models and self.of_outputs is None):
                return self._model_by_model(study, axes, n_models)
            if _fit_side_by_side(study):
                return self._side_by_side(study, axes)
        return Totals(self.total(study, axes), {})

    def _model_by_model(self, study: Study, axes: Axes, n_models: int) -> Totals[Sums]:
        task = partial(_of_each_model, self.task(axes))
        whole, by_model = study.total(task, self.width(axes))
        return Totals(each_array(whole, lambda sums: sums / n_models), by_model)

    def _side_by_side(self, study: Study, axes: Axes) -> Totals[Sums]:
        mean = study.engine
        of_outputs = self.of_outputs
        assert isinstance(mean, SumEngine)
        assert of_outputs is not None
        widened = SumAndMembersEngine(mean.members, mean.weights)
        totals = self.total(replace(study, engine=widened), axes)

        parts = []
        for first in range(0, widened.outputs, mean.outputs):
            outputs = slice(first, first + mean.outputs)
            parts.append([of_outputs(sums, outputs) for sums in totals])
        whole, *each = parts
        return Totals(whole, dict(enumerate(map(_of_sample, each))))


def with_model_curves[Sums](
    study: Study,
    axes: Axes,
    panels: Sequence[Curve | Surface],
    summing: Summing[Sums],
    known: ByModel[Sums],
    of_each: OfEach[Sums],
) -> list[Curve | Surface]:
    """The panels, with `model_curves` on each curve if there are several models.

    Unless their sums are `known`, the models are asked again.
    """
    finished = list(panels)
    if not _has_model_curves(study, axes):
        return finished

    curves = {place: own for place, own in enumerate(panels) if isinstance(own, Curve)}
    curve_axes = [axes[place] for place in curves]
    studies = dict(_studies(study))
    if known:
        totals = [[known[model][place] for place in curves] for model in studies]
    else:
        totals = [summing.total(own, curve_axes) for own in studies.values()]
    by_model = of_each(curve_axes, list(studies.values()), totals)

    builder = CurveBuilder(study.provenance.rows, bands=None)
    for place, *effects in zip(curves, *by_model, strict=True):
        (axis,) = axes[place]
        lines = [builder.curve(axis, effect).effect for effect in effects]
        finished[place] = replace(curves[place], model_curves=np.array(lines))
    return finished


def _has_model_curves(study: Study, axes: Axes) -> bool:
    if not isinstance(study.engine, GroupEngine):  # a function follows their mean
        return False
    has_curves = any(len(panel) == 1 for panel in axes)
    return has_curves and 1 < len(study.engines.model.members) <= _MOST_MODELS


def _models_to_a_row(study: Study) -> int | None:
    """How many models answer for each row, if that is the same for all."""
    if study.table.folds is None:
        return len(study.engines.model.members)
    n_tests = (study.table.folds >= 0).sum(axis=1)
    return None if np.ptp(n_tests) else int(n_tests[0])


def _fit_side_by_side(study: Study) -> bool:
    if not isinstance(study.engine, SumEngine):
        return False
    is_few = len(study.engine.members) <= _MOST_RESAMPLED_MODELS
    return is_few or study.resampling is None


def _of_each_model[Sums](
    task: Task[list[Sums]], engine: Engine, block: Table
) -> Totals[Sums]:
    assert isinstance(engine, GroupEngine)
    whole: list[Sums] = []
    by_model = {}
    for model, rows in _rows_of_each(block, len(engine.members)):
        sums = task(engine.members[model], rows)
        whole = added([whole, sums]) if whole else sums
        by_model[model] = _of_sample(sums)
    return Totals(whole, by_model)


def _of_sample[Sums](sums: list[Sums]) -> list[Sums]:
    """A copy, which lets the replicates be freed."""
    return each_array(sums, lambda array: array[:1].copy())


def _studies(study: Study) -> Iterator[tuple[int, Study]]:
    assert isinstance(study.engine, GroupEngine)
    members = study.engine.members
    for model, rows in _rows_of_each(study.table, len(members)):
        if rows is study.table:  # they may stand for Dask's
            yield model, replace(study, engine=members[model])
        elif rows.resamples.any():
            yield model, replace(study.on(rows), engine=members[model])


def _rows_of_each(table: Table, n_models: int) -> Iterator[tuple[int, Table]]:
    """A fold's model gets only the rows that it was tested on."""
    if table.folds is None:
        return ((model, table) for model in range(n_models))
    return ((tested.fold, tested.rows) for tested in by_fold(table, n_models))
