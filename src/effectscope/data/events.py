"""Times to an event, from the `y` of any library."""

from typing import Literal

import numpy as np

from effectscope.stats.survival import Events
from effectscope.support.typing import Array, ArrayLike

type Form = Literal["records", "columns", "signed", "bounds"]

_DESCRIPTIONS = {
    "records": "a structured array of events and times, as sksurv.util.Surv makes",
    "columns": "two columns, the times and then the events (1, or 0 if censored)",
    "signed": "the times, negative where they are censored",
    "bounds": "two columns, the lower and upper bounds of each time",
}
_NO_UPPER_BOUND = -1  # CatBoost's mark. XGBoost's is infinity.


def events_of(y: ArrayLike, form: Form) -> Events:
    """`form` is that of the model's library.

    Records, and columns of times and events, are taken for any form but bounds.
    """
    y = np.asarray(y)
    try:
        time, event = _times_and_events(y, form)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"This is a survival model, so y must be {_DESCRIPTIONS[form]}: {error}."
        ) from error
    return Events(time, event)


def in_form(y: ArrayLike, form: Form) -> Array:
    """A `y` that `events_of` takes, as the model's library takes it."""
    y = np.asarray(y)
    if form == "bounds" and y.shape[1:] == (2,):
        return y.astype(float)  # it may hold intervals, which `Events` cannot
    events = events_of(y, form)
    time, event = events.time, events.event
    if form == "records":
        records = np.empty(len(y), [("event", bool), ("time", float)])
        records["event"] = event
        records["time"] = time
        return records
    if form == "signed":
        return np.where(event, time, -time)
    return np.column_stack([time, event])


def last_time(y: ArrayLike, form: Form) -> float:
    """When follow-up ends."""
    if form == "bounds":
        bounds = in_form(y, form)
        return float(bounds[np.isfinite(bounds)].max())
    return float(events_of(y, form).time.max())


def _times_and_events(y: Array, form: Form) -> tuple[Array, Array]:
    if form != "bounds" and len(y.dtype.names or ()) == 2:
        first, second = (y[name] for name in y.dtype.names or ())
        if second.dtype == bool:
            return _checked(first, second)
        return _checked(second, first)
    if y.ndim == 1 and form == "signed":
        signed = y.astype(float)
        return _checked(np.abs(signed), signed > 0)
    if y.shape[1:] != (2,):
        raise ValueError(f"it has the shape {y.shape}")

    first, second = y.astype(float).T
    if form != "bounds":
        return _checked(first, second)
    is_censored = np.isposinf(second) | (second == _NO_UPPER_BOUND)
    if (~is_censored & (first != second)).any():
        raise ValueError(
            "to be compared with predictions, each upper bound must equal the lower, "
            "or be infinite or -1 for a censored time"
        )
    return _checked(first, ~is_censored)


def _checked(time: Array, event: Array) -> tuple[Array, Array]:
    time = time.astype(float)
    if not (np.isfinite(time) & (time >= 0)).all():
        raise ValueError("some times are missing, infinite or negative")
    is_flag = np.isin(event, (0, 1))
    if not is_flag.all():
        raise ValueError(f"an event is {event[~is_flag][0]}, which is neither 0 nor 1")
    return time, event.astype(bool)
