"""statsmodels' results. Except for `PHReg`, a refit needs the user's `fit`."""

from effectscope.models.libraries.statsmodels.adapter import adapt, with_log_mean
from effectscope.models.libraries.statsmodels.survival import refit_of
from effectscope.models.library import Library

STATSMODELS = Library(
    "statsmodels", adapt, refit_of=refit_of, under_offset=with_log_mean
)
