"""Each feature's curves: its ALE, added to the mean prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from effectscope.data import Feature
from effectscope.execution.study import Study
from effectscope.methods.ale import ale
from effectscope.report.findings import Curve
from effectscope.report.points import Points
from effectscope.report.quantities import Quantity
from effectscope.results import Effects
from effectscope.stats.bootstrap import Bootstrap
from effectscope.stats.resampling import FEWEST_GROUPS
from effectscope.support.typing import Array

BANDS = Bootstrap(100)  # enough for limits that are shown to two digits


class Trace(NamedTuple):
    """One feature's curve for one quantity.

    Attributes
    ----------
    effect : ndarray
        The ALE at each point, before any rounding.
    curve : Curve
        What the page shows.
    place : int
        The power of ten to which that is rounded.
    """

    points: Points
    quantity: Quantity
    effect: Array
    curve: Curve
    place: int

    @property
    def spread(self) -> float:
        """The effect's standard deviation over the rows."""
        return float(np.sqrt(np.nansum(self.points.shares * self.effect**2)))

    @property
    def values(self) -> Array:
        """The page's numbers, with NaN for any that it lacks."""
        return np.array(self.curve.values, dtype=float)


@dataclass(frozen=True)
class View:
    """The model on one scale.

    Attributes
    ----------
    predictions : ndarray
        Rows by outputs.
    quantities : list of Quantity
        One for each output.
    effects : Effects
        Every feature's ALE.
    """

    study: Study
    predictions: Array
    quantities: list[Quantity]
    effects: Effects

    @classmethod
    def of(cls, study: Study, every: Sequence[Points], scores: bool) -> Self:
        table = study.table
        bands = None
        if table.groups is None or table.units.count >= FEWEST_GROUPS:
            bands = BANDS
        terms = [(points.feature,) for points in every]
        effects = ale(study, terms, edges_of(every), bands)
        predictions = study.predictions()
        quantities = Quantity.each_of(study, predictions, scores)
        return cls(study, predictions, quantities, effects)

    def traces(self, points: Points) -> list[Trace]:
        """One for each output."""
        found = self.effects[points.feature.name]
        effects = points.read(found)
        limits = []
        if found.lower is not None:
            limits = [points.read(found, "lower"), points.read(found, "upper")]

        traces = []
        for quantity, effect in zip(self.quantities, effects.T, strict=True):
            values = quantity.mean + effect
            band = None
            widths = None
            if limits:
                lower, upper = (
                    quantity.mean + own[:, quantity.output] for own in limits
                )
                band = (lower, upper)
                widths = upper - lower
            place = quantity.place(values, widths)
            curve = quantity.curve(values, band, place=place)
            traces.append(Trace(points, quantity, effect, curve, place))
        return traces


def edges_of(every: Sequence[Points]) -> dict[Feature, Array]:
    """ALE's bins, so that a number's curve is exact at its points."""
    edges = {points.feature: points.edges for points in every}
    return {feature: own for feature, own in edges.items() if own is not None}
