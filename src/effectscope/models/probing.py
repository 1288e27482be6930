"""Which numbers a model takes as levels, from how it answers between their values.

A model that looks a number up among its levels either refuses one that it has never
seen, or gives the same answer for all such. No curve and no tree does that. Every value
that is tried lies within its column's range.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from effectscope.data import Change, Feature, Table
from effectscope.data.sources import Columnar, Sparse
from effectscope.models.fingerprint import answers_of
from effectscope.models.inspection import all_stock, nests_steps
from effectscope.models.libraries import library_for
from effectscope.models.model import Model
from effectscope.support.streams import stream
from effectscope.support.typing import Array

_SAMPLE_ROWS = 1024  # enough for a few hundred levels to repeat
# These keep each call to a few hundred rows, which cost little more than its overhead.
_SCREENED_ROWS = 64  # for a group of columns, in five copies
_TRIED_ROWS = 8  # for one column, at each of its tried levels
_TRIED_LEVELS = 24
# A first nudge that moves the answer this many times as far as a second is a jump.
# On a smooth curve the two are nearly equal.
_JUMP_RATIO = 4
_NUDGE = 0.0013  # of the gap to the next value: small, and no round share of it
_ROUNDING = 1e-6  # of an output's size, which covers models that work in float32


def hidden_levels(model: Model, table: Table) -> list[int]:
    """The positions of the columns of numbers that the model takes as levels."""
    if _records_all(model) or isinstance(table.source, Sparse):
        return []
    rng = stream(0, "hidden levels")  # how a table is read must not depend on the seed
    size = min(len(table), _SAMPLE_ROWS)
    sample = table.bare().take(rng.choice(len(table), size, replace=False))
    suspects = [f for f in table.features if _could_be_codes(f, sample)]
    if not suspects:
        return []

    probe = _Probe(model, table, sample)
    rows = sample.take(slice(_SCREENED_ROWS))
    # A call of their own: beside nudged copies, whole numbers would become floats.
    answers = probe.answers(rows)
    if answers is None:  # the model's own error is raised later
        return []
    return [feature.position for feature in probe.search(suspects, rows, answers)]


def _records_all(model: Model) -> bool:
    """Whether it is a booster or one of scikit-learn's own, with no step before it."""
    if model.overridden or model.steps:
        return False
    estimator = model.last.estimator
    if library_for(estimator).records_columns:
        return True
    return all_stock(estimator) and not nests_steps(estimator)


def _could_be_codes(feature: Feature, sample: Table) -> bool:
    """Codes are whole numbers, or else they repeat."""
    if feature.kind != "number":
        return False
    held = _held(feature, sample)
    are_whole = np.array_equal(held, np.rint(held))
    repeat = 2 * len(held) <= len(sample)
    return len(held) > 1 and (are_whole or repeat)


def _held(feature: Feature, table: Table) -> Array:
    """The distinct values that the table holds, in order."""
    values = table.values(feature)
    return np.unique(values[np.isfinite(values)])


