"""Curves and surfaces as tidy frames."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from effectscope.curves.records import Curve, Missing, Surface
from effectscope.results.provenance import Provenance
from effectscope.support.typing import Array, ArrayLike

type Columns = dict[str, ArrayLike]  # by name: values, or one for every row


def curve_frame(curve: Curve, provenance: Provenance) -> pd.DataFrame:
    """One row for each point and output, and then the point for missing values."""
    numbers = _numbers(curve)
    if curve.heterogeneity is not None:
        numbers["heterogeneity"] = _at_edges(curve.heterogeneity, len(curve.x), np.nan)
    keys = curve_keys(curve) | {"x": curve.x}
    frame = tidy(keys, numbers, provenance, count=_counts(curve))
    if curve.when_missing is None:
        return frame
    last = _missing_frame(curve, curve.when_missing, provenance)
    return pd.concat([frame.assign(missing=False), last], ignore_index=True)


def curve_keys(curve: Curve) -> Columns:
    """The columns that tell a curve from a result's others."""
    if curve.group is None:
        return {"feature": curve.feature}
    return {"feature": curve.feature, "group": curve.group}


def surface_frame(surface: Surface, provenance: Provenance) -> pd.DataFrame:
    """One row for each cell and output."""
    keys = {
        "feature": ":".join(surface.features),
        "x": surface.x.repeat(len(surface.y)),
        "y": np.tile(surface.y, len(surface.x)),
    }
    grids = {"effect": surface.effect, "lower": surface.lower, "upper": surface.upper}
    numbers = {}
    for name, grid in grids.items():
        if grid is not None:
            numbers[name] = grid.reshape(-1, *grid.shape[2:])
    return tidy(keys, numbers, provenance, count=_counts(surface).ravel())


def tidy(
    keys: Mapping[str, ArrayLike],
    numbers: Mapping[str, Array | None],
    provenance: Provenance,
    **last: ArrayLike,
) -> pd.DataFrame:
    """One row for each key and output.

    `numbers` have an axis of outputs where there are several, and any that is None is
    left out. The columns of `last` are the same for every output.
    """
    frames = []
    for place, output in enumerate(provenance.outputs):
        columns = dict(keys)
        if len(provenance.outputs) > 1:
            columns["output"] = output
        for name, values in numbers.items():
            if values is not None:
                columns[name] = provenance.by_output(values)[:, place]
        frames.append(pd.DataFrame(columns | last))
    return pd.concat(frames, ignore_index=True)


def ranked(
    key: str,
    names: Sequence[str],
    numbers: Mapping[str, Array],
    by: str,
    provenance: Provenance,
) -> pd.DataFrame:
    """A table of `numbers`, each names by outputs, with the names in column `key`.

    It is led by the names whose `by` is largest over the outputs.
    """
    sizes = np.abs(numbers[by]).mean(axis=1)
    order = np.argsort(-sizes, kind="stable")
    keys = {key: [names[place] for place in order]}
    columns = {name: provenance.squeeze(own[order]) for name, own in numbers.items()}
    frame = tidy(keys, columns, provenance)
    # That frame runs output by output. Bring each name's rows together.
    rows = np.arange(len(frame)).reshape(len(provenance.outputs), -1)
    return frame.iloc[rows.T.ravel()].reset_index(drop=True)


def stack(
    frames: Iterable[pd.DataFrame], mixed: Sequence[str] = ("x", "y")
) -> pd.DataFrame:
    """Frames end to end.

    A column of `mixed` that holds numbers beside levels or dates becomes text, as
    Parquet has one type a column. Its numbers stand again in `<name>_number`.
    """
    frame = pd.concat(frames, ignore_index=True)
    for name in mixed:
        if name in frame and frame[name].dtype == object:
            _give_one_type(frame, name)
    if "missing" in frame:
        frame["missing"] = frame["missing"].eq(True)
    return frame


def _give_one_type(frame: pd.DataFrame, name: str) -> None:
    column = frame[name].infer_objects()
    if pd.api.types.infer_dtype(column, skipna=True) in ("mixed", "mixed-integer"):
        numbers = column.map(_number_or_nan)
        if numbers.notna().any():
            frame[f"{name}_number"] = numbers.astype(float)
        column = column.map(str, na_action="ignore")
    frame[name] = column


def _number_or_nan(cell: object) -> object:
    if type(cell) in (int, float):  # not a bool, which is a level
        return cell
    return np.nan


def _numbers(record: Curve | Missing) -> dict[str, Array]:
    """The effect and its band, and what an M plot observed, also over the effect."""
    numbers = {
        "effect": record.effect,
        "lower": record.lower,
        "upper": record.upper,
        "observed": record.observed,
    }
    if record.observed_lower is not None:
        expected = np.where(record.effect > 0, record.effect, np.nan)
        numbers |= {
            "observed_lower": record.observed_lower,
            "observed_upper": record.observed_upper,
            "actual_to_expected": record.observed / expected,
            "actual_to_expected_lower": record.observed_lower / expected,
            "actual_to_expected_upper": record.observed_upper / expected,
        }
    return {name: own for name, own in numbers.items() if own is not None}


def _missing_frame(
    curve: Curve, point: Missing, provenance: Provenance
) -> pd.DataFrame:
    numbers = {name: np.array([own]) for name, own in _numbers(point).items()}
    keys = {name: [key] for name, key in curve_keys(curve).items()}
    return tidy(keys, numbers, provenance, count=point.count, missing=True)


def _counts(panel: Curve | Surface) -> Array:
    """The rows at or nearest each point."""
    if panel.nearest_counts is not None:
        return panel.nearest_counts
    # An ALE that knows only its bins' counts gives each to the edge that closes it.
    counts = _at_edges(panel.counts, len(panel.x), 0)
    if isinstance(panel, Surface):
        return _at_edges(counts.T, len(panel.y), 0).T
    return counts


def _at_edges(values: Array, size: int, fill: float) -> Array:
    """Values for bins, moved to the edges that close them."""
    padding = np.full((size - len(values), *values.shape[1:]), fill)
    return np.concatenate([padding, values])
