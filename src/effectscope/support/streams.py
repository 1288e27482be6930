"""Named random streams, so that no draw depends on which others were made."""

from zlib import crc32

import numpy as np


def stream(seed: int, name: str, *indices: int) -> np.random.Generator:
    """A generator for one purpose, independent of all others from the same seed.

    Parameters
    ----------
    seed : int
        The user's seed.
    name : str
        What the draws are for, such as ``"background"``.
    *indices : int
        Which of several like streams this is, such as the number of a replicate.

    Examples
    --------
    >>> stream(0, "refit", 3).random() == stream(0, "refit", 3).random()
    True
    >>> stream(0, "refit", 3).random() == stream(0, "refit", 4).random()
    False
    """
    # Python's own hash of a string differs from one process to the next.
    key = (crc32(name.encode()), *indices)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
