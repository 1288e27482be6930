"""Double selection of controls (Belloni, Chernozhukov and Hansen 2014).

A test is misled only by what the controls miss of both the outcome and the feature. So
a column is added if it explains either.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from effectscope.methods.evidence.candidates import OUTLIER_RANGE, Candidate, Targets
from effectscope.methods.evidence.clusters import Clusters
from effectscope.methods.evidence.covariates import (
    CURVE_SLICES,
    ColumnSource,
    CurveBasis,
    compute_ranks,
)
from effectscope.methods.evidence.projection import (
    RANK_RTOL,
    InnerProduct,
    Projection,
    Residualized,
    compute_whitener,
    scale_rows,
    stack_columns,
)
from effectscope.methods.evidence.regression import Regression
from effectscope.methods.evidence.terms import BaseTerm
from effectscope.support.typing import Array

type Screen = Callable[[Targets], Iterable[Candidate]]

_BATCH_COLUMNS = 32  # are residualized at once
_TRIAL_ATTENUATION = 10  # by which the noise of a single tree lowers its gain
_DECISIVE_PRIORITY = 1.5
_MIN_PREDICTION_Z = 1.0


def fit_effects(pilot: Regression, term: BaseTerm) -> Array:
    """Return the functions of the feature whose confounding would mislead the tests.

    They are its trend, and its whole fitted effect.
    """
    coefficients = pilot.term_coefficients
    main_count = term.main.shape[1]
    trend = term.main @ (coefficients[:main_count] if main_count > 1 else np.ones(1))
    if not term.further.shape[1]:
        return trend[:, None]
    return np.column_stack([trend, term.flexible @ coefficients])


class Selector:
    """Adds controls by weighted least squares, near one fit of the likelihood.

    Parameters
    ----------
    pilot : Regression
        The fit of the controls so far, and lastly of `term.flexible`.
    term : BaseTerm

    Attributes
    ----------
    projection : Projection
        Of the controls.
    residuals : ndarray
        Times their weights: the outcome's, then those of `fit_effects`.
    """

    def __init__(self, pilot: Regression, term: BaseTerm) -> None:
        projection = pilot.projection.parent
        assert projection is not None
        self._weights = projection.metric.weights
        if type(projection.metric) is not InnerProduct:
            projection = Projection.from_design(
                projection.design, InnerProduct(self._weights)
            )
        self.projection = projection
        self.effects = fit_effects(pilot, term)
        self.effects = self.effects - np.average(self.effects, 0, self._weights)
        weighted = scale_rows(self.effects, self._weights)
        self.residuals = stack_columns(pilot.likelihood.residuals[:, None], weighted)
        self._total_dispersions = (
            np.sum(self.residuals**2, axis=0) / self._weights.sum()
        )
        # Relative to these, what remains of a target may be rounding error.
        null_residuals = pilot.outcomes.compute_null_residuals()
        self._total_dispersions[0] = 1e-3 * null_residuals.var()
        self._base = projection
        self._is_decisive: list[bool] = []
        # The controls' fit to each target: at the start, and as controls are added.
        self._base_fit = self._fit = self._fit_controls(self.residuals)
        self.residuals -= scale_rows(self._fit, self._weights)
        self._fit[:, 0] += pilot.compute_control_margin()

    def select(
        self, screens: Sequence[Screen], clusters: Clusters, max_rank: float
    ) -> list[ColumnSource]:
        """Add candidates until none passes or `max_rank` is exceeded.

        Return the source of each added column.
        """
        sources: list[ColumnSource] = []
        tested: dict[Hashable, float] = {}
        while self.projection.rank <= max_rank:
            targets = self._make_targets()
            # One that was tested gets another test only if it has grown much.
            candidates = [
                candidate
                for screen in screens
                for candidate in screen(targets)
                if candidate.priority > 2 * tested.get(candidate.key, 0)
            ]
            for batch in _split_batches(candidates):
                tested |= {candidate.key: candidate.priority for candidate in batch}
                if added := self._add_passing(batch, targets, clusters):
                    sources += added
                    break
            else:
                break
        return sources

    def project_on_decisive(self) -> Projection:
        """Return the projection without the columns that `select` only just accepted.

        Many such columns approximate something that none of them fits exactly.
        """
        if all(self._is_decisive):
            return self.projection
        added = self.projection.design.blocks[len(self._base.design.blocks) :]
        return self._base.extend(stack_columns(*added)[:, self._is_decisive])

    def add_predictions(
        self, predictions: Array, target_indices: Sequence[int], clusters: Clusters
    ) -> None:
        """Add out-of-sample predictions of these columns of `residuals`, if they help.

        What one adds to the controls may be only how its folds differ. That correlates
        negatively with each row's own noise, and would bias the test.
        """
        residualized, z_scores = self._score_predictions(predictions, target_indices)
        helps = z_scores > _MIN_PREDICTION_Z
        if not helps.any():
            return
        self._extend(residualized.take_columns(helps))
        self._add_curves(predictions[:, helps], CURVE_SLICES[:1], clusters)

    def add_fitted_curves(self, clusters: Clusters) -> None:
        """Add curves of the controls' fit to the outcome and the feature, if they help.

        They follow a bend or a step in a sum of covariates (Pregibon 1980).
        """
        fits = self._base_fit[:, :2]
        if self._fit is not self._base_fit:
            fits = stack_columns(self._fit[:, :2], fits)
        self._add_curves(fits - fits.mean(axis=0), CURVE_SLICES, clusters)

    def _add_curves(
        self, scores: Array, slices: Sequence[slice], clusters: Clusters
    ) -> None:
        """Add ever finer curves of the columns of `scores`, while they pass."""
        # Rounding errors must break no ties.
        ranges = np.ptp(scores, axis=0)
        scores = (scores / np.where(ranges, ranges, 1)).round(9)
        bases = [
            CurveBasis.from_ranks(values, compute_ranks(values)) for values in scores.T
        ]
        for columns in slices:
            width = columns.stop - columns.start
            candidates = [
                Candidate(
                    None, partial(basis.evaluate, columns), width, ColumnSource(), 1, 1
                )
                for basis in bases
            ]
            if not self._add_passing(candidates, self._make_targets(), clusters):
                return

    def is_promising(self, predictions: Array, target_indices: Sequence[int]) -> bool:
        """Whether a less noisy version of these predictions might shift a test."""
        _, z_scores = self._score_predictions(predictions, target_indices)
        gains = np.zeros(self.residuals.shape[1])
        gains[list(target_indices)] = _TRIAL_ATTENUATION * np.maximum(z_scores, 0) ** 2
        return bool(Targets(self.residuals, 1.0).prioritize(gains, 1, 100) > 1)

    def _score_predictions(
        self, predictions: Array, target_indices: Sequence[int]
    ) -> tuple[Residualized, Array]:
        """Return the predictions less the controls, and their z-scores."""
        predictions = predictions - predictions.mean(axis=0)
        residualized = self.projection.residualize(predictions)
        squares = residualized.gram.diagonal()
        residuals = self.residuals[:, list(target_indices)]
        variances = squares * np.sum(residuals**2, axis=0) / self._weights.sum()
        is_new = (squares > RANK_RTOL * residualized.sums_of_squares) & (variances > 0)
        scores = np.einsum("ij,ij->j", predictions, residuals)
        return residualized, scores / np.sqrt(np.where(is_new, variances, np.inf))

    def _make_targets(self) -> Targets:
        """Return the residuals, winsorized so that no outlier decides the selection."""
        mean_weight = float(self._weights.mean())
        values = self._whiten(self.residuals, self._total_dispersions)
        clipped = values.clip(*OUTLIER_RANGE * np.sqrt(mean_weight))
        if not np.array_equal(clipped, values):
            clipped -= scale_rows(self._fit_controls(clipped), self._weights)
            values = self._whiten(clipped, np.ones(values.shape[1]))
        return Targets(values, mean_weight)

    def _whiten(self, residuals: Array, total_dispersions: Array) -> Array:
        row_count = len(residuals)
        covariance = residuals.T @ residuals / self._weights.sum()
        covariance *= row_count / max(row_count - self.projection.rank, 1)
        whitener = np.zeros_like(covariance)
        for block in (slice(1), slice(1, None)):  # the outcome's stays apart
            factors = compute_whitener(
                covariance[block, block], total_dispersions[block]
            )
            whitener[block, block][:, : factors.shape[1]] = factors
        return (whitener.T @ residuals.T).T

    def _fit_controls(self, weighted_values: Array) -> Array:
        return self.projection.design @ self.projection.solve(weighted_values)

    def _add_passing(
        self, candidates: list[Candidate], targets: Targets, clusters: Clusters
    ) -> list[ColumnSource]:
        """Test the candidates exactly, each given those accepted before it."""
        columns = stack_columns(*(candidate.make_columns() for candidate in candidates))
        residualized = self.projection.residualize(columns)
        _, _, gram, sums_of_squares = residualized
        scores = columns.T @ targets.values

        is_accepted = np.zeros(columns.shape[1], bool)
        sources = []
        stops = np.cumsum([candidate.width for candidate in candidates])
        for candidate, stop in zip(candidates, stops, strict=True):
            block = slice(stop - candidate.width, stop)
            whitener = compute_whitener(gram[block, block], sums_of_squares[block])
            z_scores = whitener.T @ scores[block]
            gains = np.sum(z_scores**2, axis=0)
            width, rival_count = max(len(z_scores), 1), candidate.rival_count
            if targets.prioritize(gains, width, rival_count) <= 1:
                continue
            gains /= _estimate_inflations(columns[:, block], targets, clusters)
            if (priority := targets.prioritize(gains, width, rival_count)) > 1:
                overlaps = gram[:, block] @ whitener
                scores = scores - overlaps @ z_scores
                gram = gram - overlaps @ overlaps.T
                is_accepted[block] = True
                sources += [candidate.source] * candidate.width
                self._is_decisive += [
                    bool(priority > _DECISIVE_PRIORITY)
                ] * candidate.width
        if sources:
            self._extend(residualized.take_columns(is_accepted))
        return sources

    def _extend(self, columns: Residualized) -> None:
        projection = self.projection.absorb(columns)
        directions = projection.last_directions
        block = columns.design.blocks[-1]
        # The residuals are orthogonal to the earlier blocks already.
        scores = directions[-block.shape[1] :].T @ (block.T @ self.residuals)
        projection = projection.merge_blocks(len(self._base.design.blocks))
        fitted = projection.design @ (directions @ scores)
        self.residuals = self.residuals - scale_rows(fitted, self._weights)
        self._fit = self._fit + fitted
        self.projection = projection


def _split_batches(candidates: list[Candidate]) -> Iterator[list[Candidate]]:
    """Yield about `_BATCH_COLUMNS` columns at a time, in descending priority."""
    ordered = sorted(candidates, key=lambda candidate: -candidate.priority)
    while ordered:
        stops = np.cumsum([candidate.width for candidate in ordered])
        count = stops.searchsorted(_BATCH_COLUMNS) + 1
        batch, ordered = ordered[:count], ordered[count:]
        yield batch


def _estimate_inflations(columns: Array, targets: Targets, clusters: Clusters) -> Array:
    """Return by how much outliers and clusters multiply the variance of the scores."""
    centered = columns - columns.mean(axis=0)
    squares = np.einsum("ij,ij->i", centered, centered)
    variances = squares @ targets.values**2
    if clusters.count:
        rows = clusters.rows
        summation = clusters.make_summation(rows)
        mean_scores = centered.T @ targets.values / len(columns)
        for index, values in enumerate(targets.values[rows].T):
            scores = centered[rows] * values[:, None] - mean_scores[:, index]
            excess = np.sum((summation @ scores) ** 2) - np.sum(scores**2)
            variances[index] += max(excess, 0)
    return np.maximum(variances / (targets.mean_weight * squares.sum()), 1)
