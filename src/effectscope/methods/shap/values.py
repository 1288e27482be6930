"""SHAP values as a result."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from effectscope.curves.records import squeeze
from effectscope.data import Table
from effectscope.engines import Engine
from effectscope.engines.offsets import offset_sign
from effectscope.execution.study import Study
from effectscope.methods.shap.computing import compute
from effectscope.methods.shap.planning import Plan
from effectscope.results import Attributions
from effectscope.results.attributions import LazyAttributions
from effectscope.support.typing import Array

# Of a Dask table, figures show no more rows than they can tell apart, and fewer
# where each row is slow.
_SHOWN_ROWS = 2000
_SHOWN_BLOCKS = 50


class _ByRows(NamedTuple):
    """The fields of `Attributions` that have an entry for each row, where they do."""

    values: Array
    interactions: Array | None
    errors: Array | None
    weights: Array | None
    groups: Array | None
    base: Array | None


def attributions(study: Study, plan: Plan, pairs: bool) -> Attributions:
    """The SHAP values of the study's rows. Those of a Dask table stay in Dask."""
    if study.partitions:
        return _on_workers(study, plan, pairs)
    return _in_memory(study, plan, pairs, study.training_rows)


def _in_memory(
    study: Study, plan: Plan, pairs: bool, training_rows: int
) -> Attributions:
    table = study.table
    found = compute(study, plan, pairs)
    sign = offset_sign(study.engines.selection)
    base = squeeze(_with_offset(found.base, table, sign))
    data = table.to_pandas()
    data.index = table.index
    return Attributions(
        provenance=study.provenance.noting(*plan.notes),
        values=squeeze(found.values),
        base=base if base.ndim else float(base),
        features=[feature.name for feature in table.features],
        kinds=[feature.kind for feature in table.features],
        data=data,
        definition=plan.definition,
        weights=table.weights,
        groups=table.groups,
        interactions=_squeezed(found.interactions),
        errors=_squeezed(found.errors),
        training_rows=training_rows,
        seed=study.seed,
        n_jobs=study.runner.n_jobs,
        progress=study.runner.progress,
    )


def _on_workers(study: Study, plan: Plan, pairs: bool) -> Attributions:
    """Lazy values, with a sample of them in memory for figures."""
    assert study.partitions
    rows = min(_SHOWN_ROWS, _SHOWN_BLOCKS * plan.block_rows)
    shown = study.sampled(rows, "Figures show")
    sample = _in_memory(shown, plan, pairs, study.training_rows)

    like = _ByRows(
        values=sample.values,
        interactions=sample.interactions,
        errors=sample.errors,
        weights=sample.weights,
        groups=sample.groups,
        base=None if study.table.offset is None else sample.base,
    )
    task = partial(_by_rows, plan, offset_sign(study.engines.selection))
    arrays = study.partitions.lazily(task, study.engine, plan.block_rows, like)
    named = zip(_ByRows._fields, arrays, strict=True)
    lazy = {name: array for name, array in named if array is not None}
    unnoted = replace(study.provenance, notes=(), samples=())
    of_all_rows = {
        "provenance": unnoted.noting(*plan.notes),
        "data": study.partitions.frame,
    }
    return LazyAttributions(**(vars(sample) | of_all_rows | lazy), sample=sample)


def _by_rows(plan: Plan, sign: int, engine: Engine, block: Table) -> _ByRows:
    found = plan.task(engine, block)
    base = None
    if block.offset is not None:
        base = squeeze(_with_offset(found.base, block, sign))
    return _ByRows(
        values=squeeze(found.values),
        interactions=_squeezed(found.interactions),
        errors=_squeezed(found.errors),
        weights=block.weights,
        groups=block.groups,
        base=base,
    )


def _with_offset(base: Array, rows: Table, sign: int) -> Array:
    """An offset is no feature's doing, so it goes into each row's own base."""
    if rows.offset is None:
        return base
    return base + sign * rows.offset[:, None]


def _squeezed(values: Array | None) -> Array | None:
    return None if values is None else squeeze(values)
