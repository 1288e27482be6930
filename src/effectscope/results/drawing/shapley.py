"""SHAP values: beeswarms, bars, waterfalls and interactions."""

from collections.abc import Hashable, Sequence
from typing import Protocol

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from effectscope import plots
from effectscope.curves.records import Curve
from effectscope.plots import text
from effectscope.plots.records import (
    BarPlot,
    Baseline,
    CurvePlot,
    Series,
    Swarm,
    SwarmPlot,
    WaterfallPlot,
    one_output,
)
from effectscope.plots.settings import Layout, Look, check_choice
from effectscope.plots.shapley import STEP_INCHES
from effectscope.results.drawing.outputs import (
    n_shown,
    of_output,
    output_places,
    quantity_of,
)
from effectscope.results.provenance import Provenance
from effectscope.results.reasons import row_name
from effectscope.support import wording
from effectscope.support.checks import is_whole_number
from effectscope.support.typing import Array, Kind


class _Attributions(Protocol):
    @property
    def provenance(self) -> Provenance: ...
    @property
    def values(self) -> Array: ...
    @property
    def features(self) -> Sequence[str]: ...
    @property
    def kinds(self) -> Sequence[Kind]: ...
    @property
    def data(self) -> pd.DataFrame: ...

    def mean_absolute(self) -> Array: ...

    @property
    def base_of_rows(self) -> Array: ...


def attributions(
    result: _Attributions,
    layout: Layout,
    *,
    kind: str | None,
    row: int | None,
    top: int | None,
    output: Hashable,
) -> Figure:
    """The `top` features' SHAP values, in one panel for each output."""
    if kind is None:
        kind = "beeswarm" if row is None else "waterfall"
    check_choice("kind", kind, "beeswarm", "bar", "waterfall", "interaction")
    places = output_places(result.provenance, output)
    total = len(result.features)
    shown = n_shown(top, total)
    notes = list(result.provenance.notes)

    if kind == "waterfall":
        row = _checked_row(row, len(result.values))
        falls = [_waterfall_plot(result, place, shown, row) for place in places]
        return plots.waterfall(falls, layout, notes)

    if row is not None:
        raise ValueError(f"One row belongs to a waterfall. kind={kind!r} shows all.")
    if shown < total:
        notes.insert(0, f"The first {shown} of {total:,} features.")
    if kind == "bar":
        bars = [_shap_bar_plot(result, place, shown) for place in places]
        return plots.bars(bars, layout, notes, row_inches=STEP_INCHES)
    swarms = [_swarm_plot(result, place, shown) for place in places]
    return plots.beeswarm(swarms, layout, notes)


def shap_interactions(
    curves: Sequence[Curve], provenance: Provenance, layout: Layout, output: Hashable
) -> Figure:
    """Each curve's coloured points, in one panel for each output."""
    panels = []
    for curve in curves:
        assert curve.colouring is not None
        partner = provenance.label(curve.colouring.feature)
        for place in output_places(provenance, output):
            own = one_output(curve, place, len(provenance.outputs))
            panel = CurvePlot(
                series=[Series(curve=own, name="")],
                x_label=provenance.label(curve.feature),
                y_label=f"SHAP interaction ({quantity_of(provenance, [place])})",
                baselines=[Baseline()],
                colour_label=partner,
                title=f"{provenance.label(curve.feature)} with {partner}",
            )
            panels.append(panel)
    # An interaction averages out over its partner, so a curve would say nothing.
    look = Look(mean=False, level_names=provenance.level_names)
    return plots.effects(panels, layout, look, provenance.notes)


def _checked_row(row: object, n_rows: int) -> int:
    if row is None and n_rows == 1:
        return 0
    if not is_whole_number(row) or not -n_rows <= int(row) < n_rows:
        raise ValueError(
            f"A waterfall needs row, a position from 0 to {n_rows - 1}, not {row!r}. "
            "To pick a row by the table's index, use `label`."
        )
    return int(row) % n_rows


def _largest_first(sizes: Array) -> Array:
    return np.argsort(-sizes, kind="stable")


def _shap_bar_plot(result: _Attributions, place: int, shown: int) -> BarPlot:
    provenance = result.provenance
    sizes = provenance.by_output(result.mean_absolute())[:, place]
    leading = _largest_first(sizes)[:shown]
    return BarPlot(
        names=[provenance.label(result.features[column]) for column in leading],
        lengths=sizes[leading],
        value_label=f"Mean absolute SHAP value ({quantity_of(provenance, [place])})",
    )


def _swarm_plot(result: _Attributions, place: int, shown: int) -> SwarmPlot:
    provenance = result.provenance
    sizes = provenance.by_output(result.mean_absolute())[:, place]
    values = provenance.by_output(result.values)[..., place]
    swarms = []
    for column in _largest_first(sizes)[:shown]:
        feature = result.features[column]
        swarm = Swarm(
            name=provenance.label(feature),
            values=values[:, column],
            column=result.data[feature],
            kind=result.kinds[column],
        )
        swarms.append(swarm)
    return SwarmPlot(
        swarms=swarms,
        value_label=f"SHAP value ({quantity_of(provenance, [place])})",
        zero_note="Zero is the model's baseline.",
    )


def _waterfall_plot(
    result: _Attributions, place: int, shown: int, row: int
) -> WaterfallPlot:
    values = result.provenance.by_output(result.values)[row, :, place]
    if len(values) == shown + 1:  # the one feature left over may as well be named
        shown += 1
    order = _largest_first(np.abs(values))
    leading = order[:shown]
    rest = order[shown:]

    names = [_reading(result, row, column) for column in leading]
    steps = values[leading].astype(float)
    if len(rest):
        names.append(f"{len(rest)} other features")
        steps = np.append(steps, values[rest].sum())
    return WaterfallPlot(
        start=of_output(result.base_of_rows[row], place),
        steps=steps,
        names=names,
        start_name="model's baseline",
        end_name="model's output",
        title=row_name(result.data.index, row),
        value_label=wording.capitalised(quantity_of(result.provenance, [place])),
    )


def _reading(result: _Attributions, row: int, column: int) -> str:
    """A feature and its value in one row: "age = 63"."""
    feature = result.features[column]
    kind = result.kinds[column]
    value = result.data[feature].iloc[row]
    if pd.isna(value):
        shown = text.MISSING
    elif name := result.provenance.level_name(feature, value):
        shown = name
    elif kind == "date":
        shown = str(value).removesuffix(" 00:00:00")
    elif kind == "number":
        shown = wording.number(float(value), digits=4)
    else:
        shown = wording.level(value)
    return f"{result.provenance.label(feature)} = {shown}"
