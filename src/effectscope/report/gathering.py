"""Computing a report's findings, each part within its budget."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from effectscope.execution.held_out import has_many_seen_rows
from effectscope.execution.study import Study
from effectscope.methods.evidence import Assessment
from effectscope.report import budget, comparing, correlation, opening, verdicts
from effectscope.report.findings import Comparison, FeatureFindings, Findings, Term
from effectscope.report.fit import (
    Fit,
    Miss,
    fit_of_study,
    gives_probabilities,
    missed_rate,
)
from effectscope.report.points import LEAST_ROWS, MOST_POINTS, Points
from effectscope.report.quantities import output_names
from effectscope.report.readings import reading_of
from effectscope.report.request import Request, on_scale
from effectscope.report.testing import ask_the_data
from effectscope.report.together import pair_up
from effectscope.report.tracing import View
from effectscope.results import Evidence

_ALE_EVALUATIONS = 3  # for each row and feature, at most
_MOST_CELLS = 2_000_000  # rows times features, each of which every replicate weighs
_PAGE_POINTS = 20_000  # in all the curves together, which keeps a page under 3 MB
_FEWEST_POINTS = 10  # that still show a curve's shape
_MOST_SCORED_TIMES = 20_000  # rows, since each resample of a C-index sorts them


class _Scored(NamedTuple):
    """The model beside its outcomes, if there are any."""

    fit: Fit | None = None
    miss: Miss | None = None
    account: str = ""


def gather(request: Request) -> Findings:
    whole = request.studies[0]
    scored = _scored(request)

    _stage(whole, "drawing the curves")
    studies = _on_shared_rows(request)
    most = _most_points(request)
    every = [Points.of(studies[0], feature, most) for feature in request.features]
    views = [View.of(study, every, scored.miss is not None) for study in studies]
    linked = on_scale(studies, "link")
    additive = next(view for view in views if view.study is linked)
    importances = _importances(views[0], every)
    every.sort(key=importances.__getitem__, reverse=True)
    varied = [points for points in every if len(points) > 1]
    made = {"Model": _model(whole), "Fit": scored.account}
    made["Curves"] = f"Accumulated local effects. {budget.rows_used(studies[0])}"

    _stage(whole, "asking the data")
    assessment, made["Verdicts"] = ask_the_data(request)
    evidence = None if assessment is None else assessment.evidence
    if scored.fit is not None and scored.fit.is_training and assessment is not None:
        scored = _score_out_of_fold(request, scored, assessment)
        made["Fit"] = scored.account

    _stage(whole, "comparing methods and pairs")
    leading = [own for own in every[: request.top] if len(own.values) > 1]
    comparisons: dict[str, Comparison] = {}
    if leading:
        comparisons, made["Comparison of methods"] = comparing.compare(
            additive, leading
        )
    together = None
    if len(varied) > 1:
        together, made["Pairs"] = pair_up(views, additive, varied)
    alike = studies[0].sampled(correlation.MOST_ROWS, "Uses")
    related = correlation.related(alike.table, varied)
    made["Features that go together"] = budget.rows_used(alike)

    features = tuple(
        replace(
            _feature(points, views, additive, evidence),
            in_depth=rank < request.top,
            importance=importances[points],
            comparison=comparisons.get(points.feature.name),
            related=related.get(points.feature.name, ""),
        )
        for rank, points in enumerate(every)
    )
    is_tested = evidence is not None
    return Findings(
        title=request.title or f"What moves the {_topic(views[0])}",
        subject=opening.subject(views[0], whole),
        fit=opening.fit_sentences(scored.fit),
        warnings=_warnings(scored, whole, is_tested),
        headlines=opening.headlines(features, is_tested),
        notes=request.notes,
        outputs=output_names(whole.provenance),
        scales=tuple(view.quantities[0].scale for view in views),
        features=features,
        together=together,
        measures=opening.measures(scored.fit),
        verdicts=verdicts.MEANINGS,
        reading=opening.how_to_read(views, scored.fit is not None),
        terms=comparing.TERMS,
        made=tuple(Term(part, account) for part, account in made.items() if account),
    )


def _stage(study: Study, doing: str) -> None:
    progress = study.runner.progress
    if progress or (progress is None and sys.stderr.isatty()):
        print(f"effectscope: {doing}", file=sys.stderr)


def _most_points(request: Request) -> int:
    """For each curve. There are fewer where features and classes are many."""
    outputs = len(request.studies[0].provenance.outputs)
    curves = len(request.features) * len(request.studies) * outputs
    return min(MOST_POINTS, max(_FEWEST_POINTS, _PAGE_POINTS // curves))


def _on_shared_rows(request: Request) -> list[Study]:
    """Every scale's study, on the rows that the slowest can afford."""
    if request.studies[0].budget is None:
        return list(request.studies)
    n_features = len(request.features)
    per_row = _ALE_EVALUATIONS * n_features
    most = min(budget.MOST_ROWS, _MOST_CELLS // n_features)
    rows = min(
        budget.rows_for(study, lambda rows: rows * per_row, most)
        for study in request.studies
    )
    return [study.sampled(rows, "Uses") for study in request.studies]


def _scored(request: Request) -> _Scored:
    """The fit on the best rows that have outcomes, and any miss on any of them."""
    study = on_scale(request.studies, "response")
    labelled = []
    held_out = request.held_out
    if held_out is not None and len(held_out.table) >= LEAST_ROWS:
        labelled.append(study.on(held_out.table))
    is_held_out = bool(labelled)
    if study.table.y is not None:
        labelled.append(study)
    elif study.training is not None and study.table.folds is None:
        labelled.append(study.on(study.training.table))

    most = budget.MOST_ROWS if study.survival is None else _MOST_SCORED_TIMES
    samples = [own.sampled(most, "Uses") for own in labelled]
    samples = [own for own in samples if len(own.table) >= LEAST_ROWS]
    if not samples:
        return _Scored()
    fit = fit_of_study(samples[0], is_held_out)
    if not is_held_out and study.training is not None:
        is_training = has_many_seen_rows(labelled[0].table, study.training.table)
        fit = replace(fit, is_training=is_training)
    miss = None
    if gives_probabilities(study):
        miss = next(filter(None, map(missed_rate, samples)), None)
    notes = () if held_out is None else held_out.notes
    return _Scored(fit, miss, " ".join([budget.rows_used(samples[0]), *notes]))


def _score_out_of_fold(
    request: Request, scored: _Scored, assessment: Assessment
) -> _Scored:
    """Replace a score on training rows by that of the refits that tested them."""
    if assessment.responses is None:
        return scored
    study = on_scale(request.studies, "response").on(assessment.table)
    fit = fit_of_study(study, held_out=True, outputs=assessment.responses)
    account = "Uses the rows and refits of the verdicts."
    return _Scored(replace(fit, is_training=True), scored.miss, account)


def _importances(view: View, every: Sequence[Points]) -> dict[Points, float]:
    """How far each feature's curves move the rows, as a share of the most."""
    spreads = np.array([sum(own.spread for own in view.traces(p)) for p in every])
    shares = spreads / (spreads.max() or 1)
    return dict(zip(every, shares.round(3).tolist(), strict=True))


def _feature(
    points: Points, views: Sequence[View], additive: View, evidence: Evidence | None
) -> FeatureFindings:
    traces = [view.traces(points) for view in views]
    study = views[0].study
    sign = 1 if study.survival is None else study.survival.score.sign
    link = study.engines.model.link
    straightened = traces[0]
    if link is not None and not link.joint:  # a class's own margin is not its odds
        straightened = additive.traces(points)

    readings = []
    for trace, straight in zip(traces[0], straightened, strict=True):
        output = trace.quantity.output
        witness = None
        if evidence is not None:
            witness = verdicts.Witness.of(evidence, points, output, sign)
        readings.append(reading_of(trace, straight.effect, witness))
    curves = [trace.curve for own in traces for trace in own if len(points)]
    return FeatureFindings(
        name=points.feature.name,
        label=points.label,
        in_depth=False,
        importance=0.0,
        axis=points.axis,
        readings=tuple(readings),
        curves=tuple(curves),
    )


def _topic(view: View) -> str:
    if len(view.quantities) == 1:
        return view.quantities[0].name
    outcome = view.study.provenance.outcome
    return f"predictions of {outcome}" if outcome else "model's predictions"


def _model(study: Study) -> str:
    provenance = study.provenance
    model = f"{provenance.model or 'A function'}, explained with seed {study.seed}."
    return " ".join([model, *provenance.notes])


def _warnings(scored: _Scored, study: Study, is_tested: bool) -> tuple[str, ...]:
    warnings = []
    if scored.fit is not None and scored.fit.warning:
        warnings.append(scored.fit.warning)
    if scored.miss is not None:
        warnings.append(opening.miss_warning(scored.miss, study))
    if not is_tested:
        warnings.append(opening.UNTESTED)
    return tuple(warnings)
