"""Importing Paddle without losing the program's SIGTERM handler."""

import signal
import sys
import threading
from importlib import import_module
from types import ModuleType


def import_paddle() -> ModuleType:
    """When Paddle loads, it takes over SIGTERM without telling Python. This gives the signal back.

    If the program has imported Paddle itself, and has no handler of its own, Paddle's handler stays.
    """
    is_first_import = "paddle" not in sys.modules
    paddle = import_module("paddle")
    handler = signal.getsignal(signal.SIGTERM)
    can_set_handlers = threading.current_thread() is threading.main_thread()
    if can_set_handlers and handler is not None and (is_first_import or callable(handler)):
        signal.signal(signal.SIGTERM, handler)
    return paddle
