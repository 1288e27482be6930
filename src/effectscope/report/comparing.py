"""Four methods' curves of each leading feature, side by side."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from effectscope.data import Table
from effectscope.execution.study import Study
from effectscope.methods.pdp import pdp
from effectscope.methods.shap.computing import compute
from effectscope.methods.shap.planning import within_budget
from effectscope.report import budget
from effectscope.report.findings import Comparison, Curve, Term
from effectscope.report.points import LEAST_ROWS, Points
from effectscope.report.tracing import View
from effectscope.support.typing import Array

_MOST_ROWS = 2_000  # enough to see whether curves agree
_SHAP_EVALUATIONS = 1_200_000
_NODE_VISITS = 10**9  # for the SHAP values of trees
_FEWEST_SHAP_ROWS = 200

_SENTENCE = (
    "Four ways to ask what this feature does, each drawn around zero. Where they "
    "agree, the answer does not depend on the method. Where they part, the feature "
    "goes with others or acts together with them."
)
TERMS = (
    Term(
        "ALE",
        "Accumulated local effects, the method of the main charts. Each row's value "
        "is nudged a little, and the changes in the prediction are added up.",
    ),
    Term(
        "PDP",
        "Partial dependence. Every row is given the same value, even where no such "
        "row could exist, and the predictions are averaged.",
    ),
    Term(
        "M plot",
        "The mean prediction of the rows that have each value. It includes the "
        "effects of whatever goes with the feature.",
    ),
    Term(
        "SHAP",
        "Each prediction is shared out among the features. This is the feature's "
        "mean share, among the rows that have each value.",
    ),
)


class Compared(NamedTuple):
    """Each feature's comparison by name, and sentences on the rows used."""

    comparisons: dict[str, Comparison]
    account: str


def compare(view: View, leading: Sequence[Points]) -> Compared:
    features = [points.feature for points in leading]
    swept = budget.limited(view.study, sum(map(len, leading)), _MOST_ROWS)
    grids = {points.feature: points.values for points in leading}
    dependence = pdp(swept, [(feature,) for feature in features], grids)
    shared, plan = within_budget(_for_shap(view.study))
    shap = compute(shared, plan, only=features).values

    comparisons = {}
    for place, points in enumerate(leading):
        name = points.feature.name
        methods = (
            points.read(view.effects[name]),
            points.read(dependence[name]),
            _means(points, view.study.table, view.predictions),
            _means(points, shared.table, shap[:, place]),
        )
        comparisons[name] = Comparison(_SENTENCE, _curves(view, points, methods))
    account = f"PDP: {budget.rows_used(swept)} SHAP: {budget.rows_used(shared)}"
    return Compared(comparisons, " ".join([account, *map(str, plan.notes)]))


def _for_shap(study: Study) -> Study:
    if study.budget is None:
        return study.sampled(len(study.table), "Uses")  # those that are in memory
    affordable = _NODE_VISITS // max(1, study.engine.tree_nodes)
    rows = min(_MOST_ROWS, max(_FEWEST_SHAP_ROWS, affordable))
    return replace(study.sampled(rows, "Uses"), budget=_SHAP_EVALUATIONS)


def _means(points: Points, table: Table, values: Array) -> Array:
    """The mean of the rows' values at each point that has enough, by outputs."""
    weights = points.sums_in(table)
    weights[points.rows_in(table) < LEAST_ROWS] = np.nan
    columns = values.reshape(len(table), -1).T
    return np.column_stack([points.sums_in(table, own) / weights for own in columns])


def _curves(view: View, points: Points, methods: Sequence[Array]) -> tuple[Curve, ...]:
    curves = []
    for quantity in view.quantities:
        effects = [_centred(points, own[:, quantity.output]) for own in methods]
        change = quantity.as_change()
        place = change.place(np.concatenate(effects))
        for term, effect in zip(TERMS, effects, strict=True):
            curves.append(change.curve(effect, place=place, name=term.name))
    return tuple(curves)


def _centred(points: Points, effect: Array) -> Array:
    known = np.isfinite(effect)
    if not known.any():
        return effect
    return effect - np.average(effect[known], weights=points.shares[known])
