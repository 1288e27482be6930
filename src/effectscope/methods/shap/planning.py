"""How to get SHAP values: exactly from trees or slopes, or else from predictions."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from effectscope.data import Table
from effectscope.engines import Engine, ShapleyRequest
from effectscope.engines.folds import OutOfFoldEngine, by_fold
from effectscope.execution.sampling import sample_positions
from effectscope.execution.study import Study, Task
from effectscope.methods.shap.folds import OutOfFoldTask
from effectscope.methods.shap.game import MOST_ENUMERATED, Game, ShapValues
from effectscope.methods.shap.pilot import (
    ROW_EVALUATIONS,
    SMALL_BACKGROUND,
    estimator_for,
)
from effectscope.results import Sampling
from effectscope.support.streams import stream

# The default background is the whole table, but for these limits on its rows.
_ESTIMATED_BACKGROUND = 10_000
_BACKGROUND_NODE_VISITS = 20_000_000  # for exact values that walk trees

_PRECISE_BACKGROUND = 10_000  # rows, whose mean is off by 1% of a standard deviation

# Evaluations up to which every coalition is tried. A user who gives a background
# expects exact values for it, and will wait longer.
_CHEAP = 2**20
_CHEAP_ROW = 2**15
_CHEAP_IF_GIVEN = 2**26

_FEWEST_ROWS = 100  # whatever the budget: a curve needs some points
_MOST_FEATURES = 1000  # there, one row already takes 64,000 evaluations
_BLOCK_EVALUATIONS = 2**17  # keeps progress moving and Ctrl-C prompt
# A surrogate reads the whole background for each block, so its blocks are larger.
_FEWEST_SURROGATE_ROWS = 256
_BACKGROUND_ROWS_PER_ROW = 8


@dataclass(frozen=True)
class Plan:
    """How to get SHAP values.

    Attributes:
        task: Gives those of a block, of at most `block_rows` rows. It may hold what
            was learnt of the model, so another model needs another plan.
        definition: Whether an unknown feature follows the trees' own paths, or is
            taken from a background.
        notes: What was sampled or estimated.
        rough_base: Whether the background is a sample too small to place zero by.
        evaluations: Of the model, for one row. An engine's exact values take none.
    """

    task: Task[ShapValues]
    block_rows: int
    definition: Literal["path", "interventional"]
    notes: tuple[str | Sampling, ...] = ()
    rough_base: bool = False
    evaluations: int = 0


def plan_for(
    study: Study,
    background: Table | None = None,
    pairs: bool = False,
    rows: Table | None = None,
) -> Plan:
    """A plan for `rows`, by default the study's, which are the default background."""
    study = _without_sample(study)
    job = _Job(study, study.table, study.provenance.rows, pairs)
    if rows is not None:
        job = _Job(study, rows, len(rows), pairs)

    exact = job.from_engine(background)
    if exact:
        return exact
    if isinstance(study.engine, OutOfFoldEngine):
        return job.out_of_fold(study.engine, background)
    if background is None:
        return job.on_default_background()
    if len(background) <= SMALL_BACKGROUND or pairs:
        enumerated = job.enumerated(background)
    else:
        enumerated = job.enumerated(background, most=_CHEAP_IF_GIVEN)
    return enumerated or job.estimated(background, population=len(background))


def _without_sample(study: Study) -> Study:
    """Where values take predictions, a sample's rows follow the whole table's plan.

    A plan of their own would spend more on each row, and often more in all.
    """
    kept = study.kept
    if kept is None or kept.unsampled is None or study.engine.additive:
        return study
    if not kept.covers(study.engines, study.table):
        return study
    # Any offset has been set apart, and new rows may have brought levels.
    whole = replace(kept.unsampled, offset=None, columns=study.table.columns)
    return study.on(whole)


