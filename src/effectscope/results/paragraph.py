"""A paragraph for a paper's methods section."""

from collections.abc import Sequence
from typing import NamedTuple

from effectscope.results.provenance import Provenance
from effectscope.stats.bootstrap import Bootstrap
from effectscope.support.wording import listed

_MOST_NAMED = 6  # features; a longer list belongs in a table

# By the words that cite each one. A paragraph lists those that it holds.
_REFERENCES = {
    "Apley and Zhu, 2020": (
        "Apley DW, Zhu J (2020). Visualizing the effects of predictor variables in "
        "black box supervised learning models. Journal of the Royal Statistical "
        "Society B 82(4), 1059-1086."
    ),
    "Belloni et al., 2014": (
        "Belloni A, Chernozhukov V, Hansen C (2014). Inference on treatment effects "
        "after selection among high-dimensional controls. The Review of Economic "
        "Studies 81(2), 608-650."
    ),
    "Benjamini and Hochberg, 1995": (
        "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate. Journal "
        "of the Royal Statistical Society B 57(1), 289-300."
    ),
    "Breiman, 2001": "Breiman L (2001). Random forests. Machine Learning 45(1), 5-32.",
    "Chernozhukov et al., 2018": (
        "Chernozhukov V, et al. (2018). Double/debiased machine learning for treatment "
        "and structural parameters. The Econometrics Journal 21(1), C1-C68."
    ),
    "Cleveland, 1979": (
        "Cleveland WS (1979). Robust locally weighted regression and smoothing "
        "scatterplots. Journal of the American Statistical Association 74(368), "
        "829-836."
    ),
    "Firth, 1993": (
        "Firth D (1993). Bias reduction of maximum likelihood estimates. Biometrika "
        "80(1), 27-38."
    ),
    "Friedman, 2001": (
        "Friedman JH (2001). Greedy function approximation: a gradient boosting "
        "machine. The Annals of Statistics 29(5), 1189-1232."
    ),
    "Friedman and Popescu, 2008": (
        "Friedman JH, Popescu BE (2008). Predictive learning via rule ensembles. The "
        "Annals of Applied Statistics 2(3), 916-954."
    ),
    "Goldstein et al., 2015": (
        "Goldstein A, Kapelner A, Bleich J, Pitkin E (2015). Peeking inside the black "
        "box. Journal of Computational and Graphical Statistics 24(1), 44-65."
    ),
    "Hanley and MacGibbon, 2006": (
        "Hanley JA, MacGibbon B (2006). Creating non-parametric bootstrap samples "
        "using Poisson frequencies. Computer Methods and Programs in Biomedicine "
        "83(1), 57-62."
    ),
    "Herbinger et al., 2022": (
        "Herbinger J, Bischl B, Casalicchio G (2022). REPID: regional effect plots "
        "with implicit interaction detection. Proceedings of AISTATS, PMLR 151."
    ),
    "Liu and Xie, 2020": (
        "Liu Y, Xie J (2020). Cauchy combination test. Journal of the American "
        "Statistical Association 115(529), 393-402."
    ),
    "Lundberg and Lee, 2017": (
        "Lundberg SM, Lee SI (2017). A unified approach to interpreting model "
        "predictions. Advances in Neural Information Processing Systems 30."
    ),
    "Lundberg et al., 2020": (
        "Lundberg SM, et al. (2020). From local explanations to global understanding "
        "with explainable AI for trees. Nature Machine Intelligence 2(1), 56-67."
    ),
    "Okoli, 2023": (
        "Okoli C (2023). Statistical inference using machine learning and classical "
        "techniques based on accumulated local effects (ALE). arXiv:2310.09877."
    ),
    "Politis et al., 1999": (
        "Politis DN, Romano JP, Wolf M (1999). Subsampling. Springer."
    ),
    "Ribeiro et al., 2016": (
        'Ribeiro MT, Singh S, Guestrin C (2016). "Why should I trust you?": explaining '
        "the predictions of any classifier. Proceedings of KDD, 1135-1144."
    ),
}

# Each setting's value is the name of its column, or empty for an array.
_ROW_SETTINGS = {
    "weights": "Rows counted by their case weights{}.",
    "groups": "Any tests and intervals allowed for clustering in groups of rows{}.",
}

