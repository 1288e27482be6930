"""Several sets of curves on the same axes."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
import pandas as pd

from effectscope.curves.records import Curve
from effectscope.results import contrasts, paragraph, tables
from effectscope.results.base import Result, listing
from effectscope.results.effects import Effects
from effectscope.results.frames import curve_frame, stack
from effectscope.results.paragraph import Account
from effectscope.results.provenance import Provenance, Sampling
from effectscope.results.rankings import Importance, Importances
from effectscope.support import wording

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


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result, Mapping[str, Effects]):
    """A mapping from each legend entry, a method or a model, to its `Effects`.

    Attributes
    ----------
    series : mapping
        That mapping.
    by : {"method", "model"}
        What the entries are, and the name of their column in the frame.
    extrapolation : mapping
        For each feature, the share of the PDP's synthetic rows that lie away from all
        real ones.
    """

    series: Mapping[str, Effects]
    by: str
    extrapolation: Mapping[str, float] = field(default_factory=dict)

    # A mapping would compare its items, and arrays have no one truth value.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def features(self) -> list[str]:
        """The features that any entry has a curve of."""
        names = [curve.feature for own in self.values() for curve in own.curves]
        return list(dict.fromkeys(names))

    @property
    def rows_differ(self) -> bool:
        """Whether the entries are known to explain different rows."""
        if self.by != "model":
            return False
        if len({effects.provenance.rows for effects in self.values()}) > 1:
            return True
        for feature in self.features:
            first, *others = [
                c for own in self.values() for c in own.curves_of(feature)
            ]
            if not all(_same_rows(first, curve) for curve in others):
                return True
        return False

    def __iter__(self) -> Iterator[str]:
        return iter(self.series)

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, name: str) -> Effects:
        return self.series[name]

    def to_frame(self) -> pd.DataFrame:
        """Every entry's curves, with a column that is named by `by`."""
        frames = []
        for name, effects in self.items():
            for curve in effects.curves:
                frame = curve_frame(curve, effects.provenance)
                frame.insert(1, self.by, name)
                if "output" not in frame and len(self.outputs) > 1:
                    frame.insert(2, "output", effects.outputs[0])
                if effects.bands is not None:
                    frame["band"] = effects.bands.source
                frames.append(frame)
        frame = stack(frames)
        if self.extrapolation:
            frame["extrapolation"] = frame["feature"].map(self.extrapolation)
        return frame

    def to_table(self) -> pd.DataFrame:
        """Every entry's `Effects.to_table`, with a column that names the entry."""
        parts = []
        for name, effects in self.items():
            # One heading for all, so that their numbers stand in one column.
            part = tables.curve_table(
                effects.to_frame(), effects.provenance, "Effect", effects.bands
            )
            part.insert(1, self.by.capitalize(), name)
            parts.append(part)
        return pd.concat(parts, ignore_index=True).fillna("")

    def thresholds(self) -> pd.DataFrame:
        """Every entry's `Effects.thresholds`, with a column that is named by `by`."""
        frames = []
        for name, effects in self.items():
            frames.append(effects.thresholds().assign(**{self.by: name}))
        return pd.concat(frames, ignore_index=True)

    def plot(
        self,
        ax: UserAxes | None = None,
        *,
        share: bool = True,
        distribution: Literal["rug", "histogram"] | None = "rug",
        bands: Literal["shade", "lines"] | bool | None = "shade",
        thresholds: bool = False,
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
        """Draw a panel for each feature, with every entry's curve.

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
        thresholds : bool, default False
            Mark each entry's thresholds.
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
            bands=bands,
            levels=levels,
            axis=axis,
            limits=limits,
            effect_limits=effect_limits,
        )
        return drawing.comparison(
            self, layout, look, output=output, thresholds=thresholds
        )

    def _account(self) -> Account:
        kinds = dict.fromkeys(paragraph.CURVES[own.method] for own in self.values())
        features = paragraph.of_features(self.features, self.provenance)
        details = []
        if self.by == "model":
            details.append(f"The models compared were {wording.listed(list(self))}.")
        for effects in self.values():
            details += effects._account().details
        subject = f"{wording.listed(list(kinds))} {features}"
        return Account(subject, list(dict.fromkeys(details)))

    def _remarks(self) -> tuple[str, ...]:
        zero_notes = {effects.zero_note for effects in self.values()}
        if len(zero_notes) == 1:
            return (*zero_notes, *self.notes)
        named = [f"{name}: {effects.zero_note}" for name, effects in self.items()]
        return (*named, *self.notes)

    def _summary(self) -> str:
        return f"{listing(list(self))} of {listing(self.features)}"


@overload
def overlay(
    results: Mapping[Any, Effects],
    *,
    reference: contrasts.References | None = None,
    ratio: bool = False,
) -> Comparison: ...
@overload
def overlay(results: Mapping[Any, Importance]) -> Importances: ...
def overlay(
    results: Mapping[Any, Any],
    *,
    reference: contrasts.References | None = None,
    ratio: bool = False,
) -> Comparison | Importances:
    """Put several models' curves, or their importances, in one figure.

    Parameters
    ----------
    results : dict
        From each legend entry to a result of `ale`, `pdp`, `marginal` or `dependence`.
        All must be of single features, and in one unit. Or to results of `importance`,
        all by one measure.
    reference : dict, optional
        `{feature: value or level}`, at which every curve is zero. Without it, curves of
        different rows each have their own zero. A feature that is not named takes the
        median or the commonest level of all the results' rows.
    ratio : bool, default False
        As in `Effects.relative_to`.

    Returns
    -------
    Comparison or Importances

    Examples
    --------
    >>> import pandas as pd
    >>> import effectscope as es
    >>> X = pd.DataFrame({"dose": [0.0, 1.0, 2.0, 3.0, 4.0]})
    >>> line = es.Explainer(lambda rows: rows["dose"], X)
    >>> square = es.Explainer(lambda rows: rows["dose"] ** 2, X)
    >>> list(es.overlay({"line": line.pdp(), "square": square.pdp()}))
    ['line', 'square']
    """
    entries = list(results.values()) if isinstance(results, Mapping) else []
    referenced = reference is not None or ratio
    if entries and all(type(entry) is Importance for entry in entries):
        if referenced:
            raise ValueError("reference and ratio are for curves, not importances.")
        return _importances({str(name): entry for name, entry in results.items()})
    _check_overlay(entries)
    if referenced:
        given = {} if reference is None else reference
        entries = contrasts.sharing_reference(entries, given, ratio)
    series = dict(zip(map(str, results), entries, strict=True))
    comparison = Comparison(_joint_provenance(series), series, by="model")

    own_zeros = [own for own in entries if own.zero == "mean" and own.by is None]
    if len(own_zeros) < 2 or not comparison.rows_differ:
        return comparison
    note = (
        "The rows differ, so each curve has its own zero. To share one, use by=, or "
        "pass overlay a reference."
    )
    return replace(comparison, provenance=comparison.provenance.noting(note))


def _same_rows(first: Curve, second: Curve) -> bool:
    """As far as the feature's distribution tells."""
    if first.distribution is None or second.distribution is None:
        return np.array_equal(np.sort(first.counts), np.sort(second.counts))
    return np.array_equal(first.distribution.quantiles, second.distribution.quantiles)


def _importances(series: Mapping[str, Importance]) -> Importances:
    entries = list(series.values())
    first = entries[0]
    measures = sorted({entry.measure for entry in entries})
    if len(measures) > 1:
        raise ValueError(
            f"One axis cannot show {' and '.join(measures)}. "
            "Give each importance() the same `method` and `metric`."
        )
    if first.method != "permutation":
        _check_units(entries)
    if any(entry.outputs != first.outputs for entry in entries):
        raise ValueError(
            "These importances are of different outputs. "
            "Give each Explainer the same `output`."
        )

    frames = []
    groups: dict[str, list[str]] = {}
    for name, entry in series.items():
        frame = entry.to_frame()
        frame.insert(1, "model", name)
        frames.append(frame)
        groups |= entry.groups
    table = pd.concat(frames, ignore_index=True)
    means = table.groupby("feature", sort=False)["importance"].mean()
    ranks = means.rank(ascending=False, method="first")
    table = table.sort_values(
        "feature", key=lambda names: names.map(ranks), kind="stable", ignore_index=True
    )
    provenance = _joint_provenance(series)
    return Importances(provenance, table, first.method, first.measure, groups)


def _check_overlay(entries: Sequence[Effects]) -> None:
    if not entries or not all(isinstance(entry, Effects) for entry in entries):
        raise TypeError(
            "overlay takes a dict from legend entries to the results of "
            "ale, pdp, marginal or dependence, or else to those of importance."
        )
    if any(len(effects.curves) < len(effects) for effects in entries):
        raise ValueError(
            "overlay draws curves, not pairs. Pass results for single features."
        )
    _check_units(entries)


def _check_units(entries: Sequence[Result]) -> None:
    units = sorted({entry.provenance.unit for entry in entries})
    if len(units) > 1:
        raise ValueError(
            f"One axis cannot show {' and '.join(units)}. "
            "Give each Explainer one `scale`."
        )


def _joint_provenance(series: Mapping[str, Result]) -> Provenance:
    """The first entry's, with every entry's outputs, and its notes under its name."""
    outputs: list[Hashable] = []
    facts: list[str | Sampling] = []
    versions: dict[str, str] = {}
    for name, effects in series.items():
        outputs += effects.outputs
        versions |= effects.provenance.versions
        for fact in effects.provenance.facts:
            if isinstance(fact, Sampling):
                facts.append(replace(fact, subject=f"{name}: {fact.subject}"))
            else:
                facts.append(f"{name}: {fact}")

    first = next(iter(series.values())).provenance
    one_engine = all(effects.engine == first.engine for effects in series.values())
    shared_settings = list(first.settings.items())
    for entry in series.values():
        own = entry.provenance.settings.items()
        shared_settings = [setting for setting in shared_settings if setting in own]
    joint = replace(
        first,
        outputs=tuple(dict.fromkeys(outputs)),
        engine=first.engine if one_engine else None,
        notes=(),
        samples=(),
        model=None,
        settings=dict(shared_settings),
        versions=versions,
    )
    return joint.noting(*facts)
