"""The M plot: the mean output of the rows in each bin, left as they are.

It shows what goes with a feature, the effects of correlated features included, and
not what the feature does.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from effectscope.curves.axes import Axis, asked, binned_axis, level_axis, number_axis
from effectscope.curves.building import CurveBuilder
from effectscope.curves.records import squeeze
from effectscope.data import Feature, Resolution, Table, Term
from effectscope.data.subgroups import Subgroups, terms_beside
from effectscope.engines import Engine
from effectscope.execution.study import Study
from effectscope.methods.common.axes import Axes, axes_for
from effectscope.methods.common.bands import Estimate, with_replicates
from effectscope.methods.common.bins import DEFAULT_BINS, bins_of, n_bins, n_cells
from effectscope.methods.common.effects import effects_of
from effectscope.methods.common.gathering import GatheredRows
from effectscope.methods.common.limits import sized_for
from effectscope.methods.common.observed import Observer
from effectscope.methods.common.quantiles import QuantileObserver
from effectscope.methods.common.subgroups import curves_by, totals_by
from effectscope.methods.common.survival import RiskObserver
from effectscope.results import Curve, Effects
from effectscope.stats.bootstrap import Bootstrap
from effectscope.stats.observed import Observed, ObservedSums
from effectscope.stats.sums import added, means, tally
from effectscope.support.typing import Array

_ROWS_PER_VALUE = 5  # on average, for each distinct value to get a bin of its own


class _Observer(Protocol):
    """Reads a block's `y`, sums that by cell, and finishes the added sums."""

    def read(self, block: Table, outputs: Array) -> Any: ...
    def sums(self, cells: Array, size: int, rows: Any) -> Any: ...
    def finish(self, sums: Any, /) -> Observed: ...


class _Sums(NamedTuple):
    """One feature's weighted sums, each as resamples by cells by columns.

    Attributes:
        weights: The rows' weight.
        outputs: The model's outputs.
        offsets: The feature less its bin's upper edge, for the sample alone. Offsets
            keep the mean of a bin of one value exact.
        observed: `y` in the model's terms, if there is one, for the sample alone.
    """

    weights: Array
    outputs: Array
    offsets: Array
    observed: ObservedSums | GatheredRows | None


class _Support(NamedTuple):
    """Each bin's weight, and its mean offset and `y`."""

    counts: Array
    offsets: Array
    observed: Observed | None


def marginal(
    study: Study,
    features: Sequence[Feature],
    bins: Resolution = None,
    bands: Bootstrap | None = None,
    by: Subgroups | None = None,
) -> Effects:
    axes = _axes(study, terms_beside(by, [(feature,) for feature in features]), bins)
    # Beside the outputs, each bin sums its weight, the feature and `y`.
    points = 2 * sum(len(axis.points) for (axis,) in axes)
    advice = "Lower `bins`, or ask for fewer features."
    study = sized_for(study, points, bands, advice, by)
    observer = (
        Observer.of(study, bands)
        or RiskObserver.of(study, bands)
        or QuantileObserver.from_study(study, bands)
    )

    if by is not None:
        found = with_replicates(study, partial(_estimate_by, axes, observer, by), bands)
        curves = curves_by(study, by, axes, bands, found, _curve)
        return effects_of(
            study, "marginal", axes, curves, zero="none", bands=bands, by=by
        )

    estimator = partial(_estimate, axes, observer)
    effects, supports = with_replicates(study, estimator, bands)

    builder = CurveBuilder(study.provenance.rows, bands, study.table)
    curves = [
        _curve(builder, axis, effect, support)
        for (axis,), effect, support in zip(axes, effects, supports, strict=True)
    ]
    return effects_of(study, "marginal", axes, curves, zero="none", bands=bands)


def _axes(study: Study, terms: Sequence[Term], bins: Resolution) -> Axes:
    def make(feature: Feature, paired: bool) -> Axis:
        given = asked(bins, feature)
        if feature.categorical:
            return level_axis(study.table, feature, given)
        return _binned_axis(study.table, feature, given)

    return axes_for(study, terms, make)


