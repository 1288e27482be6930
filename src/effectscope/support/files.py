"""Writing files without harming what is already there."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


def check_writable(path: str | os.PathLike[str]) -> None:
    """Fail before the work where `replacing` would fail after it."""
    _draft_folder(path).cleanup()


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft to write. It becomes `path` only if the block ends well."""
    target = Path(path).expanduser().resolve()
    with _draft_folder(path) as folder:
        draft = Path(folder, target.name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def _draft_folder(path: str | os.PathLike[str]) -> TemporaryDirectory[str]:
    parent = Path(path).expanduser().resolve().parent
    if not parent.is_dir():
        raise ValueError(f"Cannot write {path}: the folder {parent} does not exist.")
    try:
        return TemporaryDirectory(dir=parent, prefix=".effectscope-")
    except OSError as error:  # it would name the draft, which the user never chose
        reason = f"Cannot write {path} in {parent}: {error.strerror}."
        raise type(error)(reason) from error
