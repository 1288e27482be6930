"""Whether the data bear out a curve of the model's, and each of its turns."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from effectscope.report.findings import Term, Verdict
from effectscope.report.points import Points
from effectscope.results import Evidence
from effectscope.stats.landmarks import Landmark
from effectscope.support.typing import Array
from effectscope.support.wording import p_phrase

_LEVEL = 0.05  # for p-values that are adjusted for the number of features
_NEAR = 0.1  # of the rows may lie between the model's turn and the data's interval

MEANINGS = (
    Term(
        Verdict.BORNE_OUT.value,
        "Outcomes that the model had not seen show this effect too, by more than "
        "chance would, with the other features allowed for. The sizes are the "
        "model's. It need not be a cause.",
    ),
    Term(
        Verdict.MODEL_ONLY.value,
        "The model has this effect, but the data rule it out, or there were no "
        "outcomes to test it on.",
    ),
    Term(
        Verdict.TOO_LITTLE.value,
        "The data neither show this effect nor rule it out.",
    ),
)


class Judgement(NamedTuple):
    """A verdict, and a sentence on why."""

    verdict: Verdict
    reason: str


UNTESTED = Judgement(Verdict.MODEL_ONLY, "There were no outcomes to test this on.")


@dataclass(frozen=True)
class Witness:
    """What the data say of one feature and output, at the page's points.

    Attributes
    ----------
    tests : Series
        Its row of `Evidence.to_frame`.
    landmarks : DataFrame
        Its rows of `Evidence.landmarks`.
    sign : int
        -1 where the data's curve is a hazard and the model's a time, and otherwise 1.
    """

    evidence: Evidence
    points: Points
    output: int
    sign: int
    tests: pd.Series
    landmarks: pd.DataFrame

    @classmethod
    def of(cls, evidence: Evidence, points: Points, output: int, sign: int) -> Self:
        name = points.feature.name
        outputs = evidence.provenance.outputs
        output = min(output, len(outputs) - 1)  # all times share one hazard
        frame = evidence.to_frame()
        tests = frame[frame["feature"] == name].iloc[output]
        landmarks = evidence.landmarks(name)
        if len(outputs) > 1:
            landmarks = landmarks[landmarks["output"] == outputs[output]]
        return cls(evidence, points, output, sign, tests, landmarks)

    def judge(self, effect: Array) -> Judgement:
        """The verdict on the model's effect, which is given at the points."""
        p = self.tests["p_effect_adjusted"]
        if np.isnan(p):
            reason = f"It could not be tested. {self.tests['note']}"
            return Judgement(Verdict.TOO_LITTLE, reason)
        odds = f"(adjusted {p_phrase(p)})"
        if p <= _LEVEL and self._goes_with(effect):
            reason = f"Chance alone would seldom give the data's pattern {odds}."
            return Judgement(Verdict.BORNE_OUT, reason)
        if p <= _LEVEL:
            reason = f"The data show an effect {odds}, but not the model's."
        else:
            reason = (
                "With the other features allowed for, what the data show could be "
                f"chance {odds}."
            )
        if np.any(effect) and self._excludes_the_model():
            reason += " The model's curve lies outside what they allow."
            return Judgement(Verdict.MODEL_ONLY, reason)
        return Judgement(Verdict.TOO_LITTLE, reason)

    def interval_of(self, turn: Landmark) -> Array | None:
        """Where the data have a turn like this one of the model's, if they do."""
        if not self.tests["p_nonlinear_adjusted"] <= _LEVEL:
            return None
        for _, row in self.landmarks.iterrows():
            before, after = row["slope_before"], row["slope_after"]
            if np.isnan(before):  # the extreme of a smooth curve
                before, after = (1, -1) if row["kind"] == "peak" else (-1, 1)
            own = Landmark(
                kind=row["kind"],
                at=np.nan,
                size=self.sign * row["size"],
                slope_before=self.sign * before,
                slope_after=self.sign * after,
            )
            ends = self.points.feature.parse([row["lower"], row["upper"]])
            first, last = self._rank(ends)
            is_near = first - _NEAR <= self._rank(turn.at) <= last + _NEAR
            if own.sort == turn.sort and is_near:
                return ends
        return None

    def _rank(self, at: Array | float) -> Array:
        """The share of the rows below a place."""
        values = self.points.values
        shares = self.points.shares[: len(values)]
        return np.asarray(np.interp(at, values, np.cumsum(shares) - shares / 2))

    def _data(self, part: str) -> Array:
        curve = self.evidence.curves.get(self.points.feature.name)
        if curve is None:  # the other features leave no two levels to compare
            return np.full(len(self.points.shares), np.nan)
        return self.points.read(curve, part)[:, self.output]

    def _goes_with(self, effect: Array) -> bool:
        """Whether the data's curve is, on the whole, high where the model's is."""
        data = self.sign * self._data("effect")
        known = np.isfinite(data + effect)
        if known.sum() < 2:
            return False
        shares = self.points.shares[known]
        centred = data[known] - np.average(data[known], weights=shares)
        return bool(shares @ (centred * effect[known]) > 0)

    def _excludes_the_model(self) -> bool:
        """Whether no shift up or down would put the model's curve inside the band."""
        effects = self.evidence.model
        curve = None if effects is None else effects.get(self.points.feature.name)
        if curve is None:
            return False
        model = self.points.read(curve)[:, self.output]
        least_shift = self._data("lower") - model
        most_shift = self._data("upper") - model
        known = np.isfinite(least_shift + most_shift)
        return bool(known.any() and least_shift[known].max() > most_shift[known].min())
