"""The engine of a sum of trees, and its compiled kernels."""
