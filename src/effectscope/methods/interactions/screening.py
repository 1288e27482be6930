"""Which pairs or triples to measure, where the user names no features."""

from dataclasses import replace
from itertools import combinations, islice
from math import comb
from typing import NamedTuple

import numpy as np

from effectscope.methods.interactions.partials import Dependences, Members
from effectscope.support.typing import Array

# Each combination costs a sweep of every row over every row, so these take seconds.
_MOST_PREDICTED = 45  # the pairs of 10 features, where the model itself is asked
_MOST_WALKED = 300  # the pairs of 25, where its trees are walked
_MOST_READ = 5000  # the pairs of 100, where the output is a sum of trees


class Screened(NamedTuple):
    """The groups to measure, with a note where some are left out."""

    groups: list[Members]
    notes: tuple[str, ...] = ()


def screened(effects: Dependences, order: int) -> Screened:
    """Every combination where that is affordable, and otherwise the likeliest."""
    study = effects.study
    features = effects.table.features
    most = _MOST_WALKED if study.engine.walks_trees else _MOST_PREDICTED
    if comb(len(features), order) <= most:
        return Screened(list(combinations(features, order)))
    if order == 2 and effects.linked is not None:
        return _pairs_of_a_sum(effects, effects.linked)
    if order == 2 and study.engine.walks_trees:
        link_engine = study.engines.choose(study.table, "link").engine
        margins = Dependences(replace(study, engine=link_engine))
        if margins.linked:
            return _strongest_on_link_scale(margins, margins.linked, most)
    return _among_leading_features(effects, order, most)


def _pairs_of_a_sum(effects: Dependences, linked: set[Members]) -> Screened:
    """In a sum of trees or of slopes: all pairs, or the likeliest that can interact."""
    features = effects.table.features
    every = combinations(features, 2)
    total = comb(len(features), 2)
    if total <= _MOST_READ:
        return Screened(list(every))

    places = {feature: place for place, feature in enumerate(features)}
    pairs: list[Members] = [(a, b) for a, b in linked if places[a] < places[b]]
    pairs.sort(key=lambda pair: [places[feature] for feature in pair])
    if not pairs:
        note = f"None of the {total:,} pairs interacts. These are the first."
        return Screened(list(islice(every, _MOST_PREDICTED)), (note,))
    if len(pairs) <= _MOST_READ:
        note = "Pairs that never meet in a tree cannot interact, and are left out."
        return Screened(pairs, (note,))

    # A pair interacts no more than its weaker member does with all other features.
    members = list(dict.fromkeys(feature for pair in pairs for feature in pair))
    strengths = effects.against_the_rest(members).numerators.sum(axis=1)
    overall = dict(zip(members, strengths, strict=True))
    bounds = np.array([min(overall[a], overall[b]) for a, b in pairs])
    likeliest = [pairs[place] for place in _largest(bounds, _MOST_READ)]
    note = (
        f"These are the {len(likeliest):,} likeliest of {total:,} pairs. "
        "Name features to choose others."
    )
    return Screened(likeliest, (note,))


def _strongest_on_link_scale(
    margins: Dependences, linked: set[Members], most: int
) -> Screened:
    pairs = _pairs_of_a_sum(margins, linked).groups
    strengths = margins.among(pairs).numerators.sum(axis=1)
    leading = [pairs[place] for place in _largest(strengths, most)]
    note = f"These are the {len(leading)} strongest pairs on the link scale."
    return Screened(leading, (note,))


def _among_leading_features(effects: Dependences, order: int, most: int) -> Screened:
    features = effects.table.features
    count = order
    while comb(count + 1, order) <= most:
        count += 1
    strengths = effects.against_the_rest(features).numerators.sum(axis=1)
    leading = [features[place] for place in _largest(strengths, count)]
    note = (
        f"These are among the {count} features that interact most. "
        "Name features to choose others."
    )
    return Screened(list(combinations(leading, order)), (note,))


def _largest(scores: Array, count: int) -> Array:
    """The places of the largest scores, in their own order."""
    order = np.argsort(-scores, kind="stable")
    return np.sort(order[:count])
