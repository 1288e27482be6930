"""Dependence curves as a result."""

from collections.abc import Sequence

from effectscope.curves.dependence import Scatter, smooth
from effectscope.curves.records import Curve
from effectscope.curves.smoothers import Smoothing
from effectscope.data import Feature, Table
from effectscope.data.subgroups import terms_beside
from effectscope.results.effects import Effects
from effectscope.results.provenance import Provenance
from effectscope.stats.sums import spread
from effectscope.support.threads import Runner
from effectscope.support.typing import Array


def dependence_effects(
    provenance: Provenance,
    curves: Sequence[Curve],
    smoothing: Smoothing,
    *,
    output_spread: Array,
    training_rows: int,
) -> Effects:
    """Finished curves, with what their smoothing means for zero and for thresholds."""
    return Effects(
        provenance=provenance,
        method="dependence",
        panels=tuple(curves),
        output_spread=output_spread,
        training_rows=training_rows,
        centered=smoothing.zero == "mean",
        bands=smoothing.bands,
        every_crossing=bool(smoothing.span or smoothing.smoother),
        zero=smoothing.zero,
        by=None if smoothing.by is None else smoothing.by.name,
    )


def dependence_of_values(
    provenance: Provenance,
    table: Table,
    values: Array,
    features: Sequence[Feature],
    smoothing: Smoothing,
    *,
    training_rows: int,
    runner: Runner,
    seed: int,
) -> Effects:
    """The curves of `features`, from SHAP values as rows by all features by outputs."""
    terms = terms_beside(smoothing.by, [(feature,) for feature in features])
    features = [feature for (feature,) in terms]
    places = [table.features.index(feature) for feature in features]
    scatter = Scatter(table, features, values[:, places], provenance.rows, runner, seed)
    return dependence_effects(
        provenance,
        smooth(scatter, smoothing),
        smoothing,
        output_spread=spread(values.sum(axis=1), table.weights),
        training_rows=training_rows,
    )
