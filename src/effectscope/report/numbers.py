"""Round numbers, as a reader of prose expects them."""

import re

import numpy as np

from effectscope.support import wording

_WHOLE_PART = re.compile(r"^(−?)(\d{4,})(?=\.|$)")


def place_of(size: float) -> int:
    """The power of ten of the leading digit."""
    if not size > 0:
        return 0
    return int(np.floor(np.log10(size) + 1e-9))  # 0.3 - 0.2 is a little under 0.1


def rounded(value: float, place: int) -> float:
    """To the nearest multiple of ten to the power of `place`, and never minus zero."""
    return round(float(value), -place) + 0.0


def written(value: float, place: int, *, commas: bool = True) -> str:
    """With its digits down to the power of ten `place`.

    >>> written(24321.5, 3), written(0.256, -2)
    ('24,000', '0.26')
    """
    (text,) = wording.fixed([rounded(value, place)], span=2 * 10.0 ** (place + 2))
    if not commas:
        return text
    return _WHOLE_PART.sub(lambda match: f"{match[1]}{int(match[2]):,}", text)


def trimmed(text: str) -> str:
    """Without zeros at the end of its decimals."""
    if "." not in text or "e" in text:
        return text
    return text.rstrip("0").removesuffix(".")


def percent(share: float) -> str:
    """A share in whole percent, unless that would make it seem to be none.

    >>> percent(0.314), percent(0.0031)
    ('31%', '0.3%')
    """
    return written(100 * share, min(0, place_of(abs(100 * share)))) + "%"
