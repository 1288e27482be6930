"""The words about the whole model: what it predicts, how well, and how to read on."""

from collections.abc import Sequence

from effectscope.execution.study import Study
from effectscope.report.findings import FeatureFindings, Term, Verdict
from effectscope.report.fit import Fit, Miss
from effectscope.report.numbers import percent
from effectscope.report.points import LEAST_ROWS
from effectscope.report.quantities import output_names
from effectscope.report.tracing import View
from effectscope.support.wording import listed

_HEADLINES = 3  # as many as fit on a phone's first screen
_NAMED_OUTPUTS = 3

UNTESTED = (
    "Nothing here was tested against outcomes that the model has not seen, so every "
    "finding is in the model only."
)

_CLAIMS = {
    "R²": "It explains {} of the outcome's variation, where guessing explains none",
    "deviance explained": (
        "It removes {} of the error of guessing one rate for all. Counts are largely "
        "chance, so even a sound model may remove little"
    ),
    "loss explained": (
        "It removes {} of the error of guessing one value for all, by the loss that it "
        "was fitted to"
    ),
    "AUC": (
        "Shown one row with the outcome and one without, it picks the right one {} of "
        "the time, where guessing gets 50%"
    ),
    "C-index": (
        "Asked which of two rows has the event first, it is right {} of the time, "
        "where guessing gets 50%"
    ),
}
_MEANINGS = {
    "R²": "The share of the outcome's variation that is explained. Guessing gets 0.",
    "RMSE": "The typical size of an error, in the outcome's own units.",
    "AUC": (
        "How often a row in a class is ranked above one outside it. Guessing gets 0.5."
    ),
    "accuracy": "The share of rows whose class the model names correctly.",
    "Brier skill": (
        "How much nearer the probabilities come to what happened than one rate for "
        "all does. Guessing gets 0, and no mistakes get 1."
    ),
    "deviance explained": (
        "The share that the model removes of the error of one rate for all. "
        "Guessing gets 0."
    ),
    "loss explained": (
        "The share that the model removes of the loss of one value for all. "
        "Guessing gets 0."
    ),
    "mean pinball loss": "The error of a predicted quantile. Lower is better.",
    "mean expectile loss": "The error of a predicted expectile. Lower is better.",
    "coverage": (
        "The share of outcomes at or below the prediction. It should be near the "
        "quantile's level."
    ),
    "mean Poisson deviance": "The error of predicted counts. Lower is better.",
    "C-index": (
        "How often the row whose event came first was given the higher risk. "
        "Guessing gets 0.5."
    ),
}
_SCALES = {
    "logit": "Log-odds are 0 at a chance of 50%, and 0.7 more doubles the odds.",
    "log": "On a log scale, 0.7 more doubles the prediction.",
    "log hazard": "On the log hazard scale, 0.7 more doubles the rate of events.",
    "log time": "On the log time scale, 0.7 more doubles the time to the event.",
    "risk score": (
        "A higher risk score or hazard means an earlier event. It ranks rows, and is "
        "no chance: for chances, make the report with times."
    ),
    "decision function": "A higher score favours the class. It is not a chance.",
}


def subject(view: View, whole: Study) -> str:
    """What is predicted, for which rows, and how they count."""
    names = [f"the {quantity.name}" for quantity in view.quantities]
    if len(names) > 1:
        others = list(output_names(whole.provenance)[1:])
        if len(others) > _NAMED_OUTPUTS:
            others = [f"{len(others)} others"]
        joint = "" if whole.provenance.output_kind == "time" else "for "
        names[0] += f", and the same {joint}{listed(others)}"
    table = whole.table
    rows = f"{whole.provenance.rows:,} rows"
    if table.groups is not None and table.group_labels is not None:
        rows += f" in {len(table.group_labels):,} groups"
    sentences = [f"The model gives {names[0]}. This page describes it on {rows}."]
    if table.case_weights is not None:
        sentences.append("Rows count by their weights.")
    if table.exposure is not None:
        sentences.append("Each row counts by its exposure, or time at risk.")
    if table.offset is not None:
        sentences.append("Predictions include each row's offset.")
    if table.groups is not None:
        sentences.append("Tests and intervals take each group as a whole.")
    return " ".join(sentences)


