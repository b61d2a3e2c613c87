"""Putting ppdata's `build_dataloader` into `ppocr.data`, for a script that `ppdata run` starts.

`ppdata run` adds this folder to PYTHONPATH. Python imports a module called `sitecustomize` whenever it starts, so this
file also runs in each process that the script starts, such as the ranks of distributed training.
"""

import sys
import zlib  # noqa: F401 (Paddle 2 breaks zlib, unless zlib is loaded first)
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

_THIS_FOLDER = Path(__file__).resolve().parent
_FOLDER_THAT_HOLDS_PPDATA = _THIS_FOLDER.parents[3]


class _BuilderReplacer(MetaPathFinder):
    """Waits for the import of `ppocr.data`, and replaces the builder as soon as that module has run."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "ppocr.data":
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.loader is None:
            return spec
        run_module = spec.loader.exec_module

        def run_module_and_replace_builder(module: ModuleType) -> None:
            run_module(module)
            _replace_builder(module)

        spec.loader.exec_module = run_module_and_replace_builder  # type: ignore[method-assign]
        return spec


def _replace_builder(module: ModuleType) -> None:
    sys.path.append(str(_FOLDER_THAT_HOLDS_PPDATA))  # This is needed if ppdata is not installed.
    import ppdata
    from ppdata.adapters.paddleocr.checkout import ORIGINAL_BUILDER

    names = vars(module)
    names[ORIGINAL_BUILDER] = module.build_dataloader
    names["build_dataloader"] = ppdata.build_dataloader
    names["set_signal_handlers"] = ppdata.set_signal_handlers


def _run_other_sitecustomize() -> None:
    """Python imports only the first `sitecustomize` that it finds. So this file hides one that the user may have."""
    other_folders = [folder for folder in sys.path if Path(folder).resolve() != _THIS_FOLDER]
    spec = PathFinder.find_spec("sitecustomize", other_folders)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(module_from_spec(spec))


sys.meta_path.insert(0, _BuilderReplacer())
_run_other_sitecustomize()
