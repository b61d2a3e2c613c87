"""How many cores, and how much memory, this process may use.

In a container, Linux's control groups (cgroups) may allow less than the machine has. Their interface has two versions,
with different files. Both are read.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_MEMORY_INFO = Path("/proc/meminfo")
# For each version: the file with the memory limit, and the line of memory.stat that counts what programs hold.
_MEMORY_FILES = (("memory.max", "anon"), ("memory.limit_in_bytes", "total_rss"))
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
    """Return a number of bytes."""
    if sys.platform == "win32":
        from ppdata.base.windows_memory import memory_status

        return memory_status().total_physical
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for limit, _ in _memory_limits_and_uses():
        memory = min(memory, limit)
    return memory


def free_memory() -> int:
    """The bytes that this process could take now. The file cache counts as free. macOS gives all usable memory."""
    if sys.platform == "win32":
        from ppdata.base.windows_memory import memory_status

        status = memory_status()
        # Windows gives out no more memory than its page file can back.
        return min(status.free_physical, status.free_page_file)
    available_kilobytes = _read_named_number(_MEMORY_INFO, "MemAvailable:")
    memory = usable_memory() if available_kilobytes is None else available_kilobytes * 1024
    for limit, used in _memory_limits_and_uses():
        memory = min(memory, limit - used)
    return max(0, memory)


def auto_workers() -> int:
    """Choose a number of workers. The ranks on this machine get equal shares of its cores."""
    cores_per_rank = usable_cores() // ranks_on_this_machine()
    return min(_MAX_AUTO_WORKERS, max(1, cores_per_rank))


def ranks_on_this_machine(default: int = 1) -> int:
    """`default` is the result if no launcher has started this process."""
    # Paddle's launcher sets the first variable, and PyTorch's sets the second.
    local_size = os.environ.get("PADDLE_LOCAL_SIZE") or os.environ.get("LOCAL_WORLD_SIZE")
    if local_size:
        return int(local_size)
    if not os.environ.get("PADDLE_TRAINER_ENDPOINTS"):
        return default
    this_host = _host_of(os.environ.get("PADDLE_CURRENT_ENDPOINT", ""))
    hosts = [_host_of(endpoint) for endpoint in os.environ["PADDLE_TRAINER_ENDPOINTS"].split(",")]
    return max(1, hosts.count(this_host))


def _host_of(endpoint: str) -> str:
    host, _, _port = endpoint.rpartition(":")
    return host


def _memory_limits_and_uses() -> list[tuple[int, int]]:
    """For each control group that limits this process's memory: its limit, and how much its programs hold."""
    results = []
    for folder in _cgroup_folders("memory"):
        for limit_file, name_of_use in _MEMORY_FILES:
            with suppress(OSError, ValueError):  # The file is missing, or it says "max".
                limit = int((folder / limit_file).read_text("ascii"))
                results.append((limit, _read_named_number(folder / "memory.stat", name_of_use) or 0))
    return results


def _read_named_number(path: Path, name: str) -> int | None:
    """The number after `name`, in a file with lines such as "anon 4096"."""
    with suppress(OSError):
        words = path.read_text("ascii").split()
        if name in words:
            return int(words[words.index(name) + 1])
    return None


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
