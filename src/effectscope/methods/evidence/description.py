"""How the tests were made, in sentences for a paper's methods section."""

from collections.abc import Sequence

from effectscope.methods.evidence.frames import TestedTerm
from effectscope.methods.evidence.outcomes import Outcomes
from effectscope.results import Provenance
from effectscope.support.wording import listed

_SELECTION = (
    "Every covariate entered as a line or as indicators of its levels. Curves and "
    "interactions of covariates were added where they predicted the outcome or the "
    "tested feature (Belloni et al., 2014), as were curves of the fitted values and "
    "out-of-bag predictions of both."
)
_MODEL = (
    "The model's predictions for rows that it was not fitted on, with the tested "
    "feature held constant, were a further covariate (Chernozhukov et al., 2018)."
)
_TESTS = (
    "Effects were tested by score tests with robust variances. Non-linearity was "
    "tested with a restricted cubic spline and with scans for steps and changes of "
    "slope, combined by the Cauchy rule (Liu and Xie, 2020)."
)
_FIRTH = "Where events were sparse, estimates took a bias correction (Firth, 1993)."
_SELECTED_BREAKPOINTS = (
    "Where a straight line was rejected at the 0.05 level and breakpoints fitted "
    "better than any smooth curve, they were found by maximum likelihood, with "
    "likelihood-ratio intervals."
)


def describe_method(
    provenance: Provenance,
    outcomes: Outcomes,
    terms: Sequence[TestedTerm],
    covariates: Sequence[str],
    uses_model: bool,
) -> tuple[str, ...]:
    def list_labels(names: Sequence[str]) -> str:
        return listed([provenance.label(name) for name in names])

    opening = f"The outcome was related to each feature by {outcomes.families[0].name}"
    if covariates:
        opening += (
            f", adjusted for {list_labels(covariates)}, apart from the feature itself"
        )
    else:
        opening += ", without adjustment"
    sentences = [f"{opening}."]
    sentences += [_SELECTION] if covariates else []
    sentences += [_MODEL] if uses_model else []
    sentences.append(_TESTS)
    requested = []
    for term in terms:
        if len(term.features) > 1:
            members = list_labels([feature.name for feature in term.features])
            sentences.append(f"{members} were tested jointly, as {term.name}.")
        if any(finding.are_requested for finding in term.findings):
            requested.append(term.name)
    findings = [finding for term in terms for finding in term.findings]
    if any(finding.is_bias_corrected for finding in findings):
        sentences.append(_FIRTH)
    if any(0 < len(finding.rows) < provenance.rows for finding in findings):
        sentences.append(
            "A test left out the rows with missing values of a covariate that was "
            "associated with both the outcome and the tested feature."
        )
    if requested:
        sentences.append(
            f"For {list_labels(requested)}, a segmented line was fitted, whose number "
            "of breakpoints or their positions were prespecified."
        )
    if len(requested) < len(terms):
        sentences.append(_SELECTED_BREAKPOINTS)
    return tuple(sentences)
