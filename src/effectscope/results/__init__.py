"""Frozen records of numbers, each with a frame and a figure."""

from effectscope.curves.records import (
    Colouring,
    Curve,
    Distribution,
    Missing,
    Points,
    Surface,
)
from effectscope.results import stored, version_1
from effectscope.results.attributions import Attributions
from effectscope.results.base import Result
from effectscope.results.comparison import Comparison, overlay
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

stored.register()
version_1.register()

__all__ = [
    "Attributions",
    "Colouring",
    "Comparison",
    "Curve",
    "Distribution",
    "Effects",
    "Evidence",
    "Importance",
    "Importances",
    "Interactions",
    "Missing",
    "Points",
    "Provenance",
    "Region",
    "Regions",
    "Result",
    "Sampling",
    "Significance",
    "Surface",
    "Surrogate",
    "overlay",
]
