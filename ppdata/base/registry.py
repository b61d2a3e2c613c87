"""The names that a config may use for operators, datasets and samplers, and the plugins that add more names."""

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, overload
from zlib import crc32

from ppdata.base.errors import ConfigError, suggest
from ppdata.base.surroundings import CheckoutClasses

Class = TypeVar("Class", bound=type)


class Found(NamedTuple):
    """The class that a name in a config stands for."""

    cls: Any
    is_from_checkout: bool = False


class Registry:
    """The classes of one kind, by name. `register_operator`, `register_dataset` and `register_sampler` are registries.

    A registry is a class decorator. After it, a config can use the class's name, or the name that you give:

        @register_operator
        class Invert(Operator): ...

        @register_dataset("Receipts")
        class ReceiptDataSet: ...

        @register_sampler
        class Backwards:
            def order(self, dataset, epoch, rng):
                return range(len(dataset) - 1, -1, -1)

    The file with the class must be imported before the loader is built. `Global.plugins` in a config does that.
    If ppdata or a PaddleOCR checkout has a class of the same name, yours is used.
    """

    def __init__(self, kind: str) -> None:
        self.kind = kind  # "operator", "dataset" or "sampler"
        self.built_in: dict[str, type] = {}  # ppdata's classes
        self.registered: dict[str, type] = {}  # users' classes

    @overload
    def __call__(self, name: Class) -> Class: ...
    @overload
    def __call__(self, name: str | None = None) -> Callable[[Class], Class]: ...
    def __call__(self, name: Any = None) -> Any:
        if callable(name):  # The decorator has no parentheses, so this argument is the class itself.
            return self._register(name, name=None)
        return partial(self._register, name=name)

    def _register(self, cls: type, name: object) -> type:
        if not isinstance(name, str):
            name = cls.__name__
        self.registered[name] = cls
        return cls

    def add_built_in(self, cls: Class) -> Class:
        self.built_in[cls.__name__] = cls
        return cls

    def find(
        self,
        name: object,
        where: str,
        global_config: Mapping[str, Any],
        checkout: CheckoutClasses | None,
        setting_values: Iterable[object] = (),
    ) -> Found:
        """Find the class for a name in a config. The first of these that exists is taken:

        1. The class that a user has registered.
        2. The checkout's class, if ppdata has none, or if it differs from PaddleOCR's releases.
        3. ppdata's class.

        `setting_values` are the values of the class's settings. They may name more of the checkout's classes.
        """
        built_in_class = None
        if isinstance(name, str):  # YAML may give anything here, even a list.
            if name in self.registered:
                return Found(self.registered[name])
            built_in_class = self.built_in.get(name)
        if checkout is not None:
            is_built_in = built_in_class is not None
            class_from_checkout = checkout.class_to_use(
                self.kind, str(name), is_built_in, global_config, setting_values
            )
            if class_from_checkout is not None:
                return Found(class_from_checkout, is_from_checkout=True)
        if built_in_class is None:
            raise ConfigError(
                f"{where}: unknown {self.kind} {name!r}. {suggest(name, self.built_in | self.registered)} "
                f"If this {self.kind} is yours, decorate its class with @register_{self.kind}, and list its file in "
                "Global.plugins. If it is PaddleOCR's, run from a PaddleOCR checkout."
            )
        return Found(built_in_class)


register_operator = Registry("operator")
register_dataset = Registry("dataset")
register_sampler = Registry("sampler")

imported_plugins: list[str] = []  # the names of their modules; a spawned worker imports them too


def is_ppdata_code(definition: object) -> bool:
    """Whether a class or a function is part of ppdata. This decides whose fault an exception in it is."""
    return getattr(definition, "__module__", "").startswith("ppdata.")


def import_plugins(global_config: Mapping[str, Any]) -> None:
    """Import the modules and the `.py` files that `Global.plugins` lists. A second call imports nothing again."""
    plugins = global_config.get("plugins") or []
    if not isinstance(plugins, list | tuple):
        plugins = [plugins]
    for plugin in map(str, plugins):
        if plugin.endswith(".py"):
            name = _import_file(Path(plugin).expanduser().resolve())
        else:
            name = plugin
            _import_by_name(name)
        if name not in imported_plugins:
            imported_plugins.append(name)


def _import_by_name(name: str) -> None:
    try:
        import_module(name)
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"Global.plugins: cannot import {name!r}: {error}. Give a module on sys.path, or a .py file's path."
        ) from error


def _import_file(path: Path) -> str:
    """Returns the name of its module."""
    # The module is named by a checksum of its path. So a plugin called `random.py` does not hide Python's `random`,
    # and two plugins called `ops.py` do not hide each other.
    name = f"ppdata_plugin_{crc32(bytes(path)):08x}"
    if name in sys.modules:
        return name
    spec = spec_from_file_location(name, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise ConfigError(f"Global.plugins: there is no file {path}. A relative path starts from the current folder.")
    module = module_from_spec(spec)
    sys.modules[name] = module
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]  # The next call then tries again, and does not take a half-imported module.
        raise
    return name
