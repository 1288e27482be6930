"""One module or small package for each library of models.

To add a library, write a module here that defines a `Library`, and list it below.
`pygam.py` is a short example. A module never imports the library that it adapts: it
works on the user's objects, or finds the library in `sys.modules`.
"""

from effectscope.models.inspection import Estimator, library_of
from effectscope.models.libraries.catboost import CATBOOST
from effectscope.models.libraries.glum import GLUM
from effectscope.models.libraries.interpret import INTERPRET
from effectscope.models.libraries.lifelines import LIFELINES
from effectscope.models.libraries.lightgbm import LIGHTGBM
from effectscope.models.libraries.pygam import PYGAM
from effectscope.models.libraries.pytorch import PYTORCH
from effectscope.models.libraries.sklearn import SKLEARN
from effectscope.models.libraries.sksurv import SKSURV
from effectscope.models.libraries.statsmodels import STATSMODELS
from effectscope.models.libraries.xgboost import XGBOOST
from effectscope.models.library import Library

# The first match counts. scikit-learn is last, as the others build on its classes.
LIBRARIES = (
    XGBOOST,
    LIGHTGBM,
    CATBOOST,
    PYGAM,
    STATSMODELS,
    PYTORCH,
    LIFELINES,
    SKSURV,
    GLUM,
    INTERPRET,
    SKLEARN,
)


def library_for(estimator: Estimator) -> Library:
    """The estimator's library. An unknown one is taken to follow scikit-learn."""
    packages = library_of(estimator)
    for library in LIBRARIES:
        if library.package in packages:
            return library
    return SKLEARN
