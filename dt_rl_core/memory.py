"""Measure how much more memory this process may allocate."""

import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

# For cgroups v2 and v1: the controller, its mount folder, the file with the limit, and the key in
# memory.stat with the usage.
CGROUPS = (
    ("", "", "memory.max", "anon"),
    ("memory", "memory", "memory.limit_in_bytes", "total_rss"),
)


def free_memory() -> int:
    """Return the bytes available under the tightest limit: the host, `ulimit` or a cgroup.

    Containers and job schedulers set their limits through cgroups.
    """
    used = psutil.Process().memory_info()
    free = [psutil.virtual_memory().available]
    for kind, usage in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data)):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            free.append(limit - usage)
    return max(0, min([*free, *free_in_cgroups(Path("/"))]))


def free_in_cgroups(root: Path) -> Iterator[int]:
    """Yield the bytes left under each memory limit of this process's cgroup and its ancestors.

    Cached files do not count as used, because the kernel can evict them.
    """
    for controller, mount, limit, use in CGROUPS:
        for folder in _cgroups(root, controller):
            with suppress(OSError, ValueError, KeyError):  # this cgroup has no limit
                place = root / "sys/fs/cgroup" / mount / folder
                uses = dict(map(str.split, (place / "memory.stat").read_text().splitlines()))
                yield int((place / limit).read_text()) - int(uses[use])


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                yield from (own := Path(path.lstrip("/")), *own.parents)
