"""What a result records of its making, for a methods section."""

import inspect
import platform
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import wraps
from typing import cast

import numpy as np

from effectscope.models.libraries import library_for
from effectscope.models.model import Model
from effectscope.results.base import Result
from effectscope.support.version import __version__


def versions(model: Model | None = None) -> dict[str, str]:
    """Those of this package, of Python, of NumPy and of the model's libraries."""
    found = {
        "effectscope": __version__,
        "Python": platform.python_version(),
        "numpy": np.__version__,
    }
    for estimator in _estimators(model):
        library = type(estimator).__module__.partition(".")[0]
        version = getattr(sys.modules.get(library), "__version__", None)
        if isinstance(version, str):
            found["scikit-learn" if library == "sklearn" else library] = version
    return found


def name_of(model: Model) -> str | None:
    """The class of the model after any steps. A function has none worth naming."""
    if model.members:
        names = dict.fromkeys(name_of(member) or "function" for member in model.members)
        return f"set of {len(model.members)} models ({', '.join(names)})"
    estimator = model.last.estimator
    if inspect.isroutine(estimator):
        return None
    if library_for(estimator).package == "statsmodels":  # results hold their model
        estimator = estimator.model
    return type(estimator).__name__


def recorded[**Arguments, Made](
    method: Callable[Arguments, Made],
) -> Callable[Arguments, Made]:
    """Have a method's result keep those of its options that are numbers or words."""
    signature = inspect.signature(method)

    @wraps(method)
    def recording(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Made:
        result = method(*args, **kwargs)
        if not isinstance(result, Result):
            return result
        settings = {}
        for name, parameter in signature.parameters.items():
            value = kwargs.get(name, parameter.default)
            is_option = parameter.kind is parameter.KEYWORD_ONLY and name != "n_jobs"
            if is_option and _is_plain(value) and value is not False:
                settings[name] = str(value)
        provenance = result.provenance
        provenance = replace(provenance, settings=settings | dict(provenance.settings))
        return cast(Made, replace(result, provenance=provenance))

    return recording


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return isinstance(value, str | int | float | np.number)


def _estimators(model: Model | None) -> Iterator[object]:
    if model is None:
        return
    yield model.estimator
    for inner in (model.final, *model.members):
        yield from _estimators(inner)
