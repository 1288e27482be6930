"""SHAP values, one row at a time: finding a row, and its leading features."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from effectscope.results.frames import stack
from effectscope.results.provenance import Provenance
from effectscope.support.typing import Array

_RTOL = 1e-12


def counts_rows(index: pd.Index) -> bool:
    """Whether an index says nothing that the rows' positions do not."""
    return index.name is None and index.equals(pd.RangeIndex(len(index)))


def position_of(label: Hashable, index: pd.Index) -> int:
    """Where the one row with this label lies."""
    try:
        found = np.arange(len(index))[index.get_loc(label)]
    except KeyError, TypeError, pd.errors.InvalidIndexError:
        raise ValueError(
            f"No explained row has the label {label!r}. Their index begins "
            f"{index[:3].tolist()}. For a position, use `row`."
        ) from None
    positions = np.atleast_1d(found)
    if len(positions) != 1:
        raise ValueError(
            f"{len(positions):,} rows have the label {label!r}. Pick one with `row`, "
            f"from the positions that begin {positions[:5].tolist()}."
        )
    return int(positions[0])


def row_name(index: pd.Index, position: int) -> str:
    """A row in words, such as "applicant 1043 (position 18)"."""
    if counts_rows(index):
        return f"Row {position}"
    label = index[position]
    parts = label if isinstance(index, pd.MultiIndex) else (label,)
    words = []
    for name, part in zip(index.names, parts, strict=True):
        shown = str(part).removesuffix(" 00:00:00")
        words.append(f"{'Label' if name is None else name} {shown}")
    return f"{', '.join(words)} (position {position})"


def reasons_frame(
    values: Array, data: pd.DataFrame, k: int, provenance: Provenance
) -> pd.DataFrame:
    """Each row's top `k` positive values. `values` is rows by features by outputs."""
    by_output = values.swapaxes(1, 2)
    leading = np.argsort(-by_output, axis=2, kind="stable")[..., :k]
    rows, outputs, ranks = np.indices(leading.shape).reshape(3, -1)
    features = leading.ravel()
    # Rounding leaves a feature without effect a tiny value of either sign.
    tolerance = _RTOL * np.abs(values).max(axis=(0, 1), initial=0)
    is_positive = values[rows, features, outputs] > tolerance[outputs]

    # Feature by feature, since each has values of its own type.
    frames = []
    order = np.argsort(features, kind="stable")
    places, starts = np.unique(features[order], return_index=True)
    for place, lines in zip(places, np.split(order, starts[1:]), strict=True):
        columns = {}
        if len(provenance.outputs) > 1 or provenance.output_kind != "quantity":
            columns["output"] = pd.Index(provenance.outputs)[outputs[lines]]
        columns |= {
            "rank": ranks[lines] + 1,
            "feature": data.columns[place],
            "value": data.iloc[rows[lines], place].to_numpy(),
            "shap": values[rows[lines], place, outputs[lines]],
        }
        frames.append(pd.DataFrame(columns))
    frame = stack(frames, mixed=["value"])
    return frame.iloc[order.argsort()].set_axis(data.index[rows])[is_positive]
