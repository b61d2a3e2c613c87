"""Whether the program runs in a PaddleOCR checkout. If not, none of `compat` is imported."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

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
