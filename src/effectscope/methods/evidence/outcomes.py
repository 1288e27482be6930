"""The rows' outcomes, in their own family."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from effectscope.data import Table
from effectscope.data.copies import split_target
from effectscope.execution.study import Study
from effectscope.methods.common.targets import get_estimand, targets_of
from effectscope.methods.evidence.covariates import compute_ranks
from effectscope.methods.evidence.families import (
    Cox,
    Expectile,
    Family,
    LeastSquares,
    Logistic,
    Poisson,
    Quantile,
)
from effectscope.methods.evidence.scales import AdditiveScale

_FAMILIES: dict[str, type[Family]] = {
    "logit": Logistic,
    "log": Poisson,
    "prediction": LeastSquares,
}


class Outcomes(NamedTuple):
    """What is regressed on each feature.

    Attributes
    ----------
    scale : AdditiveScale
    families : list of Family
        The outcomes of each regression.
    is_paired : bool
        Whether each family goes with one output. If not, all outputs adjust each.
    """

    scale: AdditiveScale
    families: list[Family]
    is_paired: bool

    def get_outputs(self, index: int) -> slice:
        """Return the model's outputs that adjust the family at `index`."""
        return slice(index, index + 1) if self.is_paired else slice(None)


def make_outcomes(study: Study) -> Outcomes:
    """Return one family for each output, or one of hazards for a survival model."""
    table = study.table
    offset = np.zeros(len(table)) if table.offset is None else table.offset
    if study.survival is not None:
        scale = AdditiveScale("log hazard")
        # On any other scale, an offset is only a part of the model's score.
        is_known = scale.reaches(study.engines.model)
        cox = Cox(study.events(), table.case_weights, offset if is_known else None)
        return Outcomes(scale, [cox], is_paired=False)

    targets = targets_of(study)(table.y)
    scale = AdditiveScale.of(study, targets)
    if table.exposure is not None:
        offset = offset + np.log(table.exposure)
    estimand = get_estimand(study)
    constructors: list[Callable[..., Family]] = [_FAMILIES[scale.kind]] * len(targets.T)
    if estimand.levels:
        asymmetric = Quantile if estimand.kind == "quantile" else Expectile
        constructors = [partial(asymmetric, level) for level in estimand.levels]
    families = [
        make_family(y, table.case_weights, offset)
        for make_family, y in zip(constructors, targets.T, strict=True)
    ]
    return Outcomes(scale, families, is_paired=True)


def make_generic_outcomes(table: Table) -> Outcomes:
    """For a `y` that is not the model's outputs, use normal scores or indicators."""
    columns = []
    for values in split_target(table):
        if values.dtype.kind in "biuf":
            columns.append(ndtri(compute_ranks(values.astype(float))))
        else:
            columns.extend(pd.get_dummies(values).to_numpy(float).T)
    families: list[Family] = [LeastSquares(y, table.case_weights) for y in columns]
    return Outcomes(AdditiveScale("prediction"), families, is_paired=False)
