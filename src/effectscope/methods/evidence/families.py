"""Outcomes with their likelihoods: least squares, quantile, logistic, Poisson, Cox."""

from abc import ABC, abstractmethod
from copy import copy
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, xlogy

from effectscope.methods.evidence.projection import (
    BlockDesign,
    Centering,
    InnerProduct,
    Matrix,
    Projection,
    Rows,
    encode_one_hot,
    scale_rows,
    to_dense,
)
from effectscope.stats.asymmetric import find_minimizer
from effectscope.stats.survival import Events
from effectscope.support.typing import Array

_MAX_MARGIN = 200  # keeps the exponential finite during a line search
_DISPERSION_RTOL = 1e-12  # below this, residuals are rounding errors
_MIN_BINOMIAL_VARIANCE = 1e-7  # so that no separated row drops out of the rank
_ROWS_PER_EVENT = 3  # an event is about as informative as so many numeric outcomes


class Likelihood(NamedTuple):
    """The log likelihood and its derivatives with respect to the rows' margins.

    Attributes
    ----------
    deviance : float
        Minus twice the log likelihood, up to a constant.
    residuals : ndarray
        The first derivatives: weight times observed less expected.
    metric : InnerProduct
        Minus the second derivatives.
    """

    deviance: float
    residuals: Array
    metric: InnerProduct


class Family(ABC):
    """The rows' outcomes, and how they depend on a margin.

    Parameters
    ----------
    y : ndarray
    weights : ndarray, optional
        Positive, on any scale.
    offset : ndarray, optional
        Added to each row's margin.
    """

    name: str  # of the regression, for a methods section
    has_events = True  # then rows without events can send a margin to infinity

    def __init__(
        self, y: Array, weights: Array | None = None, offset: Array | None = None
    ) -> None:
        self.y = np.asarray(y, dtype=float)
        self.weights = np.ones(len(y)) if weights is None else weights / weights.mean()
        self.offset = np.zeros(len(y)) if offset is None else offset

    def take(self, rows: Array) -> Self:
        subset = copy(self)
        Family.__init__(subset, self.y[rows], self.weights[rows], self.offset[rows])
        return subset

    def count_events(self, rows: Rows = slice(None)) -> int:
        """Return the number of rows with an event."""
        return int(np.count_nonzero(self.y[rows]))

    def count_informative_rows(self, rows: Rows = slice(None)) -> int:
        """Return the number of rows with an event, or with the rarer outcome."""
        return self.count_events(rows)

    @property
    def effective_size(self) -> int:
        """About how many rows of a numeric outcome would be as informative."""
        return min(len(self.y), _ROWS_PER_EVENT * self.count_informative_rows())

    @property
    def min_dispersion(self) -> float:
        return _DISPERSION_RTOL

    @property
    def is_binary(self) -> bool:
        return False

    def prepare(self, design: BlockDesign) -> Self:
        """Return the family, set up for regressions that include `design`."""
        return self

    @abstractmethod
    def estimate_intercept(self) -> float:
        """Return about the best constant margin."""

    @abstractmethod
    def evaluate(self, margin: Array) -> Likelihood:
        """Return the likelihood at `margin`, which excludes the offset."""

    def compute_null_residuals(self) -> Array:
        """Return observed less expected outcomes, given only the offset."""
        margin = np.full(len(self.y), self.estimate_intercept())
        return self.evaluate(margin).residuals / self.weights

    def get_event_size(self, dispersion: float) -> float:
        """Return how much one event adds to `y`."""
        return 1.0

    def augment(self, leverages: Array) -> Self:
        """Return the family with half an event more per coefficient (Firth 1993)."""
        augmented = copy(self)
        augmented.y = self.y + leverages / self.weights / 2
        return augmented


class LeastSquares(Family):
    name = "least squares"
    has_events = False

    def count_informative_rows(self, rows: Rows = slice(None)) -> int:
        return int(np.count_nonzero(self.y[rows] != np.median(self.y[rows])))

    @property
    def min_dispersion(self) -> float:
        return _DISPERSION_RTOL * float(self.y.var())

    def estimate_intercept(self) -> float:
        return float(np.average(self.y - self.offset, weights=self.weights))

    def evaluate(self, margin: Array) -> Likelihood:
        errors = self.y - self.offset - margin
        residuals = self.weights * errors
        return Likelihood(residuals @ errors, residuals, InnerProduct(self.weights))


