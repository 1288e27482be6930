"""How a scikit-learn estimator predicts, and by what link."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from effectscope.data import ModelColumns
from effectscope.models.estimands import (
    COUNT,
    MEAN,
    MEDIAN,
    Estimand,
    make_estimand,
)
from effectscope.models.inspection import (
    Estimator,
    all_stock,
    has_base,
    is_stock,
    parts_of,
    unfitted,
)
from effectscope.models.libraries.sklearn.trees import reader_of
from effectscope.models.links import LOG, LOGIT, SOFTMAX, Link, link_from, logistic
from effectscope.models.model import Label, Model, Predict
from effectscope.support.typing import Array, UserTable

_LINEAR_BASES = (
    "LinearModel",
    "LinearClassifierMixin",
    "BaseSGDRegressor",
    "_GeneralizedLinearRegressor",
)
# These predict on every core, whatever their n_jobs.
_THREADED_BASES = ("BaseHistGradientBoosting", "NeighborsBase")
# Of a step: what is left of float64 rounding after a scaler's few operations.
_STRAIGHT_ROUNDING = 1e-7


def adapt(estimator: Estimator) -> Model:
    # Only a stock fit is sure to leave the attributes that mark a model as fitted.
    if _has_stock_method(estimator, "fit"):
        _check_fitted(estimator)
    classes = getattr(estimator, "classes_", None)
    response, margin = methods_of(estimator, classes)
    model = Model(
        estimator,
        response,
        margin,
        classes=classes,
        expected=_columns(estimator),
        concurrent=_gains_from_threads(estimator),
        read_trees=reader_of(estimator),
        row_floats=_row_floats(estimator),
    )
    if model.row_floats and response is not None:  # its batches are small and many
        model = replace(model, response=partial(_without_names, response))
    if _is_linear(estimator):
        model = replace(model, read_slopes=partial(_slopes, estimator))
    if classes is None:
        return _with_regression_link(model)
    if response is None or margin is None:
        return model
    return replace(model, link=_classifier_link(estimator, classes))


def methods_of(
    estimator: Estimator, classes: Sequence[Label] | None
) -> tuple[Predict | None, Predict | None]:
    """What gives its response, and its decision function.

    One of them may be `None`. Neither gives labels.
    """
    is_classifier = classes is not None
    gives_labels = is_classifier or has_base(estimator, "ClusterMixin", "OutlierMixin")
    response = getattr(estimator, "predict_proba", None)
    # One class may serve both tasks, as FLAML's does, and offer it for regression too.
    is_regressor = getattr(estimator, "_estimator_type", None) == "regressor"
    if (response is None or is_regressor) and not gives_labels:
        response = getattr(estimator, "predict", None)

    margin = getattr(estimator, "decision_function", None)
    by_pairs = getattr(estimator, "decision_function_shape", None) == "ovo"
    if by_pairs and classes is not None and len(classes) > 2:
        margin = None  # it scores each pair of classes, and no one class

    if response is None and margin is None:
        raise TypeError(
            f"This {type(estimator).__name__} gives only labels, which have no size "
            "to explain. Use one with predict_proba or decision_function, such as "
            "CalibratedClassifierCV around it."
        )
    return response, margin


def _has_stock_method(estimator: Estimator, name: str) -> bool:
    method = getattr(estimator, name, None)
    module = getattr(method, "__module__", None) or ""
    return module.startswith("sklearn.")


def _check_fitted(estimator: Estimator) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise unfitted(estimator) from None


def _columns(estimator: Estimator) -> ModelColumns:
    categories = []
    if getattr(estimator, "is_categorical_", None) is not None:
        categories = np.flatnonzero(estimator.is_categorical_).tolist()
    return ModelColumns(
        names=getattr(estimator, "feature_names_in_", None),
        width=getattr(estimator, "n_features_in_", None),
        categories=categories,
    )


def _gains_from_threads(estimator: Estimator) -> bool:
    """Stock estimators only read themselves when they predict, so threads may share
    them. That gains nothing where they start threads of their own.
    """
    for part in parts_of(estimator):
        has_jobs = getattr(part, "n_jobs", None) not in (None, 1)
        if has_jobs or has_base(part, *_THREADED_BASES):
            return False
    return all_stock(estimator)


def _row_floats(estimator: Estimator) -> int:
    """The units of a network's widest layer, or the rows that a kernel compares to."""
    if has_base(estimator, "BaseMultilayerPerceptron"):
        return max(map(len, estimator.intercepts_))
    if has_base(estimator, "KernelRidge"):
        return estimator.X_fit_.shape[0]
    if has_base(estimator, "GaussianProcessRegressor"):
        return len(getattr(estimator, "X_train_", ()))  # a prior has none
    return 0


