"""Opening files, compressed or not, and refusing those that would not fit."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from effectscope.support.memory import check_fits

_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_MIB = 2**20
_CHUNK = 4 * _MIB  # unpacked between one check of the size and the next
_MOST_GROWTH = 200  # real tables shrink 3 to 50 times; gzip can reach 1,000
_ANY_GROWTH_UP_TO = 256 * _MIB  # a small table of mostly zeros may shrink more
_FLOATS_PER_BYTE = 0.5  # the text, the parser's copy and the table: 4 bytes for each

TOO_LARGE = "Use fewer rows, or a folder of Parquet files, which is read in parts."


def opened(path: Path, mode: str = "rb", encoding: str | None = None) -> IO[Any]:
    """The file's content, unpacked according to its ending."""
    opener = _OPENERS.get(path.suffix.lower())
    if opener is None:
        return path.open(mode, encoding=encoding)
    # The size that a stream declares cannot be trusted, so count and keep nothing.
    size = 0
    try:
        with opener(path) as stream:
            while chunk := stream.read(_CHUNK):
                size += len(chunk)
                _check_unpacked(path, size)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"Cannot unpack {path}: {error}.") from error
    return opener(path, mode, encoding=encoding)


def check_archive(path: Path, kind: str) -> list[str]:
    """The members of a zip file. `zipfile` never reads past their declared sizes."""
    try:
        with ZipFile(path) as archive:
            members = archive.infolist()
    except BadZipFile as error:
        raise ValueError(f"{path} is cut off, or is not {kind}.") from error
    _check_unpacked(path, sum(member.file_size for member in members))
    return [member.filename for member in members]


def check_size(path: Path, size: int) -> None:
    """Refuse a file whose `size` bytes of text would not fit in memory once read."""
    check_fits(size * _FLOATS_PER_BYTE, f"{path} is too large. {TOO_LARGE}")


def _check_unpacked(path: Path, size: int) -> None:
    limit = max(_ANY_GROWTH_UP_TO, _MOST_GROWTH * path.stat().st_size)
    if size > limit:
        raise ValueError(
            f"{path} unpacks to more than {limit / _MIB:,.0f} MiB, the limit for a "
            "file of its size. If it is what you meant, unpack it or save it as CSV."
        )
    check_size(path, size)
