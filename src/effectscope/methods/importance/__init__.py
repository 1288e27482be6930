"""How much each feature matters."""

from effectscope.methods.importance.permutation import permutation_importance
from effectscope.methods.importance.scorers import Given
from effectscope.methods.importance.spread import ale_importance, shap_importance

__all__ = ["Given", "ale_importance", "permutation_importance", "shap_importance"]
