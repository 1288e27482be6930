"""From a feature's SHAP values to a curve: LOWESS, means, or the user's smoother."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal, NamedTuple, Self

import numpy as np

from effectscope.curves.axes import Axis, level_axis, number_axis
from effectscope.curves.subgroups import Subgroup
from effectscope.data import Feature, Lookup, Table
from effectscope.data.arguments import bootstrap
from effectscope.data.subgroups import Subgroups
from effectscope.stats import lowess
from effectscope.stats.bootstrap import Bootstrap
from effectscope.stats.quantiles import Sorted
from effectscope.stats.sums import added, means, tally
from effectscope.support.checks import is_whole_number
from effectscope.support.typing import Array, ArrayLike, FeatureKey

type SmoothingFunction = Callable[[Array, Array], ArrayLike]

_EVERY_VALUE = 400  # with no more distinct values, the curve is evaluated at each
_QUANTILES = 200  # and with more, at as many as a `Distribution` has
_OUTPUTS_AT_ONCE = 4  # with bands, LOWESS sums take ten times their curves' memory


@dataclass(frozen=True)
class Smoothing:
    """The options of `Explainer.dependence`."""

    span: float | None = None
    robust: int = 0
    smoother: SmoothingFunction | None = None
    centered: bool | None = None
    bands: Bootstrap | None = None
    color: Feature | Literal["auto"] | None = None
    by: Subgroups | None = None

    def __post_init__(self) -> None:
        if self.by is not None and self.color is not None:
            raise ValueError(
                "by colours the points by subgroup, so it cannot go with `color`."
            )
        span = self.span
        if span is not None and not (isinstance(span, Real) and 0 < span <= 1):
            raise ValueError(
                f"span is a share of the rows, above 0 and at most 1, not {span!r}."
            )
        is_count = is_whole_number(self.robust) or isinstance(self.robust, bool)
        if not is_count or self.robust < 0:
            raise ValueError(
                f"robust is a number of passes, 0 or more, not {self.robust!r}."
            )
        if self.smoother is not None and not callable(self.smoother):
            raise TypeError(
                "smoother must be a function (x, y) that returns the fitted y."
            )
        if self.smoother and (self.span or self.robust):
            raise ValueError(
                "span and robust set our LOWESS, "
                "so they cannot go with your own smoother."
            )

    @property
    def zero(self) -> Literal["mean", "baseline"]:
        """By default the mean, since each library and engine has its own baseline.

        A `span` asks for the published method, which keeps the baseline.
        """
        centered = self.centered
        if centered is None:
            centered = self.span is None
        return "mean" if centered else "baseline"


def smoothing_of(
    lookup: Lookup,
    *,
    span: float | None = None,
    robust: int = 0,
    smoother: SmoothingFunction | None = None,
    centered: bool | None = None,
    bands: Bootstrap | bool | None = None,
    color: FeatureKey = None,
    by: Subgroups | None = None,
) -> Smoothing:
    """The user's options, checked, with `color` looked up among the features."""
    partner: Feature | Literal["auto"] | None = None
    if isinstance(color, str) and color == "auto":
        partner = "auto"
    elif color is not None:
        partner = lookup.feature(color)
    return Smoothing(span, robust, smoother, centered, bootstrap(bands), partner, by)


class Smoothed(NamedTuple):
    """A curve as resamples by points by outputs, and each output's LOWESS span.

    `unsmoothed` has each point's plain mean, in the same form. Without bands, LOWESS
    spares the work, and it is right only for missing values.
    """

    curve: Array
    spans: tuple[float, ...] | None
    unsmoothed: Array

    @property
    def span(self) -> float | tuple[float, ...] | None:
        """The spans as a `Curve` gives them: a number where there is one output."""
        if self.spans and len(self.spans) == 1:
            return self.spans[0]
        return self.spans


class SmootherSums(NamedTuple):
    """What a smoother needs of some rows. Those of blocks add up to those of a table.

    `weights` and `values` are summed at each point, and then for missing values and
    for rows outside the subgroup. With LOWESS and no bands, the first point takes all
    that are present. `moments` has the detail.
    """

    weights: Array
    values: Array
    moments: Array


