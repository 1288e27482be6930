"""Results that are one ranked table. With several outputs, it has a column of them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import pandas as pd

from effectscope.curves.records import PerOutput
from effectscope.results import paragraph, tables
from effectscope.results.base import Result, listing
from effectscope.results.paragraph import Account
from effectscope.support import wording
from effectscope.support.checks import whole_number
from effectscope.support.typing import FeatureKey

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from effectscope.plots.settings import Letters, Size, UserAxes


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Result):
    """A table whose first column names what is ranked, strongest first."""

    _table: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """The table, strongest first."""
        return self._table.copy()

    def _entries(self) -> list[str]:
        return list(self._table.iloc[:, 0].unique())

    def _leading(self, k: int) -> list[str]:
        return self._entries()[: whole_number(k, "k")]

    def _summary(self) -> str:
        return listing(self._entries())


@dataclass(frozen=True, eq=False, repr=False)
class Importance(Ranking):
    """How much each feature matters.

    The frame has `feature`, `importance` and `std`. `std` is over repeats, and NaN
    without them.

    Attributes
    ----------
    method : {"permutation", "ale", "shap"}
        How it was measured.
    measure : str
        What `importance` is, such as "rise in log loss".
    groups : dict
        The features of each group that was shuffled together.
    """

    method: Literal["permutation", "ale", "shap"]
    measure: str
    groups: dict[str, list[str]]

    def top(self, k: int = 10) -> list[str]:
        """The leading features, to pass as `features`.

        Parameters
        ----------
        k : int, default 10
            How many. A group counts as one, and gives all its members.

        Returns
        -------
        list of str
        """
        names = []
        for entry in self._leading(k):
            names += self.groups.get(entry, [entry])
        return list(dict.fromkeys(names))

    def to_table(self) -> pd.DataFrame:
        """Text for a paper: each importance, ± its standard deviation over repeats."""
        frame = self._table
        table = tables.keys(frame, self.provenance)
        heading = wording.capitalised(self.measure)
        if self.method != "permutation":
            heading += f", {self.provenance.quantity}"
        if frame["std"].notna().any():
            heading += " (mean ± SD over repeats)"
        table[heading] = tables.with_spread(frame["importance"], frame["std"])
        return pd.DataFrame(table)

    def _account(self) -> Account:
        kind = paragraph.IMPORTANCES[self.method].format(measure=self.measure)
        features = paragraph.of_features(self._entries(), self.provenance)
        return Account(f"{kind} {features}")

    def plot(
        self,
        ax: UserAxes | None = None,
        *,
        top: int | None = 20,
        output: Hashable | None = None,
        size: Size | None = None,
        columns: int | None = None,
        font: str | Sequence[str] | None = None,
        font_size: float | None = None,
        legend: bool = True,
        notes: bool = True,
        letters: Letters = False,
    ) -> Figure:
        """Draw bars, with one standard deviation over any repeats.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            Your own axes, one for each panel. By default a new figure.
        top : int or None, default 20
            How many of the strongest to show, or None for all.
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
        return drawing.importance(self, layout, top=top, output=output)


