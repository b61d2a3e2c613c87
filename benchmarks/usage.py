"""What this process and its workers use together."""

import psutil


def total_cpu_seconds() -> float:
    times = [process.cpu_times() for process in _with_workers()]
    return sum(each.user + each.system for each in times)


def total_memory() -> int:
    """In bytes. Memory that several of the processes share counts once."""
    return sum(process.memory_full_info().pss for process in _with_workers())


def _with_workers() -> list[psutil.Process]:
    return [psutil.Process(), *psutil.Process().children(recursive=True)]