def _without_names(method: Predict, X: UserTable) -> Array:
    """Pass a frame of numbers as a matrix, to a twin that expects no names.

    scikit-learn takes as long to check a frame as a network does to predict 5,000 rows,
    and other threads wait meanwhile.
    """
    estimator: Estimator = getattr(method, "__self__", None)
    names = getattr(estimator, "feature_names_in_", None)
    if names is None or not is_stock(estimator) or not isinstance(X, pd.DataFrame):
        return method(X)
    matrix = X.to_numpy()
    if matrix.dtype.kind != "f" or X.columns.tolist() != names.tolist():
        return method(X)
    twin = copy(estimator)
    del twin.feature_names_in_
    return getattr(twin, method.__name__)(matrix)


def _is_linear(estimator: Estimator) -> bool:
    if not is_stock(estimator) or not has_base(estimator, *_LINEAR_BASES):
        return False
    return isinstance(estimator.coef_, np.ndarray)  # not so after `sparsify`


def _slopes(estimator: Estimator) -> Array:
    return np.atleast_2d(estimator.coef_).T.astype(float)


def _classifier_link(classifier: Estimator, classes: Sequence[Label]) -> Link | None:
    """The usual way from a decision function to probabilities, for the check to try."""
    # These two agree with the usual link at large margins, which may be all that the
    # check sees: a clipped line, and SGD's normalised sigmoids.
    losses = [getattr(part, "loss", None) for part in parts_of(classifier)]
    if "modified_huber" in losses:
        return None
    if has_base(classifier, "BaseSGDClassifier") and len(classes) > 2:
        return None
    if has_base(classifier, "AdaBoostClassifier") and len(classes) > 2:
        inverse = partial(_cooled_softmax, len(classes) - 1)
        return Link("margin", inverse, joint=True)

    if getattr(classifier, "loss", None) == "exponential":
        return logistic(2)
    multilabel = getattr(classifier, "multilabel_", False)
    several_targets = multilabel or np.ndim(classes[0]) > 0
    if several_targets or len(classes) == 2:
        return LOGIT
    return SOFTMAX


def _cooled_softmax(divisor: float, margins: Array) -> Array:
    return SOFTMAX.inverse(margins / divisor)


def _with_regression_link(model: Model) -> Model:
    estimator = model.estimator
    if hasattr(estimator, "regressor_") and hasattr(estimator, "transformer_"):
        link = _target_link(estimator.transformer_)
        return replace(model, margin=estimator.regressor_.predict, link=link)
    if model.response is None:
        return model
    predict = model.response
    model = replace(model, estimand=_read_estimand(estimator))
    if _has_log_link(estimator):
        return replace(model, margin=partial(_log_of, predict), link=LOG)
    if hasattr(estimator, "predict_proba"):  # a mixture, say
        return model
    return replace(model, identity=_has_stock_method(estimator, "predict"))


def _read_estimand(estimator: Estimator) -> Estimand:
    """Return the statistic that its loss is minimized by."""
    losses = [getattr(estimator, name, None) for name in ("loss", "criterion")]
    if has_base(estimator, "PoissonRegressor") or "poisson" in losses:
        return COUNT
    if has_base(estimator, "TweedieRegressor") and estimator.power == 1:
        return COUNT
    if "absolute_error" in losses:
        return MEDIAN
    if "quantile" in losses and has_base(estimator, "BaseGradientBoosting"):
        return make_estimand("quantile", estimator.alpha)
    is_histogram = has_base(estimator, "BaseHistGradientBoosting")
    if has_base(estimator, "QuantileRegressor") or (
        is_histogram and "quantile" in losses
    ):
        return make_estimand("quantile", estimator.quantile)
    return MEAN


def _has_log_link(estimator: Estimator) -> bool:
    if has_base(estimator, "BaseHistGradientBoosting", "MLPRegressor"):
        return estimator.loss in ("poisson", "gamma")
    if has_base(estimator, "TweedieRegressor"):
        is_automatic = estimator.link == "auto" and estimator.power > 0
        return estimator.link == "log" or is_automatic
    return has_base(estimator, "PoissonRegressor", "GammaRegressor")


def _log_of(predict: Predict, X: UserTable) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):  # refused later, by name
        return np.log(predict(X))


def _target_link(transformer: Estimator) -> Link:
    """The link of a TransformedTargetRegressor is its transformer."""
    n_targets = getattr(transformer, "n_features_in_", 1)

    def inverse(margins: Array) -> Array:
        responses = transformer.inverse_transform(margins.reshape(-1, n_targets))
        return np.reshape(np.asarray(responses, dtype=float), margins.shape)

    evenly_spaced = np.linspace(0.1, 0.9, 5)[:, None].repeat(n_targets, axis=1)
    with np.errstate(all="ignore"):  # these need not be margins that it can take
        steps = np.diff(inverse(evenly_spaced), axis=0)
        if n_targets == 1 and link_from(inverse) is LOG:
            return LOG
    straight = bool(np.allclose(steps, steps[0], rtol=_STRAIGHT_ROUNDING, atol=0))
    return Link("transformed prediction", inverse, joint=True, straight=straight)
