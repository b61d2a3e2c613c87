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
    "paddleocr-vl": "paddleocr_vl",
    "pubtab": "pubtab",
}
# For a target that is a single file, the formats that its suffix allows. The first is the default.
# Such a file points to the images where they are. Its writer is called `FILE_WRITER`.
MODULES_BY_FILE_SUFFIX = {
    ".txt": {"list": "label_file"},
    ".jsonl": {"paddleocr-vl": "paddleocr_vl", "pubtab": "pubtab"},
}


def create_writer(module: str, target: Path) -> "Writer":
    return import_module(f"{__name__}.{module}").WRITER(target)


def create_file_writer(module: str, target: Path) -> "Writer":
    return import_module(f"{__name__}.{module}").FILE_WRITER(target)
