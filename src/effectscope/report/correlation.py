"""Which features go together, so that a reader does not take them one at a time."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from effectscope.data import Table
from effectscope.report.points import Points
from effectscope.stats.association import association
from effectscope.support.wording import listed

MOST_ROWS = 5_000  # enough to know a correlation to about 0.02

_STRONG = 0.7  # one feature then accounts for half of the other's variance
_FEWEST_ROWS = 10  # in which both are known
_MOST_NAMED = 3


def related(table: Table, every: Sequence[Points]) -> dict[str, str]:
    """By feature, a sentence that names those that go closely with it."""
    partners: dict[str, list[str]] = {}
    for first, second in _close_pairs(table, every):
        partners.setdefault(first.feature.name, []).append(second.label)
        partners.setdefault(second.feature.name, []).append(first.label)

    sentences = {}
    for name, labels in partners.items():
        named = labels[:_MOST_NAMED]
        if len(labels) > _MOST_NAMED:
            named.append(f"{len(labels) - _MOST_NAMED} more")
        sentences[name] = (
            f"It goes closely with {listed(named)}, so their effects are hard to "
            "tell apart."
        )
    return sentences


def _close_pairs(
    table: Table, every: Sequence[Points]
) -> Iterator[tuple[Points, Points]]:
    """By Spearman's correlation, or by Cramér's V where levels have no order."""
    ordered = [points for points in every if points.feature.kind != "nominal"]
    columns = {place: table.values(own.feature) for place, own in enumerate(ordered)}
    spearman = pd.DataFrame(columns).rank().corr(min_periods=_FEWEST_ROWS).to_numpy()
    for row, column in np.argwhere(np.triu(np.abs(spearman) >= _STRONG, 1)):
        yield ordered[row], ordered[column]

    if len(ordered) == len(every):
        return
    cells = {points: points.cells(table) for points in every}
    for first, second in combinations(every, 2):
        if "nominal" not in (first.feature.kind, second.feature.kind):
            continue
        if association(cells[first], cells[second]).cramers_v >= _STRONG:
            yield first, second
