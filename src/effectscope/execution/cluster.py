"""Rows that stay in a Dask DataFrame.

The same tasks run on its partitions as on blocks in memory, and only their sums come
back.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import dask
import dask.array
import dask.dataframe
import numpy as np
import pandas as pd
from dask.dataframe.dispatch import concat
from dask.delayed import Delayed

from effectscope.data import Data, Table, per_row
from effectscope.data.reading import others_of, read_like
from effectscope.engines import Engine
from effectscope.execution.reading import ReadOptions
from effectscope.stats.sums import added
from effectscope.support.typing import Array

# Arrays that each have a first axis of rows, or are absent.
type ByRows = Sequence[Array | None]

# Enough to place a grid's quantiles to a fraction of a percentile.
SAMPLE_ROWS = 100_000

# The levels of one column that a sample must show. More are rather an identifier's.
_MOST_LEVELS = 10_000

# How many partial sums one worker adds, and so holds, at once.
_FAN_IN = 8

# What is known of each row travels as columns, and so shares the table's partitions.
_COLUMNS = {field: f"effectscope {field}" for field in per_row.FIELDS}

# For a model that a worker's threads must not call at once.
_ONE_AT_A_TIME = threading.Lock()


class Partition(NamedTuple):
    """A pandas frame still to be computed, and where it lies in the whole table."""

    frame: Delayed
    start: int
    stop: int


@dataclass(frozen=True)
class Partitions:
    """A Dask table, as the partitions that hold rows.

    Attributes
    ----------
    frame : dask.dataframe.DataFrame
        The user's `X`.
    parts : list of Partition
        Its partitions in order, with all that came beside it as further columns.
    schema : Table, optional
        One row, read. Workers read theirs like it, so all share its levels' codes.
    """

    frame: dask.dataframe.DataFrame
    parts: list[Partition]
    schema: Table | None = None

    @classmethod
    def of(cls, given: Data) -> Self:
        extras = {}
        for field, column in given.given.items():
            if not isinstance(column, dask.dataframe.Series):
                raise TypeError(
                    f"With a Dask table, {field} must be the name of a column. Other "
                    "arrays must be Dask series, such as columns of the same frame."
                )
            extras[_COLUMNS[field]] = column
        frames = given.X.assign(**extras).to_delayed()
        sizes = dask.compute(*map(dask.delayed(len), frames))

        parts = []
        start = 0
        for frame, size in zip(frames, sizes, strict=True):
            if size:
                parts.append(Partition(frame, start, start + size))
            start += size
        if not parts:
            raise ValueError("X is empty: it has 0 rows.")
        return cls(given.X.copy(), parts)

    def group_labels(self) -> pd.Index:
        """The label of every group in any partition, in sorted order."""
        waiting = [part.frame[_COLUMNS["groups"]].unique() for part in self.parts]
        found = np.concatenate([np.asarray(each) for each in dask.compute(*waiting)])
        codes, labels = pd.factorize(found, sort=True)
        if (codes < 0).any():
            raise ValueError(f"groups must not be missing.{per_row.MISSING_GROUPS}")
        return pd.Index(labels)

    def __len__(self) -> int:
        return self.parts[-1].stop

    def gather(self, positions: Array) -> Data:
        """The rows at these rising positions, in memory."""
        return _split(self._pick(positions, None).frame)

    def gather_with_witnesses(self, positions: Array, options: ReadOptions) -> Data:
        """As `gather`, with a few more rows to show every level, gap and extreme."""
        picked = self._pick(positions, options)

        # Each partition sent witnesses of its own. With the sample first, one of those
        # is kept only if it shows what no earlier row does.
        is_extra = ~np.isin(picked.positions, positions)
        order = np.argsort(is_extra, kind="stable")
        sample = order[: len(positions)]
        witnesses = order[_witnesses(picked.frame.iloc[order], options)]
        return _split(picked.frame.iloc[np.union1d(sample, witnesses)])

    def read_like(self, table: Table) -> Self:
        """The same partitions, which workers will read as this table was read."""
        first_row = table.take(slice(1)).native()
        schema = read_like(first_row, table, "X")
        return replace(self, schema=replace(schema, group_labels=table.group_labels))

    def total[Sums](
        self, task: Callable[[Engine, Table], Sums], engine: Engine, block_rows: int
    ) -> Sums:
        """The task's partial sums, added over all the rows.

        They are added in a fixed tree, so the result does not depend on which worker
        finishes first.
        """
        sums = self._on_each(_total, task, engine, block_rows)
        while len(sums) > 1:
            firsts = range(0, len(sums), _FAN_IN)
            batches = [sums[first : first + _FAN_IN] for first in firsts]
            sums = [dask.delayed(added)(batch) for batch in batches]
        return sums[0].compute()

    def lazily(
        self,
        task: Callable[[Engine, Table], ByRows],
        engine: Engine,
        block_rows: int,
        like: ByRows,
    ) -> list[dask.array.Array | None]:
        """The task's arrays for all the rows, as Dask arrays shaped as in `like`."""
        # The task runs later, when the user may have edited its background.
        task = deepcopy(task)
        answers = self._on_each(_joined, task, engine, block_rows)

        arrays: list[dask.array.Array | None] = []
        for place, example in enumerate(like):
            if example is None:
                arrays.append(None)
                continue
            chunks = []
            for part, answer in zip(self.parts, answers, strict=True):
                shape = (part.stop - part.start, *example.shape[1:])
                chunks.append(dask.array.from_delayed(answer[place], shape, float))
            arrays.append(dask.array.concatenate(chunks))
        return arrays

    def _pick(self, positions: Array, options: ReadOptions | None) -> _Picked:
        """The rows at `positions` and, given `options`, each partition's witnesses."""
        # Dask would take a bare dataclass apart, and build it again for every task.
        sent = dask.delayed(options, traverse=False, pure=False)
        waiting = []
        for part in self.parts:
            inside = (part.start <= positions) & (positions < part.stop)
            rows = positions[inside] - part.start
            waiting.append(dask.delayed(_pick)(part.frame, part.start, rows, sent))
        picks = dask.compute(*waiting)
        frame = concat([pick.frame for pick in picks], uniform=True)
        return _Picked(frame, np.concatenate([pick.positions for pick in picks]))

    def _on_each[T](
        self,
        run: Callable[[_Job[T], pd.DataFrame, int], object],
        task: Callable[[Engine, Table], T],
        engine: Engine,
        block_rows: int,
    ) -> list[Delayed]:
        assert self.schema is not None
        job = _Job(task, engine, self.schema, block_rows)
        # As one key of the graph, the model reaches each worker once. Unlike scattered
        # data, it also outlives a worker.
        sent = dask.delayed(job, traverse=False, pure=False)
        return [dask.delayed(run)(sent, part.frame, part.start) for part in self.parts]


