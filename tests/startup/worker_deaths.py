"""Write down each worker that dies, so that conftest.py can fail the test.

A loader replaces a dead worker, and gives the same batches. So a crash would otherwise pass every test.
We do not read the log for this, because a loader may have any logger, and may run in another process.
"""

import os
import sys
from importlib.machinery import PathFinder

# This environment variable names the file that gets one line for each death.
FILE_VARIABLE = "PPDATA_TEST_WORKER_DEATHS"


def watch(processes_module):
    """Wrap `ProcessGroup.remove`, which ppdata calls only for a worker that has died."""
    original_remove = processes_module.ProcessGroup.remove

    def remove(*arguments, **keywords):
        how_it_ended = original_remove(*arguments, **keywords)
        with open(os.environ[FILE_VARIABLE], "a", encoding="utf-8") as file:
            print(f"A worker {how_it_ended}", file=file)
        return how_it_ended

    processes_module.ProcessGroup.remove = remove


def watch_when_imported():
    """Wait until the program imports ppdata itself, because some tests depend on the order of imports."""
    sys.meta_path.insert(0, _WatchingFinder())


class _WatchingFinder:
    def find_spec(self, name, path, target=None):
        if name != "ppdata.loader.processes":
            return None
        spec = PathFinder.find_spec(name, path)
        run_module = spec.loader.exec_module

        def run_and_watch(module):
            run_module(module)
            watch(module)

        spec.loader.exec_module = run_and_watch
        return spec
