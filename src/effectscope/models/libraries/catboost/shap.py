"""CatBoost's own SHAP values, for models whose trees cannot be read."""

import sys

from effectscope.models.inspection import Estimator
from effectscope.models.libraries.catboost.frames import with_categories
from effectscope.support.typing import Array, UserTable


def own_shap(estimator: Estimator, X: UserTable) -> Array:
    """Rows by columns by margins, with the base as one more column."""
    pool = sys.modules["catboost"].Pool(
        with_categories(estimator, X),
        cat_features=estimator.get_cat_feature_indices(),
        text_features=estimator.get_text_feature_indices() or None,
        embedding_features=estimator.get_embedding_feature_indices() or None,
    )
    values = estimator.get_feature_importance(pool, type="ShapValues")
    by_margin = values.reshape(len(values), -1, values.shape[-1])
    return by_margin.swapaxes(1, 2)
