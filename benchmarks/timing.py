"""Timing one job against its peers."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter, sleep
from typing import Any

import numpy as np

_ENOUGH = 1.0  # seconds of repeats
_LONG = 12  # seconds, beside which compiling is little


@dataclass(frozen=True)
class Peer:
    """`run` does `share` of the job, and `error` gives its answer's distance from ours,
    relative to their size.
    """

    name: str
    run: Callable[[], Any]
    error: Callable[[Any, Any], float] | None = None
    share: float = 1
    then: Peer | None = None  # a second stage, with a share of its own


def timed(run: Callable[[], Any], enough: float = _ENOUGH) -> tuple[float, Any]:
    """The median of up to nine runs.

    A quick job's first run, which compiles or imports, is not counted.
    """
    times: list[float] = []
    while len(times) < 10 and (sum(times[1:]) < enough or len(times) < 2):
        sleep(0.05)  # lets the last job's OpenMP threads stop spinning
        start = perf_counter()
        with warnings.catch_warnings(action="ignore"):
            answer = run()
        times.append(perf_counter() - start)
        if times[0] > _LONG:
            return times[0], answer
    return float(np.median(times[1:])), answer


def distance(ours: Any, theirs: Any) -> float:
    ours, theirs = np.asarray(ours, dtype=float), np.asarray(theirs, dtype=float)
    return float(np.abs(ours - theirs.reshape(ours.shape)).max() / np.abs(ours).max())


def race(
    job: str,
    workload: str,
    ours: Callable[[], Any],
    peers: Callable[[Any], list[Peer]],
    enough: float = _ENOUGH,
) -> dict[str, Any]:
    """One row of the table.

    A peer whose answer differs from ours is shown, but is not the one to beat.
    """
    seconds, answer = timed(ours, enough)
    correct, shown = {}, []
    for peer in peers(answer):
        took, theirs = timed(peer.run, enough)
        took = took / peer.share + (
            timed(peer.then.run)[0] / peer.then.share if peer.then else 0
        )
        error = peer.error(answer, theirs) if peer.error else 0
        shown.append(f"{peer.name} {took:.3g}{'*' * (peer.share < 1)}")
        if error > 1e-4:
            shown[-1] += f" (differs by {error:.1g})"
        else:
            correct[peer.name] = took
    speed_up = min(correct.values(), default=np.nan) / seconds
    row = {
        "job": job,
        "workload": workload,
        "seconds": seconds,
        "peers": ", ".join(shown),
        "speed-up": speed_up,
    }
    print(
        f"| {job} | {workload} | {seconds:.3g} | {row['peers']} | {speed_up:.3g}x |",
        flush=True,
    )
    return row
