"""Running an estimate on resamples of the rows, or on refits of the model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from effectscope.execution.refits import (
    announce,
    checked,
    fit_on_subsample,
    in_parallel,
)
from effectscope.execution.refits.fitting import training_of
from effectscope.execution.study import Study
from effectscope.stats.bootstrap import Bootstrap
from effectscope.support.streams import stream
from effectscope.support.typing import Array


class Estimate[T](NamedTuple):
    """What a method finds in one study.

    Attributes:
        effects: Each panel's, as resamples by points by outputs. The first resample
            is the sample itself.
        support: Whatever else it learns from the sample, such as each bin's weight.
    """

    effects: list[Array]
    support: T


type Estimator[T] = Callable[[Study], tuple[list[Array], T]]


def checked_for(study: Study, bands: Bootstrap | None) -> Study:
    """The study, once the bands' groups and any refits are known to be sound."""
    if bands and bands.refit:
        purpose = "Bootstrap(refit=True)"
        training_of(study, purpose).units.require_enough("Bands need")
        return checked(study, purpose)
    if bands:
        study.table.units.require_enough("Bands need")
    return study


def with_replicates[T](
    study: Study, estimator: Estimator[T], bands: Bootstrap | None
) -> Estimate[T]:
    """The estimate, with one more resample for each replicate."""
    checked_for(study, bands)
    if bands is None or not bands.refit:
        return Estimate(*estimator(replace(study, resampling=bands)))
    effects, support = estimator(study)
    return Estimate(with_refits(study, estimator, bands, effects), support)


def with_refits[T](
    study: Study, estimator: Estimator[T], bands: Bootstrap, effects: list[Array]
) -> list[Array]:
    """Each panel's effect, followed by those of models fitted to subsamples."""
    checked_for(study, bands)
    announce(study, bands.replicates)
    refit = partial(_refit, estimator, bands)
    replicates = in_parallel(study, refit, range(bands.replicates))
    return [np.concatenate(panel) for panel in zip(effects, *replicates, strict=True)]


def _refit[T](
    estimator: Estimator[T], bands: Bootstrap, study: Study, replicate: int
) -> list[Array]:
    rng = stream(study.seed, "refit", replicate)
    engines = fit_on_subsample(study, bands.share, rng)
    effects, _ = estimator(study.with_model(engines))
    return effects
