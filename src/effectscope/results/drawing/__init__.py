"""Turns each result into the records that `plots` draws.

All that a figure says of a method, a unit or an output is worded here. The results call
this package, so it knows them only by protocols.
"""

from effectscope.plots.settings import Layout, Look
from effectscope.results.drawing.curves import effects
from effectscope.results.drawing.evidence import forest
from effectscope.results.drawing.overlays import comparison, regions
from effectscope.results.drawing.rankings import (
    importance,
    interactions,
    significance,
    surrogate,
)
from effectscope.results.drawing.shapley import attributions, shap_interactions

__all__ = [
    "Layout",
    "Look",
    "attributions",
    "comparison",
    "effects",
    "forest",
    "importance",
    "interactions",
    "regions",
    "shap_interactions",
    "significance",
    "surrogate",
]
