"""CatBoost's Cox and accelerated failure time (AFT) losses. Both predict margins."""

from functools import partial

from effectscope.models import hazards
from effectscope.models.model import Survival

_AFT_DEFAULTS = {"dist": "Normal", "scale": "1"}


def survival_of(loss: str, parameters: dict[str, str]) -> Survival | None:
    if loss == "Cox":
        return Survival(hazards.LOG_RELATIVE_HAZARD, "signed")
    if loss != "SurvivalAft":
        return None
    settings = _AFT_DEFAULTS | parameters
    at_times = partial(hazards.accelerated, settings["dist"], float(settings["scale"]))
    return Survival(hazards.LOG_PREDICTED_TIME, "bounds", at_times)
