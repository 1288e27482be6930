"""Asking the data about the model's effects, within the report's budgets."""

from dataclasses import replace
from typing import NamedTuple

from effectscope.data import Table, Term
from effectscope.execution.held_out import HeldOut
from effectscope.execution.refits import RefitError, checked, training_of
from effectscope.execution.refits.checking import reproduction
from effectscope.execution.refits.fitting import ADVICE
from effectscope.execution.study import Study
from effectscope.methods.evidence import Assessment, assess_features
from effectscope.methods.evidence.predictions import FOLD_COUNT
from effectscope.models.cloning import is_clonable
from effectscope.report import budget
from effectscope.report.request import Request
from effectscope.support.streams import stream

_AMPLE_ROWS = 2_000  # with so many held out, more are not worth any refits
_MOST_ROWS = 20_000
_MOST_CELLS = 500_000  # rows times features, since each test regresses on them
_EVALUATIONS = 4  # for each row and feature: one to adjust, and three for an ALE
_PROCESS_CELLS = 100_000  # smaller tables are refitted before a process could start

_NO_OUTCOMES = (
    "No outcomes that the model has not seen were given. Pass held_out, or train."
)


class Test(NamedTuple):
    """What the data say, if they could be asked, and sentences on how or why not."""

    assessment: Assessment | None
    account: str


def ask_the_data(request: Request) -> Test:
    """Use the first source of unseen outcomes that works."""
    study = request.studies[0]
    held_out = request.held_out
    sources: list[HeldOut | None] = []  # None stands for the training rows, in folds
    if study.training is not None and study.table.folds is None:
        sources.append(None)
    if held_out is not None:
        is_ample = len(held_out.table) >= min(_AMPLE_ROWS, study.training_rows)
        sources.insert(0 if is_ample else len(sources), held_out)

    obstacles: list[str] = []
    for source in sources:
        try:
            if source is None:
                found = _in_folds(request)
            else:
                found = _on_unseen(request, source)
        except ValueError as error:  # how refits and tests refuse
            obstacles.append(str(error))
        else:
            return found._replace(account=" ".join([found.account, *obstacles]))
    return Test(None, " ".join(obstacles) or _NO_OUTCOMES)


def _on_unseen(request: Request, held_out: HeldOut) -> Test:
    rows = _within_budget(request, held_out.table)
    found = assess_features(
        request.studies[0], _name_terms(request), held_out=HeldOut(rows)
    )
    used = _some_of(rows, held_out.table)
    return Test(found, f"Uses {used} rows that the model has not seen, and no refits.")


def _in_folds(request: Request) -> Test:
    study = _checked_within(request.studies[0], request.refits)
    training = training_of(study)
    rows = _within_budget(request, training.table)
    study = replace(study, training=replace(training, table=rows))
    if len(rows) * len(rows.features) < _PROCESS_CELLS:
        study = replace(study, runner=replace(study.runner, n_jobs=1))
    account = (
        f"Uses {_some_of(rows, training.table)} training rows. The model was fitted "
        f"again {FOLD_COUNT} times, each time without the rows on which it was then "
        "tested."
    )
    return Test(assess_features(study, _name_terms(request)), account)


def _name_terms(request: Request) -> dict[str, Term]:
    return {feature.name: (feature,) for feature in request.features}


def _checked_within(study: Study, refits: int | None) -> Study:
    """As `checked`, but leaving enough of `refits` for the folds."""
    training = training_of(study)
    if training.fit is None and not is_clonable(study.engines.model.estimator):
        raise RefitError(f"This model cannot be cloned and fitted again. {ADVICE}")
    if refits is None:
        return checked(study, "A test")
    if refits <= FOLD_COUNT:
        raise RefitError(
            f"A test on train takes {FOLD_COUNT + 1} fits, but refits is {refits}."
        )
    found = reproduction(study, most_fits=refits - FOLD_COUNT)
    if not found.explained:
        raise RefitError(
            f"Refits would be of another model, as far as {refits - FOLD_COUNT} of "
            f"them can show: on all of train, a clone {found}. Raise refits, or pass "
            "fit."
        )
    return replace(study, training=replace(training, reproduction=found))


def _within_budget(request: Request, table: Table) -> Table:
    study = request.studies[0]
    if study.budget is None:
        return table
    n_features = len(request.features)
    most = max(_AMPLE_ROWS, min(_MOST_ROWS, _MOST_CELLS // n_features))
    size = budget.rows_for(
        study.on(table), lambda rows: _EVALUATIONS * rows * n_features, most
    )
    return table.sample(size, stream(study.seed, "report's test"))


def _some_of(sample: Table, table: Table) -> str:
    if len(sample) == len(table):
        return f"{len(table):,}"
    return f"a seeded sample of {len(sample):,} of the {len(table):,}"
