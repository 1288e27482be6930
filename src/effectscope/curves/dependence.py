"""Dependence curves of SHAP values that are in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from effectscope.curves.axes import Axis
from effectscope.curves.building import CurveBuilder
from effectscope.curves.colouring import colouring_of, strongest_partner
from effectscope.curves.records import Colouring, Curve, Points, squeeze
from effectscope.curves.smoothers import Smoothed, Smoother, Smoothing
from effectscope.curves.subgroups import Subgroup, narrowed, require_enough_groups
from effectscope.data import Feature, Table
from effectscope.stats.bootstrap import Bootstrap
from effectscope.support.memory import check_fits
from effectscope.support.threads import Runner
from effectscope.support.typing import Array

_BLOCK_ROWS = 2**15  # keeps a block's LOWESS terms to a few megabytes
_RESAMPLED_BLOCK_ROWS = 2**13  # a row then has a weight for each replicate
_BAND_COPIES = 4  # of the replicates, or of their row weights, while a band is made
_KEPT_DRAWS = 2**25  # bytes; within this, the bootstrap is drawn once for all features
_THREADED_FIT_ROWS = 5000  # with fewer, threads cost more than they save
_THREADED_ROWS = 30_000  # the same, for the lighter work on a column

# A LOWESS point rests on about half of its window. At an end of the axis it rests
# on a tenth, and gains most of the weight that it passes on its way inwards.
_INNER_SUPPORT = 0.5
_END_SUPPORT = 0.1
_SUPPORT_GAIN = 0.8


@dataclass(frozen=True)
class Scatter:
    """SHAP values in memory, as rows of `table` by `features` by outputs.

    `rows` is how many rows are behind the curves. It is more than the table holds
    where that is only a sample of a Dask table.
    """

    table: Table
    features: Sequence[Feature]
    values: Array
    rows: int
    runner: Runner
    seed: int

    def values_of(self, smoother: Smoother) -> Array:
        """Those of the smoother's feature, as rows by outputs."""
        return self.values[:, self.features.index(smoother.axis.feature)]


def smooth(scatter: Scatter, options: Smoothing) -> tuple[Curve, ...]:
    """Each feature's curve: the four steps below, in one."""
    if options.bands and options.bands.refit:
        raise ValueError(
            "Refit bands need the model. "
            "Use Explainer(model, X, train=...).dependence(bands=...)."
        )
    if options.bands:
        scatter.table.units.require_enough("Bands need")
    smoothers = smoothers_for(scatter.table, scatter.features, options, scatter.runner)
    check_bands_fit(smoothers, scatter.rows, scatter.values.shape[-1], options)
    fits = fit_scatter(scatter, smoothers, options.bands)
    return curves_of(scatter, options, smoothers, fits)


def smoothers_for(
    table: Table, features: Sequence[Feature], options: Smoothing, runner: Runner
) -> list[Smoother]:
    """Each feature's smoother, with its axis, or one for each of its subgroups."""
    if options.smoother and table.weights is not None:
        raise ValueError(
            "Your smoother takes no weights, so it would ignore them. "
            "Use `span` instead."
        )
    make = partial(Smoother.of, table, options=options)
    threaded = len(table) > _THREADED_ROWS
    smoothers = list(runner.map(make, features, len(features), threaded))
    if options.by is None:
        return smoothers
    if options.bands and not options.bands.refit:
        require_enough_groups(options.by, table)
    subgroups = Subgroup.each_of(options.by)
    return [own.within(table, subgroup) for own in smoothers for subgroup in subgroups]


def check_bands_fit(
    smoothers: Sequence[Smoother], rows: int, n_outputs: int, options: Smoothing
) -> None:
    """Refuse bands whose replicates would not fit in memory."""
    if options.bands is None:
        return
    if options.bands.refit:
        weighted_rows = 0
    elif options.smoother:  # it takes whole columns
        weighted_rows = rows
    else:
        weighted_rows = min(rows, _RESAMPLED_BLOCK_ROWS)
    points = sum(len(smoother.axis.points) for smoother in smoothers)
    floats = _BAND_COPIES * (points * n_outputs + weighted_rows)
    resamples = 1 + int(options.bands.replicates)
    check_fits(floats * resamples, "Lower `replicates`, or ask for fewer features.")


