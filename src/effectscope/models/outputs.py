"""A model's outputs: their names, the ones asked for, their scale and their unit."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from effectscope.models.adapting import adapt
from effectscope.models.libraries.sklearn.wrappers import members_of
from effectscope.models.model import Answer, Label, Model
from effectscope.support.typing import Array, Scale, UserTable

type UnitKind = Literal[
    "prediction",
    "probability",
    "logit",
    "log",
    "decision function",
    "risk score",
    "log hazard",
    "time",
    "log time",
    "other",
]
type OutputKind = Literal["class", "quantity", "time"]

# Two probabilities in float32 add up to 1 within this.
_ROUNDING = 1e-5
# So that a message stays readable for a model with thousands of classes.
MOST_LISTED = 20


@dataclass(frozen=True)
class Outputs:
    """Which columns of the model's answer to explain.

    Attributes:
        names: Every output. A binary classifier has two, whatever its library returns.
        chosen: The places of those asked for.
        binary: Whether the model is a binary classifier.
    """

    names: tuple[Label, ...]
    chosen: tuple[int, ...]
    binary: bool

    @classmethod
    def of(
        cls,
        model: Model,
        matrix: Array,
        labels: tuple[Label, ...] | None,
        output: Label | None,
    ) -> Self:
        """Learn the outputs from the model's answer, and any labels of its columns."""
        width = matrix.shape[1]
        classes = []
        if model.classes is not None and not _has_several_targets(model):
            classes = np.asarray(model.classes).tolist()
        binary = len(classes) == 2 and (width == 1 or _are_complements(matrix))

        if binary or len(classes) == width:
            names = tuple(classes)
        else:
            names = _names(model, labels, width)

        if output is not None:
            return cls(names, (_place(output, names),), binary)
        if binary:
            return cls(names, (1,), binary)
        return cls(names, tuple(range(len(names))), binary)

    @property
    def selected(self) -> tuple[Label, ...]:
        return tuple(self.names[place] for place in self.chosen)

    def predict(self, model: Model, X: UserTable, scale: Scale) -> Array:
        """Rows by chosen outputs."""
        linked = scale == "link" and model.margin is not None
        return self.among(matrix_of(model.answer(X, linked), X.shape[0]), linked)

    def among(self, matrix: Array, linked: bool) -> Array:
        """The chosen outputs, from all the model's responses or margins."""
        width = matrix.shape[1]
        if self.binary and width == 1:  # the model speaks of the second class only
            if self.chosen == (1,):
                return matrix
            total = 0 if linked else 1  # of the two classes' margins, or probabilities
            return total - matrix
        if width != len(self.names):
            raise uneven_outputs(len(self.names), width)
        if len(self.chosen) == width:
            return matrix
        return matrix[:, self.chosen]


def scale_for(model: Model, asked: Scale | None, *, additive: bool = False) -> Scale:
    """The scale to use. `additive` is for methods that prefer a link, such as SHAP."""
    if asked is None:
        bends = model.link is not None and not model.link.straight
        if model.response is None or (additive and bends):
            return "link"
        return "response"

    kind = type(model.last.estimator).__name__
    if asked not in ("response", "link"):
        raise ValueError(f"scale must be 'response' or 'link', not {asked!r}.")
    if asked == "response" and model.response is None:
        raise ValueError(
            f"This {kind} gives no probabilities. "
            "Use scale='link', its decision function."
        )
    if asked == "link" and model.margin is None and not has_identity_link(model):
        raise ValueError(
            f"This {kind} has no link that gives its predictions. Use "
            "scale='response', or give it one with link='logit' or link='log'."
        )
    return asked


def unit_kind_of(model: Model, scale: Scale) -> UnitKind:
    """What the numbers are, for code to test. `unit_of` words it for people."""
    if scale == "link" and model.margin is not None:
        if model.link is None:
            return "decision function"
        return model.link.kind
    if model.survival is not None:
        return model.survival.score.kind
    if model.classes is None:
        return "prediction"
    return "probability"


def unit_of(model: Model, scale: Scale) -> str:
    """What to call the numbers in a figure or a sentence."""
    if scale == "link" and model.link is not None:
        return model.link.unit
    if model.survival is not None:
        return model.survival.score.unit
    if model.estimand.levels:
        return f"{model.estimand.name} prediction"
    return unit_kind_of(model, scale)


def output_kind_of(model: Model) -> OutputKind:
    if model.survival is not None and model.survival.times:
        return "time"
    return "quantity" if model.classes is None else "class"


def matrix_of(answer: Answer, rows: int) -> Array:
    """A model's answer as finite floats, rows by outputs."""
    if isinstance(answer, list) and answer and np.ndim(answer[0]) == 2:
        answer = np.hstack(answer)  # a classifier of several targets gives one for each
    if hasattr(answer, "detach"):  # a PyTorch tensor
        answer = answer.detach().cpu().numpy()
    try:
        matrix = np.asarray(answer, dtype=float)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"The model must return numbers, such as probabilities, not labels: {error}"
        ) from error
    if matrix.ndim not in (1, 2) or len(matrix) != rows or matrix.size == 0:
        raise ValueError(
            f"The model returned the shape {matrix.shape} for {rows} rows. "
            f"It must be ({rows},) or ({rows}, outputs)."
        )

    matrix = matrix.reshape(rows, -1)
    is_finite = np.isfinite(matrix)
    if not is_finite.all():
        n_bad = np.count_nonzero(~is_finite.all(axis=1))
        raise ValueError(
            f"The model returned NaN or infinity for {n_bad} of {rows} rows. "
            "Every output must be finite."
        )
    return matrix


def uneven_outputs(first: int, second: int) -> ValueError:
    return ValueError(
        f"The model gave {first} outputs for some rows, {second} for others."
    )


def has_identity_link(model: Model) -> bool:
    """An ensemble or a wrapper has it only where all its members do."""
    if not model.identity:
        return False
    members = members_of(model.last.estimator)
    return all(has_identity_link(adapt(member)) for member in members)


def _are_complements(matrix: Array) -> bool:
    return matrix.shape[1] == 2 and np.allclose(matrix.sum(axis=1), 1, atol=_ROUNDING)


def _has_several_targets(model: Model) -> bool:
    """Such a classifier records a list of classes for each."""
    if model.classes is None or len(model.classes) == 0:
        return False
    return np.ndim(model.classes[0]) > 0


def _names(
    model: Model, labels: tuple[Label, ...] | None, width: int
) -> tuple[Label, ...]:
    """The names of outputs that are not simply the model's classes."""
    if model.classes is not None and _has_several_targets(model):
        is_chain = width == len(model.classes)
        names: list[str] = []
        for target, classes in enumerate(model.classes):
            if is_chain:  # it gives each target's second class only
                classes = classes[-1:]
            names.extend(f"y{target}={label}" for label in classes)
        return tuple(names)
    if model.survival is not None and model.survival.times:
        return model.survival.times
    if width == 1:
        return ("prediction",)
    return labels or tuple(range(width))


def _place(output: Label, names: tuple[Label, ...]) -> int:
    if np.ndim(output) == 0:
        for place, name in enumerate(names):
            if name == output or str(name) == str(output):
                return place
    listed = ", ".join(repr(name) for name in names[:MOST_LISTED])
    raise ValueError(f"The model has no class or output {output!r}. It has {listed}.")