CURVES = {
    "ale": "accumulated local effects (ALE; Apley and Zhu, 2020)",
    "pdp": "partial dependence (Friedman, 2001)",
    "ice": "individual conditional expectation curves (Goldstein et al., 2015)",
    "marginal": (
        "the mean prediction among rows with similar values (M plots; Apley and Zhu, "
        "2020)"
    ),
    "dependence": "smoothed SHAP values (Lundberg and Lee, 2017)",
    "evidence": "the adjusted effects in the data",
}
IMPORTANCES = {
    "permutation": "permutation importance (Breiman, 2001), as the {measure},",
    "ale": "importance as the {measure} (Apley and Zhu, 2020)",
    "shap": "importance as the {measure} (Lundberg and Lee, 2017)",
}
SHAP_VALUES = {
    "path": "path-dependent SHAP values (Lundberg et al., 2020)",
    "interventional": "interventional SHAP values (Lundberg and Lee, 2017)",
}
LOWESS = "Numbers were smoothed by locally weighted regression (Cleveland, 1979)."
SIGNIFICANCE = (
    "The outcome was regressed on each feature, adjusted for the others and for the "
    "model's predictions for rows that it was not fitted on (Chernozhukov et al., "
    "2018). Effects were tested by score tests with robust variances."
)
ADJUSTED_P = (
    "P-values are given both unadjusted and adjusted for the false discovery rate "
    "(Benjamini and Hochberg, 1995)."
)


class Account(NamedTuple):
    """What a result says of itself: words to follow "We computed", and sentences."""

    subject: str
    details: Sequence[str] = ()


def paragraph(account: Account, provenance: Provenance) -> str:
    """The paragraph, and after a blank line the works that it cites."""
    opening = f"We computed {account.subject} on {provenance.rows:,} rows"
    if provenance.model is not None:
        opening += f", for a fitted {provenance.model}"
    sentences = [
        f"{opening}.",
        f"The scale was that of the {_quantity(provenance)}.",
        *account.details,
        *provenance.notes,
    ]
    settings = []
    for name, value in provenance.settings.items():
        if name in _ROW_SETTINGS:
            sentences.append(_ROW_SETTINGS[name].format(f" ({value})" if value else ""))
        else:
            settings.append(f"{name}={value}")
    if settings:
        sentences.append(f"The settings were {listed(settings)}.")
    versions = [f"{name} {number}" for name, number in provenance.versions.items()]
    sentences.append(f"We used {listed(versions or ['effectscope'])}.")

    text = " ".join(sentences)
    works = [work for cited, work in _REFERENCES.items() if cited in text]
    return "\n\n".join([text, "\n".join(works)]).strip()


def _quantity(provenance: Provenance) -> str:
    """Several times have a panel each in a figure, but a paragraph must name them."""
    if provenance.output_kind != "time" or len(provenance.outputs) == 1:
        return provenance.quantity
    times = [str(time) for time in provenance.outputs]
    return f"{provenance.quantity} by times {listed(times)}"


def of_features(names: Sequence[str], provenance: Provenance) -> str:
    if len(names) > _MOST_NAMED:
        return f"of {len(names)} features"
    return f"of {listed([provenance.label(name) for name in names] or ['no feature'])}"


def of_bands(bands: Bootstrap | None) -> list[str]:
    """How a band was made, and what it may be taken for."""
    if bands is None:
        return []
    reach = "simultaneous" if bands.simultaneous else "pointwise"
    kind = f"{100 * bands.level:g}% {reach}"
    if bands.refit:
        return [
            f"Bands are {kind} confidence bands, from {bands.replicates} refits of the "
            f"model, each on a random {bands.share:.0%} of the training data (Politis "
            "et al., 1999)."
        ]
    if bands.gives_confidence:
        return [f"Each curve has a {bands}."]
    return [
        f"Bands are {kind} ranges over {bands.replicates} bootstrap resamples (Hanley "
        "and MacGibbon, 2006) with the fitted model held fixed.",
        "They leave out how the model would vary if it were fitted again, so they are "
        "not confidence intervals.",
    ]
