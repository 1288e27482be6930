"""How results are pickled: as a versioned dictionary of plain values.

A pickle holds builtins and numpy's and pandas's own objects, and names one thing of
ours, `restore`. So this module and that function must never move, and all else may.

To add a field, give it a default that is true of results stored without it. To rename
or remove one, raise `VERSION`, and have `restore` convert what is older.
"""

import copyreg
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

from effectscope.curves.records import (
    Colouring,
    Curve,
    Distribution,
    Missing,
    Points,
    Surface,
)
from effectscope.results.attributions import Attributions, LazyAttributions
from effectscope.results.comparison import Comparison
from effectscope.results.effects import Effects
from effectscope.results.evidence import Evidence
from effectscope.results.provenance import Provenance, Sampling
from effectscope.results.rankings import (
    Importance,
    Importances,
    Interactions,
    Significance,
    Surrogate,
)
from effectscope.results.regions import Region, Regions
from effectscope.stats.bootstrap import Bootstrap, NormalDraws

type Stored = dict[str, Any]

VERSION = 2

# The names are part of the format: one stays as it is when its class is renamed.
RECORDS: dict[str, type] = {
    "attributions": Attributions,
    "bootstrap": Bootstrap,
    "colouring": Colouring,
    "comparison": Comparison,
    "curve": Curve,
    "distribution": Distribution,
    "effects": Effects,
    "evidence": Evidence,
    "importance": Importance,
    "importances": Importances,
    "interactions": Interactions,
    "lazy attributions": LazyAttributions,
    "missing": Missing,
    "normal draws": NormalDraws,
    "points": Points,
    "provenance": Provenance,
    "region": Region,
    "regions": Regions,
    "sampling": Sampling,
    "significance": Significance,
    "surface": Surface,
    "surrogate": Surrogate,
}
_NAMES = {record: name for name, record in RECORDS.items()}

# Mappings are tagged too, so that no key of a user's can be taken for a tag.
_MAPPING = "mapping"


def restore(stored: Stored) -> object:
    """The record that a pickle holds."""
    if stored["version"] > VERSION:
        raise ValueError(
            f"This result is stored in format {stored['version']}, and this "
            f"effectscope reads up to format {VERSION}. Upgrade effectscope."
        )
    return _rebuilt(stored)


def register() -> None:
    """Have pickle, copy and joblib store each record in this way."""
    for record in RECORDS.values():
        copyreg.pickle(record, _reduce)


def _reduce(record: object) -> tuple[Callable[[Stored], object], tuple[Stored]]:
    return restore, ({"version": VERSION, **_plain(record)},)


def _plain(value: Any) -> Any:
    """The value, with each record in it as its kind and its fields."""
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    if type(value) in _NAMES:
        kind = _NAMES[type(value)]
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
    elif isinstance(value, Mapping):
        kind = _MAPPING
        parts = dict(value)
    else:
        return value
    return {"kind": kind, "fields": {key: _plain(part) for key, part in parts.items()}}


def _rebuilt(value: Any) -> Any:
    """The reverse of `_plain`. A field that was not stored takes its default."""
    if type(value) in (list, tuple):
        return type(value)(map(_rebuilt, value))
    if not isinstance(value, dict):
        return value
    parts = {key: _rebuilt(part) for key, part in value["fields"].items()}
    if value["kind"] == _MAPPING:
        return parts
    return RECORDS[value["kind"]](**parts)
