"""Rankings, as bars."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, Protocol

import pandas as pd
from matplotlib.figure import Figure

from effectscope import plots
from effectscope.plots.records import (
    BarPlot,
    DotPlot,
    SideColumn,
)
from effectscope.plots.settings import Layout
from effectscope.results.drawing.outputs import (
    n_shown,
    of_output,
    output_name,
    output_places,
    quantity_of,
)
from effectscope.results.provenance import Provenance
from effectscope.support import wording
from effectscope.support.typing import ArrayLike

_SIGNIFICANT = 0.05  # the customary level
_WHISKERS = "Whiskers are ± 1 SD over the repeats."


class _Ranking(Protocol):
    @property
    def provenance(self) -> Provenance: ...

    def to_frame(self) -> pd.DataFrame: ...


class _Importance(_Ranking, Protocol):
    @property
    def method(self) -> str: ...
    @property
    def measure(self) -> str: ...


class _Interactions(_Ranking, Protocol):
    @property
    def order(self) -> int: ...
    @property
    def members(self) -> Mapping[str, tuple[str, ...]]: ...
    @property
    def total(self) -> ArrayLike: ...


class _Surrogate(_Ranking, Protocol):
    @property
    def prediction(self) -> ArrayLike: ...
    @property
    def local_prediction(self) -> ArrayLike: ...
    @property
    def r2(self) -> ArrayLike: ...


class _Leaders(NamedTuple):
    """The leading rows of one output's ranking, which has `total` in all."""

    place: int
    rows: pd.DataFrame
    total: int
    quantity: str
    title: str | None


# Whether an importance is in the output's own unit, and not in that of a loss.
_IN_OUTPUT_UNIT = {"permutation": False, "ale": True, "shap": True}


def importance(
    result: _Importance, layout: Layout, *, top: int | None, output: Hashable
) -> Figure:
    """The `top` features' importance, with any standard deviation over repeats."""
    if "model" in result.to_frame():
        return _compared_importance(result, layout, top, output)
    parts = _leaders(result, top, output)
    panels = []
    notes = []
    for part in parts:
        whiskers = None
        if part.rows["std"].notna().any():
            whiskers = part.rows["std"].to_numpy()
            notes.append(_WHISKERS)
        panel = BarPlot(
            names=[result.provenance.label(name) for name in part.rows["feature"]],
            lengths=part.rows["importance"].to_numpy(),
            value_label=_measure(result, part),
            whiskers=whiskers,
            title=part.title,
        )
        panels.append(panel)
    return plots.bars(panels, layout, notes + _closing_notes(result, parts))


def _measure(result: _Importance, part: _Leaders) -> str:
    label = wording.capitalised(result.measure)
    if _IN_OUTPUT_UNIT[result.method]:
        label += f" ({part.quantity})"
    return label


def _compared_importance(
    result: _Importance, layout: Layout, top: int | None, output: Hashable
) -> Figure:
    """A dot for each model, in each feature's row."""
    panels = []
    notes = []
    for part in _leaders(result, None, output):
        every = part.rows["feature"].unique()
        features = every[: n_shown(top, len(every))]
        values = {}
        whiskers = {}
        for model, rows in part.rows.groupby("model", sort=False):
            own = rows.set_index("feature").reindex(features)
            values[str(model)] = own["importance"].to_numpy()
            whiskers[str(model)] = own["std"].to_numpy()
        panel = DotPlot(
            names=[result.provenance.label(name) for name in features],
            values=values,
            whiskers=whiskers,
            value_label=_measure(result, part),
            title=part.title,
        )
        panels.append(panel)
        if part.rows["std"].notna().any():
            notes.append(_WHISKERS)
        if len(features) < len(every):
            notes.append(f"The first {len(features)} of {len(every):,}.")
    return plots.dots(panels, layout, [*notes, *result.provenance.notes])