class Expectile(LeastSquares):
    """An expectile, by asymmetric least squares (Newey and Powell 1987)."""

    name = "expectile regression"

    def __init__(
        self,
        level: float,
        y: Array,
        weights: Array | None = None,
        offset: Array | None = None,
    ) -> None:
        super().__init__(y, weights, offset)
        self.level = level

    def compute_null_residuals(self) -> Array:
        return self.y - self.offset

    @property
    def effective_size(self) -> int:
        tail_count = len(self.y) * min(self.level, 1 - self.level)
        return min(super().effective_size, round(_ROWS_PER_EVENT * tail_count))

    def evaluate(self, margin: Array) -> Likelihood:
        errors = self.y - self.offset - margin
        curvatures = self.weights * np.where(errors > 0, self.level, 1 - self.level)
        residuals = curvatures * errors
        return Likelihood(residuals @ errors, residuals, InnerProduct(curvatures))


class Quantile(Expectile):
    """A quantile, by the pinball loss smoothed with a logistic kernel.

    Smoothing gives the loss the second derivative that Newton's method and the
    sandwich need (Fernandes, Guerre and Horta 2021).
    """

    name = "quantile regression"
    _bandwidth = 1.0

    def prepare(self, design: BlockDesign) -> Self:
        """Set the bandwidth from the residuals of least squares."""
        projection = Projection.from_design(design, InnerProduct(self.weights))
        residuals = projection.compute_residuals((self.y - self.offset)[:, None])
        deviation = np.mean(np.abs(residuals - np.median(residuals)))
        prepared = copy(self)
        # For normal noise, the kernel's standard deviation is about n^(-1/4) of its.
        bandwidth = 0.7 * deviation * len(residuals) ** -0.25
        prepared._bandwidth = max(bandwidth, np.sqrt(self.min_dispersion))
        return prepared

    def estimate_intercept(self) -> float:
        errors = self.y - self.offset
        return find_minimizer(errors, self.weights, self.level, "quantile")

    def evaluate(self, margin: Array) -> Likelihood:
        """The loss is scaled by the bandwidth, so that it has the unit of y squared."""
        scaled = (self.y - self.offset - margin) / self._bandwidth
        is_below = expit(-scaled)
        losses = self.level * scaled + np.logaddexp(0, -scaled)
        # The floor bounds Newton's step for a column whose rows are all far off.
        densities = np.maximum(is_below * (1 - is_below), 1e-4)
        return Likelihood(
            2 * self._bandwidth**2 * self.weights @ losses,
            self._bandwidth * self.weights * (self.level - is_below),
            InnerProduct(self.weights * densities),
        )


class Logistic(Family):
    name = "logistic regression"

    def count_informative_rows(self, rows: Rows = slice(None)) -> int:
        return min(self.count_events(rows), int(np.count_nonzero(1 - self.y[rows])))

    @property
    def min_dispersion(self) -> float:
        """Separated classes leave hardly any residuals, yet are no less random."""
        return 1.0 if self.is_binary else super().min_dispersion

    @property
    def is_binary(self) -> bool:
        return not (self.y * (1 - self.y)).any()

    def get_event_size(self, dispersion: float) -> float:
        """Proportions, which vary less than classes, are means of several trials."""
        return 1.0 if self.is_binary else min(dispersion, 1.0)

    def augment(self, leverages: Array) -> Self:
        """Add half an event and half a non-event per coefficient."""
        augmented = copy(self)
        augmented.weights = self.weights + leverages
        augmented.y = (self.weights * self.y + leverages / 2) / augmented.weights
        return augmented

    def estimate_intercept(self) -> float:
        return float(logit(np.average(self.y, 0, self.weights)) - self.offset.mean())

    def evaluate(self, margin: Array) -> Likelihood:
        margin = margin + self.offset
        expected = expit(margin)
        variances = np.maximum(expected * (1 - expected), _MIN_BINOMIAL_VARIANCE)
        losses = np.logaddexp(0, margin) - self.y * margin
        return Likelihood(
            2 * self.weights @ losses,
            self.weights * (self.y - expected),
            InnerProduct(self.weights * variances),
        )


class Poisson(Family):
    """Counts, or any amounts with a log link. The dispersion is always estimated."""

    name = "quasi-Poisson regression"

    @property
    def min_dispersion(self) -> float:
        return _DISPERSION_RTOL * float(self.y.mean())

    def get_event_size(self, dispersion: float) -> float:
        return min(float(self.y[self.y > 0].min()), dispersion)

    def estimate_intercept(self) -> float:
        exposure = self.weights @ np.exp(self.offset)
        return float(np.log(self.weights @ self.y / exposure))

    def evaluate(self, margin: Array) -> Likelihood:
        margin = np.minimum(margin + self.offset, _MAX_MARGIN)
        expected = np.exp(margin)
        losses = xlogy(self.y, self.y) - self.y * margin + expected - self.y
        return Likelihood(
            2 * self.weights @ losses,
            self.weights * (self.y - expected),
            InnerProduct(self.weights * expected),
        )


