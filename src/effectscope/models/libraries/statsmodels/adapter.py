"""How a statsmodels model predicts, and by what link."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import signature

import numpy as np

from effectscope.data import ModelColumns
from effectscope.models.estimands import (
    COUNT,
    MEAN,
    PROPORTION,
    Estimand,
    make_estimand,
)
from effectscope.models.inspection import Estimator, has_base, unfitted
from effectscope.models.libraries.statsmodels import outcomes
from effectscope.models.libraries.statsmodels.designs import Design, design_of
from effectscope.models.libraries.statsmodels.formulas import (
    formula_words,
    specification_of,
    with_formula,
)
from effectscope.models.libraries.statsmodels.survival import as_cox
from effectscope.models.links import LOG, SOFTMAX, link_from
from effectscope.models.model import Answer, Model
from effectscope.support.typing import Array, UserTable

# The values at which these arguments of `predict` change nothing.
_NEUTRAL = {"offset": 0.0, "exposure": 1.0}


def adapt(results: Estimator) -> Model:
    """`results` is what a model's `fit` returns."""
    if not hasattr(results, "params"):
        raise unfitted(results, "Pass the results that its fit method returns.")
    model = results.model
    if has_base(model, "TimeSeriesModel", "_ConditionalModel"):
        raise TypeError(
            f"This {type(model).__name__} does not predict a row from its own columns "
            "alone. Pass a function of the table that does."
        )
    design = design_of(results)
    adapted = _by_design(results, design)
    if not _is_linear_in_terms(adapted, design):
        return adapted
    on_matrix = _by_design(results, Design({"exog": np.asarray}), transform=False)
    return with_formula(adapted, on_matrix)


def _is_linear_in_terms(adapted: Model, design: Design) -> bool:
    """Whether it has a formula, whose terms times their coefficients are its margin."""
    results = adapted.estimator
    has_formula = specification_of(results.model.data) is not None
    can_skip_it = "transform" in signature(results.predict).parameters
    has_one_margin = np.ndim(results.params) == 1 and adapted.survival is None
    has_link = adapted.identity or adapted.link is not None
    is_plain = list(design.arguments) == ["exog"] and design.names is not None
    return has_formula and can_skip_it and has_one_margin and has_link and is_plain


def _by_design(results: Estimator, design: Design, **options: bool) -> Model:
    model = results.model
    predict = partial(_predict, results, design, **options)
    family = getattr(model, "family", model)
    adapted = Model(
        results,
        predict,
        expected=ModelColumns(names=design.names, mentioned=formula_words(model)),
        estimand=_read_estimand(results),
        had_offset=any(np.any(getattr(model, name, None)) for name in _NEUTRAL),
    )
    if has_base(model, "PHReg"):
        return as_cox(adapted, predict)
    classes = outcomes.class_labels(model)
    if classes:
        return _with_classes(replace(adapted, classes=classes), design)

    adapted = _with_link(adapted, predict)
    is_binomial = has_base(family, "Binomial")
    if not is_binomial and not has_base(model, "BinaryModel"):
        return adapted
    labels = outcomes.dummy_labels(model)
    if labels:
        return replace(_complement(adapted), classes=labels)
    if outcomes.has_shares(model):
        return adapted
    return replace(adapted, classes=(0, 1))


def with_log_mean(model: Model) -> Model:
    """Return the model as it is for rows with an exposure or an offset.

    A zero-inflated mean has no linear predictor, but is proportional to the exposure.
    """
    fitted = model.estimator.model
    if has_base(fitted, "TruncatedLFGeneric", "HurdleCountModel"):
        raise ValueError(
            f"The mean of this {type(fitted).__name__} is not proportional to "
            "exposure, so it takes neither `exposure` nor `offset`. Without those "
            "and y, its curves are for one unit of exposure."
        )
    if not has_base(fitted, "GenericZeroInflated"):
        return model
    return Model(
        model.estimator,
        model.response,
        margin=lambda X: np.log(model.answer(X)),
        link=LOG,
        expected=model.expected,
        estimand=model.estimand,
    )


def _read_estimand(results: Estimator) -> Estimand:
    family = getattr(results.model, "family", results.model)
    if has_base(family, "QuantReg"):
        return make_estimand("quantile", results.q)
    if has_base(family, "CountModel", "Poisson", "NegativeBinomial"):
        return COUNT
    if has_base(family, "Binomial") and not outcomes.dummy_labels(results.model):
        return PROPORTION
    return MEAN


def _predict(
    results: Estimator, design: Design, X: UserTable, **options: object
) -> Answer:
    """Per unit of exposure, with no offset. Some would take the training rows'."""
    for name, neutral in _NEUTRAL.items():
        was_given = np.ndim(getattr(results.model, name, neutral)) > 0
        if was_given:
            options[name] = neutral
    return results.predict(**design(X), **options)


def _with_link(adapted: Model, predict: Callable[..., Answer]) -> Model:
    """The link that it states. The check withdraws it from a hurdle model, say."""
    model = adapted.estimator.model
    family = getattr(model, "family", model)
    stated = getattr(family, "link", None)
    if stated is not None:
        link = link_from(stated.inverse)
    elif has_base(model, "CountModel"):
        link = LOG
    else:
        is_linear = has_base(model, "RegressionModel", "RLM", "MixedLM")
        return replace(adapted, identity=is_linear)
    if link is None:
        return replace(adapted, identity=True)
    if "which" in signature(model.predict).parameters:
        return replace(adapted, link=link, margin=partial(predict, which="linear"))
    return replace(adapted, link=link, margin=partial(predict, linear=True))


def _complement(first: Model) -> Model:
    """From a model of the first of two classes to the usual one, of the second."""
    response = first.response
    margin = first.margin
    link = first.link
    assert response is not None
    second = replace(first, response=lambda X: 1 - response(X))
    if margin is None or link is None:
        return second
    mirrored = link_from(lambda margins: 1 - link.inverse(-margins))
    return replace(second, margin=lambda X: -margin(X), link=mirrored)


def _with_classes(adapted: Model, design: Design) -> Model:
    results = adapted.estimator
    if has_base(results.model, "OrdinalGEE"):
        return replace(adapted, response=partial(_ordinal_gee, results, design))
    if has_base(results.model, "NominalGEE"):
        margin = partial(_nominal_gee, results, design)
        return replace(
            adapted,
            response=lambda X: SOFTMAX.inverse(margin(X)),
            margin=margin,
            link=SOFTMAX,
        )
    if has_base(results.model, "MultinomialModel"):
        margin = partial(_predict, results, design, which="linear")
        return replace(adapted, margin=margin, link=SOFTMAX)
    return adapted  # an ordered model has one margin for all its classes: no link


def _ordinal_gee(results: Estimator, design: Design, X: UserTable) -> Array:
    """It models the chance of lying above each cut, with an intercept for each."""
    n_cuts = len(results.model.endog_values) - 1
    intercepts, slopes = np.split(np.asarray(results.params), [n_cuts])
    shared = design(X)["exog"] @ slopes
    above = results.model.family.link.inverse(intercepts + shared[:, None])
    return -np.diff(above, prepend=1, append=0)


def _nominal_gee(results: Estimator, design: Design, X: UserTable) -> Array:
    """Each class has its own slopes, except the last, whose margin is zero."""
    slopes = np.reshape(np.asarray(results.params), (results.model.ncut, -1))
    margins = design(X)["exog"] @ slopes.T
    return np.column_stack([margins, np.zeros(len(margins))])
