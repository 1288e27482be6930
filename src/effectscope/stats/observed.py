"""Confidence intervals for the mean of `y` in each cell, from sums over blocks.

A mean's variance is the sandwich estimate: the sum of each unit's squared weighted
residual, over the squared total weight. A unit is a row, or a group's rows in the cell.

Shares and rates get score intervals (Wilson 1927), which hold even with few events
or none. They use as many independent rows as would give that variance, and never more
than there are (Korn and Graubard 1998).
"""

from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri as normal_quantile
from scipy.special import stdtrit as t_quantile

from effectscope.stats.bootstrap import Band
from effectscope.stats.sums import tally
from effectscope.support.typing import Array

type Measure = Literal["share", "rate", "number"]

_ONE_UNIT = 1 + 1e-9  # an effective number of units, with room for rounding


class Observations(NamedTuple):
    """Some rows' `y`, as rows by outputs and per unit of any exposure.

    Attributes:
        centre: A typical `y`, the same in every block. Squares are summed about it,
            so that a large mean does not swamp them.
        groups: Each row's group, as a code below `n_groups`.
    """

    y: Array
    centre: Array
    weights: Array
    exposure: Array | None = None
    groups: Array | None = None
    n_groups: int = 0


class Squares(NamedTuple):
    """Over each cell's units, with weight w and weighted residual r: w², wr and r²."""

    weights: Array
    products: Array
    residuals: Array


class ByGroup(NamedTuple):
    """Cells by groups. They are squared last, as a group may span several blocks."""

    weights: sparse.csr_array
    residuals: list[sparse.csr_array]

    def squares(self) -> Squares:
        products = [self.weights.multiply(own).sum(axis=1) for own in self.residuals]
        residuals = [own.power(2).sum(axis=1) for own in self.residuals]
        weights = self.weights.power(2).sum(axis=1)[:, None]
        return Squares(weights, np.column_stack(products), np.column_stack(residuals))


class ObservedSums(NamedTuple):
    """Sums by cell, which add up over blocks.

    Attributes:
        chance: The variance of `y`'s weighted sum if rows were independent trials,
            per unit of one trial's variance.
    """

    weights: Array
    y: Array
    chance: Array
    units: Squares | ByGroup


class Observed(NamedTuple):
    """Each cell's mean and its interval: cells by outputs."""

    mean: Array
    lower: Array
    upper: Array


def observed_sums(cells: Array, size: int, rows: Observations) -> ObservedSums:
    weights = rows.weights[:, None]
    residuals = weights * (rows.y - rows.centre)

    def by_cell(values: Array) -> Array:
        return tally(cells, size, np.ones_like(weights), values)[0]

    def by_group(values: Array) -> sparse.csr_array:
        return sparse.csr_array((values, (cells, rows.groups)), (size, rows.n_groups))

    chance = weights**2
    if rows.exposure is not None:
        chance = chance / rows.exposure[:, None]
    units: Squares | ByGroup
    if rows.groups is None:
        products = by_cell(weights * residuals)
        units = Squares(by_cell(weights**2), products, by_cell(residuals**2))
    else:
        units = ByGroup(by_group(rows.weights), [by_group(r) for r in residuals.T])
    y = by_cell(weights * rows.y)
    return ObservedSums(by_cell(weights), y, by_cell(chance), units)


def observed(
    sums: ObservedSums, centre: Array, measure: Measure, level: float
) -> Observed:
    """Limits are NaN where one group, or one number, shows nothing of the spread."""
    grouped = isinstance(sums.units, ByGroup)
    squares = sums.units.squares() if isinstance(sums.units, ByGroup) else sums.units
    tail = (1 + level) / 2

    with np.errstate(divide="ignore", invalid="ignore"):  # in empty cells
        mean = np.nan_to_num(sums.y / sums.weights)
        shift = mean - centre
        spread = squares.residuals - 2 * shift * squares.products
        spread += shift**2 * squares.weights
        variance = spread.clip(0) / sums.weights**2

        quantile = normal_quantile(tail)
        if grouped or measure == "number":
            units = sums.weights**2 / squares.weights
            freedom = np.where(units > _ONE_UNIT, units - 1, np.nan)
            variance *= units / freedom
            quantile = t_quantile(np.maximum(freedom, 1), tail)

        if measure == "number":
            reach = quantile * np.sqrt(variance)
            return Observed(mean, mean - reach, mean + reach)
        of_one_trial = mean * (1 - mean) if measure == "share" else mean
        trials = sums.weights**2 / sums.chance
        trials = np.where(
            of_one_trial > 0, np.fmin(trials, of_one_trial / variance), trials
        )
        return Observed(mean, *_score_interval(mean, quantile**2 / trials, measure))


def _score_interval(mean: Array, pull: Array, measure: Measure) -> Band:
    """The values p at which (mean - p)² is `pull` times one trial's variance."""
    leading = 1 + pull if measure == "share" else 1
    half_sum = mean + pull / 2
    root = np.sqrt(half_sum**2 - leading * mean**2)
    # The clips only undo rounding, where the mean is at the end of its range.
    lower = np.minimum((half_sum - root) / leading, mean)
    return Band(lower, np.maximum((half_sum + root) / leading, mean))
