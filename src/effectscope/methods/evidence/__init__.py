"""Hypothesis tests, breakpoints and adjusted curves of features' effects in the data.

`assessment` prepares the rows, `adjustment` selects each term's controls, `terms` tests
it, and `analysis` describes its effect.
"""

from effectscope.methods.evidence.assessment import Assessment, assess_features
from effectscope.methods.evidence.significance import significance

__all__ = ["Assessment", "assess_features", "significance"]
