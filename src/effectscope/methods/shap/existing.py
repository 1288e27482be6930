"""Dependence curves of SHAP values that the user already has."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from effectscope.curves.smoothers import SmoothingFunction, smoothing_of
from effectscope.data import Lookup, ModelColumns, Table, read_table
from effectscope.data.arguments import listed
from effectscope.data.per_row import aligned, case_weights
from effectscope.data.reading import labels_of
from effectscope.methods.common.level_names import LevelNames, read_level_names
from effectscope.methods.common.recording import recorded, versions
from effectscope.results import Attributions, Effects, Provenance
from effectscope.results.dependence import dependence_of_values
from effectscope.results.provenance import UNNAMED_OUTPUT
from effectscope.stats.bootstrap import Bootstrap
from effectscope.support.threads import Runner
from effectscope.support.typing import (
    Array,
    ArrayLike,
    FeatureKey,
    FeatureKeys,
    Scale,
    UserTable,
)

type UserValues = Any  # an array, a list of them, a frame or a shap.Explanation


@recorded
def dependence(
    values: UserValues,
    X: UserTable,
    features: FeatureKeys = None,
    *,
    span: float | None = None,
    robust: int = 0,
    smoother: SmoothingFunction | None = None,
    centered: bool | None = None,
    bands: bool | Bootstrap | None = None,
    color: FeatureKey = None,
    output: int | str | None = None,
    scale: Scale = "link",
    weights: ArrayLike = None,
    categorical: FeatureKeys = None,
    labels: Mapping[FeatureKey, str] | None = None,
    level_names: LevelNames | None = None,
    n_jobs: int | None = -1,
    seed: int = 0,
) -> Effects:
    """Dependence curves and thresholds of SHAP values that you already have.

    Zero is the values' mean over these rows, not "no effect".

    Parameters
    ----------
    values : array, frame, shap.Explanation or Attributions
        Rows by features, perhaps by outputs. Named columns are matched with those of
        `X` by name. The result of ``Explainer.shap`` brings its own rows, scale,
        threads and seed.
    X : table
        The rows that they explain.
    features : name, position or list, optional
        The features that get a curve. By default, all.
    span : float, optional
        The share of rows in the smoother's window. By default it suits the curve.
    robust : int, default=0
        The number of passes that discount outliers.
    smoother : callable, optional
        Your own function from sorted ``(x, y)`` to the fitted ``y``.
    centered : bool, optional
        Whether zero is the values' mean. If not, they stand as they are. By default
        it is, unless `span` is given.
    bands : bool or Bootstrap, optional
        Confidence bands, from resamples of the rows.
    color : name, position or "auto", optional
        A feature by which to colour the points. "auto" takes the one that interacts
        most.
    output : int, optional
        The position of one output, where the values have several.
    scale : {"link", "response"}, default="link"
        What ``.scale`` reports. The values cannot tell, and are not converted.
    weights : array, optional
        Each row's case weight.
    categorical : name, position or list, optional
        Columns of numbers to be taken as levels.
    labels : mapping, optional
        Display names by feature.
    level_names : mapping, optional
        Display names for coded levels: `{"sex": {0: "female", 1: "male"}}`.
    n_jobs : int, default=-1
        The number of threads. -1 uses every core.
    seed : int, default=0
        The seed of the bands' resamples.

    Returns
    -------
    Effects
        A curve for each feature. ``.thresholds()`` gives where each crosses zero.

    See Also
    --------
    Explainer.dependence : The same curves, from a model.

    References
    ----------
    Lundberg and Lee (2017). A unified approach to interpreting model predictions.

    Cleveland (1979). Robust locally weighted regression and smoothing scatterplots.

    Examples
    --------
    >>> import effectscope as es
    >>> X = pd.DataFrame({"age": np.arange(20.0, 81.0)})
    >>> values = 0.1 * (X - 50)
    >>> curve = es.dependence(values, X)["age"]
    >>> curve.effect[[0, -1]].round(1)
    array([-3.,  3.])
    """
    options: dict[str, Any] = {
        "span": span,
        "robust": robust,
        "smoother": smoother,
        "centered": centered,
        "bands": bands,
        "color": color,
    }
    if isinstance(values, Attributions):
        _refuse_settled(
            output=output,
            weights=weights,
            categorical=categorical,
            labels=labels,
            level_names=level_names,
        )
        return values.dependence(features, **options)
    if scale not in ("response", "link"):
        raise ValueError(f"scale must be 'response' or 'link', not {scale!r}.")

    table = read_table(X, ModelColumns(), categorical=listed(categorical))
    table = replace(table, weights=case_weights(weights, X, len(table)))
    matrix = _matrix(values, X, len(table))
    table = _with_features_of(values, matrix.shape[1], table)
    matrix, outputs = _of_output(matrix, output)

    lookup = Lookup(table, labels_of(X))
    shown = {}
    for key, label in (labels or {}).items():
        shown[lookup.feature(key).name] = str(label)
    provenance = Provenance(
        scale=scale,
        unit="model output",
        outputs=outputs,
        engine=None,
        rows=len(table),
        labels=shown,
        level_names=read_level_names(level_names, lookup),
        versions=versions(),
    )
    return dependence_of_values(
        provenance,
        table,
        matrix,
        lookup.singles(features, "dependence"),
        smoothing_of(lookup, **options),
        training_rows=len(table),
        runner=Runner(n_jobs),
        seed=seed,
    )


def _refuse_settled(**settled: object) -> None:
    """Refuse any argument that a result of `shap()` has settled already."""
    for name, value in settled.items():
        if value is not None:
            raise ValueError(
                f"The result of `shap()` brings its own `{name}`. Give that to the "
                "Explainer, or pass the result's `.values` here."
            )


def _matrix(values: UserValues, X: UserTable, n_rows: int) -> Array:
    """The numbers, as rows by features by outputs."""
    if _is_matrix_by_class(values):
        values = np.stack(values, axis=-1)
    values = aligned(values, X, "values")
    if not hasattr(values, "columns"):
        values = getattr(values, "values", values)  # those of a shap.Explanation
    matrix = np.array(values, dtype=float)
    if matrix.ndim not in (2, 3) or len(matrix) != n_rows:
        raise ValueError(
            f"values must be the {n_rows} rows of X by features, "
            f"but have the shape {matrix.shape}."
        )
    if not np.isfinite(matrix).all():
        raise ValueError("values hold NaN or infinity. SHAP values must be finite.")
    return np.atleast_3d(matrix)


def _is_matrix_by_class(values: UserValues) -> bool:
    if not isinstance(values, list) or not values:
        return False
    return isinstance(values[0], np.ndarray) and values[0].ndim == 2


def _with_features_of(values: UserValues, n_columns: int, table: Table) -> Table:
    """The table, with the features that have values, in the values' order."""
    by_name = {feature.name: feature for feature in table.features}
    names = _column_names(values)
    if names is None or table.source.labels is None:
        if n_columns != len(by_name):
            raise ValueError(
                f"values have {n_columns} columns, but X has {len(by_name)}."
            )
        return table
    for name in names:
        if name not in by_name:
            raise ValueError(f"values have a column {name!r}, which X lacks.")
    return replace(table, features=[by_name[name] for name in names])


def _column_names(values: UserValues) -> list[str] | None:
    """None where there are no names, or only those that pandas or shap make up."""
    if isinstance(values, pd.DataFrame) and isinstance(values.columns, pd.RangeIndex):
        return None
    names: list[Hashable] | None
    if hasattr(values, "columns"):
        names = labels_of(values)
    else:
        names = getattr(values, "feature_names", None)
    if names is None or str(names[0]).startswith("Feature 0"):
        return None
    return [str(name) for name in names]


def _of_output(
    matrix: Array, output: int | str | None
) -> tuple[Array, tuple[Hashable, ...]]:
    """The values of the output asked for, or of all, and those outputs' names."""
    outputs: tuple[Hashable, ...] = (UNNAMED_OUTPUT,)
    if matrix.shape[2] > 1:
        outputs = tuple(range(matrix.shape[2]))
    if output is None:
        return matrix, outputs
    if output not in outputs:
        raise ValueError(f"output must be one of {list(outputs)}, not {output!r}.")
    return matrix[..., [outputs.index(output)]], (output,)
