"""Checking that a refit on all the training rows gives the user's model again."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from threadpoolctl import threadpool_limits

from effectscope.engines import Engines
from effectscope.execution.refits.fitting import ADVICE, RefitError, fit_on, training_of
from effectscope.execution.refits.subsamples import fit_on_subsample
from effectscope.execution.study import Study
from effectscope.execution.training import NEGLIGIBLE_DISTANCE, Reproduction
from effectscope.models.cloning import check_clonable
from effectscope.models.outputs import scale_for
from effectscope.support.streams import stream
from effectscope.support.typing import Array

# Enough to know a distance to a few percent.
_COMPARED_ROWS = 2048

# A sound model is at worst the farthest of 20, and seldom so far that chance in the
# rows and chance in the seeds together do not reach it.
_TRIALS = 19

# A fit on half the rows differs from the whole as a fit on new rows would.
_HALF = 0.5


def checked(study: Study, purpose: str) -> Study:
    """The study, once its refits are known to be of the same model.

    A `fit` function is the user's own recipe, so it is never refused. The study then
    notes how far its models lie.
    """
    training = training_of(study, purpose)
    if training.fit is None:
        check_clonable(study.engines.model.estimator)
    if training.reproduction is None:
        training.reproduction = reproduction(study)
    found = training.reproduction
    if training.fit is not None:
        note = f"On all the training rows, the `fit` function {found}."
        return replace(study, provenance=study.provenance.noting(note))
    if not found.explained:
        raise RefitError(
            f"Refits would be of another model: on all of `train`, a clone {found}, "
            "which is more than resampling explains. Likely causes are other rows, "
            "targets or weights than the model was fitted on; an argument of its fit "
            "method, such as an init_score or base_margin that was not given as "
            "`exposure` or `offset`; settings lost in loading it "
            f"from a file; or a part fitted on other rows. {ADVICE}"
        )
    return study


def reproduction(study: Study, most_fits: int | None = None) -> Reproduction:
    """Refit on all the training rows, and compare with the model.

    Where they differ, refits on halves of the rows and with other seeds show how much
    is chance. Neither the study's rows nor its scale plays a part, so any method gets
    the same answer. It stops at `most_fits`, which count the first.
    """
    training = training_of(study)
    rng = stream(study.seed, "reproduction")
    rows = training.table.sample(_COMPARED_ROWS, rng)
    scale = scale_for(study.engines.model, None)
    own = study.engines.selection.predict(study.engines.model, rows.native(), scale)
    unit = _unit(own)

    def outputs(refit: Engines) -> Array:
        try:
            return refit.selection.predict(refit.model, rows.native(), scale) / unit
        except ValueError as error:
            raise RefitError(
                "A refit does not answer as the model does. Check that `train` holds "
                f"the rows and targets that the model was fitted on. {error}"
            ) from error

    with threadpool_limits(1):
        whole = outputs(fit_on(study, training.table, rng))
        gaps = _gaps(own / unit, whole)
        distance = float(gaps[0])
        if training.fit is not None:
            return Reproduction(distance, explained=True)

        def gaps_from_whole(refit: Engines) -> Array:
            return _gaps(outputs(refit), whole)

        # This stops fitting as soon as chance is seen to reach as far.
        allowances = islice(_allowances(study, gaps_from_whole, rng), most_fits)
        explained = any((gaps <= allowed).all() for allowed in allowances)
    return Reproduction(distance, explained)


def _allowances(
    study: Study, gaps_of: Callable[[Engines], Array], rng: np.random.Generator
) -> Iterator[Array]:
    """The gaps that chance is known to explain, growing with each further fit."""
    training = training_of(study).table
    by_rows = np.array(0.0)
    by_seeds = np.array(0.0)
    yield np.array(NEGLIGIBLE_DISTANCE)
    for trial in range(_TRIALS):
        half = fit_on_subsample(study, _HALF, rng)
        by_rows = np.maximum(by_rows, gaps_of(half))
        yield by_rows + by_seeds + NEGLIGIBLE_DISTANCE
        seeds_matter = by_seeds.max() > NEGLIGIBLE_DISTANCE
        if trial == 0 or seeds_matter:
            # Reordering the rows acts as a new seed on a model that has its own.
            reordered = training.take(rng.permutation(len(training)))
            reseeded = fit_on(study, reordered, rng)
            by_seeds = np.maximum(by_seeds, gaps_of(reseeded))
            yield by_rows + by_seeds + NEGLIGIBLE_DISTANCE


def _unit(outputs: Array) -> Array:
    """Each output's standard deviation, or 1 where it is constant."""
    return np.where(np.ptp(outputs, axis=0) > 0, outputs.std(axis=0), 1)


def _gaps(first: Array, second: Array) -> Array:
    """How two models' outputs differ: row by row, in mean, and in spread.

    Flexible models differ so much row by row that this alone would hide the others.
    """
    differences = (
        first - second,
        first.mean(axis=0) - second.mean(axis=0),
        first.std(axis=0) - second.std(axis=0),
    )
    return np.sqrt([np.mean(difference**2) for difference in differences])
