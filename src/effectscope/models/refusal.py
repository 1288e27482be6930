"""How a reader reports that a model has to be called rather than read.

Only `Unreadable` sends a model to the predict engine. Any other error surfaces.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from effectscope.support.typing import Array


class Unreadable(Exception):
    """A shortcut cannot give this model's answers exactly.

    The message ends the sentence "the tree engine cannot read this model: ...".
    """


def unknown_layout(detail: str) -> Unreadable:
    """The refusal of a model whose library stores it in a way that is new to us."""
    return Unreadable(f"its layout is not a known one, as {detail}")


@contextmanager
def reading_internals() -> Iterator[None]:
    """Raise `Unreadable` if a library has renamed or removed a key or an attribute."""
    try:
        yield
    except KeyError as error:
        raise unknown_layout(f"it has no {error}") from error
    except AttributeError as error:
        if isinstance(error, ValueError):  # scikit-learn's NotFittedError is both
            raise
        raise unknown_layout(f"it has no {error.name or str(error)!r}") from error


def require_fields(nodes: Array, *names: str) -> None:
    """Raise `KeyError` for a missing field, where numpy would raise `ValueError`."""
    for name in names:
        if name not in (nodes.dtype.names or ()):
            raise KeyError(name)