def interactions(
    result: _Interactions, layout: Layout, *, top: int | None, output: Hashable
) -> Figure:
    """The `top` interactions' strength in the output's unit, each with its H²."""
    measure = "Interaction strength"
    if result.order == 1:
        measure += " with all other features"
    parts = _leaders(result, top, output)
    panels = []
    notes = []
    for part in parts:
        names = []
        for entry in part.rows["features"]:
            members = result.members.get(entry, (entry,))
            names.append(" × ".join(map(result.provenance.label, members)))
        weak = part.rows["weak"].to_numpy(dtype=bool)
        if weak.any():
            notes.append("Pale bars: the joint effect is too small for H² to say much.")
        total = of_output(result.total, part.place)
        panel = BarPlot(
            names=names,
            lengths=part.rows["strength"].to_numpy(),
            value_label=f"{measure} ({part.quantity})",
            faint=weak,
            column=SideColumn("H²", [f"{h2:.3f}" for h2 in part.rows["h2"]]),
            title=part.title,
            remarks=[f"H² of the whole model: {total:.3f}"],
        )
        panels.append(panel)
    return plots.bars(panels, layout, notes + _closing_notes(result, parts))


def significance(
    result: _Ranking, layout: Layout, *, top: int | None, output: Hashable
) -> Figure:
    """The `top` features' mean absolute ALE, each with its adjusted p-value."""
    parts = _leaders(result, top, output)
    panels = []
    for part in parts:
        p_values = part.rows["p_adjusted"].to_numpy()
        significant = p_values <= _SIGNIFICANT
        panel = BarPlot(
            names=[result.provenance.label(name) for name in part.rows["feature"]],
            lengths=part.rows["aled"].to_numpy(),
            value_label=f"Mean absolute ALE ({part.quantity})",
            faint=~significant,
            column=SideColumn("adj. p", [wording.p_value(p) for p in p_values]),
            title=part.title,
        )
        panels.append(panel)
    key = f"Dark bars: adjusted p ≤ {_SIGNIFICANT}."
    return plots.bars(panels, layout, [key, *_closing_notes(result, parts)])


def surrogate(
    result: _Surrogate, layout: Layout, *, top: int | None, output: Hashable
) -> Figure:
    """The `top` conditions of a LIME surrogate, and how well it fits."""
    parts = _leaders(result, top, output)
    panels = []
    for part in parts:
        names = []
        for row in part.rows.itertuples():
            label = result.provenance.label(row.feature)
            condition = row.condition.replace(row.feature, label, 1)
            names.append(result.provenance.with_level_names(condition))
        model = wording.number(of_output(result.prediction, part.place))
        local = wording.number(of_output(result.local_prediction, part.place))
        r2 = wording.number(of_output(result.r2, part.place))
        panel = BarPlot(
            names=names,
            lengths=part.rows["weight"].to_numpy(),
            value_label=f"LIME weight ({part.quantity})",
            signed=True,
            title=part.title,
            remarks=[f"model {model}, surrogate {local}, R² = {r2}"],
        )
        panels.append(panel)
    return plots.bars(panels, layout, _closing_notes(result, parts))


def _leaders(result: _Ranking, top: int | None, output: Hashable) -> list[_Leaders]:
    provenance = result.provenance
    table = result.to_frame()
    places = output_places(provenance, output)
    if "output" not in table:  # one ranking for all outputs
        places = places[:1]
    parts = []
    for place in places:
        rows = table
        if "output" in table:
            rows = table[table["output"] == provenance.outputs[place]]
        part = _Leaders(
            place=place,
            rows=rows.iloc[: n_shown(top, len(rows))],
            total=len(rows),
            quantity=quantity_of(provenance, [place]),
            title=output_name(provenance, place) if len(places) > 1 else None,
        )
        parts.append(part)
    return parts


def _closing_notes(result: _Ranking, parts: Sequence[_Leaders]) -> list[str]:
    notes = []
    for part in parts:
        if len(part.rows) < part.total:
            notes.append(f"The first {len(part.rows)} of {part.total:,}.")
    return [*notes, *result.provenance.notes]
