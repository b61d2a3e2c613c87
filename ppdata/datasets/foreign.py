"""Users' datasets: anything with a length and indexing."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any

from ppdata.context import Context
from ppdata.datasets.base import BaseDataSet, Dataset, DatasetOptions, Placement
from ppdata.errors import ConfigError
from ppdata.imaug.foreign import call_user_code
from ppdata.sources.base import Source


class _Indexable(Source):
    keys = None

    def __init__(self, items: Any, name: str) -> None:
        self.items = items
        self.name = name

    def __len__(self) -> int:
        return len(self.items)

    def read(self, index: int, context: Context) -> Any:
        item = call_user_code(self.items.__getitem__, index, type(self.items).__name__, context)
        # Operators change the record, which the user's dataset may give out again.
        return deepcopy(item) if isinstance(item, dict) else item


class ForeignDataset(Dataset):
    """An item that is a dict goes through `transforms`. Any other is a finished sample."""

    def __init__(
        self, items: Any, settings: DatasetOptions, global_config: Mapping[str, Any] | None, placement: Placement
    ) -> None:
        if not (hasattr(items, "__len__") and hasattr(items, "__getitem__")):
            raise ConfigError(f"{placement.where}: a dataset needs __len__ and __getitem__, unlike {items!r:.80}.")
        self.items = items
        source = _Indexable(items, f"{placement.where} ({type(items).__name__})")
        super().__init__([source], settings, global_config, placement)
        self.has_user_code = True

    def _run(self, steps: Sequence[Callable[[Any, Context], Any]], data: Any, context: Context) -> Any:
        return super()._run(steps, data, context) if isinstance(data, dict) else data

    def describe(self) -> dict[str, Any]:
        return super().describe() or dict(getattr(self.items, "info_dict", {}))


def is_native(dataset: object) -> bool:
    """Whether the loader may read the dataset's sources itself. A subclass with its own indexing must be indexed."""
    methods = (getattr(type(dataset), name, None) for name in ("__getitem__", "__len__"))
    return isinstance(dataset, BaseDataSet) and all(method.__module__.startswith("ppdata.") for method in methods)