def fit_sentences(fit: Fit | None) -> str:
    if fit is None:
        return "How well it predicts is unknown, as there are no outcomes to check."
    score = fit.scores[fit.measure]
    margin = fit.margin
    if fit.measure in ("AUC", "C-index"):
        margin /= 2  # these run from a half, and skill from 0
    amount = percent(score) if score > 0 else "none"
    if score > 0 and round(margin, 3):
        amount += f" (give or take {percent(margin)})"

    grade = "better than" if fit.beats_guessing else "not clearly better than"
    claim = _CLAIMS[fit.measure].format(amount)
    verdict = f"it does {grade} guessing. {claim}."
    if fit.is_training and fit.held_out:
        return f"On {fit.rows:,} rows, each predicted by a refit without it, {verdict}"
    if fit.is_training:
        return (
            "How well it predicts is unknown, as it was fitted on these rows. Its "
            "scores on them flatter it."
        )
    if fit.held_out:
        return f"On {fit.rows:,} rows that it had not seen, {verdict}"
    caution = "If it was fitted on these rows, it will do worse on new ones."
    return f"On {fit.rows:,} rows, {verdict} {caution}"


def measures(fit: Fit | None) -> tuple[Term, ...]:
    if fit is None:
        return ()
    return tuple(Term(name, _MEANINGS[name], fit.text(name)) for name in fit.scores)


def miss_warning(miss: Miss, study: Study) -> str:
    names = output_names(study.provenance)
    which = f" ({names[miss.output]})" if len(names) > 1 else ""
    return (
        f"The model's percentages are scores, not chances: they average "
        f"{percent(miss.predicted)} where the observed rate is "
        f"{percent(miss.observed)}{which}. Class weights and resampling do this."
    )


def headlines(features: Sequence[FeatureFindings], is_tested: bool) -> tuple[str, ...]:
    """The leading features that hold, each for the first output that it moves."""
    wanted = Verdict.BORNE_OUT if is_tested else Verdict.MODEL_ONLY
    found = []
    for feature in features:
        notable = [own for own in feature.readings if own.cited]
        readings = [own for own in notable if own.verdict == wanted]
        if readings:
            reading = readings[0]
            found.append(f"{reading.sentences[0].removesuffix('.')} ({wanted}).")
    if found:
        return tuple(found[:_HEADLINES])
    if is_tested:
        return ("The data bear out no notable effect of any one feature.",)
    return ("No one feature moves the model's predictions much.",)


def how_to_read(views: Sequence[View], has_outcomes: bool) -> tuple[str, ...]:
    sentences = [
        "Each curve shows what the model predicts as one feature changes and the "
        "others stay as they are, averaged over the rows. It describes the model, and "
        "is not proof of a cause."
    ]
    if any(view.quantities[0].is_share for view in views):
        sentences.append(
            "A percentage is the model's average prediction plus the feature's effect "
            "(its ALE), kept within 0 and 100%. A point is one hundredth: from 10% to "
            "15% is 5 points."
        )
        if not has_outcomes:
            sentences.append("The percentages were not checked against any outcomes.")
    if views[0].effects.bands is not None:
        sentences.append(
            "A band is a 95% range for this model, had other rows been drawn. It "
            "leaves out how the model would change if fitted again, so go by the "
            "verdict."
        )
    for view in views:
        kind = view.study.provenance.unit_kind
        if kind in _SCALES:
            sentences.append(_SCALES[kind])
        elif view.study.provenance.scale == "link":
            name = view.quantities[0].scale.name
            sentences.append(f"The {name} is the model's sum, before its last step.")
    sentences.append(
        "A p-value is how often chance alone would give so clear a pattern. It is "
        "adjusted for the number of features tested, and 0.05 or less counts."
    )
    sentences.append(f"No number or mark rests on fewer than {LEAST_ROWS} rows.")
    return tuple(sentences)
