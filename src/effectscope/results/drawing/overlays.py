"""Several curves of one feature: methods, models or regions."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
from matplotlib.figure import Figure

from effectscope import plots
from effectscope.curves.records import Curve
from effectscope.plots.records import (
    Baseline,
    CurvePlot,
    Series,
    one_output,
)
from effectscope.plots.settings import Layout, Look
from effectscope.results.contrasts import subgroup_name
from effectscope.results.drawing.curves import (
    DrawnEffects,
    is_centred,
    reference_remarks,
    series_of,
)
from effectscope.results.drawing.outputs import (
    output_name,
    output_places,
    quantity_of,
)
from effectscope.results.provenance import Provenance


class _Comparison(Protocol):
    @property
    def provenance(self) -> Provenance: ...
    @property
    def series(self) -> Mapping[str, DrawnEffects]: ...
    @property
    def features(self) -> Sequence[str]: ...
    @property
    def extrapolation(self) -> Mapping[str, float]: ...
    @property
    def rows_differ(self) -> bool: ...


class _Region(Protocol):
    @property
    def rule(self) -> str: ...
    @property
    def label(self) -> str: ...
    @property
    def share(self) -> float: ...
    @property
    def curve(self) -> Curve: ...


class _Regions(Protocol):
    @property
    def provenance(self) -> Provenance: ...
    @property
    def overall(self) -> Curve: ...
    @property
    def regions(self) -> Sequence[_Region]: ...
    @property
    def gain(self) -> float: ...


def comparison(
    result: _Comparison,
    layout: Layout,
    look: Look,
    *,
    output: Hashable,
    thresholds: bool,
) -> Figure:
    """One panel for each feature, and for each output if a series has several."""
    places = output_places(result.provenance, output)
    groups = [places]
    if any(len(own.provenance.outputs) > 1 for own in result.series.values()):
        groups = [[place] for place in places]

    panels = []
    for feature in result.features:
        for group in groups:
            panel = _compared_plot(result, feature, group, thresholds)
            if panel.series:
                panels.append(panel)

    notes = list(result.provenance.notes)
    if any(np.isfinite(share) for share in result.extrapolation.values()):
        meaning = "the share of the PDP's rows that lie away from all real ones"
        notes.insert(0, f"Extrapolation is {meaning}.")
    look = replace(look, level_names=result.provenance.level_names)
    names = [
        _series_name(result, entry, curve)
        for entry, own in result.series.items()
        for curve in own.curves
    ]
    return plots.overlay(panels, list(dict.fromkeys(names)), layout, look, notes)


def _compared_plot(
    result: _Comparison, feature: str, places: list[int], marked: bool
) -> CurvePlot:
    """Every series that has this feature and one of these outputs."""
    wanted = [result.provenance.outputs[place] for place in places]
    series = []
    remarks = []
    for entry, own in result.series.items():
        remarks += reference_remarks(own, feature)
        curves = [curve for curve in own.curves if curve.feature == feature]
        for place, output in enumerate(own.provenance.outputs):
            if output not in wanted:
                continue
            for curve in curves:
                name = _series_name(result, entry, curve)
                series.append(series_of(own, curve, place, name, marked))

    method_names = {own.name for own in result.series.values()}
    title = method_names.pop() if len(method_names) == 1 else "Effect"
    all_centred = all(map(is_centred, result.series.values()))
    ratio = all(own.ratio for own in result.series.values())
    extrapolation = result.extrapolation.get(feature, np.nan)
    if not np.isnan(extrapolation):
        remarks.append(f"PDP extrapolation: {extrapolation:.0%}")
    return CurvePlot(
        series=series,
        x_label=result.provenance.label(feature),
        y_label=f"{title} ({quantity_of(result.provenance, places)})",
        baselines=[Baseline(1 if ratio else 0)] if all_centred else [],
        remarks=list(dict.fromkeys(remarks)),
        subgroups=result.rows_differ,
        ratio=ratio,
    )


def _series_name(result: _Comparison, entry: str, curve: Curve) -> str:
    """The entry's name, with any subgroup, and its class if others have another."""
    own = result.series[entry]
    name = entry
    if own.by is not None:
        name += f", {subgroup_name(own.provenance, own.by, curve.group)}"
    if 1 == len(own.provenance.outputs) < len(result.provenance.outputs):
        name += f" ({output_name(own.provenance, 0)})"
    return name


def regions(
    result: _Regions, layout: Layout, look: Look, *, output: Hashable
) -> Figure:
    """Each rule's ALE curve with the overall one, in one panel for each output."""
    places = output_places(result.provenance, output)
    panels = [_regions_plot(result, place) for place in places]
    names = [series.name for series in panels[0].series]
    verdict = "No subgroup was found in which the effect differs."
    if result.regions:
        verdict = (
            f"The regions remove {result.gain:.0%} of the variance of the rows' own "
            "effects."
        )
    notes = [verdict, *result.provenance.notes]
    look = replace(look, level_names=result.provenance.level_names)
    return plots.overlay(panels, names, layout, replace(look, bands=None), notes)


def _regions_plot(result: _Regions, place: int) -> CurvePlot:
    provenance = result.provenance
    n_outputs = len(provenance.outputs)
    overall = one_output(result.overall, place, n_outputs)
    series = [Series(curve=overall, name="all rows", is_reference=True)]
    for region in result.regions:
        rule = provenance.with_level_names(region.label or region.rule)
        name = f"{rule} ({region.share:.0%} of rows)"
        curve = one_output(region.curve, place, n_outputs)
        series.append(Series(curve=curve, name=name))
    return CurvePlot(
        series=series,
        x_label=provenance.label(overall.feature),
        y_label=f"ALE ({quantity_of(provenance, [place])})",
        baselines=[Baseline()],
    )
