"""Checks of the plain values that users pass as arguments."""

from numbers import Integral
from typing import SupportsInt, TypeGuard


def is_whole_number(value: object) -> TypeGuard[SupportsInt]:
    """Whether this is an integer of Python's or numpy's. True and 2.0 are not."""
    return isinstance(value, Integral) and not isinstance(value, bool)


def whole_number(
    value: object, name: str, least: int = 1, most: int | None = None
) -> int:
    """The argument called `name` as an int, or a ValueError that says what it must be.

    >>> whole_number(2.5, "repeats")
    Traceback (most recent call last):
    ValueError: repeats must be a whole number of at least 1, not 2.5.
    """
    if not is_whole_number(value) or int(value) < least:
        raise ValueError(
            f"{name} must be a whole number of at least {least}, not {value!r}."
        )
    number = int(value)
    if most is not None and number > most:
        raise ValueError(
            f"{name} is {number:,}, over the limit of {most:,}. Lower `{name}`."
        )
    return number
