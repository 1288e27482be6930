"""Adjusting one term's test for the covariates."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import chdtri

from effectscope.methods.evidence.clusters import Clusters
from effectscope.methods.evidence.collinearity import (
    COLLINEAR_FRACTION,
    DETERMINED_FRACTION,
    Collinearity,
    measure_collinearity,
)
from effectscope.methods.evidence.covariates import ColumnSource
from effectscope.methods.evidence.forest import OutOfBagForest
from effectscope.methods.evidence.missing import find_incomplete_confounders
from effectscope.methods.evidence.nodes import grow_nodes, screen_nodes
from effectscope.methods.evidence.problem import (
    TermProblem,
    UntestableError,
    check_outcomes,
)
from effectscope.methods.evidence.projection import Projection, encode_one_hot
from effectscope.methods.evidence.regression import Regression
from effectscope.methods.evidence.selection import Selector, fit_effects
from effectscope.methods.evidence.terms import (
    BaseTerm,
    NumberTerm,
    PValues,
)
from effectscope.methods.evidence.variance import ErrorModel
from effectscope.support.typing import Array
from effectscope.support.wording import listed

_FINDING_P = 0.1  # above this, no forest is needed: only a finding can be a false one
_CLOSE_FIT_KNOTS = 8
_TRIAL_TREE_PAIRS = 1
_FURTHER_TREE_PAIRS = 9
# This fraction of the shift that approximate controls give a score counts as error.
_MISSED_FRACTION = 0.7


@dataclass(frozen=True)
class Adjustment:
    """A term with its controls.

    Attributes
    ----------
    controls : Regression
        The fit without the term.
    pilot : Regression
        The fit with `term.flexible`.
    exact : Projection or None
        Of the controls that are no approximations, as predictions are.
    """

    problem: TermProblem
    term: BaseTerm
    controls: Regression
    pilot: Regression
    clusters: Clusters
    exact: Projection | None = None

    @classmethod
    def from_controls(
        cls, problem: TermProblem, term: BaseTerm, controls: Regression
    ) -> Self:
        problem.check_rank(controls.projection.rank)
        pilot = controls.extend(term.flexible)
        if pilot.is_separated:
            pilot = pilot.correct_bias()
        return cls(problem, term, controls, pilot, _find_clusters(problem, term, pilot))

    def refit(self, selector: Selector) -> Self:
        """Return the adjustment with the selector's controls."""
        if selector.projection.design.column_count == len(self.controls.coefficients):
            return self
        controls = self.controls.refit(selector.projection).correct_bias()
        refitted = self.from_controls(self.problem, self.term, controls)
        return replace(refitted, exact=self.exact)

    @cached_property
    def error_model(self) -> ErrorModel:
        return self.make_error_model(self.pilot)

    def make_error_model(self, fit: Regression) -> ErrorModel:
        """Return the model for `fit`, whose design starts with these controls."""
        return ErrorModel(
            self.clusters,
            self.clusters.measure_leverages(fit),
            self._confounding,
            len(self.controls.coefficients),
        )

    @cached_property
    def _confounding(self) -> Array | None:
        """An allowance for what the controls miss, as `ErrorModel` takes it."""
        count = len(self.controls.coefficients)
        if self.exact is None or self.exact.design.column_count == count:
            return None
        margin = self.pilot.compute_control_margin()
        approximated = self.exact.compute_residuals(margin[:, None])[:, 0]
        weighted = self.exact.metric.weights * approximated
        directions = self.pilot.projection.last_directions[count:]
        shift = np.linalg.norm((weighted @ self.term.flexible) @ directions)
        # Without a limit, no effect could be found that is smaller than its shift.
        max_shift = np.sqrt(self.pilot.dispersion) * len(margin) ** 0.25
        return _MISSED_FRACTION * weighted / max(shift / max_shift, 1)

    def is_possible_finding(self) -> bool:
        """Whether a test may reject. A clear gain in deviance spares running them."""
        gain = self.controls.likelihood.deviance - self.pilot.likelihood.deviance
        rank = self.pilot.projection.last_directions.shape[1]
        if gain > self.pilot.dispersion * chdtri(max(rank, 1), _FINDING_P**2):
            return True
        return any(p_value <= _FINDING_P for p_value in self.p_values)

    @cached_property
    def p_values(self) -> PValues:
        return self.term.test(self.controls, self.error_model)


class AdjustedTerm(NamedTuple):
    """An adjustment, with the term's near-duplicates and notes on missing values."""

    adjustment: Adjustment
    collinear_with: tuple[str, ...]
    notes: tuple[str, ...]


def adjust_term(problem: TermProblem) -> AdjustedTerm:
    """Select the term's controls, or raise `UntestableError`."""
    adjustment, sources = _fit_covariates(problem)
    rng = np.random.default_rng(problem.seed)
    selector = Selector(adjustment.pilot, adjustment.term)
    has_covariates = any(source.indices for source in sources)
    collinearity = Collinearity()
    if has_covariates:
        sources, collinearity = _select_columns(adjustment, selector, sources, rng)
    collinear_with = problem.get_names(collinearity.indices)
    if collinearity.unexplained <= DETERMINED_FRACTION:
        raise UntestableError("The other features determine this one.", collinear_with)

    notes = []
    if problem.covariates.missing_counts.any():
        pilot = adjustment.refit(selector).pilot
        incomplete = find_incomplete_confounders(
            problem, pilot, selector.effects, sources
        )
        if incomplete.required:
            return _adjust_complete_rows(problem, incomplete.required)
        for name in problem.get_names(incomplete.mostly_missing):
            notes.append(
                f"{name} is mostly missing, which counts as one of its values."
            )

    adjustment = replace(adjustment, exact=selector.project_on_decisive())
    if has_covariates:
        selector.add_fitted_curves(adjustment.clusters)
    if output_count := problem.predictions.shape[1]:
        selector.add_predictions(
            problem.predictions, [0] * output_count, adjustment.clusters
        )
    adjustment = adjustment.refit(selector)
    if has_covariates and adjustment.is_possible_finding():
        adjustment = _add_forests(adjustment, rng)
    if np.isnan(adjustment.p_values.effect):
        note = "The other features, or the model's strata, determine this one."
        raise UntestableError(note, collinear_with)
    return AdjustedTerm(adjustment, collinear_with, tuple(notes))


