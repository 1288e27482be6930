"""Out-of-fold SHAP values: each fold's model is explained as if it were alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from effectscope.data import Table
from effectscope.engines import Engine
from effectscope.engines.folds import OutOfFoldEngine, TestedRows, gathered
from effectscope.execution.study import Task
from effectscope.methods.shap.game import ShapValues
from effectscope.support.typing import Array


@dataclass(frozen=True)
class OutOfFoldTask:
    """Runs each fold's own task on the rows that it tested.

    Each fold has its own base, so the answer has one for each row. A row that several
    tested gets the mean of their errors, which is at least the error of their mean.
    """

    tasks: Sequence[Task[ShapValues]]

    def __call__(self, engine: Engine, block: Table) -> ShapValues:
        assert isinstance(engine, OutOfFoldEngine)
        members = engine.members
        are_estimates = []

        def ask(tested: TestedRows) -> list[Array]:
            found = self.tasks[tested.fold](members[tested.fold], tested.rows)
            are_estimates.append(found.errors is not None)
            bases = np.broadcast_to(found.base, (len(tested.rows), engine.outputs))
            errors = found.errors
            if errors is None:
                errors = np.zeros(found.values.shape)
            if found.interactions is None:
                return [bases, found.values, errors]
            return [bases, found.values, errors, found.interactions]

        bases, values, errors, *interactions = gathered(block, len(members), ask)
        found = ShapValues(bases, values, *interactions)
        return found._replace(errors=errors) if any(are_estimates) else found
