import numpy as np
import pandas as pd

import effectscope as es


def draw_normals(seed, row_count, names):
    values = np.random.default_rng(seed).normal(size=(row_count, len(names)))
    return pd.DataFrame(values, columns=list(names))


def run_evidence(X, y, features="x", *, weights=None, groups=None, **options):
    """Test the rows themselves. By default it adjusts for all other columns."""

    def predict_zero(rows):
        return np.zeros(len(rows))

    explainer = es.Explainer(
        predict_zero, X, y, weights=weights, groups=groups, n_jobs=1
    )
    return explainer.evidence(features, **{"adjust": list(X)} | options)


def get_row(evidence, feature="x"):
    return evidence.to_frame().set_index("feature").loc[feature]


def list_texts(figure):
    return [
        text.get_text() for text in figure.findobj(lambda a: hasattr(a, "get_text"))
    ]
