"""The dict that a plain operator gets. The operator pays only for the values that it reads."""

from collections.abc import Callable, ItemsView, Iterator, Mapping, ValuesView
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from ppdata.pixels.lazy.arrays import as_writable


class Postponed(NamedTuple):
    """A value of a `LazySample` that is made only if the operator reads it."""

    make: Callable[[], Any]


class LazySample(dict[str, Any]):
    """Computes a lazy array at the moment when it is read. So the operator sees only ordinary NumPy arrays.

    An image that the operator never reads stays lazy, and later warps still join the earlier ones.
    Every method of `dict` that hands out values is replaced here.
    """

    __slots__ = ()

    def as_plain_dict(self) -> dict[str, Any]:
        """The values as they are, lazy or not."""
        return dict(super().items())

    def __getitem__(self, key: str) -> Any:
        value = _ready(super().__getitem__(key))
        self[key] = value
        return value

    def __iter__(self) -> Iterator[str]:
        # Without an `__iter__` of its own, `dict(sample)` and `{**sample}` would not call `__getitem__`.
        return super().__iter__()

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401 (that advice would call this method)

    def setdefault(self, key: str, default: Any = None) -> Any:
        super().setdefault(key, default)
        return self[key]

    def pop(self, key: str, *default: Any) -> Any:
        return _ready(super().pop(key, *default))

    def popitem(self) -> tuple[str, Any]:
        key, value = super().popitem()
        return key, _ready(value)

    def items(self) -> ItemsView[str, Any]:  # type: ignore[override]
        return ItemsView(self)

    def values(self) -> ValuesView[Any]:  # type: ignore[override]
        return ValuesView(self)

    def copy(self) -> "LazySample":
        return LazySample(super().items())

    def __or__(self, other: Mapping[str, Any]) -> "LazySample":  # type: ignore[override]
        joined = self.copy()
        joined.update(other)
        return joined

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        """`pickle` gets an ordinary dict."""
        return dict, (dict(self),)

    def __deepcopy__(self, memo: dict[int, Any]) -> dict[str, Any]:
        """This gives an ordinary dict too. Some of PaddleOCR's encoders copy each sample twice, so it must be quick."""
        copy: dict[str, Any] = {}
        memo[id(self)] = copy
        for key in self:
            value = self[key]
            if isinstance(value, str | int):
                copy[key] = value
            elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
                copy[key] = value.copy()
            else:
                copy[key] = deepcopy(value, memo)
        return copy


def _ready(value: Any) -> Any:
    return value.make() if type(value) is Postponed else as_writable(value)
