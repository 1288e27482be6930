"""Each term's axes: one for a feature, and two for a pair."""

from collections.abc import Callable, Sequence

from effectscope.curves.axes import Axis
from effectscope.data import Feature, Term
from effectscope.execution.study import Study

type Axes = Sequence[Sequence[Axis]]  # by panel

_THREADED_ROWS = 100_000  # with fewer, threads cost more than they save on a sort


def axes_for(
    study: Study, terms: Sequence[Term], make: Callable[[Feature, bool], Axis]
) -> Axes:
    """`make` is told whether the feature is one of a pair, and runs once a case."""
    every = [(feature, len(term) > 1) for term in terms for feature in term]
    cases = list(dict.fromkeys(every))
    threaded = len(study.table) > _THREADED_ROWS
    made = study.runner.map(lambda case: make(*case), cases, len(cases), threaded)
    by_case = dict(zip(cases, made, strict=True))
    return [[by_case[feature, len(term) > 1] for feature in term] for term in terms]
