"""A link that the user gives to a model that has none of its own."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from scipy.special import logit

from effectscope.models.links import LOG, LOGIT
from effectscope.models.model import Layout, Model, Predict
from effectscope.models.outputs import matrix_of
from effectscope.models.parts import Mapped, Member, Part
from effectscope.support.typing import Array, Scale, UserTable

type LinkName = Literal["logit", "log"]

_LINKS = {"logit": replace(LOGIT, given=True), "log": replace(LOG, given=True)}
_RANGES = {"logit": "above 0 and below 1", "log": "above 0"}


def with_link(model: Model, name: LinkName | None) -> Model:
    """The model, with a margin that is this function of its response."""
    if name is None:
        return model
    if not isinstance(name, str) or name not in _LINKS:
        raise ValueError(f"link must be 'logit' or 'log', not {name!r}.")
    if model.link is not None and model.link.kind == name:
        return model
    kind = type(model.last.estimator).__name__
    if model.classes is not None and name == "log":
        raise ValueError(
            f"This {kind} is a classifier, so the link for it is 'logit'. For log "
            "probabilities, pass a function that returns them."
        )
    if model.response is None:
        raise ValueError(f"This {kind} gives no probabilities, so it takes no link.")

    # Any trees add up to another scale, so the model becomes a wrapper around itself.
    read_parts = None
    if model.read_trees or model.read_parts:
        read_parts = partial(_parts, model, name)
    return Model(
        model.estimator,
        model.response,
        margin=partial(_margin, model.response, name),
        link=_LINKS[name],
        classes=model.classes,
        expected=model.expected,
        concurrent=model.concurrent,
        overridden=model.overridden,
        read_parts=read_parts,
        estimand=model.estimand,
        had_offset=model.had_offset,
        survival=model.survival,
    )


def with_link_of(model: Model, original: Model) -> Model:
    """A refit, with any link that the user gave to the original."""
    link = original.link
    if link is None or not link.given:
        return model
    return with_link(model, "logit" if link.kind == "logit" else "log")


def margins_of(responses: Array, name: LinkName) -> Array:
    """The link itself, which refuses a response that it would make infinite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        margins = logit(responses) if name == "logit" else np.log(responses)
    is_finite = np.isfinite(margins)
    if not is_finite.all():
        raise ValueError(
            f"link={name!r} needs predictions {_RANGES[name]}, but the model gave "
            f"{responses[~is_finite][0]:g}. Leave out `link`, or pass a function that "
            "clips the predictions."
        )
    return margins


def _parts(model: Model, name: LinkName, scale: Scale, layout: Layout) -> Part:
    responses = Member.of(model, "response", layout)
    if scale == "response":
        return responses
    return Mapped(responses, partial(margins_of, name=name), responses.width)


def _margin(response: Predict, name: LinkName, X: UserTable) -> Array:
    return margins_of(matrix_of(response(X), X.shape[0]), name)
