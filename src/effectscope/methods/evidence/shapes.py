"""Choosing between breakpoints and a smooth curve, for an effect that is not a line.

A search runs on a quadratic approximation of the likelihood. Its finalists are fitted
exactly, and compared by their deviance plus a penalty.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from effectscope.methods.evidence.numbers import ScaledNumber, evaluate_curvature
from effectscope.methods.evidence.projection import (
    RANK_RTOL,
    Projection,
    Residualized,
    compute_whitener,
)
from effectscope.methods.evidence.regression import Regression
from effectscope.methods.evidence.variance import ErrorModel, TermEstimates
from effectscope.stats.turns import MOST_TURNS, Search, Turn, columns_of
from effectscope.support.typing import Array

COARSE_CUT_COUNT = 40
_FINE_CUT_COUNT = 14  # around each breakpoint, in each round of refinement
_SPLINE_KNOT_COUNTS = (4, 5, 7, 10, 14)
_EXPONENTIAL_RATES = (-6, -3, -1.5, 1.5, 3, 6)  # over the middle 90% of the rows

# Penalties, in deviance. Enough hinges follow any curve, so each costs more.
_POSITION_PENALTIES = (0.0, 3.0, 16.0, 30.0, 48.0)
_STEP_PENALTY = 4.0  # a step's position is freer than a hinge's
_JUMP_AND_BEND_PENALTY = 5.0
_POWER_PENALTY = -1.0  # a logarithm or a root seldom needs the line beside it
_EXPONENTIAL_PENALTY = 3.5
_SPLINE_COLUMN_PENALTY = 3.0
_CLOSE_CALL = 4.0  # a likelihood ratio of about 7
_HOPELESS = 30.0  # refining the breakpoints would not make up so much


class Shape(NamedTuple):
    """An effect's form: steps and hinges, or with no turns a smooth curve.

    Attributes
    ----------
    turns : list of Turn
        A step and a hinge at one position are one breakpoint.
    knot_count : int
        How many knots a spline needs to follow the effect, if it is smooth.
    note : str
        On any other shape that fits nearly as well.
    is_requested, is_fixed : bool
        Whether the user asked for these hinges, and whether for their positions too.
    """

    turns: list[Turn]
    knot_count: int = 0
    note: str = ""
    is_requested: bool = False
    is_fixed: bool = False

    def list_derivatives(self) -> list[Turn]:
        """Return a step at each lone hinge, which is how the fit changes as that moves.

        With these in a fit, its errors allow for estimated positions (Muggeo 2003).
        """
        if self.is_fixed:
            return []
        return sorted({Turn(turn.at, True) for turn in self.turns} - set(self.turns))


class _Finalist(NamedTuple):
    turns: list[Turn]
    cost: float


def make_search(
    number: ScaledNumber, cuts: Array, base: Projection, scores: Array, effect: Array
) -> Search:
    """Return the search for turns beyond `base`, near a fit.

    `scores` are that fit's residuals, and `effect` is the part of its margin that the
    turns are to replace.
    """
    candidates = base.residualize(*number.encode_cuts(cuts))
    ranks = number.count_rows_up_to(cuts)
    is_near = np.abs(ranks - ranks[:, None]) < number.min_segment_size
    return Search(
        cuts,
        candidates.gram,
        _compute_scores(candidates, base, scores, effect),
        RANK_RTOL * candidates.sums_of_squares,
        np.kron(np.eye(2, dtype=bool), is_near),
    )


def _compute_scores(
    candidates: Residualized, base: Projection, residuals: Array, effect: Array
) -> Array:
    design = candidates.design
    products, _ = base.metric.compute_products(design.append(effect[:, None]))
    gradient = design.multiply_transposed(residuals) + products[:-1, 0]
    return candidates.directions.T @ gradient


def compute_jump_and_bend_gains(search: Search, fixed: list[int]) -> Array:
    """Return the gain of a step and a hinge together at each cut, beyond `fixed`."""
    count = len(search.cuts)
    slopes = np.linalg.pinv(search.gram[fixed][:, fixed]) @ search.gram[fixed]
    gram = search.gram - search.gram[fixed].T @ slopes
    step_scores, hinge_scores = np.split(
        search.scores - search.scores[fixed] @ slopes, 2
    )
    step_gains, hinge_gains = search.gains(fixed).reshape(2, -1)
    is_free = np.isfinite(step_gains + hinge_gains)
    ratios = gram.diagonal(count) / np.where(is_free, gram.diagonal()[:count], 1)
    squares = gram.diagonal()[count:] - ratios * gram.diagonal(count)
    is_free &= squares > search.least[count:]
    added = (hinge_scores - ratios * step_scores) ** 2 / np.where(is_free, squares, 1)
    return np.where(is_free, step_gains + added, -np.inf)


def list_positions(turns: Sequence[Turn]) -> list[float]:
    return sorted({turn.at for turn in turns})


class ShapeSelector:
    """Finds the shape of a number's effect.

    Parameters
    ----------
    line : Regression
        The fit of the controls, and lastly of the number as a line.
    """

    def __init__(
        self, line: Regression, number: ScaledNumber, error_model: ErrorModel
    ) -> None:
        self._line = line
        self._number = number
        self._pilot = line.extend(number.evaluate_spline(number.make_wide_knots(7)))
        estimates = TermEstimates.from_fit(self._pilot, error_model)
        self._dispersion = estimates.estimate_dispersion(slice(None))

    def select(self) -> Shape:
        """Return the shape of least penalized deviance."""
        smooth_cost, knot_count = self._fit_smooth()
        sharp: list[list[Turn]] = []
        for sharp, fit in self._refine(self._list_turn_sets):
            if self._compute_cost(fit, sharp[0]) > smooth_cost + _HOPELESS:
                return Shape([], knot_count)
        finalists = [_Finalist([], smooth_cost)]
        for turns in sharp:
            cost = self._compute_cost(self._fit_turns(turns), turns)
            finalists.append(_Finalist(turns, cost))
        best, *others = sorted(finalists, key=lambda finalist: finalist.cost)
        rivals = [
            other.turns for other in others if other.cost < best.cost + _CLOSE_CALL
        ]
        names = dict.fromkeys(map(_describe_turns, rivals))
        names.pop(_describe_turns(best.turns), None)
        note = f"The data fit {' or '.join(names)} nearly as well." if names else ""
        return Shape(best.turns, knot_count, note)

    def fit_hinges(self, count: int) -> list[Turn]:
        """Return the `count` joined changes of slope of greatest likelihood, if any."""

        def list_hinge_sets(search: Search) -> list[list[Turn]]:
            is_step = np.arange(len(search.least)) < len(search.cuts)
            search = replace(search, least=np.where(is_step, np.inf, search.least))
            chosen: list[int] | None = []
            for _ in range(count):
                chosen = None if chosen is None else search.grown(chosen)
            return [] if chosen is None else [search.turns(chosen)]

        rounds = [turn_sets[0] for turn_sets, _ in self._refine(list_hinge_sets)]
        return rounds[-1] if rounds else []

    def _refine(
        self, list_turn_sets: Callable[[Search], list[list[Turn]]]
    ) -> Iterator[tuple[list[list[Turn]], Regression]]:
        """Search ever closer cuts around the best turns, down to single rows.

        Yield each round's sets of turns, with the best first, and the fit of that one.
        """
        number = self._number
        coarse = cuts = number.make_cuts(COARSE_CUT_COUNT)
        radius = len(number.sorted_x) / COARSE_CUT_COUNT
        fit = self._pilot
        is_final = False
        while len(cuts) and (turn_sets := list_turn_sets(self._search_near(fit, cuts))):
            fit = self._fit_turns(turn_sets[0])
            yield turn_sets, fit
            if is_final:
                return
            positions = list_positions(turn_sets[0])
            fine = [
                number.make_cuts_near(at, radius, _FINE_CUT_COUNT) for at in positions
            ]
            cuts = np.unique(np.concatenate([coarse, *fine]))
            radius *= 2 / _FINE_CUT_COUNT
            is_final = radius <= 1

    def _search_near(self, fit: Regression, cuts: Array) -> Search:
        assert fit.projection.parent is not None
        effect = fit.projection.design.blocks[-1] @ fit.term_coefficients
        residuals = fit.likelihood.residuals
        return make_search(self._number, cuts, fit.projection.parent, residuals, effect)

    def _list_turn_sets(self, search: Search) -> list[list[Turn]]:
        """Return the set of least cost, and those that come near it."""
        costs: dict[tuple[int, ...], float] = {}

        def add(chosen: list[int]) -> float:
            penalty = _compute_penalty(search.turns(chosen))
            cost = penalty - search.gain(chosen) / self._dispersion
            return costs.setdefault(tuple(sorted(chosen)), cost)

        chosen: list[int] | None = []
        best_count = 0
        for count in range(1, MOST_TURNS + 1):
            assert chosen is not None
            for alternative in _list_additions(search, chosen):
                add(alternative)
            chosen = search.grown(chosen)
            if chosen is None:
                break
            add(chosen)
            for merged in _merge_neighbours(search, chosen):
                add(merged)
            best_count = len(min(costs, key=costs.__getitem__))
            if count >= best_count + 2:
                break
        limit = min(costs.values(), default=0) + 2 * _CLOSE_CALL
        ranked = sorted(costs, key=costs.__getitem__)
        return [search.turns(indices) for indices in ranked if costs[indices] <= limit]

    def _fit_turns(self, turns: list[Turn]) -> Regression:
        return self._line.extend(self._number.evaluate(partial(columns_of, turns)))

    def _compute_cost(self, fit: Regression, turns: list[Turn]) -> float:
        return fit.likelihood.deviance / self._dispersion + _compute_penalty(turns)

    def _fit_smooth(self) -> tuple[float, int]:
        """Return the least cost of a smooth curve, and the best spline's knot count."""
        number = self._number
        curves = list(_list_smooth_curves(number))
        if not curves:
            return np.inf, len(number.unique_x)
        columns = number.evaluate(
            lambda x: np.column_stack([curve.evaluate(x) for curve in curves])
        )
        base = self._pilot.projection.parent
        assert base is not None
        candidates = base.residualize(columns)
        effect = (
            self._pilot.projection.design.blocks[-1] @ self._pilot.term_coefficients
        )
        residuals = self._pilot.likelihood.residuals
        scores = _compute_scores(candidates, base, residuals, effect)

        stops = np.cumsum([curve.width for curve in curves])
        blocks = [slice(*limits) for limits in pairwise([0, *stops])]
        costs = []
        for curve, block in zip(curves, blocks, strict=True):
            gram = candidates.gram[block, block]
            whitener = compute_whitener(gram, candidates.sums_of_squares[block])
            gain = np.sum((scores[block] @ whitener) ** 2)
            costs.append(curve.penalty - gain / self._dispersion)
        order = np.argsort(costs)
        fit = self._line.extend(np.ascontiguousarray(columns[:, blocks[order[0]]]))
        cost = fit.likelihood.deviance / self._dispersion + curves[order[0]].penalty
        knot_counts = (curves[index].knot_count for index in order)
        return cost, next(filter(None, knot_counts), 0)


