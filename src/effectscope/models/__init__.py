"""Any model as named outputs on a scale.

`adapt` turns the user's object into a `Model`. All that is particular to one library is
in `libraries/`.
"""

from effectscope.models.adapting import adapt
from effectscope.models.links import Link
from effectscope.models.model import Model
from effectscope.models.outputs import Outputs
from effectscope.models.refusal import Unreadable

__all__ = ["Link", "Model", "Outputs", "Unreadable", "adapt"]
