"""Links: the ways from a model's margin to its response."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from scipy.special import softmax

from effectscope.support.typing import Array

# Margins at which to tell links apart: uneven, and positive, as some links need.
_TRIAL_MARGINS = np.array([[0.2], [0.5], [1.7]])


@dataclass(frozen=True)
class Link:
    """What a model's margin measures, and how it becomes the response.

    Attributes:
        unit: What to call the margin, for people. Code asks for `kind`.
        inverse: Turns margins into responses. Outputs are the last axis.
        joint: Whether one output's response depends on the others' margins.
        straight: Whether it only shifts and stretches, as a scaler does.
        kind: Whether the margin is the log-odds of the response, its log, the log of a
            hazard or of a time to an event, or none of those.
        given: Whether the user gave it, so that it holds by definition.
    """

    unit: str
    inverse: Callable[[Array], Array]
    joint: bool = False
    straight: bool = False
    kind: Literal["logit", "log", "log hazard", "log time", "other"] = "other"
    given: bool = False


def _sigmoid(slope: float, margin: Array) -> Array:
    """Several times as fast as scipy's `expit`, as numpy's `exp` is vectorised."""
    odds = np.asarray(-slope * margin)  # against; one array serves for every step
    with np.errstate(over="ignore"):
        np.exp(odds, out=odds)
    odds += 1
    return np.reciprocal(odds, out=odds)


LOGIT = Link("log-odds", partial(_sigmoid, 1.0), kind="logit")
LOG = Link("log prediction", np.exp, kind="log")
LOG_HAZARD = Link("log hazard ratio", np.exp, kind="log hazard")
LOG_TIME = Link("log time", np.exp, kind="log time")
SOFTMAX = Link("margin", partial(softmax, axis=-1), joint=True)


def logistic(slope: float) -> Link:
    """The link of a model whose log-odds are its margin times `slope`."""
    if slope == 1:
        return LOGIT
    return Link("margin", partial(_sigmoid, slope))


def link_from(inverse: Callable[[Array], Array]) -> Link | None:
    """The link with this inverse, named for what it does. `None` for the identity."""
    responses = inverse(_TRIAL_MARGINS)
    if np.allclose(responses, _TRIAL_MARGINS):
        return None
    for known in (LOGIT, LOG):
        if np.allclose(responses, known.inverse(_TRIAL_MARGINS)):
            return known
    return Link("margin", inverse)
