"""One output of a finished curve, as the arrays that detectors read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from effectscope.curves.positions import Positions
from effectscope.curves.records import Curve
from effectscope.support.typing import Array

# Nearer to the baseline than these shares of it, and of the output's spread, is
# rounding noise, which would make a flat curve cross.
_BASELINE_ROUNDING = 1e-13
_SPREAD_ROUNDING = 1e-10


@dataclass(frozen=True)
class Trace:
    """One output of a curve, and the baseline against which it is read.

    Attributes
    ----------
    curve : Curve
        The curve, with all its outputs.
    output : int
        The position of this one.
    spread : float
        The standard deviation of the model's output.
    about_mean : bool
        Whether the baseline is the curve's own mean over the rows, and not zero.
    pooled : Curve or None
        For a subgroup's curve, that of all the rows, over which the mean is then taken.
    """

    curve: Curve
    output: int
    spread: float
    about_mean: bool
    pooled: Curve | None = None

    @cached_property
    def positions(self) -> Positions:
        return Positions(self.curve)

    @property
    def estimate(self) -> Array:
        return self.of_output(self.curve.effect)

    def of_output(self, values: Array) -> Array:
        """This output's part of one of the curve's arrays."""
        if self.curve.effect.ndim == 1:
            return values
        return values[..., self.output]

    def baseline(self, values: Array) -> float:
        """The baseline of the estimate, or of one replicate."""
        if not self.about_mean:
            return 0.0
        rows = self.pooled or self.curve
        counts = rows.counts
        mean = _mean(self._completed(values), counts)
        missing = rows.when_missing
        if missing is None:
            return mean
        # Each replicate takes the estimate's distance from the missing point.
        effect = np.ravel(self.curve.missing)[self.output]
        if np.isnan(effect):
            effect = np.ravel(missing.effect)[self.output]
        distance = effect - _mean(self._completed(self.estimate), counts)
        share = missing.count / (missing.count + counts.sum() or 1)
        return mean + float(np.nan_to_num(share * distance))

    def less(self, values: Array, baseline: float) -> Array:
        """The values less a baseline, and exactly zero where they are as good as it."""
        noise = _BASELINE_ROUNDING * abs(baseline) + _SPREAD_ROUNDING * self.spread
        distance = values - baseline
        return np.where(np.abs(distance) <= noise, 0, distance)

    def centred(self, values: Array) -> Array:
        """The estimate or a replicate, less its baseline, at `positions.grid`."""
        return self.positions.on_grid(self.less(values, self.baseline(values)))

    def _completed(self, values: Array) -> Array:
        """With the pooled curve wherever a subgroup has no rows."""
        if self.pooled is None:
            return values
        return np.where(np.isnan(values), self.of_output(self.pooled.effect), values)


def _mean(values: Array, counts: Array) -> float:
    counts = counts * np.isfinite(values)
    if not counts.any():
        return 0.0
    return float(np.average(np.nan_to_num(values), weights=counts))
