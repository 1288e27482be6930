"""How each feature moves a model's prediction, where it turns, and how surely."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from effectscope.support.version import __version__ as __version__

if TYPE_CHECKING:
    from effectscope.data import Data
    from effectscope.dropins import (
        PartialDependenceDisplay,
        ale_plot,
        partial_dependence,
    )
    from effectscope.explainer import Explainer
    from effectscope.methods.shap.existing import dependence
    from effectscope.results import (
        Attributions,
        Comparison,
        Effects,
        Evidence,
        Importance,
        Interactions,
        overlay,
    )
    from effectscope.stats.bootstrap import Bootstrap

__all__ = [
    "Attributions",
    "Bootstrap",
    "Comparison",
    "Data",
    "Effects",
    "Evidence",
    "Explainer",
    "Importance",
    "Interactions",
    "PartialDependenceDisplay",
    "ale_plot",
    "dependence",
    "overlay",
    "partial_dependence",
]

_MODULES = {
    "Attributions": "results",
    "Bootstrap": "stats.bootstrap",
    "Comparison": "results",
    "Data": "data",
    "Effects": "results",
    "Evidence": "results",
    "Explainer": "explainer",
    "Importance": "results",
    "Interactions": "results",
    "PartialDependenceDisplay": "dropins",
    "ale_plot": "dropins",
    "dependence": "methods.shap.existing",
    "overlay": "results",
    "partial_dependence": "dropins",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the import and the command's help are instant.
    if name not in _MODULES:
        raise AttributeError(f"module 'effectscope' has no attribute {name!r}")
    module = import_module(f"effectscope.{_MODULES[name]}")
    return getattr(module, name)


def __dir__() -> list[str]:
    return __all__
