"""A model's answers for a few rows, which every check of it shares.

A call of a model can cost more than a whole curve does. So one call serves to learn its
outputs, to check a faster engine, and to notice that it has been fitted again.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from effectscope.data import Change, Table
from effectscope.models.inspection import nests_steps
from effectscope.models.model import Label, Model
from effectscope.models.outputs import matrix_of
from effectscope.support.streams import stream
from effectscope.support.typing import Array

# So few that a call costs only its overhead.
_PLAIN_ROWS = 32
_DRAWN_ROWS = 96
# The awkward rows are one for each level, within these bounds.
_FEWEST_AWKWARD_ROWS = 128
_MOST_AWKWARD_ROWS = 2048
_ROWS_PER_GAP = 8  # so that most rows have other columns present beside a missing one
_SEED = 0  # the choice of engine must not depend on the user's seed
# Of an output's size: float32 sums taken in another order stay within it.
_ROUNDING = 1e-6
_CHANGED = (
    "The model has changed since this Explainer was made, as by another call of its "
    "fit method, so its answers would mix two models. Make a new Explainer."
)


@dataclass(frozen=True)
class Fingerprint:
    """A few rows, and what the model answered for them.

    Attributes:
        table: The table that they come from.
        rows: First `n_plain` of its rows as they are, and then others.
        is_awkward: Whether those have every level in use, and missing values.
        answers: Rows by outputs: the responses, or the margins if `linked`.
        linked: Whether they are margins.
        labels: What the model called its outputs, if anything.
    """

    table: Table
    rows: Table
    is_awkward: bool
    answers: Array
    linked: bool
    labels: tuple[Label, ...] | None

    @classmethod
    def of(cls, model: Model, table: Table) -> Self:
        """From the hardest rows that the model accepts, and that its checks need."""
        # A model may refuse unlikely rows with any error.
        if _may_have_shortcut(model):
            with suppress(Exception):
                return cls.awkward(model, table, invent_gaps=True, mixed=True)
        rows = _drawn(table, _DRAWN_ROWS)
        with suppress(Exception):
            return cls._asked(model, table, _mixed(rows), is_awkward=False)
        return cls._asked(model, table, rows, is_awkward=False)

    @classmethod
    def awkward(
        cls,
        model: Model,
        table: Table,
        *,
        invent_gaps: bool,
        mixed: bool = False,
        linked: bool = False,
    ) -> Self:
        """From rows with every level in use, and gaps where the table has some.

        With `invent_gaps` they go into every column of floats, unless the model
        refuses that. Any other error of the model's surfaces.
        """
        # An encoder would warn of invented missing values as unknown levels.
        invent_gaps = invent_gaps and not has_steps(model)
        *harder, easiest = _awkward_rows(table, invent_gaps, mixed)
        for rows in harder:
            with suppress(Exception):  # a model may refuse NaN with any error
                return cls._asked(model, table, rows, True, linked)
        return cls._asked(model, table, easiest, True, linked)

    @classmethod
    def _asked(
        cls,
        model: Model,
        table: Table,
        rows: Table,
        is_awkward: bool,
        linked: bool = False,
    ) -> Self:
        answer = model.answer(rows.native(), linked)
        answers = matrix_of(answer, len(rows)).copy()  # the model may reuse its array
        labels = tuple(answer.columns) if hasattr(answer, "columns") else None
        linked = linked or model.response is None
        return cls(table, rows, is_awkward, answers, linked, labels)

    @property
    def n_plain(self) -> int:
        return min(len(self.table), _PLAIN_ROWS)

    def serves(self, table: Table, linked: bool) -> bool:
        """Whether an engine for this table, on this scale, can be checked by it."""
        own = self.table
        has_its_rows = table.source is own.source and table.rows is own.rows
        is_same = has_its_rows and not table.changes and not own.changes
        return is_same and self.is_awkward and linked == self.linked

    def check(self, model: Model) -> None:
        """Raise a `ValueError` unless the model still gives these answers."""
        try:
            answers = answers_of(model, self.rows)
        except Exception as error:  # it took these very rows before
            raise ValueError(_CHANGED) from error
        if answers.shape != self.answers.shape:
            raise ValueError(_CHANGED)
        limit = _ROUNDING * np.abs(self.answers).max(axis=0)
        if (np.abs(answers - self.answers) > limit).any():
            raise ValueError(_CHANGED)


def answers_of(model: Model, rows: Table) -> Array:
    """Rows by all of the model's outputs."""
    return matrix_of(model.answer(rows.native()), len(rows))


def has_steps(model: Model) -> bool:
    """Whether a Pipeline stands before it, or inside it."""
    if model.steps or model.read_parts is None:
        return bool(model.steps)
    return nests_steps(model.last.estimator)


def _may_have_shortcut(model: Model) -> bool:
    readers = (model.read_trees, model.read_parts, model.read_slopes, model.own_shap)
    return bool(model.steps) or any(readers)


def _drawn(table: Table, count: int) -> Table:
    """The plain rows, and `count` more."""
    size = len(table)
    plain = np.linspace(0, size - 1, min(size, _PLAIN_ROWS)).astype(int)
    others = stream(_SEED, "fingerprint").integers(size, size=count)
    return replace(table.bare(), offset=None).take(np.append(plain, others))


def _mixed(rows: Table) -> Table:
    """With every second feature's values in reverse order, in the last rows.

    Two fully grown trees agree on the rows that they were fitted to, but not between.
    """
    change: Change = {}
    for feature in rows.features[1::2]:
        kept, last = np.split(rows.values(feature), [-_DRAWN_ROWS])
        change |= feature.assign(np.append(kept, last[::-1]))
    return rows.changed(change)


def _awkward_rows(table: Table, invent_gaps: bool, mixed: bool) -> Iterator[Table]:
    """With invented gaps, if there are any to invent, and then without.

    The awkward rows lie between the plain and the drawn ones.
    """
    levels = {}
    for feature in table.features:
        if feature.categorical:
            levels[feature] = np.unique(table.values(feature))
    most_levels = max(map(len, levels.values()), default=0)
    count = min(max(_FEWEST_AWKWARD_ROWS, most_levels), _MOST_AWKWARD_ROWS)
    rows = _drawn(table, count + _DRAWN_ROWS)
    if mixed:
        rows = _mixed(rows)

    rng = stream(_SEED, "awkward rows")
    first = len(rows) - _DRAWN_ROWS - count
    shape = (len(table.features), count // _ROWS_PER_GAP)
    gaps = first + rng.integers(count, size=shape)
    real: Change = {}
    invented: Change = {}
    for feature, own_gaps in zip(table.features, gaps, strict=True):
        values = rows.values(feature).copy()
        if feature.categorical:
            every_level = rng.permutation(np.resize(levels[feature], count))
            values[first : first + count] = every_level
            real |= feature.assign(values)
            continue
        values[own_gaps] = np.nan
        if table.has_missing(feature):
            real |= feature.assign(values)
        elif invent_gaps and feature.dtype.kind == "f":
            invented |= feature.assign(values)

    if invented:
        yield rows.changed(real | invented)
    yield rows.changed(real)
