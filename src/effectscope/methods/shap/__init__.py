"""SHAP values and their dependence curves."""

from effectscope.methods.shap.curves import dependence
from effectscope.methods.shap.planning import plan_for_rows
from effectscope.methods.shap.values import attributions

__all__ = ["attributions", "dependence", "plan_for_rows"]
