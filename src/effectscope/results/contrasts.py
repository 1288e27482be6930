"""Results that are read against a reference, or against the first subgroup."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import Field, replace
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from effectscope.curves.contrasts import less_curve, less_reference, mapped
from effectscope.curves.records import Curve
from effectscope.curves.references import place_on, typical_value
from effectscope.curves.subgroups import pooled
from effectscope.data.names import suggestion
from effectscope.results.provenance import Provenance
from effectscope.stats.bootstrap import Bootstrap
from effectscope.support import wording
from effectscope.support.typing import FeatureKey

type References = Mapping[FeatureKey, Any]

# What the exponential of a difference is, for each kind of unit.
RATIOS = {
    "logit": "odds ratio",
    "log": "rate ratio",
    "log hazard": "hazard ratio",
    "log time": "time ratio",
}


class _Traits(Protocol):
    @property
    def recentred(self) -> bool: ...
    @property
    def referable(self) -> bool: ...
    @property
    def adjusted(self) -> bool: ...


class _Effects(Protocol):
    """What a contrast needs of an `Effects`."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @property
    def provenance(self) -> Provenance: ...
    @property
    def traits(self) -> _Traits: ...
    @property
    def panels(self) -> Sequence[object]: ...
    @property
    def curves(self) -> list[Curve]: ...
    @property
    def bands(self) -> Bootstrap | None: ...
    @property
    def zero(self) -> str | None: ...
    @property
    def by(self) -> str | None: ...
    @property
    def against(self) -> str | None: ...
    @property
    def ratio(self) -> bool: ...
    def curves_of(self, feature: FeatureKey) -> list[Curve]: ...
    def __iter__(self) -> Iterator[FeatureKey]: ...


def difference[E: _Effects](effects: E) -> E:
    """Each subgroup's curve less the first's."""
    _check_not_ratios(effects, "difference()")
    if effects.by is None:
        raise ValueError(
            "difference() compares subgroups, and this result has none. "
            'Make it with `by`, as in ale("age", by="sex").'
        )
    if effects.against is not None:
        raise ValueError("These curves are differences between subgroups already.")

    recentred = effects.traits.recentred and effects.zero != "reference"
    panels = []
    for feature in effects:
        first, *others = curves = effects.curves_of(feature)
        centre = pooled(curves) if recentred else None
        panels += [less_curve(own, first, effects.bands, centre) for own in others]
    return replace(
        effects,
        panels=tuple(panels),
        against=effects.curves[0].group,
        centered=False,
        zero="mean" if recentred else effects.zero,
    )


def relative_to[E: _Effects](effects: E, reference: References, ratio: bool) -> E:
    """The curves less their values at each feature's reference, or over them."""
    (relative,) = sharing_reference([effects], reference, ratio)
    return relative


def sharing_reference[E: _Effects](
    results: Sequence[E], reference: References, ratio: bool
) -> list[E]:
    """As `relative_to` for each result, with defaults taken from all their rows."""
    for effects in results:
        _check_referable(effects, ratio)
    references = _completed(reference, results)
    return [_relative(effects, references, ratio) for effects in results]


def subgroup_name(provenance: Provenance, by: str, label: str | None) -> str:
    """Words such as "sex: women", in the user's own names."""
    names = provenance.level_names.get(by, {})
    by_label = {str(level): name for level, name in names.items()}
    return f"{provenance.label(by)}: {by_label.get(str(label), label)}"


def reference_text(provenance: Provenance, feature: str, value: Any) -> str:
    """A reference, for a figure or a sentence."""
    name = provenance.level_name(feature, value)
    if name is not None:
        return name
    if isinstance(value, float):
        return wording.number(value)
    if isinstance(value, pd.Timestamp) and value == value.normalize():
        return str(value.date())
    return str(value)


def _relative[E: _Effects](effects: E, references: References, ratio: bool) -> E:
    curves = []
    for curve in effects.curves:
        place = place_on(curve, references[curve.feature])
        curve = less_reference(curve, place, effects.bands)
        curves.append(mapped(curve, np.exp) if ratio else curve)
    return replace(
        effects,
        provenance=_of_ratios(effects) if ratio else effects.provenance,
        panels=tuple(curves),
        centered=False,
        zero="reference",
        references={feature: references[feature] for feature in map(str, effects)},
        ratio=bool(ratio),
    )


def _completed(reference: References, results: Sequence[_Effects]) -> dict[str, Any]:
    """A reference for every feature."""
    if not isinstance(reference, Mapping):
        raise TypeError(
            'reference must be a dict such as {"age": 60}, or {} for every '
            f"feature's median or commonest level, not {reference!r}."
        )
    features = list(dict.fromkeys(str(name) for own in results for name in own))
    references = {str(name): value for name, value in reference.items()}
    for name in references:
        if name not in features:
            raise ValueError(
                f"reference names {name!r}, which has no curve here. "
                f"{suggestion(name, features)}"
            )
    for name in features:
        if name not in references:
            curves = [curve for own in results for curve in own.curves_of(name)]
            value = typical_value(curves)
            references[name] = value.item() if isinstance(value, np.generic) else value
    return references


def _of_ratios(effects: _Effects) -> Provenance:
    provenance = effects.provenance
    unit = RATIOS[provenance.unit_kind]
    if effects.against is not None:
        unit = f"ratio of {unit}s"
    if not effects.traits.adjusted:
        unit = f"unadjusted {unit}"
        provenance = provenance.noting(
            "These ratios are unadjusted: they include the effects of whatever goes "
            "with the feature."
        )
    return replace(provenance, unit=unit, per_exposure=False)


def _check_referable(effects: _Effects, ratio: bool) -> None:
    _check_not_ratios(effects, "relative_to()")
    if len(effects.curves) < len(effects.panels):
        raise ValueError(
            "relative_to takes curves, not pairs. Ask for single features."
        )
    if not effects.traits.referable:
        raise ValueError(
            "A SHAP curve holds only the feature's share of each interaction, so it is "
            "not the change from a reference. Use ale(), pdp() or evidence().curves."
        )
    provenance = effects.provenance
    if not ratio or provenance.unit_kind in RATIOS:
        return
    if provenance.scale == "response":
        link = "logit" if provenance.unit_kind == "probability" else "log"
        fix = (
            'Make them with Explainer(..., scale="link"). If the model has no link of '
            f'its own, also pass link="{link}".'
        )
    else:
        fix = "Leave out `ratio`, or use a model that has such a link."
    raise ValueError(
        "Ratios need curves on a logit, log, log-hazard or log-time scale, but these "
        f"show the {provenance.unit}. {fix}"
    )


def _check_not_ratios(effects: _Effects, call: str) -> None:
    if effects.ratio:
        raise ValueError(
            f"These curves are ratios. Call {call} on the result from which they came, "
            "and ask for ratio=True last."
        )
