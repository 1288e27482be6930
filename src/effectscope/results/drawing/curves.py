"""One method's curves and surfaces."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from effectscope import plots
from effectscope.curves.records import Curve, Surface
from effectscope.plots.records import (
    Baseline,
    CurvePlot,
    Series,
    SurfacePlot,
    Threshold,
    one_output,
)
from effectscope.plots.settings import Layout, Look
from effectscope.results.contrasts import reference_text, subgroup_name
from effectscope.results.drawing.outputs import output_name, output_places, quantity_of
from effectscope.results.drawing.pairs import slices
from effectscope.results.provenance import Provenance
from effectscope.results.thresholds import Curves, baseline, crossings, landmarks
from effectscope.support import wording


class DrawnEffects(Curves, Protocol):
    @property
    def method(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def panels(self) -> Sequence[Curve | Surface]: ...
    @property
    def centered(self) -> bool: ...
    @property
    def is_relative(self) -> bool: ...
    @property
    def is_contrast(self) -> bool: ...
    @property
    def zero_note(self) -> str: ...
    @property
    def by(self) -> str | None: ...
    @property
    def against(self) -> str | None: ...
    @property
    def references(self) -> Mapping[str, Hashable]: ...
    @property
    def ratio(self) -> bool: ...
    @property
    def tests(self) -> pd.DataFrame | None: ...
    @property
    def breakpoints(self) -> Mapping[str, pd.DataFrame]: ...


class _Method(NamedTuple):
    """How one method's figure differs from the others'.

    Attributes
    ----------
    title
        Opens the label of the effect axis.
    accumulates
        Whether it adds up steps within cells. Those steps vary among the rows, and a
        pair's effect is of the second order.
    attributes
        Whether it smooths SHAP values. Zero then needs explaining, and the thresholds
        are what the figure is for.
    """

    title: str
    accumulates: bool = False
    attributes: bool = False

    @property
    def about_zero(self) -> bool:
        """Whether thresholds cross zero, and not the curve's own mean."""
        return self.accumulates or self.attributes


_METHODS = {
    "ale": _Method("ALE", accumulates=True),
    "pdp": _Method("Partial dependence"),
    "ice": _Method("ICE"),
    "marginal": _Method("M plot"),
    "dependence": _Method("SHAP value", attributes=True),
    "evidence": _Method("Adjusted effect"),
}
_MODEL_CURVE = "the model's ALE"
_TEST_NAMES = {
    "p_effect": "effect",
    "p_nonlinear": "not a line",
    "p_difference": "subgroups differ",
}


def effects(
    result: DrawnEffects,
    layout: Layout,
    look: Look,
    *,
    output: Hashable,
    thresholds: bool | None,
    landmarks: bool | None = None,
    models: bool = False,
    behind: DrawnEffects | None = None,
) -> Figure:
    """One panel for each feature, and one for each pair and output.

    Evidence's curves may have the model's own `behind` them.
    """
    method = _METHODS[result.method]
    if look.heterogeneity and not method.accumulates:
        raise ValueError(
            "heterogeneity is drawn for ALE only. "
            "For a PDP, `ice` shows how the rows differ."
        )
    if thresholds is None:
        thresholds = method.attributes
    if landmarks and result.method == "evidence" and result.tests is None:
        raise ValueError("For the data's landmarks, plot the result of evidence().")
    if landmarks is None:
        landmarks = method.attributes or result.tests is not None
    if models and all(curve.model_curves is None for curve in result.curves):
        raise ValueError(
            "models=True needs the ALE or PDP of several models, at most 100, "
            "and no `by`."
        )

    places = output_places(result.provenance, output)
    panels: list[CurvePlot | SurfacePlot] = []
    for record in _first_of_each(result.panels):
        if isinstance(record, Surface):
            panels += [_pair_plot(result, record, place, look) for place in places]
        elif result.tests is not None:  # each output has its own p-values
            for place in places:
                plot = _curve_plot(result, record, [place], thresholds, False)
                if any(np.isfinite(curve.effect).any() for curve in plot.curves):
                    panels.append(_add_tests(plot, result, place, landmarks, behind))
        elif models:  # faint lines could not tell the outputs apart
            for place in places:
                plot = _curve_plot(result, record, [place], thresholds, landmarks)
                panels.append(replace(plot, behind=_each_model(result, record, place)))
        elif record.colouring is None and result.by is None:
            panels.append(_curve_plot(result, record, places, thresholds, landmarks))
        else:  # colour is taken, so it cannot tell the outputs apart
            for place in places:
                panels.append(
                    _curve_plot(result, record, [place], thresholds, landmarks)
                )
    look = replace(look, level_names=result.provenance.level_names)
    notes = list(result.provenance.notes)
    if result.against is not None:
        notes.insert(0, result.zero_note)
    if result.tests is not None:
        noted = result.tests[result.tests["note"] != ""].groupby("note")["feature"]
        notes[:0] = [
            f"{', '.join(map(result.provenance.label, names))}: {note}"
            for note, names in noted.unique().items()
        ]
        if not panels:
            raise ValueError(f"There is no curve to draw. {' '.join(notes)}")
    return plots.effects(panels, layout, look, notes)


