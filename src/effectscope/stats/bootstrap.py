"""The one bootstrap: its settings, its row weights and its bands."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from effectscope.stats.resampling import Units
from effectscope.support.checks import whole_number
from effectscope.support.typing import Array

# Refits on halves vary as new samples do. On more, they would share most of their rows.
_LARGEST_REFIT_SHARE = 0.5

# Student's t has no finite variance with fewer whole degrees of freedom.
_LEAST_FREEDOM = 3

# Of the curve's largest value. A smaller standard error is only rounding.
_ROUNDING = 1e-12

# In standard errors. Past this, t's long tail would stretch a band without bound.
_LARGEST_STRETCHED = 4


class Band(NamedTuple):
    """The limits on either side of a curve, each shaped like it."""

    lower: Array
    upper: Array


@dataclass(frozen=True)
class Bootstrap:
    """Settings for uncertainty bands.

    Parameters
    ----------
    replicates : int, default 200
        How many resamples to draw.
    level : float, default 0.95
        The band's coverage.
    simultaneous : bool, default False
        Cover the whole curve at once rather than each point.
    refit : bool, default False
        Refit the model on random halves of `train`. Otherwise the rows of `X` are
        resampled, and the band speaks of this fitted model only.
    fraction : float, default 1.0
        The share of rows in a resample, of which a refit takes at most a half. The
        spread is rescaled to the full sample.

    References
    ----------
    Hanley and MacGibbon (2006). Creating non-parametric bootstrap samples using Poisson
    frequencies. Computer Methods and Programs in Biomedicine 83(1).

    Politis, Romano and Wolf (1999). Subsampling. Springer.

    Examples
    --------
    >>> print(Bootstrap())
    95% pointwise band, for this model
    >>> print(Bootstrap(60, level=0.9, simultaneous=True, refit=True))
    90% simultaneous band, from 60 refits
    """

    replicates: int = 200
    level: float = 0.95
    simultaneous: bool = False
    refit: bool = False
    fraction: float = 1.0

    def __post_init__(self) -> None:
        whole_number(self.replicates, "replicates", least=2)
        if not 0 < self.level < 1:
            raise ValueError(
                f"level must lie between 0 and 1, such as 0.95, not {self.level!r}."
            )
        if not 0 < self.fraction <= 1:
            raise ValueError(
                f"fraction must be above 0 and at most 1, not {self.fraction!r}."
            )

    def __str__(self) -> str:
        reach = "simultaneous" if self.simultaneous else "pointwise"
        source = f"from {self.replicates} refits" if self.refit else "for this model"
        return f"{100 * self.level:g}% {reach} band, {source}"

    @property
    def source(self) -> str:
        """What the band's spread comes from, as frames name it."""
        return "refits" if self.refit else "this model"

    @property
    def gives_confidence(self) -> bool:
        """Whether the band speaks of the world, and not of one fitted model only."""
        return self.refit

    @property
    def share(self) -> float:
        """The share of the training rows that a refit takes, none of them twice."""
        return min(self.fraction, _LARGEST_REFIT_SHARE)

    def draws(
        self, start: int, rows: int, seed: int, groups: Array | None = None
    ) -> Array:
        """How often each replicate takes the rows from `start`: rows by replicates.

        Given the rows' `groups` as codes, a replicate takes whole groups.
        """
        units = Units(rows, groups, start)
        return units.poisson_counts(self.replicates, self.fraction, seed)

    def rescaled(self, estimate: Array, replicates: Array) -> Array:
        """Replicates with the spread that new samples of the full size would have.

        About the estimate, m of n rows vary as 1/m with replacement and as 1/m - 1/n
        without. So halves already vary as new samples do.
        """
        variance_ratio = self.fraction
        if self.refit:
            variance_ratio = self.share / (1 - self.share)
        return estimate + (replicates - estimate) * np.sqrt(variance_ratio)

    def band(
        self, estimate: Array, replicates: Array, rows: Array | float = np.inf
    ) -> Band:
        """The band about an estimate.

        Pointwise limits are percentiles. Simultaneous ones are the estimate plus or
        minus q standard errors, where q is the level's quantile of a replicate's
        largest standardised deviation.

        A bootstrap of few rows is too narrow. So with the model fixed, both kinds
        stretch from a normal quantile to Student's t. Under about 20 rows a point,
        that is not enough.

        A model of fewer rows is shrunk or smoothed more, so refits can lie to one side
        of the estimate. Their band covers them both where they lie and when moved onto
        the estimate.

        Parameters
        ----------
        estimate : ndarray
            Points by outputs.
        replicates : ndarray
            Replicates by points by outputs, with NaN where a replicate has no rows.
        rows : ndarray or float
            How many rows lie behind each point.
        """
        if self.refit:
            rows = np.inf
        # Only half the rows count, to allow for heavy tails.
        freedom = np.maximum((np.asarray(rows) - 1) / 2, _LEAST_FREEDOM)

        # numpy warns of a point that is NaN in every replicate.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            if self.simultaneous:
                return self._simultaneous(estimate, replicates, freedom)
            return self._pointwise(estimate, replicates, freedom)

    def percentiles(self, replicates: Array) -> Array:
        """The two limits that hold a further replicate with probability `level`."""
        tails = [(1 - self.level) / 2, (1 + self.level) / 2]
        if np.isnan(replicates).any():  # only then, as it is much slower
            return np.nanquantile(replicates, tails, axis=0, method="weibull")
        return np.quantile(replicates, tails, axis=0, method="weibull")

    def _pointwise(self, estimate: Array, replicates: Array, freedom: Array) -> Band:
        from scipy.special import ndtri as normal_quantile
        from scipy.special import stdtrit as t_quantile

        lower, upper = self.percentiles(replicates)
        if self.refit:
            shift = estimate - np.nanmedian(replicates, axis=0)
            return Band(lower + np.minimum(shift, 0), upper + np.maximum(shift, 0))

        tail = (1 + self.level) / 2
        stretch = t_quantile(freedom, tail) / normal_quantile(tail)
        margin = (stretch - 1) * (upper - lower) / 2
        return Band(lower - margin, upper + margin)

    def _simultaneous(self, estimate: Array, replicates: Array, freedom: Array) -> Band:
        from scipy.special import ndtr as normal_cdf
        from scipy.special import stdtrit as t_quantile

        deviations = replicates - estimate
        if self.refit:
            error = np.sqrt(np.nanmean(deviations**2, axis=0))
        else:
            error = np.nanstd(replicates, axis=0, ddof=1)

        varies = error > _ROUNDING * np.nanmax(np.abs(estimate), initial=0)
        standardised = np.abs(deviations) / np.where(varies, error, np.inf)
        point_axes = tuple(range(1, estimate.ndim))
        largest = np.nan_to_num(standardised).max(axis=point_axes, initial=0)
        q = np.quantile(largest, self.level, axis=0, method="weibull")

        # The standard errors are themselves estimates, from so many replicates.
        freedom = 1 / (1 / freedom + 2 / len(replicates))
        tail = normal_cdf(-np.minimum(q, _LARGEST_STRETCHED))
        stretched = -t_quantile(freedom, tail)
        reach = np.maximum(q, stretched) * error
        return Band(estimate - reach, estimate + reach)


@dataclass(frozen=True)
class NormalDraws(Bootstrap):
    """Replicates that are drawn from a regression's errors, and not by resampling."""

    def __str__(self) -> str:
        return f"{100 * self.level:g}% simultaneous confidence band"

    @property
    def source(self) -> str:
        return "data"

    @property
    def gives_confidence(self) -> bool:
        return True
