"""glum's generalized linear models."""

from dataclasses import replace

from effectscope.models.estimands import COUNT, MEAN
from effectscope.models.inspection import Estimator, has_base, unfitted
from effectscope.models.libraries.sklearn import SKLEARN
from effectscope.models.library import Library
from effectscope.models.links import link_from
from effectscope.models.model import Model


def adapt(glm: Estimator) -> Model:
    if not hasattr(glm, "coef_"):
        raise unfitted(glm)
    family = glm.family_instance
    is_count = has_base(family, "PoissonDistribution", "NegativeBinomialDistribution")
    model = replace(SKLEARN.adapt(glm), estimand=COUNT if is_count else MEAN)
    link = link_from(glm.link_instance.inverse)
    if link is None:
        return replace(model, identity=True)
    return replace(model, link=link, margin=glm.linear_predictor)


GLUM = Library("glum", adapt)
