"""Workers, shared memory, signals and the DataLoader."""

import signal
import sys
import threading
from importlib import import_module

# Importing Paddle takes over SIGTERM behind Python's back. Where we are the first to import it, we undo that.
if "paddle" not in sys.modules and threading.current_thread() is threading.main_thread():
    _handler = signal.getsignal(signal.SIGTERM)
    import_module("paddle")
    if _handler is not None:
        signal.signal(signal.SIGTERM, _handler)