def _first_of_each(panels: Sequence[Curve | Surface]) -> list[Curve | Surface]:
    """Subgroups share a panel, for which the first one's curve stands."""
    firsts: dict[Hashable, Curve | Surface] = {}
    for panel in panels:
        key = panel.feature if isinstance(panel, Curve) else panel.features
        firsts.setdefault(key, panel)
    return list(firsts.values())


def _curve_plot(
    result: DrawnEffects, curve: Curve, places: list[int], marked: bool, turns: bool
) -> CurvePlot:
    provenance = result.provenance
    series = []
    for own in result.curves:
        if own.feature != curve.feature:
            continue
        for place in places:
            name = output_name(provenance, place)
            if result.by is not None:
                name = subgroup_name(provenance, result.by, own.group)
            series.append(series_of(result, own, place, name, marked, turns))
    title = None
    if result.by is not None and len(series) == 1:  # it gets no legend
        title = series[0].name
    colour_label = None
    if curve.colouring is not None:
        colour_label = provenance.label(curve.colouring.feature)
    return CurvePlot(
        series=series,
        x_label=provenance.label(curve.feature),
        y_label=_effect_label(result, places),
        baselines=_baselines(result, curve, places, marked),
        colour_label=colour_label,
        remarks=reference_remarks(result, curve.feature),
        subgroups=result.by is not None,
        differences=result.against is not None,
        ratio=result.ratio,
        title=title,
    )


def _add_tests(
    plot: CurvePlot,
    result: DrawnEffects,
    output: int,
    has_marks: bool,
    behind: DrawnEffects | None,
) -> CurvePlot:
    """Return the plot with its feature's p-values and the data's landmarks."""
    provenance = result.provenance
    feature = plot.curves[0].feature
    assert result.tests is not None
    tests = rows_of_output(result.tests, provenance, output).set_index("feature")
    keys = list(_TEST_NAMES) if result.against is None else ["p_difference"]
    p_values = tests.loc[feature].filter(keys).dropna()
    remarks = [
        f"{_TEST_NAMES[key]}: {wording.p_phrase(p)}" for key, p in p_values.items()
    ]

    landmarks = result.breakpoints.get(feature, pd.DataFrame())
    series = []
    for line in plot.series:
        if has_marks and result.against is None and "kind" in landmarks:
            rows = rows_of_output(landmarks, provenance, output).dropna(subset="kind")
            if result.by is not None:
                rows = rows[rows["group"] == line.curve.group]
            line = replace(line, thresholds=[*line.thresholds, *marks_of(rows)])
        series.append(line if result.by is not None else replace(line, name="the data"))
    faint = [
        Series(
            curve=one_output(curve, output, len(provenance.outputs)), name=_MODEL_CURVE
        )
        for curve in (behind.curves if behind is not None else ())
        if curve.feature == feature
    ]
    title = (
        output_name(provenance, output) if len(provenance.outputs) > 1 else plot.title
    )
    remarks += plot.remarks
    return replace(plot, series=series, remarks=remarks, behind=faint, title=title)


def _each_model(result: DrawnEffects, curve: Curve, place: int) -> list[Series]:
    assert curve.model_curves is not None
    bare = replace(curve, lower=None, upper=None, when_missing=None)
    series = []
    for effect in curve.model_curves:
        own = replace(bare, effect=effect)
        own = one_output(own, place, len(result.provenance.outputs))
        series.append(Series(curve=own, name="each model"))
    return series