class _SmoothCurve(NamedTuple):
    """A function from x to so many columns, which bend a line."""

    evaluate: Callable[[Array], Array]
    penalty: float = 0.0
    width: int = 1
    knot_count: int = 0


def _list_smooth_curves(number: ScaledNumber) -> Iterator[_SmoothCurve]:
    # With few values, a curve of many parameters is only a mean for each.
    max_parameter_count = len(number.unique_x) // 2 - 2
    if max_parameter_count < 1:
        return
    yield _SmoothCurve(np.square)
    low, high = number.unique_x[[0, -1]]
    if low >= number.zero:
        yield _SmoothCurve(lambda x: np.sqrt(x - number.zero), _POWER_PENALTY)
    if low > number.zero:
        yield _SmoothCurve(lambda x: np.log(x - number.zero), _POWER_PENALTY)
    if max_parameter_count < 2:
        return
    for rate in _EXPONENTIAL_RATES:
        exponential = partial(_evaluate_exponential, rate, high if rate > 0 else low)
        yield _SmoothCurve(exponential, _EXPONENTIAL_PENALTY)
    for count in _SPLINE_KNOT_COUNTS:
        knots = number.make_wide_knots(count)
        if 2 <= (width := len(knots) - 2) <= max_parameter_count:
            penalty = _SPLINE_COLUMN_PENALTY * (width + 1)
            spline = partial(evaluate_curvature, knots=knots)
            yield _SmoothCurve(spline, penalty, width, count)


