"""The kinds of target that `convert` can write. Each has one module, with a subclass of `Writer` called `WRITER`.

`ppdata --help` imports this module. So a writer's own module is imported only when it is used.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ppdata.commands.convert.writers.base import Writer

# For a target that is a folder, by the value of --to.
MODULE_BY_FOLDER_FORMAT = {
    "list": "folder",
    "lmdb": "lmdb",
    "tar": "tar",
    "parquet": "parquet",
}
# For a target that is a single file, by its suffix. Such a file points to the images where they are.
MODULE_BY_FILE_SUFFIX = {
    ".txt": "label_file",
}


def create_writer(module: str, target: Path) -> "Writer":
    return import_module(f"{__name__}.{module}").WRITER(target)
