"""Names that a config may use for operators and datasets, and the plugins that add to them."""

import sys
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, overload
from zlib import crc32

from ppdata.base.errors import ConfigError, suggest
from ppdata.base.surroundings import CheckoutClasses

Class = TypeVar("Class", bound=type)


class Found(NamedTuple):
    cls: Any
    is_from_checkout: bool = False


class Registry:
    """A decorator, used bare or with a name. A user's class takes precedence over ours of the same name."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.built_in: dict[str, type] = {}
        self.registered: dict[str, type] = {}

    @overload
    def __call__(self, name: Class) -> Class: ...
    @overload
    def __call__(self, name: str | None = None) -> Callable[[Class], Class]: ...
    def __call__(self, name: Any = None) -> Any:
        def register(cls: type) -> type:
            self.registered[name if isinstance(name, str) else cls.__name__] = cls
            return cls

        return register(name) if callable(name) else register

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
        """The user's class; else the checkout's, if that differs from PaddleOCR's or we have none; else ours."""
        if name in list(self.registered):
            return Found(self.registered[str(name)])
        ours = self.built_in.get(name) if isinstance(name, str) else None
        if checkout is not None:
            theirs = checkout.class_to_use(self.kind, str(name), ours is not None, global_config, setting_values)
            if theirs is not None:
                return Found(theirs, is_from_checkout=True)
        if ours is None:
            raise ConfigError(
                f"{where}: unknown {self.kind} {name!r}. {suggest(name, self.built_in | self.registered)} "
                f"To add your own, use @register_{self.kind} and list its file in Global.plugins. "
                "PaddleOCR's others are found when you run from its checkout."
            )
        return Found(ours)


register_operator = Registry("operator")
register_dataset = Registry("dataset")
register_sampler = Registry("sampler")


def is_ppdata_code(definition: object) -> bool:
    """Whether a class or a function is part of ppdata. This decides whose fault an exception in it is."""
    return getattr(definition, "__module__", "").startswith("ppdata.")


def import_plugins(global_config: Mapping[str, Any]) -> None:
    """Import the modules and `.py` files of `Global.plugins`, each once."""
    plugins = global_config.get("plugins") or []
    for plugin in map(str, plugins if isinstance(plugins, list | tuple) else [plugins]):
        if plugin.endswith(".py"):
            _import_file(Path(plugin).expanduser().resolve())
            continue
        try:
            import_module(plugin)
        except ModuleNotFoundError as error:
            raise ConfigError(
                f"Global.plugins: cannot import {plugin!r}: {error}. Give a module on sys.path, or a .py file's path."
            ) from error


def _import_file(path: Path) -> None:
    # The checksum keeps a plugin called `random.py`, or two called `ops.py`, from shadowing anything.
    name = f"ppdata_plugin_{crc32(bytes(path)):08x}"
    if name in sys.modules:
        return
    spec = spec_from_file_location(name, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise ConfigError(f"Global.plugins: there is no file {path}.")
    sys.modules[name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(sys.modules[name])
    except BaseException:
        del sys.modules[name]
        raise
