"""The rows that have a target: in memory, or as Dask partitions and a sample."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module

import pandas as pd

from effectscope.cli.console import require
from effectscope.cli.options import Job
from effectscope.cli.reading import parquet
from effectscope.cli.reading.cells import blanked, typed
from effectscope.cli.reading.checks import check_parts, check_special_values
from effectscope.cli.reading.dates import from_serials, serial_notes
from effectscope.cli.reading.delimited import read_text
from effectscope.cli.reading.labels import check_classes, lone_classes, unified
from effectscope.cli.reading.roles import Roles
from effectscope.cli.reading.text import split_names
from effectscope.cli.reading.workbook import read_workbook
from effectscope.results.base import listing
from effectscope.support.typing import UserTable

type RolesOf = Callable[[list[str]], Roles]  # from the file's column names

_SAMPLE_ROWS = 200_000  # plenty to fit a model to, and still small in memory
_WORKBOOKS = (".xlsx", ".xlsm")
_UNREAD = (".xls", ".ods", ".json", ".zip", ".feather", ".zst", ".7z", ".tar", ".tgz")


@dataclass(frozen=True)
class Dataset:
    """The columns in use, of the rows that have a target.

    Attributes
    ----------
    names
        Every column of the file.
    whole
        A pandas or a Dask frame, of `count` rows.
    sample
        Rows in memory. If `whole` is, they are the same frame.
    notes
        What was left out or respelt.
    """

    names: list[str]
    roles: Roles
    whole: UserTable
    sample: pd.DataFrame
    count: int
    notes: list[str]

    @property
    def in_memory(self) -> bool:
        return self.whole is self.sample


@contextmanager
def open_dataset(job: Job, roles_of: RolesOf) -> Iterator[Dataset]:
    """Read the job's data. Any connection to a scheduler lasts as long as the block."""
    if not job.data.exists():
        raise ValueError(f"There is no file or folder {job.data}.")
    if parquet.is_parquet(job.data) and (job.excel_dates or job.header is False):
        raise ValueError(
            "--excel-dates and --no-header are for text files and workbooks."
        )
    if job.scheduler or job.data.is_dir():
        if job.time:
            raise ValueError(
                "--time needs all the rows in memory, so DATA must be one file, "
                "read without --scheduler."
            )
        with _dask_session(job):
            yield _partitioned(job, roles_of)
    else:
        yield _in_memory(job, roles_of)


def _read_cells(job: Job, roles_of: RolesOf) -> tuple[pd.DataFrame, list[str]]:
    """Return the table, and a note on any rows of units."""
    if parquet.is_parquet(job.data):
        return parquet.read_parquet(job.data), []
    ending = job.data.suffix.lower()
    if ending in _UNREAD:
        raise ValueError(
            f"Cannot read a {ending} file. "
            f"Save {job.data.name} as CSV, TSV, Parquet or xlsx."
        )
    if ending in _WORKBOOKS:
        cells, header = read_workbook(job)
    else:
        cells, header = read_text(job, lambda names: roles_of(names).categorical)
    return cells, _describe_left_out(header.unit_row_count, "of units under the header")


def _in_memory(job: Job, roles_of: RolesOf) -> Dataset:
    cells, notes = _read_cells(job, roles_of)
    roles = roles_of(list(cells))
    has_types = parquet.is_parquet(job.data)
    spellings = split_names(job.missing)

    frame = cells[roles.used]
    if has_types:
        frame = frame.astype(parquet.plain_types(frame))
        frame = parquet.with_missing(frame, spellings)
    else:
        frame = pd.DataFrame({name: blanked(frame[name], spellings) for name in frame})
    is_missing = frame.dropna(how="all")[roles.required].isna()

    frame = _drop_incomplete(frame, roles)
    if not has_types:
        serials = [name for name in roles.excel_dates if name in frame]
        frame = frame.assign(**{name: from_serials(frame[name]) for name in serials})
        frame = typed(frame, roles.labels, job)
        is_missing.update(frame[roles.required].isna())
        frame = _drop_incomplete(frame, roles)  # some words mean missing among numbers
    for name in roles.required:
        lines = [str(line) for line in is_missing.index[is_missing[name]]]
        reason = f"with no value of {name} ({cells.index.name} {listing(lines)})"
        notes += _describe_left_out(len(lines), reason)
        is_missing = is_missing[~is_missing[name]]

    _check_values(frame, roles, job)
    if roles.target not in roles.categorical:
        check_classes(frame[roles.target])
    # A saved model knows its levels as they are spelt.
    if not has_types and not job.model:
        frame, respelt = unified(frame, roles.categorical)
        notes += respelt + serial_notes(frame)
    notes += lone_classes(frame[roles.target])

    frame = frame.reset_index(drop=True)
    return Dataset(
        list(cells), roles, whole=frame, sample=frame, count=len(frame), notes=notes
    )


def _drop_incomplete(frame: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    frame = frame.dropna(subset=roles.required)
    if frame.empty:
        raise _make_no_rows_error(roles)
    return frame


def _check_values(frame: pd.DataFrame, roles: Roles, job: Job) -> None:
    # A saved model was fitted to its features as they are, with any codes.
    unchecked = [*roles.labels, *(roles.inputs if job.model else ())]
    checked = frame.drop(columns=unchecked, errors="ignore")
    check_special_values(checked, split_names(job.keep))
    check_parts(frame, roles)


@contextmanager
def _dask_session(job: Job) -> Iterator[None]:
    if not parquet.is_parquet(job.data):
        raise ValueError(
            "--scheduler needs DATA to be a Parquet file or a folder of them."
        )
    packages = ["dask", "pyarrow"]
    if job.scheduler:
        packages.append("distributed")
    for package in packages:
        require(package, "A folder of Parquet files or --scheduler", "dask")

    dask = import_module("dask")
    with ExitStack() as stack:
        # The model should get text as pandas reads it.
        stack.enter_context(dask.config.set({"dataframe.convert-string": False}))
        if job.scheduler:
            distributed = import_module("dask.distributed")
            stack.enter_context(distributed.Client(job.scheduler))
        yield


def _partitioned(job: Job, roles_of: RolesOf) -> Dataset:
    stored = parquet.read_partitions(job.data)
    names = list(stored.columns)
    roles = roles_of(names)

    whole = stored[roles.used]
    spellings = split_names(job.missing)
    if spellings:
        whole = whole.map_partitions(parquet.with_missing, spellings)
    whole = whole.dropna(subset=roles.required)
    count = len(whole)
    if not count:
        raise _make_no_rows_error(roles)

    drawn = whole
    if count > _SAMPLE_ROWS:
        drawn = whole.sample(frac=_SAMPLE_ROWS / count, random_state=job.seed)
    sample = drawn.compute().reset_index(drop=True)
    types = parquet.plain_types(sample)
    if types:
        whole = whole.astype(types)
        sample = sample.astype(types)
    _check_values(sample, roles, job)
    reason = f"with no value of {' or '.join(roles.required)}"
    notes = _describe_left_out(len(stored) - count, reason)
    return Dataset(names, roles, whole=whole, sample=sample, count=count, notes=notes)


def _make_no_rows_error(roles: Roles) -> ValueError:
    return ValueError(
        f"No row has a value in {' and '.join(map(repr, roles.required))}."
    )


def _describe_left_out(count: int, reason: str) -> list[str]:
    if not count:
        return []
    rows = "1 row" if count == 1 else f"{count:,} rows"
    return [f"Left out {rows} {reason}."]
