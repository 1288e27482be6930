"""The types of error that scripts written for scikit-learn catch."""

from collections.abc import Iterator
from contextlib import contextmanager

from sklearn.exceptions import NotFittedError


class ArgumentError(ValueError, TypeError):
    """A bad argument. scikit-learn's error for one is of both these types too."""


@contextmanager
def reading_arguments() -> Iterator[None]:
    """Within this, any error about a value or a type becomes an `ArgumentError`."""
    try:
        yield
    except NotFittedError, ArgumentError:
        raise
    except (TypeError, ValueError) as error:
        raise ArgumentError(str(error)) from error


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        allowed = ", ".join(map(repr, choices))
        raise ArgumentError(f"{name} must be one of {allowed}, not {value!r}.")
