"""InterpretML's explainable boosting machines (EBMs), and its other models."""

from dataclasses import replace

import numpy as np

from effectscope.models.estimands import COUNT, MEAN
from effectscope.models.inspection import Estimator
from effectscope.models.libraries.sklearn import SKLEARN
from effectscope.models.library import Library
from effectscope.models.links import LOG
from effectscope.models.model import Model


def adapt(estimator: Estimator) -> Model:
    model = SKLEARN.adapt(estimator)
    link_name = getattr(estimator, "link_", None)
    if link_name != "log":
        return replace(model, identity=link_name == "identity")
    return replace(
        model,
        link=LOG,
        margin=lambda X: np.log(estimator.predict(X)),
        estimand=COUNT if estimator.objective == "poisson_deviance" else MEAN,
    )


INTERPRET = Library("interpret", adapt)