def fit_scatter(
    scatter: Scatter, smoothers: Sequence[Smoother], resampling: Bootstrap | None
) -> list[Smoothed]:
    """Each feature's smoothed values, with a replicate for each resample of rows."""
    table = scatter.table
    block_rows = _RESAMPLED_BLOCK_ROWS if resampling else _BLOCK_ROWS
    room = max(_KEPT_DRAWS, scatter.values.nbytes)
    if resampling and len(table) * resampling.replicates <= room:
        table = _with_kept_draws(table, resampling, scatter.seed)
        resampling = None
    blocks = partial(_blocks, table, block_rows, resampling, scatter.seed)

    def fit(smoother: Smoother) -> Smoothed:
        return smoother.fit(table, scatter.values_of(smoother), blocks)

    # The user's own function may not be safe in threads.
    calls_user = any(smoother.options.smoother for smoother in smoothers)
    threaded = len(table) > _THREADED_FIT_ROWS and not calls_user
    return list(scatter.runner.map(fit, smoothers, len(smoothers), threaded))


def curves_of(
    scatter: Scatter,
    options: Smoothing,
    smoothers: Sequence[Smoother],
    fits: Sequence[Smoothed],
) -> tuple[Curve, ...]:
    """The fits as curves, each with the points that it smooths."""
    return tuple(
        _curve(scatter, options, smoother, fit)
        for smoother, fit in zip(smoothers, fits, strict=True)
    )


def _with_kept_draws(table: Table, resampling: Bootstrap, seed: int) -> Table:
    """The table with every row's bootstrap counts, at a byte each."""
    draws = []
    for block in _blocks(table, _RESAMPLED_BLOCK_ROWS, resampling, seed):
        draws.append(np.asarray(block.draws, dtype=np.uint8))
    return replace(table, draws=np.concatenate(draws))


def _blocks(
    table: Table, rows: int, resampling: Bootstrap | None, seed: int
) -> Iterator[Table]:
    return (block.resampled(resampling, seed) for block in table.blocks(rows))


def _curve(
    scatter: Scatter, options: Smoothing, smoother: Smoother, fit: Smoothed
) -> Curve:
    table = scatter.table
    axis = smoother.axis
    feature = axis.feature
    values = scatter.values_of(smoother)
    if options.zero == "mean":
        values = values - np.average(values, axis=0, weights=table.weights)

    builder = CurveBuilder(scatter.rows, options.bands, table)
    subgroup = smoother.subgroup
    if subgroup is not None:
        values = values[subgroup.holds(table)]
        table = subgroup.rows_of(table)
        axis = narrowed(axis, table)
        builder = builder.of_part(table)

    x = np.array(feature.decode(table.values(feature)))
    return builder.curve(
        axis,
        fit.curve,
        support=_support(axis, fit.spans),
        points=Points(x, squeeze(values)),
        colouring=_colouring(table, feature, values, options),
        span=fit.span,
        unsmoothed=_unsmoothed(axis, fit, options.bands),
        group=None if subgroup is None else subgroup.label,
    )


def _unsmoothed(axis: Axis, fit: Smoothed, bands: Bootstrap | None) -> Array | None:
    """What the landmarks of a number's replicates are found from."""
    if bands is None or axis.feature.categorical:
        return None
    plain = fit.unsmoothed[:, : len(axis.points)]
    return squeeze(np.concatenate([plain[:1], bands.rescaled(plain[0], plain[1:])]))


def _colouring(
    table: Table, feature: Feature, values: Array, options: Smoothing
) -> Colouring | None:
    partner = options.color
    if isinstance(partner, str):  # "auto"
        partner = strongest_partner(table, feature, values)
    if partner is None:
        return None
    return colouring_of(table, partner)


def _support(axis: Axis, spans: tuple[float, ...] | None) -> Array | None:
    """About how much weight each point rests on, where that is known."""
    counts = axis.counts
    if spans:
        window = min(spans) * counts.sum()
        below = np.cumsum(counts) - counts / 2
        inwards = np.minimum(below, counts.sum() - below)
        near_end = _END_SUPPORT * window + _SUPPORT_GAIN * inwards
        counts = np.maximum(counts, np.minimum(near_end, _INNER_SUPPORT * window))
    elif not axis.feature.categorical:
        return None
    return axis.with_missing(counts, axis.missing)
