"""How many cores, and how much memory, this process may use."""

import os
from contextlib import suppress
from itertools import product
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_MAX_AUTO_WORKERS = 16  # one trainer process takes no more batches than this many make


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limits = _limits("cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return max(1, round(min([allowed, *(quota / period for quota, period in limits if quota > 0)])))


def usable_memory() -> int:
    """In bytes; 0 on Windows, which does not say."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 0
    return min([installed, *(limit for (limit,) in _limits("memory", ["memory.max"], ["memory.limit_in_bytes"]))])


def auto_workers() -> int:
    """The cores, divided among the ranks on this machine."""
    endpoint, all_endpoints = (
        os.environ.get(f"PADDLE_{name}", "") for name in ("CURRENT_ENDPOINT", "TRAINER_ENDPOINTS")
    )
    on_this_host = sum(other.rpartition(":")[0] == endpoint.rpartition(":")[0] for other in all_endpoints.split(","))
    ranks = int(os.environ.get("PADDLE_LOCAL_SIZE") or os.environ.get("LOCAL_WORLD_SIZE") or on_this_host or 1)
    return min(_MAX_AUTO_WORKERS, max(1, usable_cores() // ranks))


def _limits(controller: str, *file_groups: list[str]) -> list[list[int]]:
    """The numbers in each group of files, for our control groups and those above, in both versions of the interface."""
    folders = {_CGROUPS, _CGROUPS / controller}
    with suppress(OSError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                root, own = _CGROUPS / (controller if controllers else ""), Path(path.lstrip("/"))
                folders.update(root / part for part in (own, *own.parents))
    limits = []
    for folder, names in product(folders, file_groups):
        with suppress(OSError, ValueError):  # absent, or "max"
            limits.append([int(word) for name in names for word in (folder / name).read_text().split()])
    return [numbers for numbers in limits if numbers]
