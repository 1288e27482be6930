"""The scale on which effects add up, and the model's outputs on that scale."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Self

import numpy as np
from scipy.special import logit

from effectscope.engines import Engines
from effectscope.engines.mapped import MappedEngine
from effectscope.execution.study import Study
from effectscope.methods.common.targets import get_estimand, gives_classes
from effectscope.models import Model
from effectscope.models.estimands import COUNT, PROPORTION
from effectscope.models.links import LOG, LOGIT
from effectscope.models.outputs import scale_for, unit_kind_of, unit_of
from effectscope.results import Provenance
from effectscope.results.provenance import UNNAMED_OUTPUT
from effectscope.support.typing import Array, Scale

# A forest's leaves give probabilities and rates of exactly 0, which have no logarithm.
_LEAST_PROBABILITY = 0.005
_LEAST_RATE = 0.02  # of the mean rate

_UNITS = {"logit": LOGIT.unit, "log": LOG.unit, "log hazard": "log hazard"}


@dataclass(frozen=True)
class AdditiveScale:
    """Log-odds for classes, a log for counts or hazards, or else the outcome's own.

    Attributes
    ----------
    kind : {"logit", "log", "log hazard", "prediction"}
        Which of them it is.
    mean : float
        For a log, the mean outcome for each unit of exposure.
    """

    kind: Literal["logit", "log", "log hazard", "prediction"]
    mean: float = 1.0

    @classmethod
    def of(cls, study: Study, targets: Array) -> Self:
        """The scale for the study's rows, whose `y` is `targets`."""
        table = study.table
        model = study.engines.model
        link_kind = model.link.kind if model.link else "other"
        estimand = get_estimand(study)
        if estimand.levels:
            return cls("prediction")
        is_count = link_kind == "log" or estimand == COUNT
        if is_count and targets.min() >= 0:
            exposure = 1.0 if table.exposure is None else table.exposure.mean()
            return cls("log", float(targets.mean() / exposure) or 1.0)
        are_shares = targets.min() >= 0 and targets.max() <= 1
        is_binomial = (
            link_kind == "logit" or estimand == PROPORTION or gives_classes(study)
        )
        if np.isin(targets, (0, 1)).all() or (is_binomial and are_shares):
            return cls("logit")
        return cls("prediction")

    def reaches(self, model: Model) -> bool:
        """Whether the model's outputs can be put on this scale.

        If not, they still adjust for the other features, as any score of risk would.
        """
        scale = self._nearest(model)
        if unit_kind_of(model, scale) == self.kind:
            return True
        return scale == "response" and self.kind != "log hazard"

    def study(self, study: Study, engines: Engines) -> Study:
        """The study of this model, with its outputs on this scale if they can be."""
        model = engines.model
        scale = self._nearest(model)
        engine = engines.choose(study.table, scale).engine
        if self.kind in ("logit", "log") and scale == "response":
            engine = MappedEngine(engine, partial(_linked, self), engine.outputs)
        provenance = self._described(replace(study.provenance, engine=engine.name))
        if model.estimand.levels:
            provenance = replace(provenance, unit=unit_of(model, "response"))
        return replace(study, engines=engines, engine=engine, provenance=provenance)

    def _nearest(self, model: Model) -> Scale:
        if model.margin is not None and unit_kind_of(model, "link") == self.kind:
            return "link"
        return scale_for(model, None)

    def _described(self, provenance: Provenance) -> Provenance:
        if self.kind == "prediction":
            return replace(
                provenance, scale="response", unit=self.kind, unit_kind=self.kind
            )
        if self.kind == "log hazard":  # there is one, whatever times were asked for
            provenance = replace(
                provenance, outputs=(UNNAMED_OUTPUT,), output_kind="quantity"
            )
        unit = _UNITS[self.kind]
        return replace(provenance, scale="link", unit=unit, unit_kind=self.kind)


def _linked(scale: AdditiveScale, responses: Array) -> Array:
    if scale.kind == "log":
        return np.log(np.maximum(responses, _LEAST_RATE * scale.mean))
    return logit(np.clip(responses, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
