"""How a result was made: its scale, its outputs and its rows."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from effectscope.curves.records import squeeze
from effectscope.models.outputs import OutputKind, UnitKind
from effectscope.support import wording
from effectscope.support.typing import Array, Scale

# The name of a model's only output, where that has no name of its own.
UNNAMED_OUTPUT = "prediction"


@dataclass(frozen=True)
class Sampling:
    """A seeded sample of rows that stood in for all of them.

    Attributes
    ----------
    subject : str
        The words that open its note, such as "Friedman's H uses".
    rows : int
        The rows in the sample.
    out_of : int
        The rows from which it was drawn.
    """

    subject: str
    rows: int
    out_of: int

    @property
    def note(self) -> str:
        """The sentence that tells the user."""
        sample = f"a seeded sample of {self.rows:,} of the {self.out_of:,} rows"
        return f"{self.subject} {sample}."


@dataclass(frozen=True)
class Provenance:
    """How a result was made.

    Attributes
    ----------
    scale : {"response", "link"}
        The scale of the numbers.
    unit : str
        What they measure, in words, such as "probability" or "log-odds".
    outputs : tuple
        The class labels or output names.
    output_kind : {"class", "quantity", "time"}
        What each output is. For a time, it is about the event by that time.
    engine : {"trees", "predict"} or None
        None for SHAP values that the user supplied.
    rows : int
        How many rows were used.
    notes : tuple of str
        Plain sentences on any sampling, and on why the tree engine did not run.
    labels : mapping
        Display names by feature.
    unit_kind : str
        What kind of unit it is: "prediction", "probability", "logit", "log",
        "decision function", "risk score", "log hazard", "time", "log time" or "other".
    samples : tuple of Sampling
        Each sample of rows that was taken. Its sentence is among the notes.
    outcome : str, optional
        The user's own name for the output, such as "30-day mortality".
    per_exposure : bool
        Whether the numbers are for one unit of exposure.
    level_names : mapping
        By feature, the display name for each level's label, such as "male" for "1".
    model : str, optional
        The name of the model's class.
    settings : mapping
        The seed, and the method's options that are numbers or words.
    versions : mapping
        Those of the software that made the result, if they were recorded.
    """

    scale: Scale
    unit: str
    outputs: tuple[Hashable, ...]
    output_kind: OutputKind = "quantity"
    engine: Literal["trees", "predict"] | None = None
    rows: int = 0
    notes: tuple[str, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    unit_kind: UnitKind = "other"
    samples: tuple[Sampling, ...] = ()
    outcome: str | None = None
    per_exposure: bool = False
    level_names: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    model: str | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)

    @property
    def classes(self) -> bool:
        """Whether the outputs are classes."""
        return self.output_kind == "class"

    @property
    def quantity(self) -> str:
        """The unit with its class or output, for an axis: "probability of class a"."""
        if self.per_exposure:
            return f"{self._of_output} per unit of exposure"
        return self._of_output

    @property
    def _of_output(self) -> str:
        if self.output_kind == "time":
            of_event = f"{self.unit} of {self.outcome or 'the event'}"
            if len(self.outputs) > 1:
                return of_event
            return f"{of_event} by time {self.outputs[0]}"
        if self.outcome is not None:
            if self.unit.endswith(UNNAMED_OUTPUT):  # "log prediction" is "log claims"
                return self.unit.removesuffix(UNNAMED_OUTPUT) + self.outcome
            return f"{self.unit} of {self.outcome}"
        if len(self.outputs) > 1 or self.outputs == (UNNAMED_OUTPUT,):
            return self.unit
        if self.output_kind == "class":
            return f"{self.unit} of class {self.outputs[0]}"
        return f"{self.unit} of {self.outputs[0]}"

    def label(self, feature: str) -> str:
        """A feature's display name."""
        return self.labels.get(feature, feature)

    def level_name(self, feature: str, value: object) -> str | None:
        """The name that the user gave to one of a feature's values, if any."""
        return self.level_names.get(feature, {}).get(wording.level(value))

    def with_level_names(self, rule: str) -> str:
        """A rule in display names, such as "Sex = 1 and age > 60", with named codes."""
        named = {}
        for feature, names in self.level_names.items():
            label = self.label(feature)
            for level, name in names.items():
                named[f"{label} = {level}"] = f"{label} = {name}"
        return " and ".join(named.get(part, part) for part in rule.split(" and "))

    def noting(self, *facts: str | Sampling) -> Self:
        """With further notes, each said once. A sample is recorded, and gets a note."""
        notes = list(self.notes)
        samples = list(self.samples)
        for fact in facts:
            if isinstance(fact, Sampling):
                samples.append(fact)
                notes.append(fact.note)
            else:
                notes.append(fact)
        return replace(
            self,
            notes=tuple(dict.fromkeys(notes)),
            samples=tuple(dict.fromkeys(samples)),
        )

    @property
    def facts(self) -> tuple[str | Sampling, ...]:
        """The notes, each sample as its record: what `noting` takes."""
        samples = {sample.note: sample for sample in self.samples}
        return tuple(samples.get(note, note) for note in self.notes)

    def without_samples(self) -> Self:
        """For a result about other rows, of which these samples say nothing."""
        notes = tuple(fact for fact in self.facts if isinstance(fact, str))
        return replace(self, notes=notes, samples=())

    def squeeze(self, values: Array) -> Array:
        """Drop the last axis, that of outputs, where there is only one."""
        return squeeze(values)

    def by_output(self, values: ArrayLike | None) -> Array:
        """The reverse of `squeeze`: always a last axis of outputs."""
        array = np.asarray(values)
        if len(self.outputs) == 1:
            return array[..., None]
        return array
