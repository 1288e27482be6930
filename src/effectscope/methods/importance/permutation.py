"""Permutation importance (Breiman 2001): the rise in loss when a feature is shuffled.

Shuffling one of two correlated features makes rows that could not exist, and leaves
its twin to stand in for it. Shuffle them as a group, or use several passes
(Lakshmanan et al. 2015), which leave the worst shuffled and repeat.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import overload

import numpy as np
import pandas as pd

from effectscope.data import Feature, Table
from effectscope.engines import Engine
from effectscope.execution.study import Study
from effectscope.methods.common.targets import check_comparable
from effectscope.methods.importance import metrics
from effectscope.methods.importance.metrics import Metric, RowLoss
from effectscope.methods.importance.scorers import Given, Scoring
from effectscope.methods.importance.trials import (
    HELD_PER_GROUP,
    Batch,
    Group,
    Shuffle,
    Trial,
)
from effectscope.results import Importance
from effectscope.support.memory import check_fits
from effectscope.support.streams import stream
from effectscope.support.typing import Array

# From a shuffle and some groups to each group's rise, for each value of a metric.
# The value has no name unless the metric gives a dict.
type Rises = Callable[[Shuffle, list[Group]], dict[str | None, Array]]

_HELD = 2**25  # outputs held at once for a metric that needs every row


@overload
def permutation_importance(
    study: Study,
    groups: Mapping[str, Group],
    metric: None,
    repeats: int,
    multipass: bool,
) -> Importance: ...


@overload
def permutation_importance(
    study: Study,
    groups: Mapping[str, Group],
    metric: object,
    repeats: int,
    multipass: bool,
    given: Given,
) -> Importance | dict[str, Importance]: ...


def permutation_importance(
    study: Study,
    groups: Mapping[str, Group],
    metric: object,
    repeats: int,
    multipass: bool,
    given: Given | None = None,
) -> Importance | dict[str, Importance]:
    """One result, or for several metrics a dict of them, as in scikit-learn."""
    if study.table.y is None and metrics.needs_targets(metric):
        raise ValueError(
            "Permutation importance needs the targets. "
            "Pass Explainer(model, X, y), or use method='ale'."
        )
    check_comparable(study)
    check_fits(4 * len(groups) * repeats, "Lower `repeats`.")  # the rises, and copies
    if metric is None:
        metric = metrics.default_metric(study)
    if isinstance(metric, RowLoss):
        shuffles = _Shuffles(study, groups, repeats, multipass)
        rises = shuffles.rises(partial(_summed_rises, study, metric), weighted=True)
        return shuffles.result(rises[None], metric.measure)

    purpose = "This metric needs every prediction at once, so it uses"
    study = study.sampled(len(study.table), purpose)
    shuffles = _Shuffles(study, groups, repeats, multipass)
    scoring = Scoring(study, given or Given(study.engines.model.estimator))
    if not metrics.is_several(metric):
        results = shuffles.results(metrics.metric_of(scoring, metric))
        if None in results:
            return results[None]
        return {str(name): result for name, result in results.items()}

    by_name = {}
    for key, each in metrics.metrics_of(scoring, metric).items():
        for name, result in shuffles.results(each).items():
            by_name[name or key] = result
    return by_name


@dataclass(frozen=True)
class _Shuffles:
    """The shuffles to make, which are the same for every metric."""

    study: Study
    groups: Mapping[str, Group]
    repeats: int
    multipass: bool

    def results(self, metric: Metric) -> dict[str | None, Importance]:
        whole_rises = partial(_whole_rises, self.study, metric)
        found = self.rises(whole_rises, metric.weighted_shuffle)
        return {
            name: self.result(rises, metric.measure(name), metric.notes)
            for name, rises in found.items()
        }

    def rises(self, find: Rises, weighted: bool) -> dict[str | None, dict[str, Array]]:
        """For each value of the metric, each group's rises, strongest first."""
        found = self._one_pass(find, weighted, [])
        if not self.multipass:
            return found
        for name, latest in found.items():
            worst: dict[str, Array] = {}
            while latest:
                group, rises = next(iter(latest.items()))
                worst[group] = rises
                if len(latest) == 1:
                    break
                latest = self._one_pass(find, weighted, list(worst))[name]
            found[name] = worst
        return found

    def result(
        self, rises: Mapping[str, Array], measure: str, notes: Sequence[str] = ()
    ) -> Importance:
        by_repeat = np.array(list(rises.values()))
        table = pd.DataFrame({"feature": list(rises)})
        table["importance"] = by_repeat.mean(axis=1)
        table["std"] = by_repeat.std(axis=1) if self.repeats > 1 else np.nan
        names = {key: [f.name for f in group] for key, group in self.groups.items()}
        members = {key: own for key, own in names.items() if own != [key]}
        if self.multipass:
            measure += ", with those above left shuffled"
        provenance = self.study.provenance.noting(*notes)
        return Importance(provenance, table, "permutation", measure, members)

    def _one_pass(
        self, find: Rises, weighted: bool, left_shuffled: list[str]
    ) -> dict[str | None, dict[str, Array]]:
        names = [name for name in self.groups if name not in left_shuffled]
        groups = [self.groups[name] for name in names]
        already = [feature for name in left_shuffled for feature in self.groups[name]]
        repeats = [find(shuffle, groups) for shuffle in self._drawn(weighted, already)]
        return {
            value: _ranked(names, np.array([repeat[value] for repeat in repeats]))
            for value in repeats[0]
        }

    def _drawn(self, weighted: bool, already: list[Feature]) -> Iterator[Shuffle]:
        table = self.study.table
        pool = replace(table.bare(), weights=table.case_weights if weighted else None)
        for repeat in range(self.repeats):
            rng = stream(self.study.seed, "permutation", repeat)
            yield Shuffle(table, pool.draw(len(table), rng), already)


