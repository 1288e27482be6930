"""Putting a survival model at some times: the probability of the event by each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from effectscope.data import Table
from effectscope.data.events import last_time
from effectscope.models.averaging import mean_of
from effectscope.models.hazards import LEAST_HAZARD, proportional
from effectscope.models.libraries.sklearn.wrappers import after_steps
from effectscope.models.model import Model, Score
from effectscope.models.outputs import matrix_of, unit_kind_of
from effectscope.stats.survival import breslow
from effectscope.support.typing import Array, ArrayLike

_PROBABILITY = Score("probability", "probability")
# So few that a call costs only its overhead.
_TRIED_ROWS = 32
# Below this a risk is what stands for none, whatever the row's relative hazard.
_NO_RISK = LEAST_HAZARD**0.5


def times_of(given: ArrayLike) -> tuple[float, ...]:
    """The user's times in rising order. Whole ones are integers, as labels show."""
    rule = "times must be one or more positive numbers, in the unit of y"
    times = np.atleast_1d(given)
    if times.dtype.kind not in "iuf" or times.ndim != 1 or len(times) == 0:
        raise TypeError(f"{rule}, not {given!r}.")
    if not (np.isfinite(times) & (times > 0)).all():
        raise ValueError(f"{rule}, not {given!r}.")
    distinct = np.unique(times.astype(float)).tolist()
    return tuple(int(time) if time.is_integer() else time for time in distinct)


def checked_at_times(model: Model, times: Sequence[float], rows: Table) -> Model:
    """As `at_times`, for times that the model and its rows can speak of."""
    kind = type(model.last.estimator).__name__
    survival = model.survival
    if survival is None:
        raise ValueError(f"times is for survival models, and this {kind} is not one.")
    if rows.offset is not None:
        raise ValueError("times cannot be combined with an offset. Leave one out.")

    follow_up = survival.follow_up
    if follow_up is None and rows.y is not None:
        follow_up = last_time(rows.y, survival.form)
    if follow_up is not None and times[-1] > follow_up:
        raise ValueError(
            f"The time {times[-1]} is beyond follow-up, which ends at {follow_up:g}. "
            "Choose earlier times, in the unit of y."
        )
    timed = at_times(model, times, rows)
    if timed.link is not None and timed.link.kind == "log hazard":
        few = rows.bare().take(np.arange(min(len(rows), _TRIED_ROWS)))
        first_risks = matrix_of(timed.answer(few.native()), len(few))[:, 0]
        if first_risks.max() < _NO_RISK:
            raise ValueError(
                f"The time {times[0]} is before the first event, so no row has any "
                "risk by then. Choose later times, in the unit of y."
            )
    return timed


def at_times(model: Model, times: Sequence[float], rows: Table) -> Model:
    """The model of the probability of the event by each time.

    Where the library has no baseline hazard, Breslow's is estimated from `rows`.
    """
    survival = model.survival
    if survival is None:
        raise TypeError("With times, `fit` must return a survival model.")
    timed = replace(survival, score=_PROBABILITY, times=tuple(times))
    if model.members:
        members = [at_times(member, times, rows) for member in model.members]
        return mean_of(replace(model, survival=timed, identity=False), members, None)

    points = np.array(times, dtype=float)
    if survival.at_times is None:
        last = proportional(model.last, _baseline(model, points, rows))
    else:
        last = survival.at_times(model.last, points)
    last = replace(last, survival=timed, identity=False)
    if model.final is None:
        return last
    whole = after_steps(model.steps, last)
    return replace(whole, estimator=model.estimator, expected=model.expected)


def baseline_notes(model: Model, rows: Table, name: str) -> tuple[str, ...]:
    """What results say of a baseline that is ours. `name` is what the rows came as."""
    survivals = [member.survival for member in model.members or (model,)]
    if not any(own and own.times and own.at_times is None for own in survivals):
        return ()
    return (
        "The model has no baseline hazard, so Breslow's was estimated from "
        f"{len(rows):,} rows of {name}.",
    )


def _baseline(model: Model, times: Array, rows: Table) -> Array:
    assert model.survival is not None
    kind = type(model.last.estimator).__name__
    if unit_kind_of(model, "link") != "log hazard":
        raise ValueError(
            f"This {kind} gives no probability of the event by a time. Leave out "
            f"`times` to explain its {model.survival.score.unit}."
        )
    if rows.y is None:
        raise ValueError(
            f"This {kind} has no baseline hazard, so `times` needs outcomes from which "
            "to estimate one. Pass train=(X_train, y_train), or y."
        )
    events = model.survival.read_events(rows)
    margins = matrix_of(model.answer(rows.native(), linked=True), len(rows))[:, 0]
    return breslow(events, np.exp(margins), rows.resamples[:, 0], times)