def _find_clusters(problem: TermProblem, term: BaseTerm, pilot: Regression) -> Clusters:
    structure = problem.structure
    assert pilot.projection.parent is not None
    trend = fit_effects(pilot, term)[:, :1]
    x_residuals = pilot.projection.parent.compute_residuals(trend)[:, 0]
    clusters = structure.find_clusters(pilot.likelihood.residuals, x_residuals)
    if clusters.are_blocks and isinstance(term, NumberTerm):
        # In rows sorted by the feature, its curve's misfit is autocorrelated too.
        knots = term.number.make_wide_knots(_CLOSE_FIT_KNOTS)
        closer = pilot.extend(term.number.evaluate_spline(knots))
        if not structure.find_clusters(
            closer.likelihood.residuals, x_residuals
        ).are_blocks:
            return Clusters.from_groups(structure.groups)
    return clusters


def _fit_covariates(problem: TermProblem) -> tuple[Adjustment, list[ColumnSource]]:
    """Return the adjustment for every line and level, and each column's source."""
    if note := check_outcomes(problem.outcomes):
        raise UntestableError(note)
    term = problem.make_term()
    if term is None:
        raise UntestableError("Too few rows differ in this feature.")
    design, sources = problem.covariates.make_design(problem.excluded)
    problem.check_rank(design.column_count / 2)  # spares a fit that can hardly succeed
    controls = Regression.from_design(problem.outcomes, design)
    adjustment = Adjustment.from_controls(problem, term, controls)
    clusters = adjustment.clusters
    if clusters.is_persistent and _has_within_block_variation(clusters, adjustment):
        # Two random walks drift together by chance, but not within each block too.
        problem = replace(
            problem, structure=replace(problem.structure, blocks=clusters)
        )
        blocks = encode_one_hot(clusters.codes, clusters.count)
        adjustment = Adjustment.from_controls(problem, term, controls.extend(blocks))
        sources += [ColumnSource()] * clusters.count
    return adjustment, sources


def _has_within_block_variation(blocks: Clusters, adjustment: Adjustment) -> bool:
    """Whether the feature's ranks vary within the blocks over twice as much as time."""
    ranks = pd.Series(fit_effects(adjustment.pilot, adjustment.term)[:, 0]).rank()
    deviations = ranks - ranks.groupby(blocks.codes).transform("mean")
    return bool(deviations.var() > 2 * ranks.var() / blocks.count**2)


def _select_columns(
    adjustment: Adjustment,
    selector: Selector,
    sources: list[ColumnSource],
    rng: np.random.Generator,
) -> tuple[list[ColumnSource], Collinearity]:
    """Add curves, products and tree nodes, and return all the columns' sources."""
    problem = adjustment.problem
    # The second tree finds what gives a near-duplicate, as an age gives an age group.
    for tree_targets in (selector.residuals, selector.effects):
        nodes = grow_nodes(problem.covariates, problem.excluded, tree_targets, rng)
        screens = problem.make_screens(partial(screen_nodes, nodes))
        sources = sources + selector.select(
            screens, adjustment.clusters, problem.max_rank
        )
        collinearity = measure_collinearity(
            selector.projection, sources, adjustment.term
        )
        if not DETERMINED_FRACTION < collinearity.unexplained <= COLLINEAR_FRACTION:
            break
    return sources, collinearity


def _add_forests(adjustment: Adjustment, rng: np.random.Generator) -> Adjustment:
    """Add predictions of the outcome and the feature, then of their residuals."""
    problem, clusters = adjustment.problem, adjustment.clusters
    selector = Selector(adjustment.pilot, adjustment.term)
    forest = OutOfBagForest(
        problem.covariates.ranks, problem.excluded, clusters.units, rng
    )
    y = problem.outcomes.compute_null_residuals()
    for targets in (np.column_stack([y, selector.effects[:, 0]]), selector.residuals):
        indices = range(targets.shape[1])
        predictions = forest.predict(targets, _TRIAL_TREE_PAIRS)
        if selector.is_promising(predictions, indices):
            predictions += forest.predict(targets, _FURTHER_TREE_PAIRS)
            selector.add_predictions(predictions, indices, clusters)
    return adjustment.refit(selector)


def _adjust_complete_rows(problem: TermProblem, indices: list[int]) -> AdjustedTerm:
    variables = problem.covariates.variables
    is_missing = np.any(
        [np.isnan(variables[index].values) for index in indices], axis=0
    )
    rows = np.flatnonzero(~is_missing)
    names = problem.get_names(indices)
    try:
        if note := check_outcomes(problem.outcomes, rows):
            raise UntestableError(note)
        adjusted = adjust_term(problem.take(rows))
    except UntestableError as error:
        note = (
            f"Adjusting for {listed(names)} needs the {len(rows):,} rows without "
            f"missing values there; impute those, or pass adjust=. {error}"
        )
        raise UntestableError(note, error.collinear_with) from error
    note = f"Rows with missing {' or '.join(names)} are left out."
    return adjusted._replace(notes=(note, *adjusted.notes))
