"""An `Evidence` as rows of estimates, from which its table and forest plot are made."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import compress
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from effectscope.curves.records import Curve
from effectscope.curves.references import place_on, typical_value
from effectscope.data.names import suggestion
from effectscope.results.contrasts import reference_text
from effectscope.results.effects import Effects
from effectscope.stats.testing import Z_95
from effectscope.support.typing import Array, ArrayLike, FeatureKey

type Amounts = (
    Mapping[FeatureKey, float | Literal["sd", "auto"]] | Literal["sd", "auto"]
)
type _Record = dict[Any, Any]

SLOPE_COLUMNS = ["slope", "slope_lower", "slope_upper"]


@dataclass(frozen=True)
class RowBuilder:
    """Scales slopes, and adds a row for each contrast on a curve.

    Attributes
    ----------
    deviations : mapping
        Each number's standard deviation.
    level_counts : mapping
        For each category, a frame of its levels' rows and events.
    per, at, reference
        As for `Evidence.to_table`.
    """

    curves: Effects
    deviations: Mapping[str, float]
    level_counts: Mapping[str, pd.DataFrame]
    per: Amounts | None
    at: Mapping[FeatureKey, ArrayLike] | None
    reference: Mapping[FeatureKey, Any] | None

    def build(self, findings: pd.DataFrame) -> pd.DataFrame:
        """Return the rows of `findings`, each feature's followed by its contrasts.

        The further column `contrast` says what a row compares, and `amount` what its
        slopes are per. `is_repeat` marks the row of a further landmark.
        """
        features = list(findings["feature"].unique())
        per = self.per
        if isinstance(per, str):
            per = dict.fromkeys(filter(self._is_number, features), per)
        amounts = _check_keys(per, "per", features)
        amounts = {
            name: self._compute_amount(name, amount) for name, amount in amounts.items()
        }
        at = _check_keys(self.at, "at", features)
        references = _check_keys(self.reference, "reference", features)

        records: list[_Record] = []
        keys = [key for key in ("feature", "output", "group") if key in findings]
        for _, rows in findings.groupby(keys, sort=False, dropna=False):
            name = rows["feature"].iloc[0]
            rows = rows.assign(
                amount=amounts.get(name, np.nan), contrast="", is_reference=False
            )
            rows["is_repeat"] = np.arange(len(rows)) > 0
            slope_columns = rows.filter(regex="^slope").columns
            rows[slope_columns] *= amounts.get(name, 1)
            first, *further = rows.to_dict("records")
            row_keys = {key: first[key] for key in keys}
            contrasts = list(self._list_contrasts(row_keys, at.get(name), references))
            if self._has_two_levels(name) and name not in references:
                # That is the feature's own slope.
                first["contrast"] = self._name_level_contrast(name)
                contrasts = [
                    row for row in contrasts if row["contrast"].startswith("missing")
                ]
            elif self._has_two_levels(name):
                first |= dict.fromkeys(SLOPE_COLUMNS, np.nan)
            records += [first, *further, *contrasts]
        return pd.DataFrame(records)

    def _is_number(self, name: str) -> bool:
        return any(
            curve.kind in ("number", "date") for curve in self.curves.curves_of(name)
        )

    def _has_two_levels(self, name: str) -> bool:
        curves = self.curves.curves_of(name)
        return bool(curves) and not self._is_number(name) and len(curves[0].x) == 2

    def _name_level_contrast(self, name: str) -> str:
        first, second = self.curves.curves_of(name)[0].x
        return self._name_contrast(name, second, first)

    def _name_contrast(self, name: str, value: Any, reference: Any) -> str:
        provenance = self.curves.provenance
        texts = [
            "missing" if level is None else reference_text(provenance, name, level)
            for level in (value, reference)
        ]
        return texts[0] if texts[0] == texts[1] else " vs ".join(texts)

    def _compute_amount(self, name: str, amount: object) -> float:
        if (
            isinstance(amount, Real)
            and 0 < float(amount) < np.inf
            and self._is_number(name)
        ):
            return float(amount)
        if amount not in ("sd", "auto") or not self._is_number(name):
            raise ValueError(
                "per takes a positive number, 'sd' or 'auto' for each tested number; "
                f"got {amount!r} for {name!r}."
            )
        if name not in self.deviations:
            raise ValueError(
                f"This stored result lacks the standard deviation of {name!r}. Give "
                "`per` a number."
            )
        deviation = self.deviations[name]
        if amount == "sd":
            return deviation
        steps = 10 ** np.floor(np.log10(deviation)) * np.array([1, 2, 5])
        x = self.curves.curves_of(name)[0].x
        is_integer = x.dtype.kind in "iuf" and not (x % 1).any()
        return float(max(steps[steps <= deviation].max(), is_integer))

    def _list_contrasts(
        self, keys: _Record, values: ArrayLike, references: Mapping[str, Any]
    ) -> Iterator[_Record]:
        """Yield each level, or each of a number's `values`, against the reference."""
        name = keys["feature"]
        curves = self.curves.curves_of(name)
        group = None if pd.isna(keys.get("group")) else keys["group"]
        curve = next((curve for curve in curves if curve.group == group), None)
        if curve is None or (self._is_number(name) and values is None):
            return
        outputs = self.curves.outputs
        draws = _stack_draws(curve)[..., outputs.index(keys.get("output", outputs[0]))]
        is_known = np.isfinite(draws[0])
        if values is None:
            values = list(compress([*curve.x, None], is_known))
        if name in references:
            reference = references[name]
        elif not is_known[: len(curve.x)].any():
            return
        elif curve.kind == "ordered" or self._has_two_levels(name):
            reference = curve.x[is_known.argmax()]
        else:
            reference = typical_value(
                [curve for curve in curves if np.isfinite(curve.effect).any()]
            )

        base = _read_draws(curve, draws, reference)
        for value in [values] if np.ndim(values) == 0 else values:
            differences = _read_draws(curve, draws, value) - base
            estimate = differences[0]
            half_width = Z_95 * np.sqrt(np.mean((differences[1:] - estimate) ** 2))
            interval = [estimate, estimate - half_width, estimate + half_width]
            yield (
                keys
                | dict(zip(SLOPE_COLUMNS, interval, strict=True))
                | {"contrast": self._name_contrast(name, value, reference)}
                | {"is_reference": half_width == 0, "is_repeat": False}
                | self._get_level_counts(keys, group, value)
            )

    def _get_level_counts(
        self, keys: _Record, group: str | None, level: Any
    ) -> _Record:
        counts = self.level_counts.get(keys["feature"])
        if counts is None or counts.empty:
            return {}
        is_match = counts["level"].isna() if level is None else counts["level"] == level
        if group is not None:
            is_match &= counts["group"] == group
        if "output" in keys:
            is_match &= counts["output"] == keys["output"]
        return dict(counts.loc[is_match, ["row_count", "event_count"]].sum(min_count=1))