@dataclass(frozen=True)
class _Job:
    """The SHAP values that are wanted: those of `n_rows` rows like `rows`."""

    study: Study
    rows: Table
    n_rows: int
    pairs: bool

    def from_engine(self, background: Table | None) -> Plan | None:
        table = self.study.table
        size = len(table.features)
        request = ShapleyRequest(table.players(), size, background, self.pairs)
        block_rows = self.study.engine.shapley_rows(request)
        if not block_rows:
            return None
        task = partial(_from_engine, request)
        if background is None:
            return Plan(task, block_rows, "path")
        return Plan(task, block_rows, "interventional")

    def on_default_background(self) -> Plan:
        table = self.study.table
        n_nodes = self.study.engine.tree_nodes
        background = table
        if n_nodes:
            affordable = _BACKGROUND_NODE_VISITS // n_nodes
            background = self._drawn(max(SMALL_BACKGROUND, affordable))
        plan = self.from_engine(background)

        if plan is None:
            background = self._drawn(_ESTIMATED_BACKGROUND)
            cheap = min(_CHEAP, _CHEAP_ROW * self.n_rows)
            plan = self.enumerated(background, most=cheap)
        if plan is None and self.pairs:
            background = self._drawn(SMALL_BACKGROUND)
            plan = self.enumerated(background)

        population = self.study.provenance.rows
        plan = plan or self.estimated(background, population)
        if len(background) >= population:
            return plan
        sample = Sampling("The background is", len(background), population)
        rough = len(background) < _PRECISE_BACKGROUND
        return replace(plan, notes=(sample, *plan.notes), rough_base=rough)

    def enumerated(self, background: Table, most: float = float("inf")) -> Plan | None:
        """A plan that tries every coalition, if it takes at most `most` evaluations."""
        if len(background.features) > MOST_ENUMERATED:
            return None
        game = Game(background, self.pairs)
        if game.evaluations * self.n_rows > most:
            return None
        block_rows = max(1, _BLOCK_EVALUATIONS // game.evaluations)
        return Plan(game, block_rows, "interventional", evaluations=game.evaluations)

    def estimated(self, background: Table, population: int) -> Plan:
        if self.pairs:
            raise ValueError(
                f"SHAP interactions of more than {MOST_ENUMERATED} features need a "
                "tree model, on its link scale and without a background. For any "
                "model, `interactions()` ranks the pairs."
            )
        if len(background.features) > _MOST_FEATURES:
            raise ValueError(
                "SHAP values of a model that is not a sum of trees are limited to "
                f"{_MOST_FEATURES:,} features."
            )
        estimator = estimator_for(
            self.study.engine,
            self.rows,
            background,
            n_rows=self.n_rows,
            population=population,
            seed=self.study.seed,
        )
        block_rows = max(1, _BLOCK_EVALUATIONS // estimator.evaluations)
        if estimator.sampler.surrogate is not None:
            sharing = len(background) // _BACKGROUND_ROWS_PER_ROW
            block_rows = max(block_rows, _FEWEST_SURROGATE_ROWS, sharing)
        note = (
            f"SHAP values are estimated from {2 * estimator.n_draws:,} "
            f"{estimator.sampler.unit} of the features for each row."
        )
        return Plan(
            estimator,
            block_rows,
            "interventional",
            notes=(note,),
            evaluations=estimator.evaluations,
        )

    def out_of_fold(self, engine: OutOfFoldEngine, background: Table | None) -> Plan:
        """A plan for each fold's model, all against one background."""
        if background is not None:
            background = replace(background, folds=None)
        table = replace(self.study.table, folds=None)
        rows_of = {
            own.fold: own.rows for own in by_fold(self.rows, len(engine.members))
        }
        plans = []
        for fold, member in enumerate(engine.members):
            study = replace(self.study, engine=member, table=table, kept=None)
            rows = rows_of.get(fold, table.take(slice(1)))
            plans.append(plan_for(study, background, self.pairs, rows))

        if len({plan.definition for plan in plans}) > 1:
            raise ValueError(
                "Only some of the folds' models are sums of trees, so their SHAP "
                "values would be of two kinds. Use shap(background=...)."
            )
        costliest = max(plans, key=lambda plan: plan.evaluations)
        task = OutOfFoldTask([plan.task for plan in plans])
        return replace(
            costliest, task=task, block_rows=costliest.block_rows * len(plans)
        )

    def _drawn(self, size: int) -> Table:
        """Weighted rows are drawn by weight, so that no heavy one can be missed."""
        table = self.study.table
        rng = stream(self.study.seed, "background")
        if table.weights is None or len(table) <= size:
            return table.sample(size, rng)
        drawn = table.take(table.draw(size, rng))
        return replace(drawn, weights=None)


def plan_for_rows(
    study: Study, rows: Table, background: Table | None, pairs: bool
) -> tuple[Plan, Study]:
    """A plan, and a study of `rows`. The old study supplies any default background."""
    if study.table.offset is not None:  # the engine leaves it out, for the base to take
        plain = study.without_offset("SHAP values")
        own = plain.table if rows is study.table else replace(rows, offset=None)
        plan, plain = plan_for_rows(plain, own, background, pairs)
        return plan, replace(plain, table=rows)
    if rows is study.table:
        if background is None and not pairs:
            return shared_plan(study), study
        return plan_for(study, background, pairs), study
    study.engines.check(rows, study.provenance.scale)
    widened = replace(study, table=study.table.with_levels_of(rows))
    plan = plan_for(widened, background, pairs, rows)
    unsampled = replace(study, provenance=study.provenance.without_samples())
    return plan, unsampled.on(rows)


def shared_plan(study: Study) -> Plan:
    """The plan for all of the Explainer's rows, of which the study may have some."""
    kept = study.kept
    if kept is None or not kept.covers(study.engines, study.table):
        return _plan_for_one_call(study)
    if kept.plan is None:
        table = kept.table
        if study.table.offset is None:  # it has been set apart
            table = replace(table, offset=None)
        provenance = replace(study.provenance, rows=kept.n_rows)
        kept.plan = plan_for(replace(study, table=table, provenance=provenance))
    assert isinstance(kept.plan, Plan)
    return kept.plan


def within_budget(study: Study) -> tuple[Study, Plan]:
    """The plan for curves or importance, and as many rows as it can afford."""
    study = study.without_offset("SHAP values")
    plan = shared_plan(study)
    if not plan.evaluations or study.budget is None:
        return study, plan
    rows = max(_FEWEST_ROWS, study.budget // plan.evaluations)
    return _cut_to(study, rows), plan


def _cut_to(study: Study, size: int) -> Study:
    """At most `size` rows: if it has them, those that `sample=size` would pick.

    Rows differ in cost. This way a user's sample has none that the whole table skips.
    """
    purpose = "To keep within the budget of model evaluations, SHAP values are for"
    table = study.table
    if size < len(table):
        positions = sample_positions(table.source.n_rows, size, study.seed)
        places = np.flatnonzero(np.isin(table.rows, positions))
        if len(places) == size:
            note = Sampling(purpose, rows=size, out_of=study.provenance.rows)
            return study.on(table.take(places), note)
    return study.sampled(size, purpose)


def _plan_for_one_call(study: Study) -> Plan:
    """As for a refit: nothing is prepared for more rows than the budget allows."""
    if study.budget is None:
        return plan_for(study)
    size = max(_FEWEST_ROWS, study.budget // ROW_EVALUATIONS)
    rows = study.table.sample(size, stream(study.seed, "rows to plan for"))
    return plan_for(study, rows=rows)


def _from_engine(request: ShapleyRequest, engine: Engine, block: Table) -> ShapValues:
    exact = engine.shapley(block, request)
    return ShapValues(exact.base, exact.values, exact.interactions)