@dataclass(frozen=True)
class _Job[T]:
    """All that a worker needs to run a task on a partition."""

    task: Callable[[Engine, Table], T]
    engine: Engine
    schema: Table
    block_rows: int

    def answers(self, frame: pd.DataFrame, start: int) -> Iterator[T]:
        for block in self._read(_split(frame), start).blocks(self.block_rows):
            yield self._answer(block)

    def _read(self, data: Data, start: int) -> Table:
        table = read_like(data.X, self.schema, "X")
        others = others_of(data.X, table)
        table = replace(table, y=data.y, others=others, start=start)
        if data.weights is not None:  # one partition's may all be zero
            weights = data.weights.astype(float)
            if not (np.isfinite(weights) & (weights >= 0)).all():
                raise ValueError("weights must be finite and not negative.")
            table = replace(table, weights=weights)
        labels = self.schema.group_labels
        if labels is not None:
            groups = labels.get_indexer(data.groups)
            table = replace(table, groups=groups, group_labels=labels)
        return per_row.with_exposure_and_offset(table, data)

    def _answer(self, block: Table) -> T:
        if self.engine.concurrent:
            return self.task(self.engine, block)
        with _ONE_AT_A_TIME:
            return self.task(self.engine, block)


def _total[Sums](job: _Job[Sums], frame: pd.DataFrame, start: int) -> Sums:
    return added(job.answers(frame, start))


def _joined(job: _Job[ByRows], frame: pd.DataFrame, start: int) -> ByRows:
    """Each of the task's arrays, with the rows of all the partition's blocks."""
    joined: list[Array | None] = []
    for pieces in zip(*job.answers(frame, start), strict=True):
        if pieces[0] is None:
            joined.append(None)
        else:
            joined.append(np.concatenate(pieces))
    return joined


class _Picked(NamedTuple):
    """Some rows, and their positions in the whole table."""

    frame: pd.DataFrame
    positions: Array


def _pick(
    frame: pd.DataFrame, start: int, rows: Array, options: ReadOptions | None
) -> _Picked:
    if options is not None:
        rows = np.union1d(rows, _witnesses(frame, options))
    return _Picked(frame.iloc[rows].copy(), start + rows)


def _witnesses(frame: pd.DataFrame, options: ReadOptions) -> Array:
    """The first row with each level, and with each number's least, most and gap."""
    table = options.read(_split(frame).X)
    rows = []
    for feature in table.features:
        values = table.values(feature)
        if feature.categorical:
            firsts = np.unique(values, return_index=True)[1]
            rows.append(np.sort(firsts)[:_MOST_LEVELS])
        else:
            finite = np.isfinite(values)
            lowest = np.where(finite, values, np.inf).argmin()
            highest = np.where(finite, values, -np.inf).argmax()
            missing = np.isnan(values).argmax()
            rows.append(np.array([lowest, highest, missing]))
    return np.unique(np.concatenate(rows))


def _split(frame: pd.DataFrame) -> Data:
    """Take what is known of each row out of the frame in which it travelled."""
    X = frame.drop(columns=list(_COLUMNS.values()), errors="ignore")
    present = {field: name for field, name in _COLUMNS.items() if name in frame}
    return Data(X, **{field: frame[name].to_numpy() for field, name in present.items()})
