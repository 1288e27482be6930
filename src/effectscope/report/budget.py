"""How many rows each part of a report may use. Budgets are counts, never seconds."""

from collections.abc import Callable

from effectscope.execution.study import Study

# What one part may spend, by engine. Trees answer without calling the model.
_MODEL_EVALUATIONS = 400_000
_TREE_EVALUATIONS = 10_000_000

_FEWEST_ROWS = 100  # fewer would give no curve worth drawing
MOST_ROWS = 100_000  # more would not change a rounded number


def rows_for(
    study: Study,
    cost: Callable[[int], float],
    most: int = MOST_ROWS,
    fewest: int = _FEWEST_ROWS,
) -> int:
    """About the most rows whose `cost`, in model evaluations, fits."""
    allowed = _MODEL_EVALUATIONS
    if study.engine.walks_trees:
        allowed = _TREE_EVALUATIONS
    rows = min(len(study.table), most)
    while rows > fewest and cost(rows) > allowed:
        fewer = float(f"{0.9 * rows:.2g}")  # a round number, for the page to state
        rows = max(fewest, int(fewer))
    return rows


def limited(study: Study, per_row: int, most: int = MOST_ROWS) -> Study:
    """The study on as many rows as fit, if each takes so many evaluations.

    All stay if the user asked for all.
    """
    if study.budget is None:
        return study
    return study.sampled(rows_for(study, lambda rows: rows * per_row, most), "Uses")


def rows_used(study: Study) -> str:
    """A sentence on the study's rows."""
    provenance = study.provenance
    if provenance.samples and provenance.samples[-1].rows == provenance.rows:
        out_of = provenance.samples[0].out_of
        return f"Uses a seeded sample of {provenance.rows:,} of the {out_of:,} rows."
    return f"Uses {provenance.rows:,} rows."
