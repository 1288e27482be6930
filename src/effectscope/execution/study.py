"""What every method works on: rows, an engine, and a way to map over row blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil
from typing import TYPE_CHECKING, Self

import numpy as np

from effectscope.data import Table
from effectscope.engines import Engine, Engines
from effectscope.execution.keeping import Kept
from effectscope.execution.training import Training
from effectscope.models.model import Survival
from effectscope.results import Provenance, Sampling
from effectscope.stats.bootstrap import Bootstrap
from effectscope.stats.resampling import PAGE_SIZE
from effectscope.stats.sums import added, spread
from effectscope.stats.survival import Events
from effectscope.support.memory import check_fits
from effectscope.support.streams import stream
from effectscope.support.threads import Runner
from effectscope.support.typing import Array

if TYPE_CHECKING:  # importing it needs Dask
    from effectscope.execution.cluster import Partitions

type Task[T] = Callable[[Engine, Table], T]

# Model evaluations: seconds of work for most models.
BUDGET = 5_000_000

# The floats that a task may hold for one block: 64 MB for each thread.
_BLOCK_FLOATS = 2**23

# For each row and replicate a block holds a count, its weighted value, and a copy.
_FLOATS_PER_DRAW = 3

# However small the block, whole pages of counts are drawn for it, and then copied.
_FEWEST_DRAWN_ROWS = 4 * PAGE_SIZE

# Enough for a few threads to share. It is fixed, so that sums are the same whatever
# the number of threads.
_FEWEST_SLOW_BLOCKS = 4

# Enough to know a standard deviation to a few percent.
_SPREAD_ROWS = 2048


@dataclass(frozen=True, kw_only=True)
class Study:
    """A model's engine on one scale, and the rows to run it on.

    A method hands `map` or `total` a task: a function of the engine and a block of
    rows. The task holds neither of them, so that it can be sent to a worker.

    Attributes
    ----------
    table : Table
        The rows. Where they are `partitions`, a sample from which grids are made.
    engines : Engines
        The model, and its engines for other scales and rows.
    engine : Engine
        The one that tasks get.
    provenance : Provenance
        What results will say of how they were made.
    runner : Runner
        The threads and the progress bar.
    seed : int
        The source of every random stream.
    training : Training, optional
        What refits are made from.
    partitions : Partitions, optional
        All the rows, where they stay in Dask.
    resampling : Bootstrap, optional
        The bootstrap whose replicates each block's `resamples` include.
    budget : int or None
        The model evaluations that SHAP curves or importance may take. There is no
        limit where the user asked for every row.
    kept : Kept, optional
        The SHAP values that earlier calls have found.
    """

    table: Table
    engines: Engines
    engine: Engine
    provenance: Provenance
    runner: Runner
    seed: int
    training: Training | None = None
    partitions: Partitions | None = None
    resampling: Bootstrap | None = None
    budget: int | None = BUDGET
    kept: Kept | None = None

    def map[T](
        self,
        task: Task[T],
        width: int = 1,
        rows: int | None = None,
        *,
        slow: bool = False,
    ) -> Iterator[T]:
        """The task's answer for each block of the table, in order.

        `block_rows` explains the other arguments.
        """
        size = self.block_rows(len(self.table), width, rows, slow=slow)
        n_blocks = ceil(len(self.table) / size)
        run = partial(self._resampled(task), self.engine)
        blocks = self.table.blocks(size)
        return self.runner.map(run, blocks, n_blocks, self.engine.concurrent)

    def total[Sums](
        self, task: Task[Sums], width: int = 1, rows: int | None = None
    ) -> Sums:
        """The task's partial sums, added over all the rows, in memory or in Dask."""
        if self.partitions is None:
            return added(self.map(task, width, rows))
        size = self.block_rows(self.provenance.rows, width, rows)
        return self.partitions.total(self._resampled(task), self.engine, size)

    def block_rows(
        self,
        n_rows: int,
        width: int = 1,
        rows: int | None = None,
        *,
        slow: bool = False,
    ) -> int:
        """How many rows go in a block. A task is refused if one row is too big.

        Parameters
        ----------
        n_rows : int
            The rows to be cut into blocks.
        width : int
            The numbers that the task holds for each row and output.
        rows : int, optional
            The most rows that the task wants at once. By default the engine says.
        slow : bool
            Whether even a few rows are long work, which threads should share.
        """
        replicates = int(self.resampling.replicates) if self.resampling else 0
        row_floats = width * self.engine.outputs
        check_fits(row_floats, "Ask for fewer features or outputs.")
        check_fits(_FEWEST_DRAWN_ROWS * replicates, "Lower `replicates`.")

        size = rows or self.engine.block_rows(n_rows)
        if slow and self.engine.concurrent:
            size = min(size, ceil(n_rows / _FEWEST_SLOW_BLOCKS))
        fitting = _BLOCK_FLOATS // (row_floats + _FLOATS_PER_DRAW * replicates)
        return max(1, min(size, fitting))

    def predictions(self) -> Array:
        """The model's outputs for the table: rows by outputs."""
        plain = replace(self, resampling=None)
        return np.concatenate(list(plain.map(_predict)))

    def on(self, table: Table, *notes: str | Sampling) -> Self:
        """The same model on other rows."""
        provenance = replace(self.provenance, rows=len(table)).noting(*notes)
        return replace(self, table=table, provenance=provenance, partitions=None)

    def sampled(self, rows: int, purpose: str) -> Self:
        """At most this many rows, with a note where that is not all.

        `purpose` starts the note, as in "Figures show".
        """
        n_rows = self.provenance.rows
        if n_rows <= min(rows, len(self.table)):
            return self
        table = self.table.sample(rows, stream(self.seed, "method's sample"))
        return self.on(table, Sampling(purpose, rows=len(table), out_of=n_rows))

    def without_offset(self, purpose: str) -> Self:
        """For a method that splits the output among features, of which it is none.

        `purpose` starts the error for a scale on which the offset does not just add.
        """
        if self.table.offset is None:
            return self
        if self.provenance.scale != "link" and self.engines.model.link is not None:
            raise ValueError(
                f"{purpose} can set an offset apart only on the link scale, where it "
                "adds to the output. Leave out scale='response'."
            )
        plain = replace(self, table=replace(self.table, offset=None))
        return plain.with_model(self.engines)

    def with_model(self, engines: Engines) -> Self:
        """Another model on the same rows and scale."""
        engine = engines.choose(self.table, self.provenance.scale)[0]
        return replace(self, engines=engines, engine=engine)

    @property
    def survival(self) -> Survival | None:
        """Not `None` where the outcome is a time to an event."""
        return self.engines.model.survival

    def events(self) -> Events:
        """For a survival model, the table's `y`, whatever its library's form."""
        assert self.survival is not None
        return self.survival.read_events(self.table)

    @cached_property
    def output_spread(self) -> Array:
        """Each output's standard deviation, roughly: it only screens weak curves."""
        table = self.table.sample(_SPREAD_ROWS, stream(self.seed, "output spread"))
        return spread(self.engine.predict(table), table.weights)

    @property
    def training_rows(self) -> int:
        """How many rows the model was fitted on, taken to be `X`'s if unknown."""
        if self.training is None:
            return self.provenance.rows
        return len(self.training.table)

    def _resampled[T](self, task: Task[T]) -> Task[T]:
        if self.resampling is None:
            return task
        return partial(_run_with_draws, task, self.resampling, self.seed)


def _run_with_draws[T](
    task: Task[T], bootstrap: Bootstrap, seed: int, engine: Engine, block: Table
) -> T:
    return task(engine, block.resampled(bootstrap, seed))


def _predict(engine: Engine, block: Table) -> Array:
    return engine.predict(block)