def _ranked(names: list[str], rises: Array) -> dict[str, Array]:
    """`rises` is repeats by names."""
    order = np.argsort(-rises.mean(axis=0), kind="stable")
    return {names[place]: rises[:, place] for place in order}


def _summed_rises(
    study: Study, loss: RowLoss, shuffle: Shuffle, groups: list[Group]
) -> dict[str | None, Array]:
    task = partial(_summed_losses, loss, shuffle, [(), *groups])
    sums, weight = study.total(task, HELD_PER_GROUP * len(groups))
    return {None: (sums[1:] - sums[0]) / weight}


def _summed_losses(
    loss: RowLoss, shuffle: Shuffle, groups: list[Group], engine: Engine, block: Table
) -> list[Array]:
    losses = loss.of(shuffle.outputs(groups, engine, block), block.y)
    weights = block.case_weights
    if weights is None:
        weights = np.ones(len(block))
    return [np.einsum("cr,r->c", losses, weights), np.asarray(weights.sum())]


def _whole_rises(
    study: Study, metric: Metric, shuffle: Shuffle, groups: list[Group]
) -> dict[str | None, Array]:
    outputs = len(study.table) * len(study.engines.selection.names)
    step = max(1, _HELD // outputs)
    groups = [(), *groups]
    values = []
    for first in range(0, len(groups), step):
        batch = Batch(shuffle, groups[first : first + step])
        values += [_values(metric, trial) for trial in batch.trials()]
    sign = -1 if metric.higher_is_better else 1
    losses = {name: sign * np.array([v[name] for v in values]) for name in values[0]}
    return {name: loss[1:] - loss[0] for name, loss in losses.items()}


def _values(metric: Metric, trial: Trial) -> dict[str | None, float]:
    value = metric.of(trial)
    if isinstance(value, Mapping):
        return {name: float(own) for name, own in value.items()}
    return {None: float(value)}
