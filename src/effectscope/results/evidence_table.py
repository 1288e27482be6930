"""The threshold analysis that journals print."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from effectscope.results import tables
from effectscope.results.base import listing
from effectscope.results.contrasts import RATIOS, subgroup_name
from effectscope.results.provenance import Provenance
from effectscope.support import wording

_POOLED_LABEL = "All rows"
_P_VALUES = {
    "p_effect": "P, any effect",
    "p_nonlinear": "P, not a line",
    "p_difference": "P, subgroups differ",
    "p_effect_adjusted": "Adjusted P, any effect",
    "p_nonlinear_adjusted": "Adjusted P, not a line",
    "p_difference_adjusted": "Adjusted P, subgroups differ",
}
_COUNTS = {"row_count": "Rows", "event_count": "Events"}


def format_table(
    rows: pd.DataFrame, provenance: Provenance, by: str | None, ratio: bool
) -> pd.DataFrame:
    """Return the text of the rows from `RowBuilder.build`, which it modifies."""
    once = rows.filter([*_P_VALUES, *_COUNTS, "slope", "note"]).columns
    rows.loc[rows["is_repeat"], once] = np.nan

    slope, step, change = "Slope", "Step", "Difference of slopes"
    has_amounts = rows["amount"].notna().any()
    if ratio:
        name = wording.capitalised(RATIOS[provenance.unit_kind])
        slope = name if has_amounts else f"{name} per unit"
        step, change = f"{name} at the step", "Ratio, after to before"

    table = tables.keys(rows, provenance)
    table["Feature"] = list(
        map(": ".join, _pair_with_contrasts(table["Feature"], rows))
    )
    if by is not None:
        table["Subgroup"] = format_subgroups(rows, provenance, by)
    for column, heading in _COUNTS.items():
        if column in rows and rows[column].notna().any():
            table[heading] = [
                "" if pd.isna(count) else f"{count:,.0f}" for count in rows[column]
            ]
    records = rows.to_dict("records")
    table["Shape"] = list(map(_format_shape, records))
    if has_amounts:
        table["Per"] = list(map(format_amount, rows["amount"]))
    table[f"{slope}, one line (95% CI)"] = format_intervals(rows, "slope", ratio)
    table["Breakpoint (95% CI)"] = [
        _format_position(record, provenance) for record in records
    ]
    table[f"{slope}, before (95% CI)"] = format_intervals(rows, "slope_before", ratio)
    table[f"{slope}, after (95% CI)"] = format_intervals(rows, "slope_after", ratio)
    table[f"{change} (95% CI)"] = format_intervals(rows, "slope_change", ratio)
    if rows["size"].notna().any():
        table[f"{step} (95% CI)"] = format_intervals(rows, "size", ratio)
    for column, heading in _P_VALUES.items():
        if column in rows:
            table[heading] = list(map(wording.p_value, rows[column]))
    notes = [_format_note(record, provenance) for record in records]
    if any(notes):
        table["Note"] = notes
    return pd.DataFrame(table, dtype=str)


def get_intervals(rows: pd.DataFrame, name: str, ratio: bool) -> pd.DataFrame:
    """Return the column `name` and its two limits, as ratios if `ratio`."""
    intervals = rows[[name, f"{name}_lower", f"{name}_upper"]].astype(float)
    with np.errstate(over="ignore"):
        return np.exp(intervals) if ratio else intervals


def format_intervals(rows: pd.DataFrame, name: str, ratio: bool) -> list[str]:
    texts = tables.intervals(get_intervals(rows, name, ratio), ratio=ratio)
    return [
        f"{text} (reference)" if text and is_reference else text
        for text, is_reference in zip(texts, rows["is_reference"], strict=True)
    ]


def format_subgroups(rows: pd.DataFrame, provenance: Provenance, by: str) -> list[str]:
    return [
        _POOLED_LABEL if pd.isna(label) else subgroup_name(provenance, by, label)
        for label in rows["group"]
    ]


def format_amount(amount: float) -> str:
    return "" if np.isnan(amount) else wording.number(amount)


def _pair_with_contrasts(labels: list[str], rows: pd.DataFrame) -> list[list[str]]:
    pairs = zip(labels, rows["contrast"], strict=True)
    return [[label, contrast] if contrast else [label] for label, contrast in pairs]


def _format_shape(record: Mapping[Hashable, Any]) -> str:
    shape, kind = record["shape"], record["kind"]
    if pd.isna(kind) or record.get("requested") is True:
        return "" if pd.isna(shape) else shape
    return f"curve with a {kind}" if shape == "curve" else kind


def _format_position(record: Mapping[Any, Any], provenance: Provenance) -> str:
    if pd.isna(record["kind"]):
        return ""
    text = tables.place_text(record, "at", True, provenance)
    return f"{text}, requested" if record.get("requested") is True else text


def _format_note(record: Mapping[Hashable, Any], provenance: Provenance) -> str:
    note = "" if pd.isna(record["note"]) else record["note"]
    names = record.get("collinear_with")
    if isinstance(names, tuple) and names and not record["is_repeat"]:
        note += (
            f" Collinear with {listing([provenance.label(name) for name in names])}."
        )
    return note.strip()
