"""Adjusted estimates as a forest plot."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from effectscope import plots
from effectscope.plots.records import ForestPlot, SideColumn
from effectscope.plots.settings import Layout
from effectscope.results.contrasts import RATIOS
from effectscope.results.drawing.curves import DrawnEffects, rows_of_output
from effectscope.results.drawing.outputs import output_name, output_places, quantity_of
from effectscope.results.evidence_table import (
    format_amount,
    format_intervals,
    format_subgroups,
    get_intervals,
)
from effectscope.support import wording


def forest(
    rows: pd.DataFrame,
    curves: DrawnEffects,
    layout: Layout,
    *,
    output: Hashable,
    ratio: bool,
) -> Figure:
    """Draw the rows from `RowBuilder.build`. With subgroups, features have panels."""
    provenance = curves.provenance
    panels = []
    for index in output_places(provenance, output):
        output_rows = rows_of_output(rows, provenance, index)
        if curves.by is None:
            panels.append(_make_panel(output_rows, curves, index, ratio))
        else:
            by_feature = output_rows.groupby("feature", sort=False)
            panels += [
                _make_panel(subset, curves, index, ratio) for _, subset in by_feature
            ]
    panels = [panel for panel in panels if panel.names]
    if not panels:
        raise ValueError(
            "There is no slope or contrast to draw. See to_frame()['note']."
        )
    notes = list(provenance.notes)
    is_bent = rows["shape"].notna() & (rows["p_nonlinear"] <= 0.05)
    if is_bent.any():
        notes.insert(0, "* The effect is not a line, so its slope is only an average.")
    return plots.forest(panels, layout, notes)


def _make_panel(
    rows: pd.DataFrame, curves: DrawnEffects, output: int, ratio: bool
) -> ForestPlot:
    provenance = curves.provenance
    p_difference = rows["p_difference"].min() if curves.by is not None else np.nan
    rows = rows[rows["slope"].notna() & ~rows["is_repeat"]]
    features = [provenance.label(name) for name in rows["feature"]]
    details = [
        contrast or f"per {format_amount(amount) or 'unit'}"
        for contrast, amount in zip(rows["contrast"], rows["amount"], strict=True)
    ]
    titles = [output_name(provenance, output)] if len(provenance.outputs) > 1 else []
    label = f"Adjusted effect ({quantity_of(provenance, [output])})"
    if ratio:
        label = wording.capitalised(RATIOS[provenance.unit_kind])
    if curves.by is None:
        names = [
            f"{name}: {detail}" for name, detail in zip(features, details, strict=True)
        ]
    elif len(set(details)) == 1:
        names = format_subgroups(rows, provenance, curves.by)
        titles.insert(0, f"{features[0]}, {details[0]}")
    else:
        names = list(
            map(
                ", ".join,
                zip(
                    format_subgroups(rows, provenance, curves.by), details, strict=True
                ),
            )
        )
        titles[:0] = features[:1]
    marks = np.where(rows["p_nonlinear"] <= 0.05, " *", "")
    return ForestPlot(
        names=[name + mark for name, mark in zip(names, marks, strict=True)],
        intervals=get_intervals(rows, "slope", ratio).to_numpy(),
        is_pooled=rows["group"].isna().to_numpy()
        if curves.by
        else np.zeros(len(rows), bool),
        column=SideColumn("95% CI", format_intervals(rows, "slope", ratio)),
        value_label=label,
        ratio=ratio,
        title="; ".join(titles) or None,
        remarks=[]
        if np.isnan(p_difference)
        else [f"subgroups differ: {wording.p_phrase(p_difference)}"],
    )
