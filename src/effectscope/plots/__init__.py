"""Draws arrays, curves and surfaces with matplotlib, and computes no statistics.

Each figure takes one record from `records` for each of its panels, and a `Layout`.
"""

from effectscope.plots.dots import dots
from effectscope.plots.forest import forest
from effectscope.plots.output import render, save
from effectscope.plots.overlays import overlay
from effectscope.plots.panels import effects
from effectscope.plots.rankings import bars
from effectscope.plots.shapley import beeswarm, waterfall
from effectscope.plots.spark import sparkline

__all__ = [
    "bars",
    "beeswarm",
    "dots",
    "effects",
    "forest",
    "overlay",
    "render",
    "save",
    "sparkline",
    "waterfall",
]
