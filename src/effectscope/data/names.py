"""Finding a column by its name or position."""

from collections.abc import Hashable, Sequence
from difflib import get_close_matches

from effectscope.support.checks import is_whole_number
from effectscope.support.typing import FeatureKey

_MOST_LISTED = 12  # names in a message: about two lines of a terminal


def place_of(key: FeatureKey, labels: Sequence[Hashable]) -> int:
    """Where a name or a position lies among the labels.

    A number is a label first, and a position only if no column has that label.
    """
    if not isinstance(key, str) and not is_whole_number(key):
        raise TypeError(f"A feature is a name or a position, not {key!r}.")
    if key in labels:
        return labels.index(key)
    if not isinstance(key, str):
        return _position(int(key), len(labels))

    names = [str(label) for label in labels]
    if key not in names:
        raise ValueError(f"There is no feature {key!r}. {suggestion(key, names)}")
    return names.index(key)


def suggestion(name: str, names: Sequence[str]) -> str:
    """A sentence that offers the name nearest to a mistyped one, or else lists some."""
    by_folded = {known.casefold(): known for known in names}
    close = get_close_matches(name.casefold(), by_folded, n=1)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"

    choices = ", ".join(map(repr, names[:_MOST_LISTED]))
    if len(names) > _MOST_LISTED:
        choices += " and more"
    return f"The choices are {choices}."


def _position(position: int, width: int) -> int:
    if not -width <= position < width:
        raise ValueError(
            f"There is no feature at position {position}: "
            f"the table has {width} columns."
        )
    return position % width