def _check_keys(option: object, name: str, features: list[str]) -> dict[str, Any]:
    if option is None:
        return {}
    if not isinstance(option, Mapping):
        raise TypeError(f"{name} must be a dict with features as keys; got {option!r}.")
    by_name = {str(key): value for key, value in option.items()}
    for key in by_name:
        if key not in features:
            hint = suggestion(key, features)
            raise ValueError(
                f"{name} names {key!r}, which is not in this result. {hint}"
            )
    return by_name


def _stack_draws(curve: Curve) -> Array:
    """Return the estimate and then its replicates, by points and outputs."""
    assert curve.replicates is not None
    draws = np.atleast_3d(np.concatenate([curve.effect[None], curve.replicates]))
    missing = curve.when_missing
    if missing is None or missing.replicates is None:
        return draws
    last = np.concatenate([np.asarray(missing.effect)[None], missing.replicates])
    return np.hstack([draws, last.reshape(len(draws), 1, -1)])


def _read_draws(curve: Curve, draws: Array, value: Any) -> Array:
    """Return the draws at a value of the feature. None stands for missing."""
    if value is None:
        return draws[:, -1]
    position = place_on(curve, value, "value")
    below = draws[:, position.point]
    if not position.share:
        return below
    return below + position.share * (draws[:, position.point + 1] - below)
