"""Finding a Pipeline's lineage. Nothing is assumed of the steps: rows are tried.

A *chain* suggests the groups. Each of its rows differs from the last in one feature, so
a transformed column that moves depends on that feature. A formula also names what each
of its terms reads, though no row may show it.

Controls then test them. Every row of the table is a donor for every group, so a
dependence that shows in a single row is found. More controls pair the notable values of
any two features. Where a control fails, a chain from the donor to the control shows
which feature was missed.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from effectscope.data import Feature, Table
from effectscope.data.sources import Sparse
from effectscope.engines.base import slices
from effectscope.engines.lineage import NO_GROUP, Cells, Failure, Lineage, shuffles
from effectscope.engines.steps import Steps
from effectscope.engines.traced import Held, TracedRows, Transformed
from effectscope.models import Unreadable
from effectscope.support.streams import stream
from effectscope.support.typing import Array

# Features by transformed columns, with an entry where the one moves the other.
type Links = sparse.csr_array

_SEED = 0  # the choice of engine must not depend on the user's seed
_MOST_CHAINED = 500  # features, as a chain's cells grow with the square of their number
_MOST_EXPLAINED = 2000  # features: the same, for the one chain behind a failure
_MOST_SPARSE = 2000  # features, since a control row is dense
_HALVED_VALUES = 16  # of a feature's notable ones: all of them, for a number
_QUANTILES = 9
_COMMONEST = 3  # values of a column of numbers, which may be codes such as 0 or 99
_FEW_VALUES = 32  # a column with no more has them all tried
_MOST_PAIRED = 1024  # of one feature's notable values; the rarest are kept
_MEETINGS = 16  # of a pair of values, on average: one in nine million pairs never meets
_MOST_PAIRINGS = 2**16  # rows
_EXAMPLES = 32  # of each group's notable values, which new values will meet
_MOST_ROUNDS = 16  # of controls; the first or second nearly always passes
_FEWEST_CONTROLS = 2048  # so each value of a small table meets many of the others
_USUAL_DONORS = 512  # rows, whose values new ones will meet, besides the notable


def trace(steps: Steps, table: Table) -> Lineage:
    """The lineage that all of a table's rows bear out, usually from two calls."""
    width = len(table.features)
    if isinstance(table.source, Sparse) and width > _MOST_SPARSE:
        raise Unreadable(f"its steps take more than {_MOST_SPARSE:,} sparse features")
    tracer = _Tracer(steps, table.bare())
    links = tracer.chained() if width <= _MOST_CHAINED else tracer.halved()
    links = tracer.with_declared(links)
    for _ in range(_MOST_ROUNDS):
        lineage = _grouped(table, links)
        if lineage.count == 1 and lineage.mixed:
            raise Unreadable("its steps mix all of the columns")
        transformed, missed = tracer.tested(lineage)
        if missed is None:
            return tracer.completed(lineage, transformed)
        known = links.nnz
        links = links + missed
        if links.nnz == known:
            break
    raise Unreadable("it is not clear which inputs each transformed column depends on")


