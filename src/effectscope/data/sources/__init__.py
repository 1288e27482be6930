"""The kinds of table that users bring.

To add a kind, subclass `Source` and recognise it in `source_of`.
"""

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from effectscope.data.sources.base import Column, DType, Selection, Source
from effectscope.data.sources.frames import Columnar, Pandas
from effectscope.data.sources.matrices import Dense, Sparse
from effectscope.support.typing import Array, UserTable

__all__ = [
    "Column",
    "Columnar",
    "DType",
    "Dense",
    "Pandas",
    "Selection",
    "Source",
    "Sparse",
    "source_of",
]


def source_of(X: UserTable, absent: float, what: str) -> Source:
    """Wrap a table, without copying it. `what` is its name in messages."""
    if isinstance(X, pd.DataFrame):
        return Pandas(X)
    if sparse.issparse(X) and X.ndim == 2:
        return Sparse(X.tocsr(), X.format, absent=absent)
    if isinstance(X, np.ndarray | list):
        return Dense(_as_matrix(X, what))
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return Columnar.of(frame)

    message = (
        f"{what} must be a pandas, polars, pyarrow, numpy or scipy sparse table, "
        f"not {type(X).__name__}."
    )
    if hasattr(X, "collect"):
        message += " Call .collect() on it."
    raise TypeError(message)


def _as_matrix(X: Array | list, what: str) -> Array:
    matrix = np.asarray(X)
    if isinstance(X, list) and matrix.dtype.kind == "U":
        # Some cells are text, and numpy has turned the numbers into text too.
        matrix = np.asarray(X, dtype=object)
    if matrix.ndim != 2:
        raise ValueError(
            f"{what} must have rows and columns, not the shape {matrix.shape}."
        )
    return matrix
