"""The memory that this process may use, and refusing at once what cannot fit."""

import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

_FLOAT_BYTES = 8
_SHARE = 0.5  # the rest is for the model's own work, and for frames and figures
_SMALL_BYTES = 2**24  # less than the imports take, so not worth asking the system

_MEMBERSHIPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


class Room(NamedTuple):
    """The bytes that one limit leaves, beyond what the process already holds."""

    size: int
    limit: str


def available_bytes() -> int:
    """How much more this process may take, under the tightest of its limits."""
    return _tightest().size


def check_fits(floats: float, advice: str) -> None:
    """Refuse a job of this many floats, if that is over half of what is left."""
    needed = _FLOAT_BYTES * floats
    if needed <= _SMALL_BYTES:
        return
    room = _tightest()
    if needed > _SHARE * room.size:
        raise ValueError(
            f"This would take {_in_words(needed)} of memory, over half of the "
            f"{_in_words(room.size)} that {room.limit} leaves this process. {advice}"
        )


def how_many_fit(floats: float, wanted: int) -> int:
    """How many of `wanted` jobs of this size may run at once: at least one."""
    needed = _FLOAT_BYTES * floats
    if needed * wanted <= _SMALL_BYTES:
        return wanted
    fitting = int(_SHARE * available_bytes() / needed)
    return max(1, min(wanted, fitting))


def _tightest() -> Room:
    room = min(_rooms())
    return Room(max(0, room.size), room.limit)


def _rooms() -> Iterator[Room]:
    """Other processes are not counted, so that a job is not refused by chance."""
    import psutil

    held = psutil.Process().memory_info()
    yield Room(psutil.virtual_memory().total - held.rss, "the machine")
    if sys.platform != "linux":
        return

    import resource

    for limit in _cgroup_limits():
        yield Room(limit - held.rss, "the container (cgroup)")
    for kind, used, name in (
        (resource.RLIMIT_AS, held.vms, "the address-space limit (ulimit -v)"),
        (resource.RLIMIT_DATA, held.data, "the data limit (ulimit -d)"),
    ):
        limit, _ = resource.getrlimit(kind)
        if limit != resource.RLIM_INFINITY:
            yield Room(limit - used, name)


def _cgroup_limits() -> Iterator[int]:
    """The limits of the process's control group and of every group above it.

    psutil reads none of these, and Dask only the top one, which misses Slurm's and
    systemd's. A container may see its own group at the top, whatever its path.
    """
    for membership in _read(_MEMBERSHIPS).splitlines():
        _, controllers, path = membership.split(":", 2)
        if not controllers:  # version 2
            top, name = _CGROUPS, "memory.max"
        elif "memory" in controllers.split(","):  # version 1
            top, name = _CGROUPS / controllers, "memory.limit_in_bytes"
        else:
            continue
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            limit = _read(top / folder / name).strip()
            if limit.isdigit():  # else "max", or no such file
                yield int(limit)


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def _in_words(size: float) -> str:
    if size < 2**30:
        return f"{size / 2**20:,.0f} MiB"
    return f"{size / 2**30:,.1f} GiB"
