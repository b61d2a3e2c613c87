"""Reading a dataset's pickles. A pickle can run any code, so we allow only plain containers and NumPy arrays."""

import io
import pickle
from collections import OrderedDict, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from ppdata.base.errors import DataError


def _empty_array(*arguments: object) -> np.ndarray:
    """A pickle first makes an array, and then sets its shape, type and values. So the arguments are not needed."""
    return np.empty(0)


def _latin1(text: str, encoding: str) -> bytes:
    return text.encode("latin1")


_PLAIN_TYPES = (dict, list, tuple, set, frozenset, str, int, float, bool, complex, bytes, bytearray)
# From the module and the name in a pickle to the object that it gets.
_ALLOWED: dict[tuple[str, str], Any] = {
    **{(module, kind.__name__): kind for module in ("builtins", "__builtin__") for kind in _PLAIN_TYPES},
    ("collections", "OrderedDict"): OrderedDict,
    ("collections", "defaultdict"): defaultdict,
    ("_codecs", "encode"): _latin1,  # how Python 3 writes bytes for Python 2
    ("numpy", "dtype"): np.dtype,
    # A good pickle only passes this class as an argument. By calling it, a bad one could use any bytes as pointers.
    ("numpy", "ndarray"): None,
    ("numpy.core.multiarray", "_reconstruct"): _empty_array,
    # These two functions are private, and have moved in NumPy 2. So we ask NumPy which function it pickles with.
    ("numpy.core.multiarray", "scalar"): np.float32(0).__reduce__()[0],
    ("numpy.core.numeric", "_frombuffer"): np.zeros(1).__reduce_ex__(5)[0],
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        try:
            return _ALLOWED[module.replace("numpy._core", "numpy.core"), name]
        except KeyError:
            raise DataError(
                f"the pickle names {module}.{name}, and is refused: it may hold only plain containers and NumPy arrays"
            ) from None


def unpickle(content: bytes) -> Any:
    """This also reads the pickles of Python 2. Any failure is a `DataError`."""
    try:
        return _Unpickler(io.BytesIO(content), encoding="latin1").load()
    except DataError:
        raise
    except Exception as error:  # damaged data raises many types
        raise DataError(f"the pickle is damaged ({type(error).__name__}: {error})") from None


def read_pickle(path: Path) -> Any:
    try:
        return unpickle(path.read_bytes())
    except OSError as error:
        raise DataError(f"Cannot read {path.absolute()}: {error.strerror}.") from None
    except DataError as error:
        raise DataError(f"{path}: {error}.") from None
