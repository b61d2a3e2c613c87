"""How many cores, and how much memory, this process may use.

In a container, Linux's control groups (cgroups) may allow less than the machine has. Their interface has two versions,
with different files. Both are read.
"""

import os
from contextlib import suppress
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
# This many workers make batches as fast as one training process can take them.
_MAX_AUTO_WORKERS = 16


def usable_cores() -> int:
    cores: float = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
    version_2_limits = _read_limits("cpu", "cpu.max")
    version_1_limits = _read_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    # A group may use `quota` microseconds of CPU time in each `period`. A quota of -1 means that there is no limit.
    for quota, period in version_2_limits + version_1_limits:
        if quota > 0:
            cores = min(cores, quota / period)
    return max(1, round(cores))


def usable_memory() -> int:
    """Return a number of bytes. On Windows, the size is not known, and the result is 0."""
    if not hasattr(os, "sysconf"):
        return 0
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    version_2_limits = _read_limits("memory", "memory.max")
    version_1_limits = _read_limits("memory", "memory.limit_in_bytes")
    for (limit,) in version_2_limits + version_1_limits:
        memory = min(memory, limit)
    return memory


def auto_workers() -> int:
    """Choose a number of workers. The ranks on this machine get equal shares of its cores."""
    cores_per_rank = usable_cores() // _ranks_on_this_machine()
    return min(_MAX_AUTO_WORKERS, max(1, cores_per_rank))


def _ranks_on_this_machine() -> int:
    # Paddle's launcher sets the first variable, and PyTorch's sets the second.
    local_size = os.environ.get("PADDLE_LOCAL_SIZE") or os.environ.get("LOCAL_WORLD_SIZE")
    if local_size:
        return int(local_size)
    this_host = _host_of(os.environ.get("PADDLE_CURRENT_ENDPOINT", ""))
    hosts = [_host_of(endpoint) for endpoint in os.environ.get("PADDLE_TRAINER_ENDPOINTS", "").split(",")]
    return max(1, hosts.count(this_host))


def _host_of(endpoint: str) -> str:
    host, _, _port = endpoint.rpartition(":")
    return host


def _read_limits(controller: str, *file_names: str) -> list[list[int]]:
    """For each control group that limits this process, return the numbers that these files hold."""
    limits = []
    for folder in _cgroup_folders(controller):
        try:
            text = " ".join((folder / name).read_text() for name in file_names)
            numbers = [int(word) for word in text.split()]
        except (OSError, ValueError):  # A file is missing, or it says "max", which means that there is no limit.
            continue
        if numbers:
            limits.append(numbers)
    return limits


def _cgroup_folders(controller: str) -> set[Path]:
    """Find the folders of this process's control groups. The groups above those limit it too, so they are included."""
    folders = {_CGROUPS, _CGROUPS / controller}
    with suppress(OSError):
        # In version 1, a line looks like "4:cpu,cpuacct:/docker/abc". In version 2, it looks like "0::/docker/abc".
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers:
                root = _CGROUPS
            elif controller in controllers.split(","):
                root = _CGROUPS / controller
            else:
                continue
            group = Path(path.lstrip("/"))
            folders.add(root / group)
            folders.update(root / parent for parent in group.parents)
    return folders
