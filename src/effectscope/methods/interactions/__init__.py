"""How strongly features act together."""

from effectscope.methods.interactions.h_statistic import interactions

__all__ = ["interactions"]
