"""scikit-learn's `partial_dependence`."""

from collections.abc import Mapping

from sklearn.utils import Bunch

from effectscope.dropins.bunches import Request, evaluate
from effectscope.dropins.grids import GridMaker
from effectscope.dropins.inspector import Inspector
from effectscope.support.typing import ArrayLike, FeatureKey, FeatureKeys, UserTable


def partial_dependence(
    estimator: object,
    X: UserTable,
    features: FeatureKeys,
    *,
    sample_weight: ArrayLike = None,
    categorical_features: FeatureKeys = None,
    feature_names: ArrayLike = None,
    response_method: str = "auto",
    percentiles: tuple[float, float] = (0.05, 0.95),
    grid_resolution: int = 100,
    custom_values: Mapping[FeatureKey, ArrayLike] | None = None,
    method: str = "auto",
    kind: str = "average",
) -> Bunch:
    """`sklearn.inspection.partial_dependence`, with the values of its brute method.

    Parameters
    ----------
    estimator : object
        A fitted model.
    X : table
        The rows to average over, from which the grid is also made.
    features : str, int or list
        The features to vary together, by name or position.
    sample_weight : array-like, optional
        The rows' weights in the average.
    categorical_features : list, optional
        The features whose grid is all their values: names, positions or a mask.
    feature_names : array-like of str, optional
        A name for each column. By default the table's own.
    response_method : {"auto", "predict_proba", "decision_function"}
        A classifier's output. By default its probabilities, if it has them.
    percentiles : tuple of float, default (0.05, 0.95)
        The quantiles at which a grid starts and ends.
    grid_resolution : int, default 100
        The number of evenly spaced points in a grid.
    custom_values : dict, optional
        A grid of your own for any of the features.
    method : {"auto", "recursion", "brute"}
        Accepted, and without effect: the values are always those of ``"brute"``.
    kind : {"average", "individual", "both"}
        Whether to return the mean over the rows, each row's line, or both.

    Returns
    -------
    sklearn.utils.Bunch
        `grid_values`, also under the key ``"values"``. As `kind` asks, `average`
        (outputs by grid) and `individual` (outputs by rows by grid).

    References
    ----------
    Friedman (2001). Greedy function approximation: a gradient boosting machine. The
    Annals of Statistics 29(5).

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> X = np.array([[0.0, 1.0], [1.0, 0.0], [2.0, 2.0]])
    >>> model = LinearRegression().fit(X, 2 * X[:, 0] + X[:, 1])
    >>> partial_dependence(model, X, [0]).average
    array([[1., 3., 5.]])
    """
    inspector = Inspector(
        estimator,
        X,
        weights=sample_weight,
        names=feature_names,
        response_method=response_method,
        method=method,
    )
    maker = GridMaker(
        inspector,
        categorical=categorical_features,
        custom=custom_values,
        resolution=grid_resolution,
        percentiles=percentiles,
    )
    grids = [maker.grid(place) for place in inspector.places(features)]
    (bunch,) = evaluate(inspector.study, [Request(grids, kind)])
    return bunch
