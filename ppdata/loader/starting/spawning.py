"""The command line and the environment of a spawned worker."""

import os
import subprocess
import sys
from pathlib import Path

_FOLDER_THAT_HOLDS_PPDATA = Path(__file__).resolve().parents[3]
# The caller's script has no part in this, so it needs no `if __name__ == "__main__"`.
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from ppdata.loader.starting.spawned_main import main; main(sys.argv[1].split())"
)
# A library that reads one of these starts no threads. The other workers already use the other cores.
_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def python_command(executable: str, words: list[str]) -> list[str]:
    """The new Python has our options, such as `-X utf8`, and our `sys.path`."""
    options = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    folders = [folder for folder in sys.path if isinstance(folder, str)]
    # The program may have found ppdata in a current folder that it has left since.
    folders.append(str(_FOLDER_THAT_HOLDS_PPDATA))
    return [executable, *options, "-c", _PROGRAM, " ".join(words), *folders]


def environment_for_a_worker() -> dict[str, str]:
    return os.environ | dict.fromkeys(_THREAD_COUNTS, "1")
