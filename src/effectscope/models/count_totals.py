"""Detecting a missing or superfluous exposure from the total of the observed counts.

A gap between predicted and observed totals is an error only where an exposure explains
it. Any other miscalibration is a result.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from effectscope.data import Table
from effectscope.models.adapting import adapt
from effectscope.models.estimands import COUNT
from effectscope.models.fingerprint import answers_of
from effectscope.models.libraries import library_for
from effectscope.models.model import Model
from effectscope.models.refusal import Unreadable
from effectscope.stats.deviance import poisson_deviance
from effectscope.support.streams import stream
from effectscope.support.typing import Array

_EVENT_ROW_COUNT = 1000  # rows with an event: enough to know a total to a few percent
# A sound model's total is within the larger of these. Twice that is a clear gap.
_LOG_RATIO_TOLERANCE = 0.05
_STANDARD_ERRORS = 2
_LARGE_LOG_RATIO = np.log(1.5)


@dataclass(frozen=True)
class _Counts:
    """The observed counts, and their case weights."""

    values: Array
    weights: Array

    def compute_ratio(self, expected: Array) -> float:
        """Return the observed total over the expected total."""
        return float(self.weights @ self.values / (self.weights @ expected))

    def measure_gap(self, expected: Array) -> float:
        """Return the gap between the totals, in multiples of the tolerance."""
        ratio = self.compute_ratio(expected)
        residuals = self.weights * (self.values - ratio * expected)
        error = np.linalg.norm(residuals) / (self.weights @ self.values)
        tolerance = max(_LOG_RATIO_TOLERANCE, _STANDARD_ERRORS * float(error))
        return float(abs(np.log(ratio)) / tolerance)

    def compute_deviance(self, expected: Array) -> float:
        """Return the deviance once `expected` is scaled to the observed total."""
        scaled = expected * self.compute_ratio(expected)
        return float(self.weights @ poisson_deviance(self.values, scaled))


def check_count_total(model: Model, table: Table) -> None:
    """Raise `ValueError` if adding or removing an exposure gives the total of `y`."""
    has_log_link = model.link is not None and model.link.kind == "log"
    is_count = model.estimand == COUNT or table.exposure is not None
    # A model that records its exposure asks for it wherever it meets `y`.
    if not has_log_link or not is_count or model.had_offset or table.y is None:
        return
    if table.y.ndim != 1 or table.y.dtype.kind not in "iuf":
        return
    event_row_count = int(np.count_nonzero(table.y)) or 1
    row_count = _EVENT_ROW_COUNT * len(table) // event_row_count
    rows = table.sample(row_count, stream(0, "count total"))
    weights = np.ones(len(rows)) if rows.case_weights is None else rows.case_weights
    counts = _Counts(np.asarray(rows.y, dtype=float), weights)
    if not counts.values.min() >= 0 or not weights @ counts.values > 0:
        return

    rates = _predict_rates(model, rows)
    expected = rates if rows.exposure is None else rates * rows.exposure
    if counts.measure_gap(expected) <= 2:
        return
    if rows.exposure is None:
        cause = _find_missing_exposure(model, rows, counts, rates)
    else:
        cause = _find_superfluous_exposure(model, rows, counts, rates)
    if cause is not None:
        raise ValueError(
            f"The total of y is {counts.compute_ratio(expected):.3g} times the model's "
            f"prediction. {cause}"
        )


def _predict_rates(model: Model, rows: Table) -> Array:
    rates = answers_of(model, replace(rows.bare(), offset=None))[:, 0]
    return rates if rows.offset is None else rates * np.exp(rows.offset)


def _find_missing_exposure(
    model: Model, rows: Table, counts: _Counts, rates: Array
) -> str | None:
    for name, exposure in _list_possible_exposures(rows):
        expected = rates * exposure
        # Among many columns one may have the right mean by chance, so it must fit too.
        is_better = counts.compute_deviance(expected) < counts.compute_deviance(rates)
        if is_better and counts.measure_gap(expected) <= 1:
            return (
                f"The totals agree with {name} as the exposure. "
                "Pass it as Explainer(..., exposure=...)."
            )
    estimator = model.last.estimator
    detect_offset = library_for(estimator).detect_offset
    with suppress(Unreadable):
        if not rows.shifted and detect_offset is not None and detect_offset(estimator):
            return (
                "Its first tree shows that it was fitted with a base_margin. Pass "
                "Explainer(..., exposure=...) or Explainer(..., offset=...)."
            )
    return None


def _list_possible_exposures(rows: Table) -> Iterator[tuple[str, Array]]:
    """Yield the weights, and each column of positive numbers that is no feature."""
    if rows.weights is not None:
        yield "`weights`", rows.weights
    for name in rows.other_names:
        column = rows.other(name)
        if column.dtype.kind in "iuf":
            values = column.to_numpy(dtype=float, na_value=np.nan)
            if (np.isfinite(values) & (values > 0)).all():
                yield f"the column {name!r}", values


def _find_superfluous_exposure(
    model: Model, rows: Table, counts: _Counts, rates: Array
) -> str | None:
    assert rows.exposure is not None
    expected = rates * rows.exposure
    # Where y does grow with the exposure, a small gap may match its mean by chance.
    is_rate = counts.compute_deviance(rates) < counts.compute_deviance(expected)
    is_large = abs(np.log(counts.compute_ratio(expected))) > _LARGE_LOG_RATIO
    if counts.measure_gap(rates) <= 1 and (is_rate or is_large):
        return (
            "The totals agree without `exposure`, so y is a rate or the model was "
            "fitted without one. Leave it out, or for rates pass it as `weights`."
        )
    if library_for(model.last.estimator).detect_offset is None:
        return None
    # With an exposure, XGBoost's own intercept is left out.
    native_rates = _predict_rates(adapt(model.estimator), rows)
    gaps = map(counts.measure_gap, (native_rates, native_rates * rows.exposure))
    if min(gaps) <= 1:
        return (
            "The totals agree if it was fitted without base_margin=log(exposure). "
            "Leave out `exposure`. For a model of rates, pass the rates as y and the "
            "exposure as `weights`."
        )
    return None