class _RiskSets:
    """Which rows are at risk at each distinct time."""

    def __init__(self, events: Events) -> None:
        events = events.separate_strata()
        times, self.exit_indices = np.unique(events.time, return_inverse=True)
        self._entry_indices = np.zeros_like(self.exit_indices)
        if events.entry is not None:
            self._entry_indices = times.searchsorted(events.entry, side="right")
        exits = encode_one_hot(self.exit_indices, len(times))
        changes = exits - encode_one_hot(self._entry_indices - 1, len(times))
        self._changes = sparse.csr_array(changes.T)

    def sum_at_risk(self, values: Matrix) -> Array:
        """Return, for each time, the sum of `values` over the rows at risk."""
        return np.cumsum(to_dense(self._changes @ values)[::-1], axis=0)[::-1]

    def sum_over_follow_up(self, running_sums: Array, rows: Rows) -> Array:
        """Return each row's sum over its times at risk, from sums that start at 0."""
        exits = running_sums[self.exit_indices[rows] + 1]
        return exits - running_sums[self._entry_indices[rows]]


class _CoxInnerProduct(InnerProduct):
    """The information of the partial likelihood: covariances within risk sets."""

    def __init__(self, risk_sets: _RiskSets, risks: Array, events: Array) -> None:
        self._risk_sets = risk_sets
        self._risks = risks
        self._events = events
        # Subtracting late entrants can cancel the digits of a small risk set.
        exiting = np.bincount(risk_sets.exit_indices, risks)
        self.total_risks = np.maximum(risk_sets.sum_at_risk(risks), exiting)
        self._hazards = events / self.total_risks
        running = np.cumulative_sum(self._hazards, include_initial=True)
        super().__init__(risks * risk_sets.sum_over_follow_up(running, slice(None)))

    def compute_products(self, design: BlockDesign) -> tuple[Array, Array]:
        products, sums_of_squares = super().compute_products(design)
        means = [self._average_at_risk(columns) for columns in design.blocks]
        weighted = means[-1] * self._events[:, None]
        between = np.vstack([columns.T @ weighted for columns in means])
        return products - between, sums_of_squares

    def make_centering(self, design: BlockDesign, directions: Array) -> Centering:
        """Compare each row with those at risk, as Lin and Wei's (1989) scores do."""
        means = (
            BlockDesign(tuple(map(self._average_at_risk, design.blocks))) @ directions
        )
        weighted = means * self._hazards[:, None]
        running = np.cumulative_sum(weighted, axis=0, include_initial=True)

        def center(rows: Rows, columns: Array) -> tuple[Array, Array]:
            exit_means = means[self._risk_sets.exit_indices[rows]]
            passed = self._risk_sets.sum_over_follow_up(running, rows)
            remainder = self._risks[rows, None] * passed
            remainder -= self.weights[rows, None] * exit_means
            return columns - exit_means, remainder

        return center

    def _average_at_risk(self, block: Matrix) -> Array:
        sums = self._risk_sets.sum_at_risk(scale_rows(block, self._risks))
        return sums / self.total_risks[:, None]


class Cox(Family):
    """Times to an event, by partial likelihood with Breslow's rule for ties.

    `y` says whether each row's time ended in the event.
    """

    name = "Cox regression"

    def __init__(
        self, events: Events, weights: Array | None = None, offset: Array | None = None
    ) -> None:
        super().__init__(events.event, weights, offset)
        self.events = events
        self._risk_sets = _RiskSets(events)

    def take(self, rows: Array) -> Self:
        fields = (None if field is None else field[rows] for field in self.events)
        events = Events._make(fields)
        return type(self)(events, self.weights[rows], self.offset[rows])

    def estimate_intercept(self) -> float:
        return 0.0

    def evaluate(self, margin: Array) -> Likelihood:
        margin = margin + self.offset
        log_risks = np.maximum(margin - margin.max(), -_MAX_MARGIN)
        observed = self.weights * self.y
        events = np.bincount(self._risk_sets.exit_indices, observed)
        metric = _CoxInnerProduct(
            self._risk_sets, self.weights * np.exp(log_risks), events
        )
        deviance = 2 * (events @ np.log(metric.total_risks) - observed @ log_risks)
        return Likelihood(deviance, observed - metric.weights, metric)
