"""The levels that XGBoost records of its category columns."""

from itertools import pairwise

import numpy as np
import pandas as pd

from effectscope.models import ubjson
from effectscope.models.refusal import reading_internals

# By XGBoost's type code. The file stores most unsigned integers as signed ones.
_INTEGER_DTYPES = {
    9: np.int8,
    10: np.uint8,
    11: np.int16,
    12: np.uint16,
    13: np.int32,
    14: np.uint32,
    15: np.int64,
    16: np.uint64,
}


@reading_internals()
def read_training_levels(saved: bytearray) -> dict[int, pd.Index]:
    """Return each column's levels, in the order of their codes.

    Integers keep their dtype, since XGBoost rejects categories of any other.
    """
    levels = {}
    for position, encoding in enumerate(ubjson.first_object(saved, "cats")["enc"]):
        if "offsets" not in encoding:
            dtype = _INTEGER_DTYPES[encoding["type"]]
            levels[position] = pd.Index(encoding["values"].astype(dtype))
        elif len(encoding["offsets"]):  # a numeric column has none
            text = encoding["utf8_bytes"].tobytes()
            bounds = pairwise(encoding["offsets"])
            levels[position] = pd.Index([text[a:b].decode() for a, b in bounds])
    return levels
