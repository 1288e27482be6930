"""Where a curve, drawn straight between its points, crosses zero."""

from typing import NamedTuple

import numpy as np

from effectscope.support.typing import Array

# Shares of a curve's whole area. An excursion under the first never counts, however
# little the noise, and one over the second always does.
_LEAST_EXCURSION = 0.025
_SURE_EXCURSION = 0.1


class Crossings(NamedTuple):
    """Places in ascending order, and whether the curve rises through each."""

    at: Array
    up: Array


def sign_changes(x: Array, curve: Array) -> Crossings:
    """Every change of sign. One across a stretch of exact zeros lies at its middle.

    Examples
    --------
    >>> sign_changes(np.arange(5.0), np.array([-1.0, 3.0, 0.0, 0.0, -1.0]))
    Crossings(at=array([0.25, 2.5 ]), up=array([ True, False]))
    """
    before, after = _around_sign_changes(curve)
    width = x[after] - x[before]
    interpolated = x[before] + width * curve[before] / (curve[before] - curve[after])

    first_zero = x[before + 1]
    last_zero = x[after - 1]
    middle = first_zero + (last_zero - first_zero) / 2

    adjacent = after - before == 1
    return Crossings(at=np.where(adjacent, interpolated, middle), up=curve[after] > 0)


def lasting(x: Array, curve: Array, mass: Array, noise: float) -> Crossings:
    """The sign changes at which the running area, cumsum(mass * curve), turns for good.

    It must move on both sides by `noise`, kept between 2.5% and 10% of the whole area,
    sum(mass * |curve|). So wiggles about zero count once or not at all, as does a real
    excursion that is small beside the rest.
    """
    whole = float(mass @ np.abs(curve))
    least = np.clip(noise, _LEAST_EXCURSION * whole, _SURE_EXCURSION * whole)

    # The running area can only turn where the curve changes sign.
    running = np.cumsum(mass * curve)
    before, _ = _around_sign_changes(curve)
    path = np.concatenate([[0], running[before], running[-1:]])
    turns = np.array(_turns(path.tolist(), least), dtype=int)

    kept = turns - 1  # the path has one point before the first change
    changes = sign_changes(x, curve)
    return Crossings(changes.at[kept], changes.up[kept])


def sweep(curve: Array, mass: Array) -> float:
    """Twice the range of the running area.

    That is the mean absolute effect, less the wiggles that cancel. For a centred curve
    with one or two crossings the two are equal. A fast wave has a small sweep.
    """
    running = np.cumsum(np.append(0, mass * curve))
    return 2 * float(np.ptp(running))


def matched(found: Crossings, replicate: Crossings) -> Array:
    """For each crossing found, the replicate's own version of it, or NaN.

    Each of the replicate's crossings goes to the nearest one found in its direction,
    which keeps the closest.
    """
    if not len(found.at) or not len(replicate.at):
        return np.full(len(found.at), np.nan)

    # Those found by the replicate's.
    distances = np.abs(found.at[:, None] - replicate.at)
    distances = np.where(found.up[:, None] == replicate.up, distances, np.inf)
    distances[distances > distances.min(axis=0)] = np.inf

    closest = replicate.at[distances.argmin(axis=1)]
    has_match = np.isfinite(distances.min(axis=1))
    return np.where(has_match, closest, np.nan)


def stretches(x: Array, curve: Array) -> Array:
    """The start and end of each stretch of the curve above zero: stretches by 2."""
    above = curve > 0
    before = np.flatnonzero(np.diff(above))
    share = np.nan_to_num(curve[before] / (curve[before] - curve[before + 1]))
    zeros = x[before] + np.diff(x)[before] * share

    # A curve that starts or ends above zero has a limit there too.
    start = x[:1][above[:1]]
    end = x[-1:][above[-1:]]
    return np.concatenate([start, zeros, end]).reshape(-1, 2)


def _around_sign_changes(curve: Array) -> tuple[Array, Array]:
    """The last point of one sign and the first of the other, for each change."""
    signed = np.flatnonzero(curve)
    changes = np.flatnonzero(np.diff(curve[signed] > 0))
    return signed[changes], signed[changes + 1]


def _turns(path: list[float], least: float) -> list[int]:
    """The peaks and troughs that the path reaches, and then leaves, by over `least`."""
    turns = []
    lowest = 0
    highest = 0
    heading = None
    for place, value in enumerate(path):
        if value < path[lowest]:
            lowest = place
        if value > path[highest]:
            highest = place

        if heading != "up" and value - path[lowest] > least:
            turns.append(lowest)
            heading = "up"
            highest = place
        elif heading != "down" and path[highest] - value > least:
            turns.append(highest)
            heading = "down"
            lowest = place
    return turns[1:]  # the first is only where the path set out from
