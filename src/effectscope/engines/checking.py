"""The test that a shortcut must pass: the model's own predictions, on awkward rows."""

import numpy as np

from effectscope.data import Table
from effectscope.engines.base import Engine
from effectscope.models import Model, Outputs, Unreadable
from effectscope.models.fingerprint import Fingerprint, has_steps
from effectscope.support.typing import Array

_TINY = 1e-300  # stands for the size of an output that is always zero
_DIFFERS = "what it read does not give the model's own predictions"


def verify(
    engine: Engine, model: Model, selection: Outputs, fingerprint: Fingerprint
) -> None:
    """Raise `Unreadable` unless the engine gives the model's answers."""
    rows = fingerprint.rows
    expected = selection.among(fingerprint.answers, fingerprint.linked)
    if has_steps(model) or model.read_parts or not engine.walks_trees:
        answer = _predict_by_changing(engine, rows)
    else:  # to bare trees, a changed row is only another row
        answer = engine.predict(rows)
    if answer.shape != expected.shape:
        raise Unreadable(_DIFFERS)

    size = np.abs(expected).max(axis=0).clip(_TINY)
    gaps = np.abs(answer - expected)
    is_close = gaps <= engine.tolerance * size
    if not is_close.all() and model.read_parts:
        # A wrapper's function may magnify its members' rounding in a few rows.
        is_close |= gaps <= engine.rounding(rows)
    if not is_close.all():
        raise Unreadable(_DIFFERS)


def _predict_by_changing(engine: Engine, rows: Table) -> Array:
    """The rows' outputs, reached by scrambling every other column and changing it back.

    Wrong slopes or a wrong lineage show only under a change.
    """
    columns = range(0, len(rows.columns), 2)
    own = {column: rows.column(column) for column in columns}
    scrambled = {column: values[::-1] for column, values in own.items()}
    return engine.changed(rows.changed(scrambled), [own])[0]