def _pair_plot(
    result: DrawnEffects, surface: Surface, place: int, look: Look
) -> CurvePlot | SurfacePlot:
    """A map, or for a number by a few levels, a curve for each level."""
    provenance = result.provenance
    label = _effect_label(result, [place])
    if _METHODS[result.method].accumulates:
        label = f"Second-order {label}"
    surface = one_output(surface, place, len(provenance.outputs))
    confidence = bool(result.bands and result.bands.gives_confidence)

    cut = slices(surface) if look.surface != "heatmap" else None
    if cut is not None:
        series = []
        for level, curve in cut.curves.items():
            name = provenance.level_name(cut.other, level) or level
            own = Series(
                curve=curve,
                name=f"{provenance.label(cut.other)} = {name}",
                band_name=str(result.bands),
                confidence=confidence,
            )
            series.append(own)
        return CurvePlot(
            series=series,
            x_label=provenance.label(series[0].curve.feature),
            y_label=label,
            baselines=[Baseline()] if is_centred(result) else [],
        )

    first, second = surface.features
    return SurfacePlot(
        surface=surface,
        x_label=provenance.label(first),
        y_label=provenance.label(second),
        effect_label=label,
        band_name=str(result.bands),
        centred=is_centred(result),
        confidence=confidence,
    )


def series_of(
    result: DrawnEffects,
    curve: Curve,
    place: int,
    name: str,
    marked: bool,
    turns: bool = False,
) -> Series:
    """One output's curve, with its thresholds if `marked` and landmarks if `turns`."""
    marks = []
    for detector, wanted in ((crossings, marked), (landmarks, turns)):
        if wanted:
            # One curve at a time: among several kinds of feature, places become text.
            table = detector(result, [curve])
            marks += marks_of(rows_of_output(table, result.provenance, place))
    return Series(
        curve=one_output(curve, place, len(result.provenance.outputs)),
        name=name,
        band_name=str(result.bands),
        confidence=bool(result.bands and result.bands.gives_confidence),
        thresholds=marks,
    )


def rows_of_output(
    table: pd.DataFrame, provenance: Provenance, place: int
) -> pd.DataFrame:
    if "output" not in table:
        return table
    return table[table["output"] == provenance.outputs[place]]


def marks_of(table: pd.DataFrame) -> list[Threshold]:
    """A frame of thresholds or of landmarks, as marks."""
    found = []
    for row in table.to_dict("records"):
        location = row.get("location")
        has_interval = pd.notna(row.get("lower"))
        threshold = Threshold(
            at=row.get("threshold", row.get("at")),
            lower=row["lower"] if has_interval else None,
            upper=row["upper"] if has_interval else None,
            weak=row.get("weak", False),
            gap=None if pd.isna(location) else location,
            landmark="requested" if row.get("requested") is True else row.get("kind"),
        )
        found.append(threshold)
    return found


def reference_remarks(result: DrawnEffects, feature: str) -> list[str]:
    if feature not in result.references:
        return []
    text = reference_text(result.provenance, feature, result.references[feature])
    return [f"reference: {text}"]


def _baselines(
    result: DrawnEffects, curve: Curve, places: list[int], marked: bool
) -> list[Baseline]:
    method = _METHODS[result.method]
    if result.is_contrast:
        return [Baseline(1 if result.ratio else 0)]
    if method.attributes:
        meaning = "mean of these rows" if result.centered else "model's baseline"
        return [Baseline(0, meaning)]
    if marked and not method.about_zero and result.by is None:
        levels = baseline(result, curve)
        return [Baseline(levels[place], "curve's mean") for place in places]
    if is_centred(result):
        return [Baseline()]
    return []


def is_centred(result: DrawnEffects) -> bool:
    # A result need not record its zero, so its method has a say too.
    return result.is_relative or result.centered or _METHODS[result.method].about_zero


def _effect_label(result: DrawnEffects, places: list[int]) -> str:
    title = _METHODS[result.method].title
    if result.centered:
        title += ", centred"
    if result.against is not None and not result.ratio:
        title = f"{title} difference"
    return f"{title} ({quantity_of(result.provenance, places)})"
