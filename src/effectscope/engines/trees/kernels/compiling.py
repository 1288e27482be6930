"""How kernels are compiled: lazily, once, and with a word to the user."""

import sys
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event

from effectscope.engines.trees.numbering import Numbering
from effectscope.models.trees.ensemble import FIRST_CODE, SET_PART, Cuts, Nodes

# Inside compiled code numba's rules for types hold, which are not Python's.
type Compiled = Callable[..., Any]

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Without numba's runtime no references are counted, so passing arrays is free.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
_VERSION_DIGITS = 8  # enough to tell versions apart, and short for Windows' paths
# Starts a counter that helpers receive. From a literal 0, they would compile twice.
ZERO = np.intp(0)


def kernel(function: Compiled) -> Compiled:
    """Compile a function that Python calls, and keep it on disk."""
    # numba names the files after the function. It would miss an edit to a helper in
    # another file, and would fail on an old version's files that name a moved class.
    function.__qualname__ += f"_{_version()}"
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder is writable
        return numba.njit(**_OPTIONS)(function)


def helper(function: Compiled) -> Compiled:
    """Compile a function into the kernels that call it."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


@cache
def _version() -> str:
    """A digest of all that goes into the compiled code."""
    layouts = [
        (record.__module__, record._fields) for record in (Nodes, Cuts, Numbering)
    ]
    digest = sha256(repr((layouts, FIRST_CODE, SET_PART)).encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:_VERSION_DIGITS]


class _Announcer(event.Listener):
    def on_start(self, started: event.Event) -> None:
        function = started.data["dispatcher"].py_func
        if function.__module__.startswith("effectscope."):
            _announce_once()

    def on_end(self, ended: event.Event) -> None:
        pass


@cache
def _announce_once() -> None:
    message = "compiling a tree kernel, which takes a few seconds the first time."
    print(f"effectscope: {message}", file=sys.stderr)


event.register("numba:compile", _Announcer())
