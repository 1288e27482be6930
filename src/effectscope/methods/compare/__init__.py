"""Several methods' curves on one axis."""

from effectscope.methods.compare.comparison import compare

__all__ = ["compare"]
