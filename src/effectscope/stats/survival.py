"""Statistics of times to an event, some of which are censored."""

from typing import NamedTuple, Self

import numpy as np

from effectscope.support.typing import Array

# Of a risk's size: the same sum taken in another order is still a tie.
_ROUNDING = 1e-10


class Events(NamedTuple):
    """Each row's time, and whether that ended in the event or in censoring.

    A row is at risk after its `entry`, if any, and up to its `time`. Rows of different
    `strata` have different baseline hazards.
    """

    time: Array
    event: Array
    entry: Array | None = None
    strata: Array | None = None

    def separate_strata(self) -> Self:
        """Move each stratum to its own interval of time, so no risk set mixes strata.

        Times become ranks, which is all that the C-index and Cox's likelihood use.
        """
        if self.strata is None:
            return self
        times, ranks = np.unique(self.time, return_inverse=True)
        entry = np.full(len(ranks), -1)
        if self.entry is not None:
            entry = times.searchsorted(self.entry, side="right") - 1
        starts = self.strata * len(times)
        return type(self)(ranks + starts, self.event, entry + starts)

    def expand_entries(self, values: Array) -> tuple[Self, Array]:
        """Return events without entry times, and `values` with the same risk-set sums.

        Each row gains a negative copy that is censored at its entry.
        """
        if self.entry is None:
            return self, values
        time = np.concatenate([self.time, self.entry])
        event = np.concatenate([self.event, np.zeros_like(self.event)])
        return type(self)(time, event), np.concatenate([values, -values])


class RiskSets(NamedTuple):
    """At each time with an event: the events' weight, and the weight still at risk."""

    times: Array
    events: Array
    at_risk: Array

    def summed(self, terms: Array, times: Array) -> Array:
        """The sum of one term for each event time, up to and at each of `times`."""
        passed = np.searchsorted(self.times, times, side="right")
        return np.append(0, np.cumsum(terms))[passed]


class Incidence(NamedTuple):
    """The probability of the event by some times, and Greenwood's variance.

    The variance is of the log of the probability of no event.
    """

    risk: Array
    variance: Array


def risk_sets(events: Events, weights: Array, hazards: Array | float = 1.0) -> RiskSets:
    """While a row is at risk, it counts for its weight times its relative hazard."""
    expanded, risks = events.expand_entries(weights * hazards)
    times, places = np.unique(expanded.time, return_inverse=True)
    happened = np.bincount(places[: len(weights)], weights * events.event, len(times))
    leaving = np.bincount(places, risks, len(times))
    at_risk = np.cumsum(leaving[::-1])[::-1]
    kept = happened > 0
    return RiskSets(times[kept], happened[kept], at_risk[kept])


def breslow(events: Events, hazards: Array, weights: Array, times: Array) -> Array:
    """The cumulative hazard by each time, of a row whose relative hazard is 1."""
    sets = risk_sets(events, weights, hazards)
    return sets.summed(sets.events / sets.at_risk, times)


def kaplan_meier(events: Events, weights: Array, times: Array) -> Incidence:
    """NaN at a time that no row was followed to, unless none was left without event."""
    sets = risk_sets(events, weights)
    shares = np.minimum(sets.events / sets.at_risk, 1)
    with np.errstate(divide="ignore"):
        log_survival = sets.summed(np.log1p(-shares), times)
        variance = sets.summed(shares / (sets.at_risk * (1 - shares)), times)
    risk = -np.expm1(log_survival)
    last = events.time[weights > 0].max(initial=-np.inf)
    is_known = (times <= last) | (risk == 1)
    return Incidence(np.where(is_known, risk, np.nan), variance)


def concordance(events: Events, risks: Array, weights: Array | None = None) -> float:
    """Harrell's C-index, in O(n log n).

    A pair can be compared if one row had the event while the other was still without
    it. This is the share of those pairs in which the first has the higher risk, with a
    tie as half. A pair weighs the product of its rows' weights.
    """
    if weights is None:
        weights = np.ones(len(risks))
    sets = risk_sets(events, weights)
    pairs = sets.events @ (sets.at_risk - sets.events)
    if pairs <= 0:
        raise ValueError(
            "The C-index needs a row that had the event while another was still "
            "followed, but y has none."
        )
    ranks = _ranks(risks)
    if events.entry is not None:
        ranks = np.tile(ranks, 2)
    events, weights = events.expand_entries(weights)
    concordant = _concordant(events, ranks, weights)
    discordant = _concordant(events, ranks.max() - ranks, weights)
    return float(0.5 + (concordant - discordant) / (2 * pairs))


def _ranks(risks: Array) -> Array:
    """From 0, without gaps, and the same for risks that differ only by rounding."""
    order = np.argsort(risks)
    rising = risks[order]
    sizes = np.abs(rising)
    is_higher = np.diff(rising) > _ROUNDING * np.maximum(sizes[1:], np.median(sizes))
    ranks = np.empty(len(risks), np.int64)
    ranks[order] = np.append(0, np.cumsum(is_higher))
    return ranks


def _concordant(events: Events, ranks: Array, weights: Array) -> float:
    """The weight of the comparable pairs in which the event has the higher rank."""
    # Each event comes after all who outlasted it. Events at one time come in falling
    # rank, so that they count nothing against each other.
    order = np.lexsort((-ranks, events.event, -events.time))
    ranks = ranks[order]
    weights = weights[order]
    event = events.event[order]

    # A pair is counted at the highest bit in which its ranks differ. Sorting stably by
    # each bit in turn keeps the rows that agree so far in one run, and in their order.
    total = 0.0
    for bit in reversed(range(int(ranks.max()).bit_length())):
        is_high = (ranks >> bit) & 1 == 1
        starts_run = np.diff(ranks >> (bit + 1), prepend=-1) != 0
        low = weights * ~is_high
        low_before = np.cumsum(low) - low
        run_starts = np.maximum.accumulate(np.arange(len(low)) * starts_run)
        low_before_run = low_before[run_starts]
        total += np.sum(weights * (event & is_high) * (low_before - low_before_run))

        order = np.argsort(is_high, kind="stable")
        ranks = ranks[order]
        weights = weights[order]
        event = event[order]
    return total
