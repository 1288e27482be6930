"""Simulations with known truth, whose figures stand in docs/thresholds.md and
docs/uncertainty.md.
"""
