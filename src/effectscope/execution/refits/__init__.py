"""Fitting the model again, for refit bands and p-values."""

from effectscope.execution.refits.checking import checked
from effectscope.execution.refits.fitting import RefitError, training_of
from effectscope.execution.refits.parallel import announce, in_parallel
from effectscope.execution.refits.subsamples import fit_on_subsample

__all__ = [
    "RefitError",
    "announce",
    "checked",
    "fit_on_subsample",
    "in_parallel",
    "training_of",
]
