"""Findings as the frames of an `Evidence`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from effectscope.data import Feature, Table, Term
from effectscope.data.features import DAY
from effectscope.methods.evidence.analysis import Finding
from effectscope.methods.evidence.breakpoints import Breakpoint
from effectscope.methods.evidence.families import Family
from effectscope.methods.evidence.variance import IntervalEstimate
from effectscope.results import Provenance
from effectscope.results.evidence import LANDMARK_NUMBERS
from effectscope.stats.testing import adjusted_p
from effectscope.support.typing import Array

type _Record = dict[str, object]


class TestedTerm(NamedTuple):
    """A feature or a group, with its finding for each output."""

    name: str
    features: Term
    findings: list[Finding]

    @property
    def has_curve(self) -> bool:
        return any(finding.curve for finding in self.findings)


class FrameBuilder(NamedTuple):
    """`families` has the outcomes of each output, for the rows of `table`."""

    provenance: Provenance
    table: Table
    families: Sequence[Family]

    def build_tests(
        self, terms: Sequence[TestedTerm], has_subgroups: bool
    ) -> pd.DataFrame:
        tests = ["p_effect", "p_nonlinear", "p_difference"][: 2 + has_subgroups]
        frame = pd.DataFrame(
            keys
            | self._describe(term, finding, family, tests)
            | {
                "collinear_with": finding.collinear_with,
                "note": " ".join(finding.notes),
            }
            for term in terms
            for keys, finding, family in self._iterate_outputs(term)
        )
        for name in tests:
            index = list(frame).index(name) + 1
            frame.insert(index, f"{name}_adjusted", adjusted_p(frame[name].to_numpy()))
        return frame

    def build_landmarks(self, term: TestedTerm) -> pd.DataFrame:
        return pd.DataFrame(
            keys | record
            for keys, finding, _ in self._iterate_outputs(term)
            for record in _list_landmarks(term.features[0], finding)
        )

    def build_subgroups(self, term: TestedTerm, labels: Sequence[str]) -> pd.DataFrame:
        """Return a row for each subgroup's landmark, or one if it has none."""
        tests = ["p_effect", "p_nonlinear"]
        return pd.DataFrame(
            keys
            | {"group": label}
            | self._describe(term, subgroup, family, tests)
            | record
            for keys, finding, family in self._iterate_outputs(term)
            for label, subgroup in zip(
                labels, finding.subgroups or [Finding()] * len(labels), strict=True
            )
            for record in _list_landmarks(term.features[0], subgroup) or [{}]
        )

    def build_level_counts(
        self, term: TestedTerm, labels: Sequence[str]
    ) -> pd.DataFrame:
        """Return the rows and events of each level, within any subgroup."""
        (feature,) = term.features
        codes = self.table.values(feature)
        records = []
        for keys, finding, family in self._iterate_outputs(term):
            subsets = (
                zip(labels, finding.subgroups, strict=False)
                if labels
                else [(None, finding)]
            )
            for label, subset in subsets:
                by_level = pd.Series(subset.rows).groupby(
                    codes[subset.rows], dropna=False
                )
                for code, rows in by_level:
                    (level,) = feature.decode(np.array([code]))
                    counts = _count_rows(family, rows.to_numpy())
                    records.append(keys | {"group": label, "level": level} | counts)
        return pd.DataFrame(records)

    def _iterate_outputs(
        self, term: TestedTerm
    ) -> Iterator[tuple[_Record, Finding, Family]]:
        outputs = self.provenance.outputs
        for index, finding in enumerate(term.findings):
            keys: _Record = {"feature": term.name}
            if len(outputs) > 1:
                keys["output"] = outputs[index]
            yield keys, finding, self.families[index]

    def _describe(
        self, term: TestedTerm, finding: Finding, family: Family, tests: Sequence[str]
    ) -> _Record:
        slope = _convert_slope(finding.slope, term.features[0])
        return (
            {name: getattr(finding, name) for name in tests}
            | {"shape": finding.shape}
            | _expand_estimate("slope", slope)
            | {"slope_se": slope.standard_error}
            | _count_rows(family, finding.rows)
        )


def _count_rows(family: Family, rows: Array) -> _Record:
    y = family.y[rows]
    is_countable = family.has_events and not (y % 1).any()
    return {"row_count": len(y), "event_count": y.sum() if is_countable else np.nan}


def _list_landmarks(feature: Feature, finding: Finding) -> list[_Record]:
    requested = {"requested": finding.are_requested}
    return [
        _describe_landmark(feature, landmark) | requested
        for landmark in finding.breakpoints
    ]


def _describe_landmark(feature: Feature, landmark: Breakpoint) -> _Record:
    at, lower, upper = feature.decode(np.array(landmark.at[:3]))
    record: _Record = {"kind": landmark.kind, "at": at, "lower": lower, "upper": upper}
    for name in LANDMARK_NUMBERS:
        estimate = getattr(landmark, name)
        if name != "size":
            estimate = _convert_slope(estimate, feature)
        record |= _expand_estimate(name, estimate)
    return record


def _expand_estimate(name: str, estimate: IntervalEstimate) -> _Record:
    return {
        name: estimate.value,
        f"{name}_lower": estimate.lower,
        f"{name}_upper": estimate.upper,
    }


def _convert_slope(slope: IntervalEstimate, feature: Feature) -> IntervalEstimate:
    """A date's slopes are per day."""
    return slope.divide(1 / DAY) if feature.kind == "date" else slope
