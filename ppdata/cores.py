"""How many cores this process may use."""

import os
from contextlib import suppress
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_MAX_AUTO_WORKERS = 16  # one trainer process takes no more batches than this many make


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, round(min([allowed, *_quotas()])))


def auto_workers() -> int:
    """The cores, divided among the ranks on this machine."""
    endpoint, all_endpoints = (
        os.environ.get(f"PADDLE_{name}", "") for name in ("CURRENT_ENDPOINT", "TRAINER_ENDPOINTS")
    )
    on_this_host = sum(other.rpartition(":")[0] == endpoint.rpartition(":")[0] for other in all_endpoints.split(","))
    ranks = int(os.environ.get("PADDLE_LOCAL_SIZE") or on_this_host or 1)
    return min(_MAX_AUTO_WORKERS, max(1, usable_cores() // ranks))


def _quotas() -> list[float]:
    """In cores, of this process's control groups and those above them, in both versions of the interface."""
    folders = {_CGROUPS, _CGROUPS / "cpu"}
    with suppress(OSError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                own = Path(path.lstrip("/"))
                folders.update(_CGROUPS / ("cpu" if controllers else "") / part for part in (own, *own.parents))
    quotas = []
    for folder in folders:
        for names in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
            with suppress(OSError, ValueError):  # absent, or "max"
                quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
                quotas += [quota / period] * (quota > 0)
    return quotas