@dataclass(frozen=True, eq=False, repr=False)
class Interactions(Ranking):
    """How strongly features act together.

    The frame has `features`, `h2`, `strength` and `weak`. `weak` flags a joint effect
    so small that `h2`, which divides by it, says little.

    Attributes
    ----------
    order : int
        1 for each feature against all others, 2 for pairs, 3 for triples.
    members : dict
        The names behind each entry of `features`.
    total : float or ndarray
        Friedman's H squared for the whole model: the share of variance that is not
        additive.
    ale_strength : float or ndarray
        The share of variance that the first-order ALE curves leave unexplained.
    """

    order: int
    members: dict[str, tuple[str, ...]]
    total: PerOutput
    ale_strength: PerOutput

    def top(self, k: int = 5) -> list[FeatureKey]:
        """The strongest entries, to pass to `ale` or `pdp`.

        Parameters
        ----------
        k : int, default 5
            How many.

        Returns
        -------
        list
            Names for order 1, and otherwise tuples of names.
        """
        entries = self._leading(k)
        if self.order == 1:
            return entries
        return [self.members[entry] for entry in entries]

    def to_table(self) -> pd.DataFrame:
        """Text for a paper: each strength and H squared, and whether it is weak."""
        frame = self._table
        table = tables.keys(frame, self.provenance, self.members)
        heading = f"Strength, {self.provenance.quantity}"
        table[heading] = tables.aligned(frame["strength"])
        table["H²"] = [f"{h2:.3f}" for h2 in frame["h2"]]
        table["Weak"] = ["yes" if weak else "no" for weak in frame["weak"]]
        return pd.DataFrame(table)

    def _account(self) -> Account:
        members = ("each feature with all others", "pairs", "triples")[self.order - 1]
        return Account(
            f"the H statistic (Friedman and Popescu, 2008) of {members}",
            ["Strength is the square root of its numerator, in the output's unit."],
        )

    def plot(
        self,
        ax: UserAxes | None = None,
        *,
        top: int | None = 15,
        output: Hashable | None = None,
        size: Size | None = None,
        columns: int | None = None,
        font: str | Sequence[str] | None = None,
        font_size: float | None = None,
        legend: bool = True,
        notes: bool = True,
        letters: Letters = False,
    ) -> Figure:
        """Draw bars of strength, with H squared beside each.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            Your own axes, one for each panel. By default a new figure.
        top : int or None, default 15
            How many of the strongest to show, or None for all.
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
        return drawing.interactions(self, layout, top=top, output=output)


@dataclass(frozen=True, eq=False, repr=False)
class Significance(Ranking):
    """The size of each feature's ALE, and its p-value.

    The frame has `feature`, `aled`, `aler_min`, `aler_max`, `naled`, `naler_min`,
    `naler_max`, `p_value` and `p_adjusted`.

    Attributes
    ----------
    refits : int
        The most fits that one p-value rests on.
    """

    refits: int

    def _account(self) -> Account:
        features = paragraph.of_features(self._entries(), self.provenance)
        return Account(
            f"the size of the accumulated local effects (Okoli, 2023) {features}",
            [paragraph.SIGNIFICANCE, paragraph.ADJUSTED_P],
        )

    def to_table(self) -> pd.DataFrame:
        """Each feature's mean absolute ALE, its range and its p-values, as text."""
        frame = self._table
        table = tables.keys(frame, self.provenance)
        size = f"Mean absolute ALE, {self.provenance.quantity}"
        table[size] = tables.aligned(frame["aled"])
        table["Lowest"] = tables.aligned(frame["aler_min"])
        table["Highest"] = tables.aligned(frame["aler_max"])
        table["P"] = list(map(wording.p_value, frame["p_value"]))
        table["Adjusted p"] = list(map(wording.p_value, frame["p_adjusted"]))
        return pd.DataFrame(table, dtype=str)

    def plot(
        self,
        ax: UserAxes | None = None,
        *,
        top: int | None = 20,
        output: Hashable | None = None,
        size: Size | None = None,
        columns: int | None = None,
        font: str | Sequence[str] | None = None,
        font_size: float | None = None,
        legend: bool = True,
        notes: bool = True,
        letters: Letters = False,
    ) -> Figure:
        """Draw bars of mean absolute ALE, with the adjusted p-values.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            Your own axes, one for each panel. By default a new figure.
        top : int or None, default 20
            How many of the strongest to show, or None for all.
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
        return drawing.significance(self, layout, top=top, output=output)


@dataclass(frozen=True, eq=False, repr=False)
class Surrogate(Ranking):
    """LIME for one row.

    The frame has `feature`, `condition` and `weight`. A weight is how much meeting
    the condition adds to the output, in the result's unit.

    Attributes
    ----------
    prediction : float or ndarray
        The model's output for the row.
    local_prediction : float or ndarray
        The surrogate's output for the row.
    intercept : float or ndarray
        The surrogate's output where no condition holds.
    r2 : float or ndarray
        The surrogate's weighted R squared on its samples.
    """

    prediction: PerOutput
    local_prediction: PerOutput
    intercept: PerOutput
    r2: PerOutput

    def to_table(self) -> pd.DataFrame:
        """Text for a paper: each condition and its weight."""
        frame = self._table
        table = tables.keys(frame, self.provenance)
        table["Condition"] = []
        for row in frame.itertuples():
            label = self.provenance.label(row.feature)
            condition = row.condition.replace(row.feature, label, 1)
            table["Condition"].append(self.provenance.with_level_names(condition))
        table[f"Weight, {self.provenance.quantity}"] = tables.aligned(frame["weight"])
        return pd.DataFrame(table)

    def _account(self) -> Account:
        return Account(
            "a local surrogate of one row (LIME; Ribeiro et al., 2016), based"
        )

    def plot(
        self,
        ax: UserAxes | None = None,
        *,
        top: int | None = 10,
        output: Hashable | None = None,
        size: Size | None = None,
        columns: int | None = None,
        font: str | Sequence[str] | None = None,
        font_size: float | None = None,
        legend: bool = True,
        notes: bool = True,
        letters: Letters = False,
    ) -> Figure:
        """Draw the weights as bars, with both outputs and R squared.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            Your own axes, one for each panel. By default a new figure.
        top : int or None, default 10
            How many of the strongest to show, or None for all.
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
        return drawing.surrogate(self, layout, top=top, output=output)


@dataclass(frozen=True, eq=False, repr=False)
class Importances(Importance):
    """Several models' importances, from `overlay`. The frame also has `model`.

    The features are ranked by their mean importance over the models that have them.
    """

    def _account(self) -> Account:
        subject, _ = super()._account()
        models = wording.listed(list(self._table["model"].unique()))
        return Account(subject, [f"The models compared were {models}."])
