"""Sending an LMDB that a user's or a checkout's dataset keeps open. The worker opens it again.

PaddleOCR's LMDB datasets keep an `lmdb.Environment` and one `lmdb.Transaction` of it. Neither can be pickled.
"""

import pickle
from collections.abc import Callable, Iterable
from contextlib import suppress

import lmdb

# What `pickle` wants for an object: a function that makes it, and that function's arguments.
Recipe = tuple[Callable[..., object], tuple[object, ...]]

# An environment does not tell its own limit. Unused places take almost no memory.
_MAX_NAMED_DATABASES = 128


def recipe_for_environment(environment: lmdb.Environment) -> Recipe:
    settings = {
        **environment.flags(),
        "map_size": environment.info()["map_size"],
        "max_readers": environment.max_readers(),
    }
    return _open_again, (environment.path(), settings)


def recipe_for_transaction(transaction: lmdb.Transaction, environments: Iterable[lmdb.Environment]) -> Recipe:
    """A transaction does not tell which environment it is from. So this looks for it among `environments`."""
    environment = next((each for each in environments if _is_from(transaction, each)), None)
    if environment is None:
        raise pickle.PicklingError("a transaction can be sent only if an attribute holds its lmdb.Environment too")
    is_writing = transaction.id() > environment.info()["last_txnid"]
    if is_writing:
        raise pickle.PicklingError("the transaction was begun with write=True")
    first_entry = _first_entry(transaction.cursor())
    if first_entry != _first_entry(transaction.cursor(environment.open_db())):
        raise pickle.PicklingError("the transaction reads a named database")
    first_key, _ = first_entry
    gives_buffers = isinstance(first_key, memoryview)
    return _begin_again, (environment, gives_buffers)


def _is_from(transaction: lmdb.Transaction, environment: lmdb.Environment) -> bool:
    """lmdb refuses to use a transaction with a database of another environment."""
    with suppress(lmdb.Error):
        transaction.stat(environment.open_db())
        return True
    return False


def _first_entry(cursor: lmdb.Cursor) -> tuple[bytes | memoryview, bytes | memoryview]:
    cursor.first()
    return cursor.item()


def _open_again(path: str, settings: dict[str, int]) -> lmdb.Environment:
    return lmdb.open(path, create=False, max_dbs=_MAX_NAMED_DATABASES, **settings)


def _begin_again(environment: lmdb.Environment, gives_buffers: bool) -> lmdb.Transaction:
    return environment.begin(buffers=gives_buffers)
