"""Frames to files."""

import json
import math
import os
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from effectscope.support.files import replacing

FRAME_ENDINGS = (".csv", ".parquet", ".json")

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")  # to a spreadsheet


def write_frame(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write the format that the name ends in. A failure leaves any old file whole."""
    ending = Path(path).suffix.lower()
    if ending == ".parquet" and not find_spec("pyarrow"):
        raise ImportError(
            "Writing Parquet needs pyarrow: install effectscope with the `files` extra."
        )
    with replacing(path) as draft:
        if ending == ".csv":
            draft.write_text(to_csv(frame), encoding="utf-8", newline="")
        elif ending == ".json":
            draft.write_text(_to_json(frame), encoding="utf-8")
        else:
            frame.to_parquet(draft, index=False)


def _to_json(frame: pd.DataFrame) -> str:
    """pandas spells dates and missing values, but keeps 15 decimals of a float."""
    records = json.loads(frame.to_json(orient="records", date_format="iso"))
    for record, row in zip(records, frame.itertuples(index=False), strict=True):
        for name, value in zip(record, row, strict=True):
            if isinstance(value, float) and math.isfinite(value):
                record[name] = value
    return json.dumps(records, ensure_ascii=False, separators=(",", ":"))


def to_csv(frame: pd.DataFrame) -> str:
    """CSV in which no text can be taken for a formula by a spreadsheet."""
    safe = frame.copy()
    for name, column in frame.items():
        if not pd.api.types.is_numeric_dtype(column):
            safe[name] = column.map(as_text)
    safe = safe.rename(columns=as_text)
    return safe.to_csv(index=False, lineterminator="\r\n")


def as_text(cell: object) -> object:
    """A cell that no spreadsheet can take for a formula."""
    if isinstance(cell, tuple):
        cell = ", ".join(map(str, cell))
    if not isinstance(cell, str):
        return cell
    if not cell.lstrip(" ").startswith(_FORMULA_STARTS):
        return cell
    if pd.notna(pd.to_numeric(cell, errors="coerce")):  # "-5" is no formula
        return cell
    return f"'{cell}"
