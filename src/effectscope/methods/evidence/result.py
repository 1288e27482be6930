"""Findings as an `Evidence`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from effectscope.data import Feature, Table
from effectscope.data.features import DAY
from effectscope.data.subgroups import Subgroups
from effectscope.engines.mapped import MappedEngine
from effectscope.execution.study import Study
from effectscope.methods.ale import ale
from effectscope.methods.evidence.curves import BANDS, build_curves
from effectscope.methods.evidence.description import describe_method
from effectscope.methods.evidence.frames import FrameBuilder, TestedTerm
from effectscope.methods.evidence.outcomes import Outcomes
from effectscope.results import Effects, Evidence, Provenance
from effectscope.results.base import listing
from effectscope.support.typing import Array

_INTERACTIONS = "A feature that acts only through an interaction has no effect here."
_SHARED_ZERO = (
    "The subgroups' curves average zero over the values that all of them hold."
)


def build_evidence(
    study: Study,
    outcomes: Outcomes,
    terms: Sequence[TestedTerm],
    subgroups: Subgroups | None,
    covariates: Sequence[str],
    uses_model: bool,
) -> Evidence:
    study = outcomes.scale.study(study, study.engines)
    provenance = _complete_provenance(study, terms, subgroups is not None)
    study = replace(study, provenance=provenance)
    table = study.table
    drawn = [term for term in terms if term.has_curve]
    curves = [curve for term in drawn for curve in build_curves(study, term, subgroups)]

    model = None
    if drawn and outcomes.scale.reaches(study.engines.model):
        if study.engine.outputs > len(provenance.outputs):  # times share one hazard
            study = replace(
                study, engine=MappedEngine(study.engine, _get_first_output, 1)
            )
        model = ale(study, [term.features for term in drawn])
    effects = Effects(
        provenance=provenance,
        method="evidence",
        panels=tuple(curves),
        output_spread=model.output_spread
        if model
        else np.ones(len(provenance.outputs)),
        training_rows=len(table),
        bands=BANDS,
        zero="mean",
        by=None if subgroups is None else subgroups.name,
    )

    builder = FrameBuilder(provenance, table, outcomes.families)
    labels = () if subgroups is None else subgroups.labels
    categories = [term for term in drawn if term.features[0].categorical]
    numbers = [term for term in drawn if not term.features[0].categorical]
    return Evidence(
        provenance,
        builder.build_tests(terms, has_subgroups=bool(labels)),
        {term.name: builder.build_landmarks(term) for term in drawn},
        curves=effects,
        model=model,
        _subgroups={
            term.name: builder.build_subgroups(term, labels) for term in terms if labels
        },
        _level_counts={
            term.name: builder.build_level_counts(term, labels) for term in categories
        },
        _deviations={
            term.name: _compute_deviation(table, *term.features) for term in numbers
        },
        _method=describe_method(provenance, outcomes, terms, covariates, uses_model),
    )


def _complete_provenance(
    study: Study, terms: Sequence[TestedTerm], has_subgroups: bool
) -> Provenance:
    notes = [_SHARED_ZERO if has_subgroups else _INTERACTIONS]
    serial = [
        term.name
        for term in terms
        if any(finding.is_serial for finding in term.findings)
    ]
    if serial:
        notes.append(
            "Neighbouring rows are correlated, as in a time series, so each block of "
            f"rows counts as one group for {listing(serial)}. If their order means "
            "nothing, shuffle them and reset the index."
        )
    provenance = study.provenance.without_samples().noting(*notes)
    if study.table.case_weights is None:
        return provenance
    # The weights may have come with these rows alone.
    return replace(provenance, settings={"weights": "", **provenance.settings})


def _compute_deviation(table: Table, feature: Feature) -> float:
    """Return the standard deviation, in the unit that the feature's slopes are per."""
    values = table.values(feature)
    is_finite = np.isfinite(values)
    weights = None if table.case_weights is None else table.case_weights[is_finite]
    deviation = float(np.sqrt(np.cov(values[is_finite], aweights=weights)))
    return deviation / DAY if feature.kind == "date" else deviation


def _get_first_output(outputs: Array) -> Array:
    return outputs[..., :1]