@dataclass(frozen=True)
class Smoother:
    """One feature's way from SHAP values to a curve.

    Attributes
    ----------
    cells : lowess.Cells or None
        None where the curve is simply each point's mean.
    spans : tuple of float or None
        Each output's span, to hold refits to those of the first fit.
    subgroup : Subgroup or None
        The rows that are smoothed, if not all. Zero is still that of all the rows.
    beyond : ndarray or None
        Marks the points outside the range of that subgroup's values.
    """

    axis: Axis
    cells: lowess.Cells | None
    options: Smoothing
    spans: tuple[float, ...] | None = None
    subgroup: Subgroup | None = None
    beyond: Array | None = None

    @classmethod
    def of(cls, table: Table, feature: Feature, options: Smoothing) -> Self:
        if feature.categorical:
            return cls(level_axis(table, feature), None, options)
        axis = number_axis(table, feature, _evaluated_at)
        if len(axis.points) <= 1:
            return cls(axis, None, options)
        x = table.values(feature)
        finite = np.isfinite(x)
        return cls(axis, lowess.cuts(x[finite], _weights_of(table, finite)), options)

    def within(self, table: Table, subgroup: Subgroup) -> Self:
        """The smoother of one subgroup, on the same points."""
        own = replace(self, subgroup=subgroup)
        if self.cells is None:
            return own
        x = table.values(self.axis.feature)
        rows = own._smoothed_rows(table, x) & (table.resamples[:, 0] > 0)
        held = x[rows]
        if not len(held) or held.min() == held.max():
            return replace(own, cells=None)
        points = self.axis.points
        beyond = (points < held.min()) | (points > held.max())
        cells = lowess.cuts(held, _weights_of(table, rows))
        return replace(own, cells=cells, beyond=beyond)

    def fit(
        self, table: Table, values: Array, blocks: Callable[[], Iterable[Table]]
    ) -> Smoothed:
        """The curve of `values`, which are rows by outputs.

        Each call of `blocks` gives the table's blocks, with any bootstrap draws.
        """
        if self.cells is None:
            return self._fit_together(table, values, blocks())
        if self.options.smoother:
            resamples = np.concatenate([block.resamples for block in blocks()])
            return self._fit_by_function(table, values, resamples)

        # Robust weights are an output's own.
        step = 1 if self.options.robust else _OUTPUTS_AT_ONCE
        curves = []
        plain = []
        spans: list[float] = []
        for first in range(0, values.shape[1], step):
            outputs = slice(first, first + step)
            smoother = self
            if self.spans:
                smoother = replace(self, spans=self.spans[outputs])
            fit = smoother._fit_together(table, values[:, outputs], blocks())
            curves.append(fit.curve)
            plain.append(fit.unsmoothed)
            spans += fit.spans or ()
        curve = np.concatenate(curves, axis=-1)
        return Smoothed(curve, tuple(spans), np.concatenate(plain, axis=-1))

    def sums(
        self, block: Table, values: Array, robustness: Array | None = None
    ) -> SmootherSums:
        """One block's part of the curve."""
        x = block.values(self.axis.feature)
        weights = block.resamples
        if self.cells is None:
            return self._tallies(block, self.axis.nearest(x), weights, values)

        finite = self._smoothed_rows(block, x)
        rows = slice(None) if finite.all() else finite  # a slice copies nothing
        if robustness is not None:
            robustness = robustness[rows]
        moments = lowess.moments(
            self.cells, x[rows], values[rows], weights[rows], robustness
        )
        tallies = self._tallies(block, self._places(x), weights, values)
        return tallies._replace(moments=moments)

    def finish(self, totals: SmootherSums) -> Smoothed:
        """The curve from `sums`, added over all the rows."""
        plain = self._assembled(totals)
        if self.cells is None:
            return Smoothed(plain, None, plain)
        n_outputs = totals.values.shape[-1]
        asked: Sequence[float | None] = self.spans or [self.options.span] * n_outputs
        by_output = lowess.each_output(totals.moments)
        curves = []
        spans = []
        for moments, span in zip(by_output, asked, strict=True):
            curve, used = lowess.fit(
                self.cells,
                moments,
                self.axis.points,
                span,
                shrink_tails=self.options.span is None,
            )
            curves.append(curve)
            spans.append(used)
        smoothed = np.concatenate(curves, axis=-1)
        return Smoothed(self._assembled(totals, smoothed), tuple(spans), plain)

    def _fit_together(
        self, table: Table, values: Array, blocks: Iterable[Table]
    ) -> Smoothed:
        robustness = self._robustness(table, values[:, 0])

        def block_sums(block: Table) -> SmootherSums:
            first = block.start - table.start
            rows = slice(first, first + len(block))
            if robustness is None:
                return self.sums(block, values[rows])
            return self.sums(block, values[rows], robustness[rows])

        return self.finish(added(map(block_sums, blocks)))

    def _smoothed_rows(self, table: Table, x: Array) -> Array:
        if self.subgroup is None:
            return np.isfinite(x)
        return np.isfinite(x) & self.subgroup.holds(table)

    def _places(self, x: Array) -> Array:
        """Where rows are tallied. Only the landmarks of replicates need each point."""
        if self.options.bands:
            return self.axis.nearest(x)
        return np.isnan(x) * len(self.axis.points)

    def _tallies(
        self, table: Table, places: Array, weights: Array, values: Array
    ) -> SmootherSums:
        size = len(self.axis.points) + 2
        if self.subgroup is not None:
            places = np.where(self.subgroup.holds(table), places, size - 1)
        return SmootherSums(
            weights=tally(places, size, weights),
            values=tally(places, size, weights, values),
            moments=np.empty(0),
        )

    def _assembled(self, totals: SmootherSums, smoothed: Array | None = None) -> Array:
        """Each point's mean or smoothed value, and then the mean for missing values."""
        n_points = len(self.axis.points)
        curve = means(totals.values, totals.weights)
        if self.subgroup is not None:
            curve[:, totals.weights[0, :, 0] == 0] = np.nan
        curve = curve[:, : n_points + bool(self.axis.missing)]
        if smoothed is not None:
            curve[:, :n_points] = smoothed
        if self.beyond is not None:
            curve[:, np.flatnonzero(self.beyond)] = np.nan
        if self.options.zero == "baseline":
            return curve
        value = totals.values.sum(axis=1, keepdims=True)
        weight = totals.weights.sum(axis=1, keepdims=True)
        return curve - means(value, weight)

    def _robustness(self, table: Table, y: Array) -> Array | None:
        """Each row's weight after the robust passes over one output, if any."""
        if not self.options.robust or self.cells is None:
            return None
        x = table.values(self.axis.feature)
        finite = self._smoothed_rows(table, x)
        weights = _weights_of(table, finite)
        robustness = np.ones(len(x))
        robustness[finite] = lowess.robust_weights(
            x[finite], y[finite], weights, self.options.span, self.options.robust
        )
        return robustness

    def _fit_by_function(
        self, table: Table, values: Array, resamples: Array
    ) -> Smoothed:
        x = table.values(self.axis.feature)
        order = np.argsort(x, kind="stable")
        order = order[self._smoothed_rows(table, x)[order]]
        curves = []
        for counts in resamples.T:
            # The function takes no weights, so a row stands as often as it was drawn.
            rows = order.repeat(counts[order].astype(int))
            by_output = [self._call_function(x[rows], y[rows]) for y in values.T]
            curves.append(np.column_stack(by_output))
        totals = self._tallies(table, self._places(x), resamples, values)
        curve = self._assembled(totals, np.stack(curves))
        return Smoothed(curve, None, self._assembled(totals))

    def _call_function(self, x: Array, y: Array) -> Array:
        """The user's smoother at the axis's points.

        It gets x in order, and returns the fitted y, or x and y as rows or columns.
        """
        assert self.options.smoother is not None
        points = self.axis.points
        if not len(x):
            return np.full(len(points), np.nan)
        answer = np.asarray(self.options.smoother(x.copy(), y), dtype=float)
        if answer.shape in ((len(x),), (len(x), 1)):
            return np.interp(points, x, answer.ravel())
        if answer.ndim != 2 or 2 not in answer.shape:
            raise ValueError(
                f"smoother must return {len(x)} fitted values or (x, y), "
                f"not shape {answer.shape}."
            )
        if len(answer) != 2:
            answer = answer.T
        at, fitted = answer
        order = np.argsort(at, kind="stable")
        return np.interp(points, at[order], fitted[order])


def _weights_of(table: Table, rows: Array) -> Array | None:
    if table.weights is None:
        return None
    return table.weights[rows]


def _evaluated_at(column: Sorted) -> Array:
    """Every value; or both ends, and the middle of each equal share of the rows."""
    if len(column.distinct) <= _EVERY_VALUE:
        return column.distinct
    halves = 2 * _QUANTILES
    ranks = np.array([0, *range(1, halves, 2), halves])
    return np.unique(column.inverted(ranks, halves))
