"""What there is to know of one library of models. `libraries/` has one for each."""

from collections.abc import Callable
from dataclasses import dataclass

from effectscope.models.inspection import Estimator, Settings
from effectscope.models.model import Model
from effectscope.support.typing import Array, ArrayLike, UserTable

# From `X`, `y` and any weights to a fitted model.
type Refit = Callable[[UserTable, ArrayLike, Array | None], Estimator]


def _is_fitted(estimator: Estimator) -> bool:
    """By scikit-learn's conventions."""
    if hasattr(estimator, "__sklearn_is_fitted__"):
        return bool(estimator.__sklearn_is_fitted__())
    attributes = getattr(estimator, "__dict__", ())
    return any(name.endswith("_") for name in attributes)


def _no_settings(fitted: Estimator) -> Settings:
    return {}


def _no_refit(fitted: Estimator) -> Refit | None:
    return None


@dataclass(frozen=True)
class Library:
    """How to call, read and refit a library's models.

    The defaults are right for a library that follows scikit-learn's conventions.

    Attributes:
        package: The top-level package that defines its models' classes.
        adapt: Turns one of its fitted models into a `Model`.
        records_columns: Whether `adapt` learns all that a model does with its columns,
            so that there are no parts to follow and no hidden levels to probe for.
        is_fitted: Whether one of its estimators has been fitted.
        fresh_copy: Makes a copy to fit again, where scikit-learn's `clone` will not do.
        refit_of: Gives a way to fit a model like this one, if it has no `fit(X, y)`.
        learned_settings: Gives what a model found or was given while it was fitted,
            and a clone forgets: the round at which it stopped, say.
        count_rounds: Gives the number of rounds that a booster predicts with. Only a
            library of boosters has it.
        weights_argument: The argument of `fit` that takes the rows' weights, where that
            is not `sample_weight`.
        offset_argument: The argument of `fit` that is added to the rows' margins.
        under_offset: The model as it is where rows have an exposure or an offset, for
            a library that then leaves out its own intercept.
        check_exposure: Refuses a model that was clearly not fitted as `under_offset`
            takes it to be, given the rows' exposure.
        detect_offset: Whether a model of counts shows signs of an offset in fitting.
    """

    package: str
    adapt: Callable[[Estimator], Model]
    records_columns: bool = False
    is_fitted: Callable[[Estimator], bool] = _is_fitted
    fresh_copy: Callable[[Estimator], Estimator] | None = None
    refit_of: Callable[[Estimator], Refit | None] = _no_refit
    learned_settings: Callable[[Estimator], Settings] = _no_settings
    count_rounds: Callable[[Estimator], int] | None = None
    weights_argument: str | None = None
    offset_argument: str | None = None
    under_offset: Callable[[Model], Model] | None = None
    check_exposure: Callable[[Estimator, Array], None] | None = None
    detect_offset: Callable[[Estimator], bool] | None = None