def _binned_axis(table: Table, feature: Feature, bins: int | Array | None) -> Axis:
    """ALE's bins, except that a number with few values has a bin for each."""
    axis = binned_axis(table, feature, bins, DEFAULT_BINS)
    if isinstance(bins, np.ndarray):
        return axis
    if bins is None:
        affordable = min(DEFAULT_BINS, len(table) // _ROWS_PER_VALUE)
        most = max(len(axis.points), affordable)
    else:
        most = bins
    few = number_axis(table, feature, lambda column: column.distinct[: most + 1])
    if len(few.points) > most:
        return axis
    # With the first edge twice, the two lowest values do not share a bin.
    return replace(few, points=np.append(few.points[:1], few.points))


def _sums(
    axes: Axes, observer: _Observer | None, engine: Engine, block: Table
) -> list[_Sums]:
    outputs = engine.predict(block)
    y = None if observer is None else observer.read(block, outputs)
    resamples = block.resamples
    sample = resamples[:, :1]
    sums = []
    for (axis,) in axes:
        cells, offsets = _cells_and_offsets(axis, block.values(axis.feature))
        by_cell = partial(tally, cells, n_cells(axis))
        observed = None
        if observer is not None:
            observed = observer.sums(cells, n_cells(axis), y)
        own = _Sums(
            weights=by_cell(resamples),
            outputs=by_cell(resamples, outputs),
            offsets=by_cell(sample, offsets[:, None]),
            observed=observed,
        )
        sums.append(own)
    return sums


def _cells_and_offsets(axis: Axis, values: Array) -> tuple[Array, Array]:
    if axis.feature.categorical:
        return axis.nearest(values), np.zeros(len(values))
    cells = bins_of(axis, values)
    edges = np.append(_upper_edges(axis), [np.nan, np.nan])  # the spare cells have none
    return cells, np.nan_to_num(values - edges[cells], posinf=0, neginf=0)


def _upper_edges(axis: Axis) -> Array:
    if not len(axis.points):
        return np.array([np.nan])
    return axis.points[-n_bins(axis) :]


def _estimate(
    axes: Axes, observer: _Observer | None, study: Study
) -> Estimate[list[_Support]]:
    totals = study.total(partial(_sums, axes, observer))
    effects = []
    supports = []
    for (axis,), sums in zip(axes, totals, strict=True):
        effect, support = _bin_means(axis, observer, sums)
        effects.append(effect)
        supports.append(support)
    return Estimate(effects, supports)


def _estimate_by(
    axes: Axes, observer: _Observer | None, by: Subgroups, study: Study
) -> Estimate[list[_Support]]:
    """Every subgroup's points lie at the bins' means over all the rows."""
    totals = totals_by(study, by, partial(_sums, axes, observer))
    effects = []
    supports = []
    for (axis,), *parts in zip(axes, *totals, strict=True):
        _, pooled = _bin_means(axis, None, added(parts))
        for sums in parts:
            effect, support = _bin_means(axis, observer, sums)
            empty = support.counts == 0
            effect[:, empty] = np.nan
            for observed in support.observed or ():
                observed[empty] = np.nan
            effects.append(effect)
            supports.append(support._replace(offsets=pooled.offsets))
    return Estimate(effects, supports)


def _bin_means(
    axis: Axis, observer: _Observer | None, sums: _Sums
) -> tuple[Array, _Support]:
    kept = _shown_cells(axis)
    effect = means(sums.outputs, sums.weights)[:, kept]
    sample = sums.weights[:1]
    offsets = means(sums.offsets, sample)[0, kept, 0]
    observed = None
    if observer is not None and sums.observed is not None:
        observed = Observed(*(own[kept] for own in observer.finish(sums.observed)))
    return effect, _Support(sample[0, kept, 0], offsets, observed)


def _shown_cells(axis: Axis) -> slice:
    """The bins, and then missing. A number that is always missing has no bin."""
    first = 0 if len(axis.points) else 1
    return slice(first, n_bins(axis) + bool(axis.missing))


def _curve(
    builder: CurveBuilder, axis: Axis, effect: Array, support: _Support
) -> Curve:
    if not axis.feature.categorical and len(axis.points):
        bin_means = _upper_edges(axis) + support.offsets[: n_bins(axis)]
        axis = replace(axis, points=bin_means)
    curve = builder.curve(axis, effect, support.counts)
    if support.observed is None:
        return curve
    missing = curve.when_missing
    if missing is not None:  # it comes last
        missing = replace(missing, **_observed_at(support.observed, -1))
    present = _observed_at(support.observed, slice(len(curve.x)))
    return replace(curve, when_missing=missing, **present)


def _observed_at(observed: Observed, points: slice | int) -> dict[str, Any]:
    mean, lower, upper = (squeeze(own)[points] for own in observed)
    return {"observed": mean, "observed_lower": lower, "observed_upper": upper}