@dataclass(frozen=True)
class _Probe:
    """Asks the model about values between those that the table holds."""

    model: Model
    table: Table
    sample: Table

    def answers(self, rows: Table) -> Array | None:
        """Rows by outputs, or `None` where the model refuses."""
        try:
            # Encoders warn of the unknown levels that are tried here.
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                answers = answers_of(self.model, rows)
        except Exception:  # a model may refuse with any error
            return None
        return answers

    def search(
        self, group: list[Feature], rows: Table, answers: Array
    ) -> list[Feature]:
        """Halve a group to find its levels. A group without any costs one call."""
        if not self._reacts(group, rows, answers):
            return []
        if len(group) == 1:
            return group if self._is_levels(group[0]) else []
        half = len(group) // 2
        first = self.search(group[:half], rows, answers)
        return first + self.search(group[half:], rows, answers)

    def _reacts(self, group: list[Feature], rows: Table, answers: Array) -> bool:
        """Whether the model refuses or jumps when these columns leave their values."""
        change: Change = {}
        for feature in group:
            values = rows.values(feature)
            up, down = _gaps(values, _held(feature, self.sample))
            nudged = [values + _NUDGE * step for step in (up, 2 * up, down, 2 * down)]
            halfway = feature.snap(values + up / 2)
            change[feature.position] = np.concatenate([*nudged, halfway])
        n_copies = 5  # the four nudges, and halfway, which only tests for a refusal
        copies = rows.take(np.tile(np.arange(len(rows)), n_copies))
        moved = self.answers(copies.changed(change))
        if moved is None:
            return True
        above, far_above, below, far_below, _ = np.split(moved, n_copies)
        # A tree's threshold may lie at a held value, but it jumps on one side only.
        return _jumps(answers, above, far_above) and _jumps(answers, below, far_below)

    def _is_levels(self, feature: Feature) -> bool:
        held = _held(feature, self.table)
        chosen = np.linspace(0, len(held) - 1, min(len(held), _TRIED_LEVELS))
        levels = held[chosen.astype(np.intp)]
        at_levels = self._at(feature, levels)
        if at_levels is None:
            return False

        # What a grid would hold: whole numbers, for a column of those.
        midpoints = feature.snap(held[:-1] + np.diff(held) / 2)
        halfway = np.setdiff1d(midpoints, held)
        if len(halfway) and self._at(feature, halfway[:_TRIED_LEVELS]) is None:
            return True

        nudged = levels + _NUDGE * np.array(_gaps(levels, held))
        between = np.setdiff1d(nudged, levels)
        if not len(between):  # the values are too large for a fraction to show
            return False
        beside = self._at(feature, between)
        if beside is None:
            return self._takes_floats(feature, levels)

        # Unknown levels all get one answer, from which the known ones stand out.
        rounding = _ROUNDING * np.abs(at_levels).max(axis=(0, 1))
        if (np.ptp(beside, axis=0) > rounding).any():
            return False
        stands_out = (np.abs(at_levels - beside[0]) > rounding).any(axis=(1, 2))
        # One value alone may be a step at an end of the range, or a flag for zero.
        return int(stands_out.sum()) > 1

    def _takes_floats(self, feature: Feature, levels: Array) -> bool:
        """Tells a model that refuses fractions from one that insists on a dtype."""
        if feature.dtype.kind == "f":
            return True
        if isinstance(self.table.source, Columnar):  # whole numbers keep their dtype
            return False
        as_floats = replace(feature, dtype=np.dtype(float))
        return self._at(as_floats, levels) is not None

    def _at(self, feature: Feature, points: Array) -> Array | None:
        """Points by rows by outputs: the answers for a few rows, set to each point."""
        size = min(len(self.sample), _TRIED_ROWS)
        rows = self.sample.take(np.tile(np.arange(size), len(points)))
        columns = list(rows.columns)
        columns[feature.position] = feature
        rows = replace(rows, columns=columns)
        change = feature.assign(points.repeat(size))
        answers = self.answers(rows.changed(change))
        if answers is None:
            return None
        return answers.reshape(len(points), size, -1)


def _gaps(values: Array, held: Array) -> tuple[Array, Array]:
    """The steps from each value up and down to the next held one; zero at an end."""
    places = held.searchsorted(values).clip(max=len(held) - 1)
    up = np.diff(held, append=held[-1])
    down = -np.diff(held, prepend=held[0])
    return up[places], down[places]


def _jumps(start: Array, near: Array, far: Array) -> bool:
    """On a smooth curve, a second nudge would move the answer as far as the first."""
    rounding = _ROUNDING * np.abs(start).max(axis=0)
    first_move = np.abs(near - start)
    second_move = np.abs(far - near)
    return bool((first_move > _JUMP_RATIO * second_move + rounding).any())