def _evaluate_exponential(rate: float, origin: float, x: Array) -> Array:
    return np.exp(rate * (x - origin))


def _compute_penalty(turns: Sequence[Turn]) -> float:
    position_count = len(list_positions(turns))
    return (
        _POSITION_PENALTIES[position_count]
        + _STEP_PENALTY * sum(turn.is_step for turn in turns)
        + _JUMP_AND_BEND_PENALTY * (len(turns) - position_count)
    )


def _list_additions(search: Search, fixed: list[int]) -> Iterator[list[int]]:
    """Yield `fixed` with the best further step, hinge, and both at one cut."""
    count = len(search.cuts)
    step_gains, hinge_gains = search.gains(fixed).reshape(2, -1)
    both_gains = compute_jump_and_bend_gains(search, fixed)
    for gains, offsets in (
        (step_gains, [0]),
        (hinge_gains, [count]),
        (both_gains, [0, count]),
    ):
        if np.isfinite(gains.max()):
            yield fixed + [int(gains.argmax()) + offset for offset in offsets]


def _merge_neighbours(search: Search, chosen: list[int]) -> Iterator[list[int]]:
    """Yield the set with each two neighbouring turns replaced by one breakpoint."""
    ordered = sorted(chosen, key=lambda index: index % len(search.cuts))
    for index in range(len(ordered) - 1):
        yield from _list_additions(search, ordered[:index] + ordered[index + 2 :])


def _describe_turns(turns: Sequence[Turn]) -> str:
    count = len(list_positions(turns))
    if count != 1:
        return f"{count} breakpoints" if count else "a smooth curve"
    if len(turns) == 2:
        return "a step with a change of slope"
    return "a step" if turns[0].is_step else "a change of slope"
