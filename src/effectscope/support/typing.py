"""Type names shared by every layer."""

from typing import Any, Literal

from numpy.typing import NDArray

type Array = NDArray[Any]
type Scale = Literal["response", "link"]
type Kind = Literal["number", "date", "ordered", "nominal"]

# What users bring comes from libraries that share no type.
type UserTable = Any  # pandas, polars, pyarrow, numpy, scipy sparse or Dask
type ArrayLike = Any  # a list, an array or a series
type FeatureKey = Any  # a feature's name or position
type FeatureKeys = Any  # None for all, one key, or a list of keys and of tuples
