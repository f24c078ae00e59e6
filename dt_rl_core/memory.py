"""How much more memory this process may take."""

import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

# For each version of cgroups: its controller's name, its folder, and the names of limit and use.
CGROUPS = (
    ("", "", "memory.max", "anon"),
    ("memory", "memory", "memory.limit_in_bytes", "total_rss"),
)


def free_memory() -> int:
    """In bytes: the least that the host, `ulimit`, and a container or a job scheduler leave."""
    used = psutil.Process().memory_info()
    free = [psutil.virtual_memory().available]
    for kind, taken in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data)):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            free.append(limit - taken)
    return max(0, min([*free, *free_in_cgroups(Path("/"))]))


def free_in_cgroups(root: Path) -> Iterator[int]:
    """For each limit on our cgroup or one above it. Cached files do not count: they give way."""
    for controller, mount, limit, use in CGROUPS:
        for folder in _cgroups(root, controller):
            with suppress(OSError, ValueError, KeyError):  # no limit there
                place = root / "sys/fs/cgroup" / mount / folder
                uses = dict(map(str.split, (place / "memory.stat").read_text().splitlines()))
                yield int((place / limit).read_text()) - int(uses[use])


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                yield from (own := Path(path.lstrip("/")), *own.parents)
