"""Running a plan on the rows of a table in memory, and on none of them twice."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from effectscope.data import Feature
from effectscope.execution.keeping import Kept
from effectscope.execution.study import Study
from effectscope.methods.shap.game import ShapValues
from effectscope.methods.shap.planning import Plan
from effectscope.support.memory import check_fits, how_many_fit
from effectscope.support.typing import Array

_MOST_KEPT = 2**25  # values: 256 MB
# Kept values need room for themselves and their errors, a result's copy of both, and
# as much again for whatever the user does next.
_ROOM_FOR_COPIES = 8


def compute(
    study: Study, plan: Plan, pairs: bool = False, only: Sequence[Feature] | None = None
) -> ShapValues:
    """The SHAP values of all the table's rows, for all features or `only` some.

    The arrays are the caller's own.
    """
    places: slice | list[int] = slice(None)
    if only is not None:
        places = [study.table.features.index(feature) for feature in only]
    kept = keeper(study, plan)
    if kept is None:
        return _computed(study, plan, pairs, places)

    with kept.lock:
        rows = kept.places(study.table)
        _fill(kept, rows, study, plan)
    copies = {}
    for name, whole in kept.arrays.items():
        if name != "base":
            copies[name] = _apart(whole[rows][:, places], whole)
        elif whole.ndim > 1:
            copies[name] = np.array(whole[rows])
        else:
            copies[name] = np.array(whole)
    return ShapValues(**copies)


def keeper(study: Study, plan: Plan) -> Kept | None:
    """Where this plan's values for these rows are kept, unless they are too many."""
    kept = study.kept
    if kept is None or not isinstance(kept.plan, Plan):
        return None
    if kept.plan.task is not plan.task or not kept.covers(study.engines, study.table):
        return None
    if kept.known is not None:
        return kept
    size = len(kept.table) * len(kept.table.features) * study.engine.outputs
    if size > _MOST_KEPT or how_many_fit(size, _ROOM_FOR_COPIES) < _ROOM_FOR_COPIES:
        return None
    return kept


def _fill(kept: Kept, rows: slice | Array, study: Study, plan: Plan) -> None:
    """Compute and keep the values of those of the study's rows that have none yet."""
    n_rows = len(kept.table)
    if kept.known is None:
        kept.known = np.zeros(n_rows, bool)
    lacking = np.flatnonzero(~kept.known[rows])
    if not len(lacking):
        return
    if len(lacking) < len(study.table):
        study = replace(study, table=study.table.take(lacking))
    lines = np.arange(n_rows)[rows][lacking]
    in_order = np.array_equal(lines, np.arange(n_rows))

    found = _computed(study, plan, pairs=False, places=slice(None))
    for name, part in _arrays(found).items():
        if in_order or part.ndim == 1:  # the latter is a base for all rows
            kept.arrays[name] = part
        else:
            _put(kept.arrays, name, n_rows, lines, part)
    kept.known[lines] = True


def _computed(
    study: Study, plan: Plan, pairs: bool, places: slice | list[int]
) -> ShapValues:
    n_rows = len(study.table)
    n_features = len(study.table.features)
    n_wanted = len(np.arange(n_features)[places])
    partners = n_features if pairs else 0
    advice = "Explain fewer rows, with `sample`, or fewer features."
    check_fits(n_rows * n_wanted * (1 + partners) * study.engine.outputs, advice)
    width = n_features * (1 + 2 * partners)  # interactions are made in two halves
    plain = replace(study, resampling=None)
    blocks = plain.map(plan.task, width, plan.block_rows, slow=plan.evaluations > 0)

    wholes: dict[str, Array] = {}
    first = 0
    for block in blocks:
        rows = slice(first, first + len(block.values))
        for name, part in _arrays(block).items():
            if name != "base":
                _put(wholes, name, n_rows, rows, part[:, places])
            elif part.ndim > 1:
                _put(wholes, name, n_rows, rows, part)
            else:
                wholes[name] = part
        first = rows.stop
    return ShapValues(**wholes)


def _apart(part: Array, whole: Array) -> Array:
    """Some of the kept values, copied unless picking them has done so."""
    if np.may_share_memory(part, whole):
        return np.array(part, order="F")
    return np.asfortranarray(part)


def _arrays(found: ShapValues) -> dict[str, Array]:
    return {name: part for name, part in found._asdict().items() if part is not None}


def _put(
    wholes: dict[str, Array], name: str, n_rows: int, rows: slice | Array, part: Array
) -> None:
    """Write some rows into the array of this name, which the first of them make."""
    if isinstance(rows, slice) and len(part) == n_rows and part.flags.f_contiguous:
        wholes[name] = np.require(part, float, "W")  # it is all of them, as it stands
        return
    if name not in wholes:
        # Column by column in memory, as every later step reads them.
        wholes[name] = np.empty((n_rows, *part.shape[1:]), order="F")
    wholes[name][rows] = part
