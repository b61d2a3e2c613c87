"""Python imports this at start-up in each process under `ppdata run`. It replaces `ppocr.data`'s builder."""

import sys
import zlib  # noqa: F401 (Paddle 2 breaks it unless it is loaded first)
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

_HERE = Path(__file__).resolve().parent


class _ReplaceBuilder(MetaPathFinder):
    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "ppocr.data" else None
        if spec and spec.loader:
            run_module = spec.loader.exec_module

            def run_and_replace(module: ModuleType) -> None:
                run_module(module)
                sys.path.append(str(_HERE.parents[3]))  # for a ppdata that is not installed
                import ppdata
                from ppdata.adapters.paddleocr.checkout import ORIGINAL_BUILDER

                vars(module)[ORIGINAL_BUILDER] = module.build_dataloader
                vars(module).update(
                    build_dataloader=ppdata.build_dataloader, set_signal_handlers=ppdata.set_signal_handlers
                )

            spec.loader.exec_module = run_and_replace  # type: ignore[method-assign]
        return spec


def _run_the_one_that_this_hides() -> None:
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if Path(entry).resolve() != _HERE])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


sys.meta_path.insert(0, _ReplaceBuilder())
_run_the_one_that_this_hides()
