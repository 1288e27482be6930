"""The subgroups in which a feature's effect differs."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import pandas as pd

from effectscope.curves.records import Curve
from effectscope.results import paragraph, tables
from effectscope.results.base import Result, listing
from effectscope.results.frames import curve_frame, stack
from effectscope.results.paragraph import Account

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from effectscope.plots.settings import (
        FeatureLimits,
        Letters,
        Limits,
        Scales,
        Size,
        UserAxes,
    )


@dataclass(frozen=True, eq=False)
class Region:
    """A subgroup of the rows, and the feature's ALE within it.

    Attributes
    ----------
    rule : str
        Which rows belong to it, such as "workingday = 0".
    share : float
        Its share of the rows.
    curve : Curve
        The ALE of its rows.
    label : str
        The rule in the features' display names.
    """

    rule: str
    share: float
    curve: Curve
    label: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class Regions(Result):
    """A sequence of `Region`, empty where the effect is the same everywhere.

    Attributes
    ----------
    overall : Curve
        The feature's ALE over all rows.
    regions : tuple of Region
        The subgroups.
    gain : float
        The share of the local effects' variance that the subgroups remove.
    """

    overall: Curve
    regions: tuple[Region, ...]
    gain: float

    @property
    def rules(self) -> list[str]:
        """Each region's rule."""
        return [region.rule for region in self]

    def __iter__(self) -> Iterator[Region]:
        return iter(self.regions)

    def __len__(self) -> int:
        return len(self.regions)

    def __getitem__(self, position: int) -> Region:
        return self.regions[position]

    def to_frame(self) -> pd.DataFrame:
        """Each region's curve, with its `rule` and `share`. No region gives no rows."""
        if self.regions:
            return self._frame(self.regions)
        everywhere = Region(rule="", share=1.0, curve=self.overall)
        return self._frame([everywhere]).iloc[:0]  # for its columns

    def to_table(self) -> pd.DataFrame:
        """Each region's curve as text for a paper."""
        frame = self.to_frame()
        labels = {region.rule: region.label or region.rule for region in self}
        frame["rule"] = frame["rule"].map(labels).map(self.provenance.with_level_names)
        return tables.curve_table(frame, self.provenance, "ALE", bands=None)

    def plot(
        self,
        ax: UserAxes | None = None,
        *,
        share: bool = True,
        distribution: Literal["rug", "histogram"] | None = "rug",
        levels: int | None = None,
        axis: Scales = "auto",
        limits: FeatureLimits = None,
        effect_limits: Limits | None = None,
        output: Hashable | None = None,
        size: Size | None = None,
        columns: int | None = None,
        font: str | Sequence[str] | None = None,
        font_size: float | None = None,
        legend: bool = True,
        notes: bool = True,
        letters: Letters = False,
    ) -> Figure:
        """Draw each region's curve, with the overall one.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            Your own axes, one for each panel. By default a new figure.
        share : bool, default True
            Give all curves one effect axis.
        distribution : {"rug", "histogram"} or None, default "rug"
            How to show where the rows lie.
        levels : int, optional
            Show this many of the commonest levels. By default, as many as fit.
        axis, limits, effect_limits
            As for `Effects.plot`.
        output, size, columns, font, font_size, legend, notes, letters
            As for every figure: see `Result.plot`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from effectscope.results import drawing

        layout = drawing.Layout(
            ax=ax,
            size=size,
            columns=columns,
            font=font,
            font_size=font_size,
            legend=legend,
            notes=notes,
            letters=letters,
        )
        look = drawing.Look(
            share=share,
            distribution=distribution,
            levels=levels,
            axis=axis,
            limits=limits,
            effect_limits=effect_limits,
        )
        return drawing.regions(self, layout, look, output=output)

    def _frame(self, regions: Sequence[Region]) -> pd.DataFrame:
        frames = []
        for region in regions:
            frame = curve_frame(region.curve, self.provenance)
            frames.append(frame.assign(rule=region.rule, share=region.share))
        return stack(frames)

    def _account(self) -> Account:
        feature = self.provenance.label(self.overall.feature)
        return Account(
            f"{paragraph.CURVES['ale']} of {feature} within subgroups",
            [
                "The subgroups were found by splitting the rows where their own "
                "effects differ most (Herbinger et al., 2022)."
            ],
        )

    def _summary(self) -> str:
        if self.regions:
            return f"{self.overall.feature} where {listing(self.rules)}"
        return f"{self.overall.feature} acts alike everywhere"
