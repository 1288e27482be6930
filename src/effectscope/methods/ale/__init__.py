"""Accumulated local effects, and the regions in which they differ."""

from effectscope.methods.ale.effects import ale
from effectscope.methods.ale.regional import regions

__all__ = ["ale", "regions"]
