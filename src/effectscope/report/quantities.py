"""What each output is called on each scale, and how its numbers are written."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from effectscope.execution.study import Study
from effectscope.methods.common.targets import get_estimand
from effectscope.models.estimands import COUNT
from effectscope.report.findings import Curve, Numbers, Scale
from effectscope.report.fit import gives_probabilities
from effectscope.report.numbers import place_of, rounded, written
from effectscope.results import Provenance
from effectscope.results.provenance import UNNAMED_OUTPUT
from effectscope.stats.sums import spread
from effectscope.support import wording
from effectscope.support.typing import Array

_STEPS = 20  # a rounded curve has at least so many between its lowest and highest
_WHOLE_POINTS = 0.08  # a percentage that moves so far needs no decimals
_FLATTEST = 0.2  # of the output's spread: a flatter curve gets no further digits
_ROUNDING = 1e-9  # of the mean: a smaller spread is only the arithmetic's
_YES = ("1", "true", "yes")  # labels that add nothing to an outcome's name


@dataclass(frozen=True)
class Quantity:
    """One output on one scale.

    Attributes
    ----------
    output : int
        Its position among the outputs.
    scale : Scale
    name : str
        What follows "the" in a sentence: "chance of default".
    is_share : bool
        Whether it is shown as a percentage.
    floor : float
        The least that it can be.
    mean, spread : float
        The mean and standard deviation of the model's predictions.
    """

    output: int
    scale: Scale
    name: str
    is_share: bool
    floor: float
    mean: float
    spread: float

    @classmethod
    def each_of(cls, study: Study, predictions: Array, scores: bool) -> list[Self]:
        """One for each output. With `scores`, probabilities are not called chances."""
        provenance = study.provenance
        means = np.average(predictions, axis=0, weights=study.table.weights)
        spreads = spread(predictions, study.table.weights)
        is_share = gives_probabilities(study)
        measure = _measure(provenance, is_share, scores)
        floor = -np.inf
        if is_share or _is_never_negative(study, predictions):
            floor = 0.0
        return [
            cls(
                output=output,
                scale=Scale(provenance.scale, measure),
                name=_name(provenance, measure, output),
                is_share=is_share,
                floor=floor,
                mean=float(mean),
                spread=max(float(own), _ROUNDING * abs(float(mean))),
            )
            for output, (mean, own) in enumerate(zip(means, spreads, strict=True))
        ]

    @property
    def factor(self) -> int:
        """What a prediction is multiplied by, on the page."""
        return 100 if self.is_share else 1

    @property
    def suffix(self) -> str:
        return "%" if self.is_share else ""

    def as_change(self) -> Self:
        """The quantity's distance from its mean."""
        name = f"change in the {self.name}"
        return replace(self, name=name, floor=-np.inf, mean=0.0)

    def place(self, values: Array, widths: Array | None = None) -> int:
        """The power of ten to round to, given a curve and its intervals' widths."""
        known = values[np.isfinite(values)]
        span = _FLATTEST * self.spread
        if len(known):
            span = max(span, np.ptp(self._limited(known)))
        step = span / _STEPS
        if widths is not None and np.isfinite(widths).any():
            step = max(step, np.nanmedian(widths) / 10)  # two digits of the width
        place = place_of(self.factor * step)
        if self.is_share and (place > 0 or span >= _WHOLE_POINTS):
            return 0
        return place

    def curve(
        self,
        values: Array,
        band: tuple[Array, Array] | None = None,
        *,
        place: int,
        name: str = "",
    ) -> Curve:
        """Predictions as the page shows them."""
        shown = self._shown(values, place)
        lower: Numbers = ()
        upper: Numbers = ()
        intervals = ("",) * len(shown)
        if band is not None:
            lower, upper = (self._shown(limit, place) for limit in band)
            ends = zip(
                self._texts(lower, place), self._texts(upper, place), strict=True
            )
            intervals = tuple(low and f"{low} to {high}" for low, high in ends)
        return Curve(
            output=self.output,
            scale=self.scale.key,
            quantity=f"{self.name} (%)" if self.is_share else self.name,
            suffix=self.suffix,
            average=rounded(self.factor * self.mean, place),
            values=shown,
            lower=lower,
            upper=upper,
            texts=self._texts(shown, place),
            intervals=intervals,
            name=name,
        )

    def difference(self, size: float, place: int) -> str:
        """The gap between two of the page's numbers."""
        text = written(size, place)
        if not self.is_share:
            return text
        return "1 point" if text == "1" else f"{text} points"

    def _limited(self, values: Array) -> Array:
        return values.clip(self.floor, 1 if self.is_share else np.inf)

    def _shown(self, values: Array, place: int) -> Numbers:
        scaled = self.factor * self._limited(values)
        return tuple(rounded(v, place) if np.isfinite(v) else None for v in scaled)

    def _texts(self, shown: Numbers, place: int) -> tuple[str, ...]:
        return tuple(
            "" if v is None else written(v, place) + self.suffix for v in shown
        )


def output_names(provenance: Provenance) -> tuple[str, ...]:
    """The positions of the page's switch between outputs."""
    names = [wording.level(output) for output in provenance.outputs]
    if provenance.output_kind == "time":
        return tuple(f"by time {name}" for name in names)
    return tuple(names)


def _is_never_negative(study: Study, predictions: Array) -> bool:
    provenance = study.provenance
    if provenance.scale == "link" or predictions.min() < 0:
        return False
    has_link = study.engines.model.link is not None
    return has_link or get_estimand(study) == COUNT or study.survival is not None


def _measure(provenance: Provenance, is_share: bool, scores: bool) -> str:
    """A word or two for the scale."""
    kind = provenance.unit_kind
    if is_share and not scores:
        return "risk" if provenance.output_kind == "time" else "chance"
    if is_share or kind == "decision function":
        return "score"
    if provenance.per_exposure and kind in ("prediction", "log"):
        return "rate" if kind == "prediction" else "log rate"
    if provenance.unit == "margin":
        return "raw score"
    return provenance.unit


def _name(provenance: Provenance, measure: str, output: int) -> str:
    subject = _subject(provenance, output)
    if measure.endswith(UNNAMED_OUTPUT) and provenance.unit_kind == "prediction":
        statistic = measure.removesuffix(UNNAMED_OUTPUT)  # such as "median "
        return f"predicted {statistic}{subject or 'value'}"
    name = measure
    if subject:
        joint = "for" if measure.endswith(("score", "time")) else "of"
        name = f"{measure} {joint} {subject}"
    if provenance.per_exposure:
        return f"{name} per unit of exposure"
    return name


def _subject(provenance: Provenance, output: int) -> str:
    """What the output is about, or nothing if it has no name."""
    outcome = provenance.outcome
    label = wording.level(provenance.outputs[output])
    is_alone = len(provenance.outputs) == 1
    if provenance.output_kind == "time":
        return f"{outcome or 'the event'} by time {label}"
    if provenance.output_kind == "class":
        if outcome is None:
            return f"class {label}"
        if is_alone and label.lower() in _YES:
            return outcome
        return f"{outcome} being “{label}”"
    if is_alone and label == UNNAMED_OUTPUT:
        return outcome or ""
    if outcome is None:
        return f"output {label}" if label.isdigit() else label
    return outcome if is_alone else f"{outcome} ({label})"
