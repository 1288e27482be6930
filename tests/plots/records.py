"""Results built by hand, so that the figures are tested apart from the methods."""

from dataclasses import replace

import numpy as np
import pandas as pd

from effectscope.results import (
    Attributions,
    Curve,
    Distribution,
    Effects,
    Missing,
    Points,
    Provenance,
    Surface,
)
from effectscope.stats.bootstrap import Bootstrap

ORIGIN = Provenance(
    "link",
    "log-odds",
    ("yes",),
    engine="trees",
    rows=300,
    output_kind="class",
    unit_kind="logit",
)
CLASSES = replace(ORIGIN, outputs=("a", "b", "c"))


def spread(values):
    counts, edges = np.histogram(values, 20)
    return Distribution(
        np.quantile(values, (np.arange(200) + 0.5) / 200), edges, counts
    )


def number(name="age", shape=lambda x: (x - 50.5) / 20, **fields):
    x = np.linspace(20, 80, 121)
    rows = np.random.default_rng(0).triangular(20, 40, 80, 300)
    return Curve(name, "number", x, shape(x), np.ones(len(x)), spread(rows), **fields)


def dates(name="day"):
    x = pd.date_range("2011-01-01", "2012-12-31", periods=60).to_numpy()
    return Curve(
        name,
        "date",
        x,
        np.linspace(-1, 1.1, 60),
        np.ones(60),
        Distribution(x, x[::6], np.ones(9)),
    )


def levels(names=("red", "green", "blue"), kind="nominal", name="colour", **fields):
    count = len(names)
    x = np.array(list(names), dtype=object)
    return Curve(
        name, kind, x, np.linspace(-1, 1.1, count), np.arange(count) + 1.0, **fields
    )


def banded(curve):
    noise = np.random.default_rng(0).normal(0, 0.1, (40, *[1] * curve.effect.ndim))
    return replace(
        curve,
        lower=curve.effect - 0.2,
        upper=curve.effect + 0.2,
        replicates=curve.effect + noise,
    )


def with_missing(curve):
    return replace(curve, when_missing=Missing(0.4, 3.0, 0.2, 0.6))


def with_points(curve, rows=300):
    random = np.random.default_rng(0)
    picks = random.integers(len(curve.x), size=rows)
    noise = random.normal(0, 0.1, curve.effect[picks].shape)
    return replace(curve, points=Points(curve.x[picks], curve.effect[picks] + noise))


def with_lines(curve, rows=30):
    slopes = np.random.default_rng(0).normal(1, 0.5, (rows, 1))
    return replace(curve, lines=curve.effect * slopes + slopes[::-1] - 1)


def three_outputs(curve):
    return replace(curve, effect=curve.effect[:, None] * [1, -1, 0.3] + [0, 0.3, -0.1])


def surface(kinds=("number", "number")):
    """A second-order ALE of 5 by 4 values, whose first cell is empty."""
    sides = [
        np.arange(size) * 1.5
        if kind == "number"
        else np.array([*"abcd"[: size - 1], None])
        for kind, size in zip(kinds, (5, 4), strict=True)
    ]
    counts = np.full(
        [
            len(side) - (kind == "number")
            for side, kind in zip(sides, kinds, strict=True)
        ],
        5.0,
    )
    counts[0, 0], counts[1, 1] = 0, 20
    effect = np.outer(np.arange(5) - 1, np.arange(4) - 1) / 10
    return Surface(
        ("u", "v"), kinds, *sides, effect, counts, effect - 0.25, effect + 0.25
    )


def effects(*panels, method="ale", provenance=ORIGIN, **fields):
    bands = Bootstrap() if any(panel.lower is not None for panel in panels) else None
    return Effects(
        provenance,
        method,
        panels,
        np.ones(len(provenance.outputs)),
        300,
        bands=bands,
        **fields,
    )


def shap_values(rows=200):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(rows, 4)), columns=list("abcd"))
    values = np.column_stack([data * [1, -3, 0.5, 0.1], random.normal(0, 0.3, rows)])
    data["colour"] = random.choice(["red", "blue"], rows)
    return Attributions(
        ORIGIN,
        values,
        0.5,
        list(data),
        ["number"] * 4 + ["nominal"],
        data,
        "path",
        None,
    )
