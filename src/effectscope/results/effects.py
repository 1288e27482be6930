"""The curves and surfaces of one method."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from effectscope.curves.contrasts import mapped
from effectscope.curves.records import Curve, Surface
from effectscope.curves.subgroups import pooled
from effectscope.curves.traces import Trace
from effectscope.results import contrasts, paragraph, tables
from effectscope.results.base import Result, listing
from effectscope.results.frames import curve_frame, stack, surface_frame
from effectscope.results.paragraph import Account
from effectscope.results.thresholds import baseline, clear_ranges, crossings, landmarks
from effectscope.stats.bootstrap import Bootstrap
from effectscope.support import wording
from effectscope.support.typing import Array, FeatureKey

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from matplotlib.typing import ColorType

    from effectscope.plots.settings import (
        FeatureLimits,
        Letters,
        Limits,
        Scales,
        Size,
        UserAxes,
    )

type Method = Literal["ale", "pdp", "ice", "marginal", "dependence", "evidence"]
type Zero = Literal["mean", "baseline", "start", "reference", "none"]


class _Traits(NamedTuple):
    """How one method's curves are read.

    Attributes
    ----------
    name
        For display.
    about_mean
        Whether its thresholds are about its own mean.
    recentred
        Whether its subgroups' curves must still be centred, to compare their shapes.
    referable
        Whether the gap between two of its points is the effect of moving between them.
    adjusted
        Whether the other features are held as they are.
    """

    name: str
    about_mean: bool
    recentred: bool = False
    referable: bool = True
    adjusted: bool = True


_METHODS = {
    "ale": _Traits("ALE", about_mean=False),
    "pdp": _Traits("PDP", about_mean=True, recentred=True),
    "ice": _Traits("ICE", about_mean=True),
    "marginal": _Traits("M plot", about_mean=True, adjusted=False),
    "dependence": _Traits("SHAP", about_mean=False, recentred=True, referable=False),
    "evidence": _Traits("Adjusted effect", about_mean=False),
}
_ZERO_NOTES = {
    "mean": 'Zero is the mean over the explained rows, not "no effect".',
    "baseline": 'Zero is the baseline of the SHAP values, not "no effect".',
    "start": "Zero is each curve's value at its first point.",
    "reference": "Each curve is relative to its feature's reference.",
    "none": "Nothing is subtracted: zero is the output's own.",
    None: "This result does not record where its zero is.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Result, Mapping[Any, Any]):
    """A mapping from each feature to its `Curve`, and from each pair to its `Surface`.

    With `by`, a feature gives a dict from each subgroup's label to its `Curve`.

    Attributes
    ----------
    method : str
        The `Explainer` method that made it.
    panels : tuple of Curve or Surface
        The curves and surfaces, in the order asked for.
    output_spread : ndarray
        Each output's standard deviation, against which a curve counts as weak.
    training_rows : int
        The rows that the model was fitted on where known, else the rows explained.
    centered : bool
        Whether a PDP or ICE curve starts at zero, or SHAP values have lost their mean.
    bands : Bootstrap or None
        The bootstrap behind the bands.
    every_crossing : bool
        Whether thresholds are all the sign changes, as with an explicit `span`.
    zero : {"mean", "baseline", "start", "reference", "none"} or None
        What zero stands for: the mean over the explained rows, the SHAP values' own
        baseline, each curve's start, or its value at a reference. With "none", nothing
        is subtracted. It is None in a PDP or M plot that was pickled without it.
    by : str or None
        The column that makes the subgroups.
    against : str or None
        After `difference`, the subgroup whose curves were subtracted.
    references : mapping
        After `relative_to`, each feature's reference.
    ratio : bool
        Whether the curves are ratios, which are 1 at the reference.
    tests : DataFrame or None
        For the curves of an `Evidence`, its frame, whose p-values figures show.
    breakpoints : mapping
        For those curves, each feature's frame of landmarks, which figures mark.

    Examples
    --------
    >>> import pandas as pd
    >>> import effectscope as es
    >>> X = pd.DataFrame({"dose": [0.0, 1.0, 2.0, 3.0, 4.0]})
    >>> effects = es.Explainer(lambda rows: 2 * rows["dose"], X).pdp()
    >>> effects["dose"].effect.tolist()
    [0.0, 2.0, 4.0, 6.0, 8.0]
    >>> effects.thresholds()[["feature", "threshold", "direction"]]
      feature  threshold direction
    0    dose        2.0        up
    """

    method: Method
    panels: tuple[Curve | Surface, ...]
    output_spread: Array
    training_rows: int
    centered: bool = False
    bands: Bootstrap | None = None
    every_crossing: bool = False
    zero: Zero | None = None
    by: str | None = None
    against: str | None = None
    references: Mapping[str, Hashable] = field(default_factory=dict)
    ratio: bool = False
    tests: pd.DataFrame | None = None
    breakpoints: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    # A mapping would compare its items, and arrays have no one truth value.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def name(self) -> str:
        """The method's name for a legend or an axis."""
        return self.traits.name

    @property
    def traits(self) -> _Traits:
        """How this method's curves are read."""
        return _METHODS[self.method]

    @property
    def zero_note(self) -> str:
        """A sentence that says what zero stands for."""
        if self.against is None:
            return _ZERO_NOTES[self.zero]
        first = contrasts.subgroup_name(self.provenance, str(self.by), self.against)
        relation = "over" if self.ratio else "less"
        note = f"Each curve is a subgroup's {relation} the first's ({first})."
        if self.zero == "none":
            return note
        if self.zero == "reference":
            return f"{note} Both are relative to the feature's reference."
        return f"{note} Both are centred over all the rows, so shapes are compared."

    @property
    def is_relative(self) -> bool:
        """Whether the curves are known to be differences, not outputs themselves."""
        return self.zero not in ("none", None) or self.against is not None

    @property
    def is_contrast(self) -> bool:
        """Whether the curves are read against a reference or another subgroup."""
        return self.zero == "reference" or self.against is not None

    @property
    def curves(self) -> list[Curve]:
        """The panels that are of one feature."""
        return [panel for panel in self.panels if isinstance(panel, Curve)]

    def curves_of(self, feature: FeatureKey) -> list[Curve]:
        """A feature's curves: one for each subgroup, or else its only one."""
        return [curve for curve in self.curves if curve.feature == feature]

    def __iter__(self) -> Iterator[str | tuple[str, str]]:
        return iter(dict.fromkeys(map(_key_of, self.panels)))

    def __len__(self) -> int:
        return len(set(map(_key_of, self.panels)))

    def __getitem__(self, key: FeatureKey) -> Any:
        wanted = tuple(map(str, key)) if isinstance(key, tuple) else str(key)
        for panel in self.panels:
            if _key_of(panel) != wanted:
                continue
            if self.by is None:
                return panel
            return {curve.group: curve for curve in self.curves_of(wanted)}
        raise KeyError(f"{key!r} is not in this result, which holds {list(self)}.")

    def to_frame(self) -> pd.DataFrame:
        """The curves and surfaces as one table.

        Returns
        -------
        DataFrame
            `feature`, `x`, `effect` and `count`, the rows at or nearest `x`. Where
            they apply, also `group`, `y`, `output`, `lower`, `upper` and `missing`.
            With bands, `band` says "this model" if they are no confidence intervals.
        """
        frames = []
        for panel in self.panels:
            if isinstance(panel, Curve):
                frames.append(curve_frame(panel, self.provenance))
            else:
                frames.append(surface_frame(panel, self.provenance))
        frame = stack(frames)
        if self.bands is not None:
            frame["band"] = self.bands.source
        return frame

    def to_table(
        self, of: Literal["curves", "thresholds", "landmarks"] = "curves"
    ) -> pd.DataFrame:
        """Text for a paper, with no more digits than each interval supports.

        Round brackets hold a confidence interval. Without refits, an interval is in
        square brackets and says "model fixed".

        Parameters
        ----------
        of : {"curves", "thresholds", "landmarks"}, default "curves"
            A row for each point of the curves, or for each place that they mark.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> import pandas as pd
        >>> import effectscope as es
        >>> X = pd.DataFrame({"dose": [0.0, 1.0, 2.0]})
        >>> es.Explainer(lambda rows: rows["dose"] / 3, X).pdp().to_table()
          Feature Value PDP, prediction Rows
        0    dose     0           0.000    1
        1    dose     1           0.333    1
        2    dose     2           0.667    1
        """
        if of == "thresholds":
            return tables.mark_table(self.thresholds(), self.provenance, self.bands)
        if of == "landmarks":
            return tables.mark_table(self.landmarks(), self.provenance, self.bands)
        if of != "curves":
            raise ValueError(
                f"of must be 'curves', 'thresholds' or 'landmarks', not {of!r}."
            )
        name = self.name
        if self.against is not None:
            name += f" against {self.by} {self.against}"
        pairs = [key for key in self if isinstance(key, tuple)]
        frame = self.to_frame()
        if self.by is not None:
            named = partial(contrasts.subgroup_name, self.provenance, self.by)
            frame["group"] = frame["group"].map(named)
        return tables.curve_table(
            frame,
            self.provenance,
            name,
            self.bands,
            pairs=pairs,
            ratio=self.ratio,
        )

    def difference(self) -> Effects:
        """Each subgroup's curve less the first's, for a result made with `by`.

        Both are centred over the pooled rows, so that their shapes are compared. An M
        plot's are left as they are. Where a feature interacts with nothing on this
        scale, the difference in its ALE or PDP is zero.

        Returns
        -------
        Effects
            A curve for each later subgroup, which is NaN where either has no rows. Any
            band comes from the differences of the paired replicates.

        Examples
        --------
        >>> import pandas as pd
        >>> import effectscope as es
        >>> X = pd.DataFrame({"dose": [0.0, 1.0, 2.0] * 2, "ward": list("aaabbb")})
        >>> ex = es.Explainer(lambda X: X["dose"] * (X["ward"] == "b"), X)
        >>> ex.ale("dose", by="ward").difference()["dose"]["b"].effect
        array([-1.,  0.,  1.])
        """
        return contrasts.difference(self)

    def relative_to(
        self, reference: Mapping[FeatureKey, Any], ratio: bool = False
    ) -> Effects:
        """The curves as changes from a reference, or as ratios to it.

        Parameters
        ----------
        reference : dict
            `{feature: value or level}`. A feature that is not named takes its median
            or its commonest level.
        ratio : bool, default False
            Turn a logit, log, log-hazard or log-time scale into odds, rate, hazard or
            time ratios. An M plot's are unadjusted.

        Returns
        -------
        Effects
            Each curve has a point at its reference, where it is 0, or 1 for ratios.
            Any band is made anew from the replicates, and has no width there.

        Examples
        --------
        >>> import pandas as pd
        >>> import effectscope as es
        >>> X = pd.DataFrame({"dose": [0.0, 1.0, 2.0]})
        >>> ex = es.Explainer(lambda X: 2 ** X["dose"], X, link="log", scale="link")
        >>> ex.ale().relative_to({"dose": 1}, ratio=True)["dose"].effect
        array([0.5, 1. , 2. ])
        """
        return contrasts.relative_to(self, reference, ratio)

    def thresholds(self) -> pd.DataFrame:
        """Where each curve crosses zero, or for a PDP or M curve its own mean.

        Zero is an average, not "no effect": `zero` says which. A column of two values
        has no threshold. Where a curve lingers near zero and then jumps or climbs away,
        the threshold is the crossing nearest to where it leaves.

        Returns
        -------
        DataFrame
            `feature`, `threshold`, `direction` and `weak`. With bands, also `lower`,
            `upper`, `stability` and `band`. With several outputs, `output`. A stretch
            on which the curve lingers runs from `lingers_from` to `lingers_to`.

            Where a threshold lies in a gap between the values that its column holds,
            also those values, `held_below` and `held_above`, and `location`, such as
            "between 6 and 7".
        """
        return crossings(self)

    def landmarks(self) -> pd.DataFrame:
        """Where each of the model's curves jumps or changes slope.

        A line or a weak curve has none, and a smooth curve has only its peaks and
        troughs. They describe the model: `Explainer.evidence` asks the data.

        Returns
        -------
        DataFrame
            `feature`, any `output`, `kind`, `at`, a step's `size`, `slope_before` and
            `slope_after`. `kind` is "step" for a jump. A change of slope is an "onset"
            (flat before), a "plateau" (flat after), a "peak", a "trough" or a "bend".
            A date's slopes are for one day.

            With bands, also `lower`, `upper`, `stability` and `band`. Only refits give
            a confidence interval; without them a `caution` column says so.

        Examples
        --------
        >>> import pandas as pd
        >>> import effectscope as es
        >>> X = pd.DataFrame({"age": range(20, 81)})
        >>> ex = es.Explainer(lambda X: X["age"].clip(lower=60), X)
        >>> ex.dependence("age").landmarks()[["feature", "kind", "at"]]
          feature   kind    at
        0     age  onset  60.0
        """
        if self.method == "evidence":
            raise ValueError(
                "These curves are of the data, so their landmarks need a test. "
                "Call landmarks() on the result of evidence() itself."
            )
        return landmarks(self)

    def ranges(self) -> pd.DataFrame:
        """The stretches over which the whole band lies on one side of the baseline.

        Returns
        -------
        DataFrame
            `feature`, `start`, `end`, `side` ("above" or "below") and `band`.
        """
        return clear_ranges(self)

    def baseline(self, feature: str) -> Array:
        """The level whose crossings are a curve's thresholds.

        Parameters
        ----------
        feature : str
            The curve's feature.

        Returns
        -------
        ndarray
            One level for each output. With `by`, a row of them for each subgroup.
        """
        found = self[feature]
        if self.by is None:
            levels = baseline(self, found)
        else:
            levels = np.array([baseline(self, curve) for curve in found.values()])
        return np.exp(levels) if self.ratio else levels

    def traces(self, curve: Curve) -> list[Trace]:
        """Each output of one of these curves, as detectors read it: ratios as logs."""
        about_mean = self.traits.about_mean and not self.is_contrast
        rows = None
        if about_mean and self.by is not None:
            rows = pooled(self.curves_of(curve.feature))
        if self.ratio:
            curve = mapped(curve, np.log)
        spreads = np.ravel(self.output_spread)
        return [
            Trace(curve, output, spreads[output], about_mean, rows)
            for output in range(len(self.outputs))
        ]

    def plot(
        self,
        ax: UserAxes | None = None,
        *,
        share: bool = True,
        distribution: Literal["rug", "histogram"] | None = "rug",
        bands: Literal["shade", "lines"] | bool | None = "shade",
        thresholds: bool | None = None,
        landmarks: bool | None = None,
        models: bool = False,
        mean: bool = True,
        points: bool = True,
        heterogeneity: bool = False,
        surface: Literal["contour", "heatmap"] = "contour",
        levels: int | None = None,
        color: ColorType | None = None,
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
        """Draw a panel for each curve or surface.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            Your own axes, one for each panel. By default a new figure.
        share : bool, default True
            Give all curves one effect axis.
        distribution : {"rug", "histogram"} or None, default "rug"
            How to show where the rows lie.
        bands : {"shade", "lines"} or None, default "shade"
            Draw a band as a shade, as its replicates, or not at all.
        thresholds : bool, optional
            Mark the thresholds. By default, only on dependence curves.
        landmarks : bool, optional
            Mark the landmarks. By default, only on dependence and evidence curves.
        models : bool, default False
            For the ALE or PDP of a list of models or of folds, draw each model's
            curve faintly. Their spread is not an interval.
        mean : bool, default True
            Draw the curve through ICE lines or SHAP points.
        points : bool, default True
            Draw the SHAP points.
        heterogeneity : bool, default False
            For ALE, show how much the rows' own steps vary.
        surface : {"contour", "heatmap"}, default "contour"
            How to draw a pair. Unless it is "heatmap", a number by a few levels is
            drawn as a curve for each level.
        levels : int, optional
            Show this many of the commonest levels. By default, as many as fit.
        color : matplotlib colour, optional
            The colour of a single output's curve, or of its points or lines.
        axis : {"auto", "linear", "log", "quantile"} or dict, default "auto"
            The scale of a number's axis, or scales by feature. By default a skewed
            feature gets a log axis, or one that stops short of its tail and says so.
        limits : (low, high) or dict, optional
            The ends of a number's axis, or ends by feature. Either may be None.
        effect_limits : (low, high), optional
            The ends of the curves' effect axis.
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
            bands=bands,
            mean=mean,
            points=points,
            heterogeneity=heterogeneity,
            surface=surface,
            levels=levels,
            color=color,
            axis=axis,
            limits=limits,
            effect_limits=effect_limits,
        )
        return drawing.effects(
            self,
            layout,
            look,
            output=output,
            thresholds=thresholds,
            landmarks=landmarks,
            models=models,
        )

    def _account(self) -> Account:
        names = []
        for key in self:
            pair = [key] if isinstance(key, str) else key
            names.append(" × ".join(map(self.provenance.label, pair)))
        features = paragraph.of_features(names, self.provenance)
        details = []
        if any(curve.span is not None for curve in self.curves):
            details.append(paragraph.LOWESS)
        if self.by is not None:
            details.append(f"Each subgroup of {self.by} has its own curve.")
        if self.references:
            references = []
            for feature, value in self.references.items():
                shown = contrasts.reference_text(self.provenance, feature, value)
                references.append(f"{self.provenance.label(feature)} = {shown}")
            details.append(f"The references were {wording.listed(references)}.")
        if self.is_relative and (self.against or not self.references):
            details.append(self.zero_note)
        details += paragraph.of_bands(self.bands)
        return Account(f"{paragraph.CURVES[self.method]} {features}", details)

    def _remarks(self) -> tuple[str, ...]:
        return (self.zero_note, *self.notes)

    def _summary(self) -> str:
        names = [key if isinstance(key, str) else ":".join(key) for key in self]
        summary = f"{self.name} of {listing(names)}"
        if self.by is not None:
            summary += f" by {self.by}"
        if self.bands:
            summary += f"; {self.bands}"
        return summary


def _key_of(panel: Curve | Surface) -> str | tuple[str, str]:
    if isinstance(panel, Curve):
        return panel.feature
    return panel.features
