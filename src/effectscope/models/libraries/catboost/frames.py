"""A table in the form that CatBoost reads fastest."""

import pandas as pd
from pandas.api.types import infer_dtype

from effectscope.models.inspection import Estimator
from effectscope.support.typing import UserTable

_FEWEST_ROWS = 2048  # with fewer, converting a column costs more than it saves


def with_categories(estimator: Estimator, X: UserTable) -> UserTable:
    """CatBoost hashes each cell of text or whole numbers, but a category only once."""
    if not isinstance(X, pd.DataFrame) or len(X) < _FEWEST_ROWS:
        return X
    X = X.copy(deep=False)
    for position in estimator.get_cat_feature_indices():
        column = X.iloc[:, position]
        # In a column of mixed types, pandas would take 1 and True as one label.
        if infer_dtype(column, skipna=False) in ("string", "integer"):
            codes, labels = pd.factorize(column)
            X.isetitem(position, pd.Categorical.from_codes(codes, labels))
    return X
