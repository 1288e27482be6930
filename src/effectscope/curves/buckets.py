"""A feature cut into a few groups, and those groups in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from effectscope.curves.axes import level_axis
from effectscope.data import Feature, Table
from effectscope.stats.quantiles import Sorted
from effectscope.support.typing import Array, ArrayLike

_FEWEST_DIGITS = 4  # as many as a reader takes in
_MOST_DIGITS = 17  # these tell any two floats apart
# Outside this range, zeros would pad the digits that are known.
_PLAIN_FROM = 1e-6
_PLAIN_TO = 1e15


@dataclass(frozen=True)
class Buckets:
    """A few groups of a feature's values. Missing values come last.

    A number's groups lie up to each of `cuts`, and past the last. A category's are the
    levels in `cuts`, and all the rest.
    """

    feature: Feature
    cuts: Array

    @classmethod
    def of(
        cls, table: Table, feature: Feature, count: int, most_levels: int = 30
    ) -> Self:
        """A number cut at its quantiles into `count`, or the commonest levels."""
        if feature.categorical:
            axis = level_axis(table, feature)
            commonest = axis.points[np.argsort(-axis.counts, kind="stable")]
            commonest = commonest[~np.isnan(commonest)]
            return cls(feature, np.sort(commonest[:most_levels]))
        column = Sorted.of(table.values(feature), table.weights)
        if len(column.distinct) <= count:
            return cls(feature, column.distinct[:-1])
        cuts = column.inverted(np.arange(1, count), count)
        # A cut at the largest value would leave the last group empty.
        cuts = np.minimum(cuts, column.distinct[-2])
        return cls(feature, np.unique(cuts))

    def __len__(self) -> int:
        return len(self.cuts) + 2

    def cells(self, table: Table) -> Array:
        """Each row's group."""
        return self.of_values(table.values(self.feature))

    def of_values(self, values: Array) -> Array:
        """Each value's group."""
        rest = len(self.cuts)
        cells = self.cuts.searchsorted(values)
        if self.feature.categorical:
            found = np.append(self.cuts, np.nan)[cells]
            cells[found != values] = rest
        cells[np.isnan(values)] = rest + 1
        return cells

    def in_words(
        self, chosen: Array, values: Array, name: str, exact: ArrayLike = ()
    ) -> str:
        """The shortest condition that picks the `chosen` groups out of these values.

        Cuts are rounded, but never past one another or past the values in `exact`.
        """
        inside = chosen[self.of_values(values)]
        missing = np.isnan(values)
        own = values[inside & ~missing]
        others = values[~inside & ~missing]
        if not len(own):
            return f"{name} is missing"

        if own.min() == own.max():
            text = f"{name} = {_shown(self.feature, own[0], self.cuts)}"
        elif not len(others):
            return f"{name} is not missing"
        elif self.feature.categorical:
            levels = [_shown(self.feature, level) for level in np.unique(others)]
            text = " and ".join(f"{name} ≠ {level}" for level in levels)
        else:
            text = self._interval(chosen, own, others, name, exact)

        if (inside & missing).any():
            return f"({text} or missing)"
        return text

    def _interval(
        self, chosen: Array, own: Array, others: Array, name: str, exact: ArrayLike
    ) -> str:
        """A run of a number's groups, with only the limits that exclude some row."""
        groups = np.flatnonzero(chosen[:-1])
        apart = np.append(self.cuts, exact)
        lower = upper = None
        if others.min() < own.min():
            lower = _shown(self.feature, self.cuts[groups[0] - 1], apart)
        if others.max() > own.max():
            upper = _shown(self.feature, self.cuts[groups[-1]], apart)

        if upper is None:
            return f"{name} > {lower}"
        if lower is None:
            return f"{name} ≤ {upper}"
        return f"{lower} < {name} ≤ {upper}"


def _shown(feature: Feature, value: float, neighbours: ArrayLike = ()) -> str:
    """A value as the user knows it.

    A number has four digits, or as many as keep it on its side of each neighbour.
    """
    shown = feature.decode(np.array([value]))[0]
    if feature.kind == "date":
        return str(pd.Timestamp(shown)).removesuffix(" 00:00:00")
    if feature.categorical:
        return str(shown)
    others = np.setdiff1d(neighbours, value)
    sides = np.sign(value - others)
    for text in _ever_finer(value):
        if np.array_equal(np.sign(float(text) - others), sides):
            break
    return text


def _ever_finer(value: float) -> Iterator[str]:
    """The number to more and more digits, until it is exact."""
    if value == 0 or _PLAIN_FROM <= abs(value) < _PLAIN_TO:
        whole_digits = len(f"{abs(value):.0f}")
        for digits in range(max(_FEWEST_DIGITS, whole_digits), _MOST_DIGITS + 1):
            yield np.format_float_positional(value, digits, fractional=False, trim="-")
    else:
        for digits in range(_FEWEST_DIGITS, _MOST_DIGITS + 1):
            yield f"{value:.{digits}g}"
