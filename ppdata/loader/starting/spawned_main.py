"""What a spawned worker does first: it unpacks its parcel, and calls the function in it."""

import pickle
import sys
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import NoReturn

from ppdata.loader.starting.child import run_and_exit

if sys.platform == "win32":
    from ppdata.loader.starting.windows import connect_to_parent
else:
    from ppdata.loader.starting.posix import connect_to_parent, drop_paddles_signal_handlers


def main(words: list[str]) -> NoReturn:
    connection = connect_to_parent(*map(int, words))
    run_and_exit(partial(_unpack_and_run, connection))


def _unpack_and_run(connection: Connection) -> None:
    # These imports take long. They come only now, when the parent's end would end this process too.
    from ppdata.base.errors import PpdataError, WorkerError
    from ppdata.loader.messages import prepare_to_send

    with suppress(EOFError, ConnectionError):  # the parent has gone
        message = connection.recv_bytes()
        try:
            parcel, arguments = pickle.loads(message)
            function = parcel.unpack()
        except Exception as error:
            sent = prepare_to_send(error)
            if not isinstance(error, PpdataError):
                explanation = (
                    f"A spawned worker cannot load what was sent to it: {type(error).__name__}: {error}. "
                    "Each class must be in your script, or in a file that can be imported. Or set num_workers: 0."
                )
                sent = sent._replace(error=WorkerError(explanation))
            connection.send(sent)
            connection.poll(None)  # the parent reads the error, and then ends this process
            return
        if sys.platform != "win32":
            drop_paddles_signal_handlers()
        function(*arguments, connection)
