"""Which two features act together most in the model, and what that means."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from effectscope.data import Table as Rows
from effectscope.data.subgroups import Subgroups
from effectscope.methods.ale import ale
from effectscope.methods.interactions.partials import Dependences
from effectscope.report import budget
from effectscope.report.findings import Curve, Interaction, Table, Together
from effectscope.report.numbers import percent
from effectscope.report.points import LEAST_ROWS, Points
from effectscope.report.tracing import View, edges_of
from effectscope.support.streams import stream
from effectscope.support.typing import Array

_CANDIDATES = 8  # features, whose 28 pairs are measured
_SAMPLES = 4  # of rows; how their rankings differ shows which pairs tie
_MOST_ROWS = 200  # in each, at a cost of their square
_FEWEST_ROWS = 50
_STANDARD_ERRORS = 3  # about Student's 95% point, for so few samples
_CLOSE = 0.2  # of the leading strength: a smaller lead is not worth a reader's trust
_VISIBLE = 0.05  # of the output's standard deviation
_RANKED = 5
_NAMED_TIES = 2
_POINTS = 10  # fewer than a main chart's, since each subgroup has fewer rows
_NAMED_LEVELS = 4  # lines that can be told apart

_COLUMNS = ("pair", "strength (% of the typical spread of predictions)")
_NONE = (
    "No two features act together to any notable degree: in the model, each does "
    "much the same whatever the others are."
)
_UNTESTED = "This is in the model only: it was not tested against the data."


class Paired(NamedTuple):
    """What was found, and a sentence on the rows used."""

    together: Together
    account: str


def pair_up(views: Sequence[View], additive: View, every: Sequence[Points]) -> Paired:
    """Pairs are ranked on the `additive` scale, where a link makes no interaction."""
    candidates = sorted(every, key=partial(_promise, additive), reverse=True)
    pairs = list(combinations(candidates[:_CANDIDATES], 2))
    strengths, rows = _strengths(additive, pairs)
    account = (
        f"Friedman's H, among {min(len(every), _CANDIDATES)} leading features, "
        f"in {_SAMPLES} seeded samples of {rows:,} rows."
    )
    means = strengths.mean(axis=0)
    order = [own for own in np.argsort(-means).tolist() if means[own] >= _VISIBLE]
    if not order:
        return Paired(Together((_NONE,), Table(_COLUMNS, ())), account)

    names = [f"{first.label} and {second.label}" for first, second in pairs]
    leader, *others = np.argsort(-means).tolist()
    tied = [names[own] for own in others if _ties(strengths[:, [leader, own]])]
    sentences = (
        f"The strongest pair is {names[leader]}.",
        _on_ties(tied),
        _UNTESTED,
    )
    ranking = tuple((names[own], percent(means[own])) for own in order[:_RANKED])
    interactions = _by_subgroup(views, *pairs[leader])
    return Paired(Together(sentences, Table(_COLUMNS, ranking), interactions), account)


def _promise(view: View, points: Points) -> float:
    """How much rows differ in what the feature does to them, plus its mean effect."""
    curve = view.effects[points.feature.name]
    assert curve.heterogeneity is not None
    unevenness = np.sqrt(np.nansum(curve.heterogeneity**2))
    return float(unevenness + sum(trace.spread for trace in view.traces(points)))


def _strengths(view: View, pairs: Sequence[tuple[Points, Points]]) -> tuple[Array, int]:
    """Samples by pairs, in standard deviations of the output; and a sample's size."""
    study = view.study.without_offset("Friedman's H")
    sweeps = _SAMPLES * (len(pairs) + _CANDIDATES)
    most = min(_MOST_ROWS, (len(study.table) + 1) // 2)
    rows = budget.rows_for(study, lambda rows: sweeps * rows**2, most, _FEWEST_ROWS)
    weighted = study.table
    if weighted.weights is not None:
        weighted = weighted.take(np.flatnonzero(weighted.weights))

    features = [(first.feature, second.feature) for first, second in pairs]
    variance = sum(quantity.spread**2 for quantity in view.quantities) or np.inf
    strengths = []
    for number in range(_SAMPLES):
        sample = weighted.sample(rows, stream(study.seed, "report's pairs", number))
        parts = Dependences(study.on(sample)).among(features)
        strengths.append(np.sqrt(parts.numerators.sum(axis=1) / variance))
    return np.array(strengths), rows


def _ties(strengths: Array) -> bool:
    """Whether the first column's lead over the second is slight, or may be chance."""
    leader, other = strengths.T
    lead = leader - other
    error = lead.std(ddof=1) / np.sqrt(len(lead))
    return bool(lead.mean() <= max(_STANDARD_ERRORS * error, _CLOSE * leader.mean()))


def _on_ties(tied: list[str]) -> str:
    if not tied:
        return "No other pair comes close."
    names = tied[:_NAMED_TIES]
    if len(tied) > _NAMED_TIES:
        names.append(f"{len(tied) - _NAMED_TIES} more")
    return f"The order is not certain: it ties with {'; with '.join(names)}."


def _by_subgroup(
    views: Sequence[View], first: Points, second: Points
) -> tuple[Interaction, ...]:
    """The feature with more points goes on the axis, and the other makes subgroups."""
    along, by = sorted((first, second), key=len, reverse=True)
    if not along.feature.categorical:
        along = Points.of(views[0].study, along.feature, _POINTS)
    subgroups = _subgroups(by)
    if len(along) < 2 or len(subgroups) < 2:
        return ()
    curves = [_curves(view, along, subgroups) for view in views]
    sentences = tuple(_sentence(along, by, own) for own in curves[0])
    flat = tuple(curve for view in curves for own in view for curve in own)
    return (Interaction(along.label, by.label, sentences, along.axis, flat),)


def _subgroups(by: Points) -> Subgroups:
    """The commonest levels, or a number's thirds. Other rows are a last subgroup."""
    labels = by.axis.labels
    n_own = len(by.values)
    codes = np.full(len(by) + 1, -1)  # of each point, and of rows that have none
    if by.feature.categorical or n_own <= _NAMED_LEVELS:
        commonest = np.sort(np.argsort(-by.shares, kind="stable")[:_NAMED_LEVELS])
        codes[commonest] = np.arange(len(commonest))
        names = [labels[point] for point in commonest]
    else:
        running = np.cumsum(by.shares[:n_own])
        thirds = running.searchsorted(running[-1] * np.array([1 / 3, 2 / 3]))
        cuts = np.unique(thirds.clip(max=n_own - 2))
        codes[:n_own] = cuts.searchsorted(np.arange(n_own))
        names = [f"up to about {labels[cuts[0]]}"]
        if len(cuts) == 2:
            names.append(f"about {labels[cuts[0]]} to {labels[cuts[1]]}")
        names.append(f"over about {labels[cuts[-1]]}")

    names = [f"{by.label} is {name}" for name in names]
    codes[codes < 0] = len(names)
    table = by.table
    weights = np.bincount(codes[by.cells(table)], table.weights, len(names) + 1)
    places = np.append(np.arange(len(names) + 1), -1)
    if weights[-1]:
        names.append(f"{by.label} is anything else")
    else:
        places[-2] = -1
    read = partial(_codes, by, codes)
    cuts = np.arange(len(places) - 2)
    return Subgroups(by.feature.name, tuple(names), by.feature, read, cuts, places)


def _codes(by: Points, codes: Array, table: Rows) -> Array:
    return codes[by.cells(table)].astype(float)


def _curves(view: View, along: Points, subgroups: Subgroups) -> list[list[Curve]]:
    """For each output, each subgroup's ALE, placed at its own mean prediction."""
    study = view.study.on(view.study.table)
    table = study.table
    found = ale(study, [(along.feature,)], edges_of([along]), by=subgroups)
    codes = subgroups.codes(table)
    lines = {}
    for code, curve in enumerate(found.curves):
        members = np.flatnonzero(codes == code)
        rows = table.take(members)
        effect = along.read(curve)
        is_known = np.isfinite(effect[:, 0])
        is_shown = is_known & (along.rows_in(rows) >= LEAST_ROWS)
        if is_shown.sum() < 2:
            continue
        centre = np.average(effect[is_known], 0, along.sums_in(rows)[is_known])
        mean = np.average(view.predictions[members], 0, rows.weights)
        line = np.where(is_shown[:, None], effect - centre + mean, np.nan)
        lines[subgroups.labels[code]] = line

    curves = []
    for quantity in view.quantities:
        own = {name: line[:, quantity.output] for name, line in lines.items()}
        place = quantity.place(np.concatenate([[], *own.values()]))
        curves.append(
            [quantity.curve(own[name], place=place, name=name) for name in own]
        )
    return curves


def _sentence(along: Points, by: Points, curves: list[Curve]) -> str:
    """The two subgroups and the two points between which the changes differ most."""
    depends = f"What {along.label} does depends on {by.label}"
    widest = 0.0
    sentence = f"{depends}, but too few rows lie in each subgroup to say how."
    for first, second in combinations(curves, 2):
        gaps = np.array(first.values, float) - np.array(second.values, float)
        if np.isfinite(gaps).sum() < 2 or np.nanmax(gaps) - np.nanmin(gaps) <= widest:
            continue
        widest = np.nanmax(gaps) - np.nanmin(gaps)
        start, end = sorted([int(np.nanargmin(gaps)), int(np.nanargmax(gaps))])
        labels = along.axis.labels
        sentence = (
            f"{depends}. As {along.label} goes from {labels[start]} to {labels[end]}, "
            f"the {first.quantity.removesuffix(' (%)')} goes from {first.texts[start]} "
            f"to {first.texts[end]} where {first.name}, but from "
            f"{second.texts[start]} to {second.texts[end]} where {second.name}."
        )
    return sentence
