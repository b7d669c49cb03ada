"""The CPUs and the memory that this process may really use, within its container or systemd unit."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path("/")
REUSED_BYTES = 8 * 2**20


def usable_cpus(root: Path = ROOT) -> int:
    """The CPU affinity, capped by every quota above this process. BLAS alone would count the host's CPUs."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for quota, period in _limits(root, "cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        if quota > 0:
            cpus = min(cpus, max(1, math.floor(quota / period)))
    return cpus


def usable_memory(root: Path = ROOT) -> int:
    """In bytes: the machine's, capped by every limit above this process."""
    limits = _limits(root, "memory", ["memory.max"], ["memory.high"], ["memory.limit_in_bytes"])
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *(limit for (limit,) in limits)])


def private_memory() -> int:
    """This process's resident bytes, less those of mapped files where the system tells them apart."""
    memory = _this_process().memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))


@cache
def _this_process() -> Any:
    import psutil  # only a server asks

    return psutil.Process()


def reuse_freed_memory() -> None:
    """Once glibc has freed a block of some size, it keeps smaller ones for reuse.

    Otherwise every large array or request is new pages from the kernel, which can take a third of the time.
    """
    bytes(REUSED_BYTES)


def return_free_memory() -> None:
    """To the system. glibc alone keeps what lies between blocks that are still in use, and Arrow has its own pool."""
    import ctypes

    if arrow_pool := getattr(sys.modules.get("pyarrow"), "default_memory_pool", None):
        arrow_pool().release_unused()
    with suppress(AttributeError):  # other C libraries lack it
        ctypes.CDLL(None).malloc_trim(0)


def _limits(root: Path, controller: str, *file_sets: list[str]) -> Iterator[list[int]]:
    for group in _cgroups(root, controller):
        for files in file_sets:
            with suppress(OSError, ValueError):  # the other cgroup version's files, or a limit of "max"
                yield [int(word) for name in files for word in (group / name).read_text().split()]


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """This process's own and all above it, in version 2 and in version 1."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                mount, own = root / "sys/fs/cgroup" / (controllers and controller), Path(name.lstrip("/"))
                yield from (mount / group for group in (own, *own.parents))
