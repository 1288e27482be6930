"""Messages go to stderr, so that stdout holds only the result."""

import sys
from importlib.util import find_spec


def say(message: str) -> None:
    print(f"effectscope: {message}", file=sys.stderr)


def require(package: str, purpose: str, extra: str | None = None) -> None:
    """Refuse to go on without an optional package, and say how to get it."""
    if not find_spec(package):
        wanted = f"'effectscope[{extra}]'" if extra else package
        raise ImportError(
            f"{purpose} needs {package}. Install it with: pip install {wanted}"
        )
