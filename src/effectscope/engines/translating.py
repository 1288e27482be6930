"""Turning changes to a Pipeline's inputs into changes to its transformed columns.

A column that is a group by itself is transformed value by value. So only its distinct
values go through the steps, and not even those where the traced rows hold them.

In a call, changes to different groups share one copy of the rows, a *layer*, as they
move different transformed columns. Control rows go into the same call.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from effectscope.data import Change, Table
from effectscope.engines.base import points_of
from effectscope.engines.lineage import Lineage, shuffles
from effectscope.engines.steps import Steps, standing_for
from effectscope.engines.traced import ByValue, Wanted
from effectscope.support.streams import stream
from effectscope.support.typing import Array

_FEWEST_LAYERS = 3  # in one call: ALE's stops for a level
_CHANGED_CONTROLS = 1024  # rows, in which each point of a usual grid recurs many times
# Of a control's donors: those with changed values, and the lineage's examples, by
# which a rare level meets every point of a grid. The block's own rows are the rest.
_CHANGED_SHARE = 0.5
_EXAMPLE_SHARE = 0.25
_SEED = 0  # controls never change an answer, so they need not follow the user's seed


class Translation(NamedTuple):
    """A block and its changes, in the columns that the final model receives."""

    block: Table
    changes: list[Change]


@dataclass(frozen=True)
class Translator:
    """Takes blocks and changes through the steps, in few calls of few rows."""

    steps: Steps
    lineage: Lineage

    def batches(self, block: Table, changes: list[Change]) -> Iterator[slice]:
        """Runs of changes whose layers fit in one call of the steps."""
        most_layers = max(_FEWEST_LAYERS, self.steps.batch_rows(block) // len(block))
        first = 0
        layers: Counter[int] = Counter()
        for place, change in enumerate(changes):
            groups = self.lineage.groups_of(change)
            if _next_layer(layers, groups) == most_layers:
                yield slice(first, place)
                first = place
                layers.clear()
            _take_layer(layers, groups)
        yield slice(first, len(changes))

    def translate(
        self, block: Table, changes: list[Change], repeats: int
    ) -> Translation | None:
        """A block and its changes after the steps; `None` if a control fails.

        `repeats` is the number of rows that take each of a change's values.
        """
        columns = sorted(set().union(*changes))
        if self.lineage.assumes_nothing or not self.lineage.are_alone(columns):
            return self.layered(block, changes)
        wanted = {column: Wanted.of(column, changes) for column in columns}
        by_value = self._by_value(block, wanted, repeats)
        if by_value is None:
            return None
        translated = self._spread(wanted, by_value.outputs, len(changes))
        return Translation(by_value.block, translated)

    def _by_value(
        self, block: Table, wanted: dict[int, Wanted], repeats: int
    ) -> ByValue | None:
        """From the traced rows and the call that blocks share, or else from its own."""
        traced = self.lineage.traced
        kept = None if traced is None else traced.transformed
        rows = self._looked_up(block)
        if kept is None or rows is None:
            return self._tried(block, wanted)

        held = kept.holding(wanted, repeats)
        outputs = self._outputs(held)
        new = {column: wanted[column] for column in wanted if column not in held}
        if not new:
            return ByValue(rows, outputs)
        shared = kept.once(new, self._tried)
        if shared is None:
            return None
        if not kept.reads_like(shared.block):
            return self._tried(block, wanted)
        return ByValue(rows, outputs | shared.outputs)

    def _looked_up(self, block: Table) -> Table | None:
        """The block after the steps, if the traced rows hold all of its values."""
        traced = self.lineage.traced
        if traced is None or traced.transformed is None:
            return None
        if block.columns is not traced.table.columns:  # it may have more levels
            return None
        rows = traced.known(replace(block, changes={}))
        if rows is None or not self.lineage.are_alone(block.changes):
            return None
        wanted = {j: Wanted.of(j, [block.changes]) for j in block.changes}
        held = traced.transformed.holding(wanted, repeats=1)
        if len(held) < len(wanted):
            return None
        (change,) = self._spread(wanted, self._outputs(held), count=1)
        return rows.changed(change)

    def _tried(self, block: Table, wanted: dict[int, Wanted]) -> ByValue | None:
        """From one call, in which a column's values recur to match the longest's."""
        values = {column: own.to_try() for column, own in wanted.items()}
        length = max(map(len, values.values()), default=0)
        layer = {column: np.resize(own, length) for column, own in values.items()}
        translation = self.layered(block, [layer])
        if translation is None:
            return None
        return ByValue(translation.block, translation.changes[0])

    def _outputs(self, held: dict[int, Table]) -> Change:
        """The transformed columns of each input, from the rows that hold its values."""
        outputs = {}
        for column, rows in held.items():
            for output in self.lineage.outputs_of([column]):
                outputs[output] = rows.column(output)
        return outputs

    def _spread(
        self, wanted: dict[int, Wanted], outputs: Change, count: int
    ) -> list[Change]:
        """The changes in transformed columns, from those of each distinct value."""
        changes: list[Change] = [{} for _ in range(count)]
        for column, values in wanted.items():
            for output in self.lineage.outputs_of([column]):
                for place, codes in values.codes.items():
                    changes[place][output] = outputs[output][codes]
        return changes

    def layered(self, block: Table, changes: list[Change]) -> Translation | None:
        """Transform a block and its changes in one call; `None` if a control fails.

        The changes' values are written into layers below the block.
        """
        layer_rows = max(map(points_of, filter(None, changes)), default=0)
        rows = len(block)
        taken: Counter[int] = Counter()
        layers = [_take_layer(taken, self.lineage.groups_of(c)) for c in changes]
        n_layers = max(taken.values(), default=0)
        filler = np.tile(np.arange(layer_rows) % rows, n_layers)
        stacked = block.bare().take(np.concatenate([np.arange(rows), filler]))

        touched = set().union(*changes)
        columns = {column: stacked.column(column).copy() for column in touched}
        spans = []
        for change, layer in zip(changes, layers, strict=True):
            first = rows + layer * layer_rows
            length = points_of(change) if change else 0
            span = slice(first, first + length)
            for column, values in change.items():
                columns[column][span] = values
            spans.append(span)

        table = self._controlled(block, stacked.changed(columns))
        if table is None:
            return None
        translated = []
        for change, span in zip(changes, spans, strict=True):
            layer_table = table.take(span)
            moved = self.lineage.outputs_of(change)
            translated.append({column: layer_table.column(column) for column in moved})
        return Translation(standing_for(block, table.take(slice(rows))), translated)

    def _controlled(self, block: Table, stacked: Table) -> Table | None:
        """A block and its layers transformed, unless they belie the lineage."""
        donors = self._donors(block, len(stacked))
        if not donors.size:
            return self.steps.transform(stacked)
        table = self.steps.transform(self.lineage.with_controls(stacked, donors))
        return None if self.lineage.failures(table, donors) else table

    def _donors(self, block: Table, stacked_rows: int) -> Array:
        """Any rows that are new to the lineage, and changed values among the others.

        Places past the stacked rows are those of the lineage's examples.
        """
        lines = self.lineage.count + 1
        rng = stream(_SEED, "lineage")
        donors = [np.empty((lines, 0), np.intp)]
        if self.lineage.assumes_nothing:
            return donors[0]
        if not self.lineage.covers(block):
            donors.append(shuffles(len(block), lines, rng))
        if stacked_rows > len(block):
            shape = (lines, _CHANGED_CONTROLS)
            own = rng.integers(len(block), size=shape)
            changed = rng.integers(len(block), stacked_rows, size=shape)
            n_examples = self.lineage.n_examples
            examples = stacked_rows + rng.integers(n_examples, size=shape)
            lots = rng.random(shape)
            unchanged = np.where(lots < 1 - _EXAMPLE_SHARE, own, examples)
            donors.append(np.where(lots < _CHANGED_SHARE, changed, unchanged))
        return np.hstack(donors)


def _next_layer(taken: Counter[int], groups: set[int]) -> int:
    """The first layer past all that these groups have taken."""
    return max((taken[group] for group in groups), default=0)


def _take_layer(taken: Counter[int], groups: set[int]) -> int:
    layer = _next_layer(taken, groups)
    for group in groups:
        taken[group] = layer + 1
    return layer
