"""Tables saved as Excel workbooks."""

from importlib import import_module
from typing import Any

import pandas as pd

from effectscope.cli.console import require
from effectscope.cli.options import Job
from effectscope.cli.reading.header import (
    HEAD_ROW_COUNT,
    Header,
    apply_header,
    find_header,
)
from effectscope.cli.reading.text import holds_name
from effectscope.cli.unpacking import check_archive


def read_workbook(job: Job) -> tuple[pd.DataFrame, Header]:
    require("openpyxl", "Reading a workbook", "files")
    if "[Content_Types].xml" not in check_archive(job.data, "an xlsx workbook"):
        raise ValueError(f"{job.data} is not an xlsx workbook.")
    book = import_module("openpyxl").load_workbook(job.data, data_only=True)
    for sheet in book.worksheets:
        _fill_merged_cells(sheet)
    sheets = pd.read_excel(
        book, None, header=None, dtype=object, keep_default_na=False, engine="openpyxl"
    )
    heads = {
        name: sheet.head(HEAD_ROW_COUNT).map(str).to_numpy().tolist()
        for name, sheet in sheets.items()
        if sheet.size
    }
    name = _choose_sheet(heads, job)
    header = find_header({name: heads[name]}, job)

    body = sheets[name].iloc[header.data_start :]
    body.index = pd.Index(body.index + 1, name="row")  # as Excel numbers them
    return apply_header(body.mask(body.eq("")), header.names).infer_objects(), header


def _fill_merged_cells(sheet: Any) -> None:
    """Copy each merged value to its cells. A title or a footnote stays one cell."""
    for merged in list(sheet.merged_cells.ranges):
        value = merged.start_cell.value
        is_alone = sum(cell.value is not None for cell in sheet[merged.min_row]) == 1
        sheet.unmerge_cells(merged.coord)
        for row, column in merged.cells:
            if column == merged.min_col or not is_alone:
                sheet.cell(row, column, value)


def _choose_sheet(heads: dict[str, list[list[str]]], job: Job) -> str:
    """The sheet asked for, or the only one that names the target, or the only one."""
    naming = [
        name
        for name, rows in heads.items()
        if any(holds_name(row, job.target) for row in rows)
    ]
    candidates = naming or list(heads)
    if job.sheet:
        candidates = [name for name in heads if name == job.sheet]
    if len(candidates) != 1:
        raise ValueError(
            f"Choose a sheet of {job.data} with --sheet. "
            f"Those with cells are {list(heads)}."
        )
    return candidates[0]
