"""Parquet files, whose columns have their types already."""

from importlib import import_module
from pathlib import Path

import pandas as pd

from effectscope.cli.console import require
from effectscope.cli.reading.cells import blanked
from effectscope.cli.unpacking import TOO_LARGE
from effectscope.support.memory import check_fits
from effectscope.support.typing import UserTable

# pandas reads these as Python objects, which would pass for labels.
_PLAIN_TYPES = {"decimal": "float64", "date": "datetime64[us]"}
_UNNAMED_INDEX = ("__index_level_", "__null_dask_index__")


def is_parquet(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".parquet", ".pq")


def read_parquet(path: Path) -> pd.DataFrame:
    require("pyarrow", "Reading Parquet", "files")
    try:
        shape = import_module("pyarrow.parquet").read_metadata(path)
    except ValueError as error:
        raise ValueError(f"{path} is cut off, or is not a Parquet file.") from error
    check_fits(shape.num_rows * shape.num_columns, f"{path} is too large. {TOO_LARGE}")

    frame = pd.read_parquet(path)
    indexed = [name for name in frame.index.names if name not in (None, *frame.columns)]
    if indexed:
        frame = frame.reset_index(indexed)
    frame = frame.rename(columns=str)
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))


def read_partitions(path: Path) -> UserTable:
    """A Dask frame, in which a named index is a column."""
    # pyarrow decides which files are data, and which partition keys are numbers.
    dataset = import_module("pyarrow.dataset").dataset(
        path.resolve(), partitioning="hive"
    )
    if not dataset.files:
        raise ValueError(f"{path} holds no Parquet files.")
    frame = import_module("dask.dataframe").read_parquet(
        path.resolve(), index=False, parquet_file_extension=None
    )
    stored = next(dataset.get_fragments()).physical_schema.names
    for key in dataset.schema:
        if key.name not in stored and import_module("pyarrow.types").is_integer(
            key.type
        ):
            frame = frame.astype({key.name: float})  # a null key is NaN
    named = [name for name in frame.columns if not name.startswith(_UNNAMED_INDEX)]
    return frame[named]


def plain_types(sample: pd.DataFrame) -> dict[str, str]:
    """The types to give to decimals and calendar dates. Nested columns are refused."""
    types = {}
    for name, column in sample.items():
        if column.dtype != object:
            continue
        present = column.dropna()
        if present.head(1).map(pd.api.types.is_list_like).any():
            raise ValueError(
                f"Column {name!r} holds lists or records, not single values. "
                f"Pass --drop {name!r}, or spread it over several columns."
            )
        content = pd.api.types.infer_dtype(present)
        if content in _PLAIN_TYPES:
            types[name] = _PLAIN_TYPES[content]
    return types


def with_missing(frame: pd.DataFrame, spellings: list[str]) -> pd.DataFrame:
    """NaN for what --missing names, as text or as a number, and for nothing else."""
    if not spellings:
        return frame
    numeric = frame.select_dtypes("number")
    numbers = {name: blanked(frame[name], spellings) for name in numeric}
    return frame.mask(frame.isin(spellings)).assign(**numbers)
