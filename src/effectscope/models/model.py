"""The one form that every library's model takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, Self

import numpy as np

from effectscope.data import ModelColumns, Table
from effectscope.data.events import Form, events_of
from effectscope.models.estimands import MEAN, Estimand
from effectscope.models.inspection import Estimator, all_stock
from effectscope.models.links import Link
from effectscope.models.trees.ensemble import Ensemble
from effectscope.stats.survival import Events
from effectscope.support.typing import Array, Scale, UserTable

# Whatever a model returns for a table: an array, a frame, a tensor or a list of arrays.
type Answer = Any
# A class, a level or the name of a column or an output, as the user has it.
type Label = Any
type Predict = Callable[[UserTable], Answer]


class Score(NamedTuple):
    """What a survival model's response is: in words, and for code to test."""

    unit: str
    kind: Literal["risk score", "log hazard", "time", "log time", "probability"]

    @property
    def sign(self) -> int:
        """What to multiply it by, for a higher number to mean an earlier event."""
        return -1 if self.kind in ("time", "log time") else 1


class Layout(NamedTuple):
    """How many outputs a model has, and whether they are two rival classes."""

    size: int
    binary: bool = False

    @classmethod
    def of_classes(cls, classes: Sequence[object]) -> Self:
        return cls(len(classes), binary=len(classes) == 2)


class AnyPart(Protocol):
    """One of the records in `parts.py`, which hold models in their turn."""

    @property
    def width(self) -> int: ...


@dataclass(frozen=True)
class Survival:
    """What there is to know of a model whose outcome is a time to an event.

    Attributes:
        score: What its response is.
        form: How its library lays out `y`.
        at_times: From the model after any steps, and some rising times, to a model of
            the probability of the event by each. It is `None` where the library has no
            baseline hazard or distribution.
        follow_up: The last time that it saw in fitting, if it records that.
        times: The times that its outputs are for, once it has been put at some.
        is_right_censored: False if it was fitted to left- or interval-censored times.
        read_entry: Gives the time at which each row of a table came under observation,
            if it was fitted with late entry.
        read_strata: Gives each row's stratum as a code, if it was fitted with strata.
    """

    score: Score
    form: Form
    at_times: Callable[[Model, Array], Model] | None = None
    follow_up: float | None = None
    times: tuple[float, ...] = ()
    is_right_censored: bool = True
    read_entry: Callable[[Table], Array] | None = None
    read_strata: Callable[[Table], Array] | None = None

    def read_events(self, table: Table) -> Events:
        """Return the table's `y`, with the entry times and strata of the model."""
        if not self.is_right_censored:
            raise ValueError(
                "This model was fitted to left- or interval-censored times, and only "
                "right-censored times can be compared with predictions. Leave out y, "
                "or pass a function of your own as `metric`."
            )
        events = events_of(table.y, self.form)
        if self.read_entry is not None:
            # A row whose event comes at its entry is at risk for that instant.
            latest = np.nextafter(events.time, -np.inf)
            events = events._replace(entry=np.minimum(self.read_entry(table), latest))
        if self.read_strata is not None:
            events = events._replace(strata=self.read_strata(table))
        return events


@dataclass(frozen=True)
class Model:
    """A fitted model.

    Attributes:
        estimator: The user's object, less any search around it.
        response: Gives predictions or probabilities. A classifier may have none.
        margin: Gives the link scale, where the model has one or a decision function.
        link: The link, where the response is a function of the margin. An adapter
            proposes it, and `checked` withdraws it unless the model bears it out.
        classes: The class labels, for a classifier.
        expected: What it records of the columns that it was fitted on.
        steps: For a Pipeline, the transformers. A formula is one too.
        has_formula: Whether the last of them is a formula.
        final: For a Pipeline, the model after them.
        concurrent: Whether threads may call it at once, and gain by doing so.
        overridden: Whether it is a subclass that predicts in its own way, so that its
            insides tell nothing.
        identity: Whether it is a regressor whose link scale is its prediction.
        estimand: The statistic of `y` that its response estimates.
        had_offset: Whether it records that it was fitted with an exposure or offset.
        survival: For a model of the time to an event, what is particular to that.
        read_trees: Reads the model after any steps, where that is a tree model. It
            raises `Unreadable` unless the margin is exactly a sum of those trees.
        read_slopes: Gives columns by margins, where the model after any steps is
            linear.
        own_shap: Gives the library's own path-dependent SHAP values of the model after
            any steps: rows by columns by margins, with the base as one more column.
        row_floats: How many numbers a row becomes inside it, where that is known to be
            many, as in a network's widest layer. Batches are then sized for the cache.
        read_parts: Where the model after any steps is a wrapper, describes its outputs
            on a scale in terms of the models inside it. It may raise `Unreadable`.
        members: Where it is the mean of several models, those.
    """

    estimator: Estimator
    response: Predict | None
    margin: Predict | None = None
    link: Link | None = None
    classes: Sequence[Label] | None = None
    expected: ModelColumns = field(default_factory=ModelColumns)
    steps: tuple[Estimator, ...] = ()
    has_formula: bool = False
    final: Model | None = None
    concurrent: bool = False
    overridden: bool = False
    identity: bool = False
    estimand: Estimand = MEAN
    had_offset: bool = False
    survival: Survival | None = None
    read_trees: Callable[[], Ensemble] | None = None
    read_slopes: Callable[[], Array] | None = None
    own_shap: Callable[[UserTable], Array] | None = None
    row_floats: int = 0
    read_parts: Callable[[Scale, Layout], AnyPart] | None = None
    members: tuple[Model, ...] = ()

    @property
    def last(self) -> Model:
        """The model after any steps."""
        return self.final or self

    @property
    def steps_name(self) -> str:
        """What a message calls the steps."""
        return "The formula's terms" if self.has_formula else "The Pipeline's steps"

    @property
    def stock_steps(self) -> bool:
        """Whether the steps run only scikit-learn's code, which threads may share."""
        return all(all_stock(step) for step in self.steps)

    def answer(self, X: UserTable, linked: bool = False) -> Answer:
        """The margin if `linked`, else the response; or whichever of them it has."""
        if self.margin is not None and (linked or self.response is None):
            return self.margin(X)
        assert self.response is not None  # every model has one of the two
        return self.response(X)

    def transform(self, X: UserTable) -> UserTable:
        """The table as it reaches the model after the steps."""
        return transform(self.steps, X)


def transform(steps: Sequence[Estimator], X: UserTable) -> UserTable:
    for step in steps:
        X = step.transform(X)
    return X
