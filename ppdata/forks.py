"""Whether the program runs in a PaddleOCR checkout. If not, none of `compat` is imported."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

from ppdata.strictness import accepting_what_paddleocr_accepts

if TYPE_CHECKING:
    from ppdata.compat.fork import Fork

_current: ContextVar["Fork | None"] = ContextVar("fork", default=None)


def current_fork() -> "Fork | None":
    if fork := _current.get():
        return fork
    imported = [Path(folder).parent for folder in getattr(sys.modules.get("ppocr"), "__path__", ())]
    for root in imported or map(Path, [*sys.path, "."]):
        if (root / "ppocr" / "data" / "imaug").is_dir():
            from ppdata.compat.fork import Fork

            return Fork(root.resolve())
    return None


@contextmanager
def reporting_origins(subject: str) -> Iterator[None]:
    """Say at the end, in one message, what is native and what is the fork's."""
    fork = None if _current.get() else current_fork()
    token = _current.set(fork or _current.get())
    try:
        yield
    finally:
        _current.reset(token)
    if fork:
        fork.report(subject)


def stands_in_for_paddleocr() -> bool:
    """Whether one of PaddleOCR's scripts is running on our loader: by `ppdata run`, or by a changed import."""
    if "ppocr" not in sys.modules:
        return False
    from ppdata.compat.fork import ORIGINAL_BUILDER
    from ppdata.compat.trainers import find_trainer_modules

    return hasattr(sys.modules.get("ppocr.data"), ORIGINAL_BUILDER) or bool(find_trainer_modules())


@contextmanager
def as_strict_as_the_caller_expects() -> Iterator[None]:
    with accepting_what_paddleocr_accepts() if stands_in_for_paddleocr() else nullcontext():
        yield
