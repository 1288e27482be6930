"""What the data say of each feature."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from effectscope.results import paragraph
from effectscope.results.base import Result, listing
from effectscope.results.contrasts import RATIOS
from effectscope.results.effects import Effects
from effectscope.results.evidence_rows import Amounts, RowBuilder
from effectscope.results.evidence_table import format_table
from effectscope.results.frames import stack
from effectscope.results.paragraph import Account
from effectscope.support.typing import ArrayLike, FeatureKey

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

# Those numbers of a landmark that have an interval in columns of their own.
LANDMARK_NUMBERS = ("size", "slope_before", "slope_after", "slope_change")
_POSITIONS = ("at", "lower", "upper")

# How a result was made that was stored without its own description.
_FORMAT_2_METHOD = (
    "The outcome was regressed on each feature, adjusted for the others by the model's "
    "predictions for rows that it was not fitted on (Chernozhukov et al., 2018).",
    "Effects were tested by score tests with robust variances, allowing for the search "
    "over steps and changes of slope.",
    "Where a straight line was rejected at the 0.05 level and no smooth curve fitted "
    "better, breakpoints were found by maximum likelihood, with likelihood-ratio "
    "intervals.",
)


@dataclass(frozen=True, eq=False, repr=False)
class Evidence(Result):
    """Each feature's effect in the data, adjusted for the other features.

    Every interval here is a 95% confidence interval. Effects are on the link scale,
    and a slope is for one unit of the feature, or for one day of a date.

    Attributes
    ----------
    curves : Effects
        The adjusted curves, each with a band that covers all of it at once. A feature
        that could not be tested has none. With `by`, each subgroup has its own, while
        `to_frame` and `landmarks` are of all the rows.
    model : Effects or None
        The model's own ALE curves, on the same rows and scale, if it has that scale.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import effectscope as es
    >>> X = pd.DataFrame({"dose": np.arange(400) % 20})
    >>> y = 3 * (X["dose"] > 12) + np.random.default_rng(0).normal(size=400)
    >>> found = es.Explainer(lambda X: X["dose"], X).evidence(held_out=(X, y))
    >>> found.landmarks()[["feature", "kind", "lower", "upper"]]
      feature  kind  lower  upper
    0    dose  step   12.0   13.0
    """

    _table: pd.DataFrame
    _landmarks: Mapping[str, pd.DataFrame]
    curves: Effects
    model: Effects | None = None
    _subgroups: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    _level_counts: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    _deviations: Mapping[str, float] = field(default_factory=dict)
    _method: Sequence[str] = _FORMAT_2_METHOD

    def __post_init__(self) -> None:
        """Let the curves keep their tests, through `relative_to` too."""
        breakpoints = self._landmarks if self.curves.by is None else self._subgroups
        curves = replace(self.curves, tests=self._table, breakpoints=breakpoints)
        object.__setattr__(self, "curves", curves)

    def to_frame(self) -> pd.DataFrame:
        """The tests: one row for each feature and output.

        Returns
        -------
        DataFrame
            `feature` and any `output`. `p_effect` tests for any effect, and
            `p_nonlinear` against a straight line. Each has an `_adjusted` twin, by
            Benjamini and Hochberg's rule over these rows. With `by`, so has
            `p_difference`, which tests whether the subgroups' curves differ.

            `shape` is "none", "line", "levels", one landmark's kind, "several",
            "curve", "trend" if linearity could not be tested, or "joint" for a group.
            `slope`, `slope_lower`, `slope_upper` and `slope_se` are those of one
            straight line, or for two levels the second's effect less the first's.

            `row_count` and `event_count` are what the test used. `collinear_with` names
            the features that explain over 90% of this one. Where no test could be
            made, `shape` is "untested", the p-values are NaN, and `note` says why.
        """
        return self._table.copy()

    def landmarks(self, feature: str | None = None) -> pd.DataFrame:
        """Where the data show that an effect jumps or changes slope.

        There are none unless `p_nonlinear` is at most 0.05, or `breakpoints` asked for
        them. A smooth curve has only its peaks and troughs.

        Parameters
        ----------
        feature : str, optional
            Give only this feature's. Places are then always its own numbers or dates.

        Returns
        -------
        DataFrame
            `feature`, any `output`, `kind`, and `at` with its interval from `lower` to
            `upper`. Then a step's `size`, `slope_before`, `slope_after` and any
            `slope_change`, each with a `_lower` and an `_upper`. `requested` marks
            those that `breakpoints` asked for. A prespecified position has no interval.
        """
        names = list(self._landmarks) if feature is None else [str(feature)]
        if feature is not None and names[0] not in set(self._table["feature"]):
            raise KeyError(f"{feature!r} is not in this result.")
        frames = [self._landmarks.get(name) for name in names]
        found = [frame for frame in frames if frame is not None and len(frame)]
        if found:
            return stack(found, mixed=_POSITIONS)

        keys = self._table.filter(["feature", "output"]).iloc[:0]
        return keys.assign(**_make_landmark_columns())

    def with_landmarks(self) -> pd.DataFrame:
        """The columns of `to_frame` and of `landmarks` in one frame.

        Returns
        -------
        DataFrame
            A row for each landmark, or one for a feature and output that has none.
        """
        keys = [key for key in ("feature", "output") if key in self._table]
        landmarks = self.landmarks().astype(self._table.dtypes[keys])
        return self._table.merge(landmarks, how="left", on=keys)

    def to_subgroup_frame(self) -> pd.DataFrame:
        """Each subgroup's own test, slope and landmarks, for a result made with `by`.

        Returns
        -------
        DataFrame
            `feature`, any `output`, `group`, `p_effect`, `p_nonlinear`, `shape`, the
            slope with its interval, `row_count` and `event_count`, as in `to_frame`.
            Then the columns of `landmarks`, with a further row for a further landmark.
        """
        if not self._subgroups:
            raise ValueError(
                "This result has no subgroups. Make it with `by`, as in "
                'evidence("age", by="sex").'
            )
        frame = stack(self._subgroups.values(), mixed=_POSITIONS)
        absent = {
            name: column
            for name, column in _make_landmark_columns().items()
            if name not in frame
        }
        frame = frame.assign(**absent)
        return frame.assign(requested=frame["requested"].eq(True))

    def to_table(
        self,
        ratio: bool | None = None,
        *,
        per: Amounts | None = None,
        at: Mapping[FeatureKey, ArrayLike] | None = None,
        reference: Mapping[FeatureKey, Any] | None = None,
        subgroups: bool = False,
    ) -> pd.DataFrame:
        """The threshold analysis, as text for a paper.

        Parameters
        ----------
        ratio : bool, optional
            Give odds, rate or hazard ratios in place of slopes. By default it does so
            on any scale that has them.
        per : dict, "auto" or "sd", optional
            Give slopes for this amount of each feature, as in `{"age": 10}`, and not
            for one unit. "sd" is a standard deviation, and "auto" a round amount near
            that.
        at : dict, optional
            `{feature: [values]}` adds a row for the curve at each value, against the
            reference, with a pointwise interval.
        reference : dict, optional
            `{feature: value or level}`. By default a number's median, the first of
            two or of ordered levels, and else the most frequent level.
        subgroups : bool, default False
            For a result made with `by`, add each subgroup's rows. Its curves are those
            of the subgroups, so only then are there rows for levels. `at` implies it.

        Returns
        -------
        DataFrame
            The rows and events, the slope of one line, the breakpoint, the slopes on
            each side and their difference, each with its 95% confidence interval, and
            the p-values. Each landmark and level has a row.
        """
        ratio = self._resolve_ratio(ratio)
        subgroups = subgroups or (at is not None and self.curves.by is not None)
        rows = self._build_rows(per, at, reference, subgroups)
        by = self.curves.by if subgroups else None
        return format_table(rows, self.provenance, by, ratio)

    def plot(
        self,
        ax: UserAxes | None = None,
        *,
        kind: Literal["curves", "forest"] = "curves",
        ratio: bool | None = None,
        per: Amounts | None = "auto",
        reference: Mapping[FeatureKey, Any] | None = None,
        share: bool = True,
        distribution: Literal["rug", "histogram"] | None = "rug",
        model: bool = True,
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
        """Draw the adjusted curves, with landmarks and p-values, or a forest plot.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            Your own axes, one for each panel. By default a new figure.
        kind : {"curves", "forest"}, default "curves"
            A forest plot shows the slopes and levels of `to_table`. With `by`, each
            feature has a panel, with a row for each subgroup.
        ratio : bool, optional
            Draw odds, rate or hazard ratios. By default only a forest plot does.
        per : dict, "auto" or "sd", default "auto"
            For a forest plot, as for `to_table`.
        reference : dict, optional
            For a forest plot, as for `to_table`. For curves, as for
            `Effects.relative_to`.
        share : bool, default True
            Give all curves one effect axis.
        distribution : {"rug", "histogram"} or None, default "rug"
            How to show where the rows lie.
        model : bool, default True
            Draw the model's own curve faintly behind, unless there is a reference.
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
        if kind == "forest":
            rows = self._build_rows(per, None, reference, self.curves.by is not None)
            ratio = self._resolve_ratio(ratio)
            return drawing.forest(rows, self.curves, layout, output=output, ratio=ratio)
        if kind != "curves":
            raise ValueError(f"kind must be 'curves' or 'forest'; got {kind!r}.")

        curves, behind = self.curves, self.model if model else None
        ratio = self._resolve_ratio(ratio or False)
        if ratio or reference is not None:
            curves, behind = curves.relative_to(reference or {}, ratio), None
        look = drawing.Look(
            share=share,
            distribution=distribution,
            axis=axis,
            limits=limits,
            effect_limits=effect_limits,
        )
        return drawing.effects(
            curves, layout, look, output=output, thresholds=False, behind=behind
        )

    def _resolve_ratio(self, ratio: bool | None) -> bool:
        if ratio not in (None, True, False):
            raise TypeError(f"ratio must be True, False or None, not {ratio!r}.")
        has_ratios = self.provenance.unit_kind in RATIOS
        if ratio and not has_ratios:
            raise ValueError(
                "Ratios need classes, counts or times to an event, but these effects "
                f"are on the {self.provenance.quantity}. Leave out `ratio`."
            )
        return has_ratios if ratio is None else ratio

    def _build_rows(
        self,
        per: Amounts | None,
        at: Mapping[FeatureKey, ArrayLike] | None,
        reference: Mapping[FeatureKey, Any] | None,
        subgroups: bool,
    ) -> pd.DataFrame:
        findings = self.with_landmarks()
        if subgroups:
            order = findings["feature"].unique()
            findings = pd.concat([findings, self.to_subgroup_frame()]).set_index(
                "feature"
            )
            findings = findings.loc[order].reset_index()
        builder = RowBuilder(
            self.curves, self._deviations, self._level_counts, per, at, reference
        )
        return builder.build(findings)

    def _account(self) -> Account:
        subject, details = self.curves._account()
        return Account(subject, [*self._method, *details, paragraph.ADJUSTED_P])

    def _summary(self) -> str:
        return listing(list(self._table["feature"].unique()))


def _make_landmark_columns() -> dict[str, pd.Series]:
    """Return the columns of a frame of landmarks, without rows."""
    numbers = list(_POSITIONS)
    for name in LANDMARK_NUMBERS:
        numbers += [name, f"{name}_lower", f"{name}_upper"]
    dtypes = {"kind": str} | dict.fromkeys(numbers, float) | {"requested": bool}
    return {name: pd.Series(dtype=dtype) for name, dtype in dtypes.items()}