@dataclass(frozen=True)
class _Tracer:
    """Finds the links between a table's features and its transformed columns."""

    steps: Steps
    table: Table

    def chained(self) -> Links:
        """From a chain in which each feature in turn takes all its notable values."""
        rng = stream(_SEED, "lineage")
        tours = [rng.permutation(rows) for rows in self._notable]
        moves = np.array([len(tour) - 1 for tour in tours])
        firsts = moves.cumsum() - moves
        movers = np.arange(len(tours)).repeat(moves)

        found = []
        for batch in slices(max(1, len(movers)), self.steps.batch_rows(self.table)):
            times = np.arange(batch.start, batch.stop + 1)
            donors = [
                tour.take(times - first, mode="clip")
                for tour, first in zip(tours, firsts, strict=True)
            ]
            chain = _assembled(self.table, np.zeros_like(times), donors)
            found.append(self._links(chain, movers[batch]))
        return sum(found[1:], found[0])

    def halved(self) -> Links:
        """For a wide table: each row moves half of the features, by one of their bits.

        The halves that move a transformed column spell out its feature, if it has one.
        """
        width = len(self.table.features)
        powers = 2 ** np.arange(width.bit_length())
        has_bit = np.arange(width)[:, None] & powers > 0
        halves = np.hstack([has_bit, ~has_bit])
        turns = np.arange(1, _HALVED_VALUES)
        donors = []
        for rows, is_moved in zip(self._notable, halves, strict=True):
            others = rows.take(turns, mode="wrap")[:, None]
            donors.append(np.append(rows[0], np.where(is_moved, others, rows[0])))
        first_row = np.zeros_like(donors[0])
        transformed = self._transform(_assembled(self.table, first_row, donors))

        columns = np.arange(len(transformed.columns))
        moved = np.zeros((len(first_row) - 1, len(columns)), bool)
        cells = Cells(transformed)
        moved[cells.differing(columns, first_row[1:], slice(1, None))] = True
        by_turn = moved.reshape(len(turns), 2, len(powers), -1)
        ones, zeros = np.logical_or.reduce(by_turn)
        features = powers @ ones
        is_spelt = (ones != zeros).all(axis=0) & (features < width)
        return self._as_links(features[is_spelt], columns[is_spelt], len(columns))

    def with_declared(self, links: Links) -> Links:
        declared = self.steps.declared_links(self.table)
        if not declared:
            return links
        features, columns = np.array(declared).T
        return links + self._as_links(features, columns, links.shape[1])

    def tested(self, lineage: Lineage) -> tuple[Table, Links | None]:
        """The last batch that was transformed, and any links behind its failures."""
        for rows, donors in self._controls(lineage):
            transformed = self._transform(lineage.with_controls(rows, donors))
            failures = lineage.failures(transformed, donors)
            if failures:
                return transformed, self._explain(lineage, rows, donors, failures)
        return transformed, None

    def completed(self, lineage: Lineage, last_batch: Table) -> Lineage:
        """A lineage that has passed, with all that later checks need."""
        table = self.table
        pools = [np.resize(pool, _EXAMPLES) for pool in self._pools(lineage)]
        examples = {}
        for column, group in enumerate(lineage.groups):
            examples[column] = table.take(pools[group]).column(column)
        origins = lineage.origins
        if NO_GROUP in origins:
            names = self.steps.output_names(last_batch)
            if names is not None:
                origins = _named_origins(lineage, names, table)
        traced = self._traced(last_batch)
        return replace(lineage, origins=origins, examples=examples, traced=traced)

    def _traced(self, last_batch: Table) -> TracedRows | None:
        table = self.table
        if table.changes:
            return None
        if len(table) > self._donor_rows:
            return TracedRows(table)
        usual = table.draw(_USUAL_DONORS, stream(_SEED, "lineage"))
        notable = [rows[:_MOST_PAIRED] for rows in self._notable]
        donors = table.take(np.unique(np.concatenate([usual, *notable])))
        return TracedRows(table, Transformed(table, last_batch, donors, self._turns))

    @property
    def _turns(self) -> int:
        """How often each row is a donor for each group."""
        return max(1, min(_FEWEST_CONTROLS, self._donor_rows) // len(self.table))

    @property
    def _donor_rows(self) -> int:
        """Of the table, in one call. Each has a control, or a few."""
        return self.steps.batch_rows(self.table) // 2

    def _controls(self, lineage: Lineage) -> Iterator[tuple[Table, Array]]:
        """Batches of rows, and the donors among them. The first has the pairings."""
        rng = stream(_SEED, "lineage")
        batch_rows = self.steps.batch_rows(self.table)
        for batch in slices(len(self.table), self._donor_rows):
            rows = np.arange(batch.start, batch.stop)
            lines = lineage.count + 1
            donors = shuffles(self._turns * len(rows), lines, rng) % len(rows)
            if batch.start == 0:
                pairings = self._pairings(lineage, batch_rows, rng)
                notable, places = _distinct(pairings, len(self.table))
                donors = np.hstack([donors, len(rows) + places])
                rows = np.append(rows, notable)
            yield self.table.take(rows), donors

    def _pairings(self, lineage: Lineage, most: int, rng: np.random.Generator) -> Array:
        """Donors by which the notable values of any two groups meet."""
        pools = self._pools(lineage)
        widest_pair = prod(sorted(map(len, pools))[-2:])
        size = min(_MEETINGS * widest_pair, _MOST_PAIRINGS, most)
        donors = [rng.permutation(np.resize(pool, size)) for pool in pools]
        return np.array([*donors, rng.permutation(donors[0])])

    def _pools(self, lineage: Lineage) -> list[Array]:
        """For each group, the rows that hold its features' notable values."""
        held: list[list[Array]] = [[] for _ in range(lineage.count)]
        for feature, rows in zip(self.table.features, self._notable, strict=True):
            held[lineage.groups[feature.positions[0]]].append(rows[:_MOST_PAIRED])
        return [np.concatenate(rows) for rows in held]

    def _explain(
        self, lineage: Lineage, rows: Table, donors: Array, failures: list[Failure]
    ) -> Links:
        """From chains that lead from a donor to its control, a feature at a time."""
        features = self.table.features
        if len(features) > _MOST_EXPLAINED:
            raise Unreadable("its steps mix columns, among too many to tell which")
        length = len(features) + 1
        most = max(1, self.steps.batch_rows(self.table) // length)
        failed_donors, controls = np.array(failures[:most]).T
        starts = failed_donors.repeat(length)
        times = np.tile(np.arange(length), len(controls))

        by_feature = []
        for place, feature in enumerate(features):
            group = lineage.groups[feature.positions[0]]
            ends = donors[group, controls].repeat(length)
            by_feature.append(np.where(times > place, ends, starts))
        # The last time of a chain names no feature, as the next row starts another.
        return self._links(_assembled(rows, starts, by_feature), movers=times[:-1])

    def _links(self, chain: Table, movers: Array) -> Links:
        """`movers` has the feature that differs between each row and the next."""
        transformed = self._transform(chain)
        columns = np.arange(len(transformed.columns))
        before = slice(len(movers))
        after = slice(1, len(movers) + 1)
        rows, moved = Cells(transformed).differing(columns, before, after)
        is_feature = movers[rows] < len(self.table.features)
        return self._as_links(movers[rows][is_feature], moved[is_feature], len(columns))

    def _as_links(self, features: Array, columns: Array, n_columns: int) -> Links:
        entries = np.ones(len(features), bool)
        shape = (len(self.table.features), n_columns)
        return sparse.csr_array((entries, (features, columns)), shape=shape)

    def _transform(self, rows: Table) -> Table:
        try:
            # The user never asked about these rows, so their warnings would mislead.
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                return self.steps.transform(rows)
        except Unreadable:
            raise
        except Exception as error:  # a step may refuse rows with any error
            why = f"its steps refuse new combinations of the table's values ({error})"
            raise Unreadable(why) from error

    @cached_property
    def _notable(self) -> list[Array]:
        """For each feature, a row that holds each of its notable values."""
        return [_notable_rows(self.table, feature) for feature in self.table.features]


def _notable_rows(table: Table, feature: Feature) -> Array:
    """Every level, rarest first. Of numbers: the ends, quantiles, commonest and NaN."""
    values, rows, counts = Held.of(table.values(feature))
    if feature.categorical or len(values) <= _FEW_VALUES:
        return rows[counts.argsort(kind="stable")]
    present = np.count_nonzero(~np.isnan(values))
    spread = np.linspace(0, present - 1, _QUANTILES).astype(np.intp)
    commonest = counts.argpartition(-_COMMONEST)[-_COMMONEST:]
    repeated = commonest[counts[commonest] > 1]
    last = len(values) - 1  # missing, if any value is
    return rows[np.unique([*spread, *repeated, last])]


def _named_origins(lineage: Lineage, names: list[str], table: Table) -> Array:
    """The origins, with those of constant columns told from their names.

    A column may be constant only because the table lacks a level, a word or any gap.
    Its origin then moves no prediction, and controls test it if other rows move it.
    """
    groups = {column.name: lineage.groups[column.position] for column in table.columns}
    longest_first = sorted(groups, key=len, reverse=True)
    any_input = "|".join(map(re.escape, longest_first))
    mention = re.compile(f"(?:^|_)({any_input})(?=_|$)")

    # A container puts its branch's name first, as in "onehot__sex_male".
    branches = defaultdict(list)
    mentioned = np.full(len(names), NO_GROUP)
    for column, name in enumerate(names):
        branch, _, own_name = name.rpartition("__")
        branches[branch].append(column)
        if found := mention.search(own_name):
            mentioned[column] = groups[found[1]]

    origins = lineage.origins.copy()
    for columns in map(np.array, branches.values()):
        is_constant = origins[columns] == NO_GROUP
        constant = columns[is_constant]
        moving = columns[~is_constant]
        if np.array_equal(mentioned[moving], origins[moving]):  # the names hold true
            origins[constant] = mentioned[constant]
        elif len(set(origins[moving])) == 1:  # such as the words of one text
            origins[constant] = origins[moving[0]]
    return origins


def _distinct(rows: Array, among: int) -> tuple[Array, Array]:
    """The distinct rows, and the place of each among them, without sorting."""
    occurs = np.zeros(among, bool)
    occurs[rows] = True
    return np.flatnonzero(occurs), occurs.cumsum()[rows] - 1


def _assembled(table: Table, rest: Array, donors: list[Array]) -> Table:
    """The rows `rest`, with each feature taken from its own donors."""
    change = {}
    for feature, rows in zip(table.features, donors, strict=True):
        for column in feature.positions:
            change[column] = table.column(column)[rows]
    return table.take(rest).changed(change)


def _grouped(table: Table, links: Links) -> Lineage:
    """Put features in one group wherever they move the same transformed column."""
    _, groups = connected_components(links @ links.T, directed=False)
    sizes = np.bincount(groups)
    features, columns = links.nonzero()
    origins = np.full(links.shape[1], NO_GROUP)
    origins[columns] = groups[features]
    mixed = [table.features[place].name for place in np.flatnonzero(sizes[groups] > 1)]
    return Lineage(groups[table.players()], origins, tuple(mixed))
