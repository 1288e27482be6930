"""Other tools' calls, with our numbers, so that a script changes only its import."""

from effectscope.dropins.alepython import ale_plot
from effectscope.dropins.display import PartialDependenceDisplay
from effectscope.dropins.inspection import partial_dependence

__all__ = ["PartialDependenceDisplay", "ale_plot", "partial_dependence"]
