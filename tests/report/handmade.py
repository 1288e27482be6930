"""Findings made by hand, with every kind of axis, so that no model need be fitted."""

from dataclasses import replace
from math import log

from effectscope.report.findings import (
    Axis,
    Comparison,
    Curve,
    FeatureFindings,
    Findings,
    Interaction,
    Landmark,
    Reading,
    Scale,
    Table,
    Term,
    Together,
    Verdict,
)

MARKUP = '=<img src=x onerror="console.error(1)"></script><!--'
OUTPUTS = ("late", "<b>lost</b>", "paid")


def numbers(points):
    places = [500.0 + 100 * point for point in range(points - 1)]
    return Axis(
        "number",
        x=(*places, None),
        labels=(*(f"{place:,.0f}" for place in places), "(missing)"),
        rows=(25,) * points,
        edges=tuple(places),
        density=tuple(1 / (1 + bar / 4) for bar in range(points - 2)),
    )


LEVELS = Axis("levels", (0, 1, 2), ("rents", MARKUP, "owns"), (300, 40, 1200))
DATES = Axis(
    "date",
    x=(18262, 18628, 18993),
    labels=("2020-01-01", "2021-01-01", "2022-01-01"),
    rows=(10, 20, 30),
    edges=(18262, 18628, 18993),
    density=(0.5, 1),
)


def curve(axis, output, scale="response", slope=1.5, name=""):
    """A chance that starts at 15%, 20% or 25%, and rises by `slope` at each point."""
    chances = [15 + 5 * output + slope * point for point in range(len(axis.x))]
    sides = [[chance + side for chance in chances] for side in (0, -3, 3)]
    quantity, suffix, average = f"chance of {OUTPUTS[output]} (%)", "%", 22.0
    if scale == "link":
        sides = [[round(log(p / (100 - p)), 2) for p in side] for side in sides]
        quantity, suffix, average = f"log-odds of {OUTPUTS[output]}", "", -1.27
    values, lower, upper = map(tuple, sides)
    texts = tuple(f"{value:g}{suffix}" for value in values)
    intervals = tuple(
        f"{low:g}{suffix} to {high:g}{suffix}"
        for low, high in zip(lower, upper, strict=True)
    )
    numeric = (average, values, lower, upper)
    return Curve(output, scale, quantity, suffix, *numeric, texts, intervals, name)


def several(axis, names, outputs, scales):
    return tuple(
        replace(curve(axis, output, scale, slope, name), lower=(), upper=())
        for slope, name in enumerate(names)
        for output in outputs
        for scale in scales
    )


def feature(label, axis, verdict, outputs, in_depth=False, landmarks=()):
    readings = tuple(
        Reading(
            output,
            verdict,
            (f"The chance of {OUTPUTS[output]} rises with {label}.", "It is steady."),
            reason="Chance alone would seldom give this.",
            size=30,
            size_text="30 points",
            cited=(0, len(axis.x) - 1),
            landmarks=landmarks,
        )
        for output in outputs
    )
    curves = tuple(
        curve(axis, output, scale)
        for output in outputs
        for scale in ("response", "link")
        if axis.x
    )
    comparison = None
    if in_depth:
        methods = several(axis, ("ALE", "PDP"), outputs, ["response"])
        comparison = Comparison("The methods agree.", methods)
    return FeatureFindings(
        label, label, in_depth, 0.5, axis, readings, curves, comparison
    )


def findings(points=12, extra_features=0):
    outputs = range(len(OUTPUTS))
    amount = numbers(points)
    step = Landmark(
        "step", 1000, 900, 1100, "1,000", "step at 1,000", Verdict.BORNE_OUT
    )
    features = [
        feature("amount", amount, Verdict.BORNE_OUT, outputs, True, (step,)),
        feature(MARKUP, LEVELS, Verdict.MODEL_ONLY, outputs, True),
        feature("opened", DATES, Verdict.TOO_LITTLE, outputs),
        feature("id", Axis("levels", (), (), ()), Verdict.TOO_LITTLE, outputs),
    ]
    for place in range(extra_features):
        features.append(
            feature(f"x{place}", amount, Verdict.TOO_LITTLE, outputs, place < 8)
        )
    pair = Interaction(
        "amount",
        "home",
        tuple(f"Amount matters more to {output} for owners." for output in OUTPUTS),
        amount,
        several(amount, ("rents", "owns"), outputs, ["response", "link"]),
    )
    ranking = Table(("pair", "strength (points)"), ((f"{MARKUP} and amount", "4"),))
    return Findings(
        title=MARKUP,
        subject="The model predicts how a loan ends, for 1,540 rows.",
        fit="It is right for 80% of rows, where guessing is right for 50%.",
        warnings=("The model may have seen these rows.",),
        headlines=("The chance of late rises with amount.",) * 3,
        notes=(MARKUP,),
        outputs=OUTPUTS,
        scales=(Scale("response", "chance"), Scale("link", "log-odds")),
        features=tuple(features),
        together=Together(("One pair stands out.",), ranking, (pair,)),
        measures=(Term("Accuracy", "The share of rows that it gets right.", "80%"),),
        verdicts=tuple(Term(verdict, "What it means.") for verdict in Verdict),
        reading=("The band is a 95% range.",),
        terms=(Term("ALE", "Among similar rows."), Term("PDP", "Over all rows.")),
        made=(Term("Curves", "All 1,540 rows."),),
    )
