"""Deciding, for each name in a config, between the fork's definition and ours."""

import inspect
import logging
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from ppdata.adapters.importing_paddle import import_paddle
from ppdata.adapters.paddleocr.definitions import digest_of
from ppdata.adapters.paddleocr.missing_libraries import with_stand_in_libraries
from ppdata.adapters.paddleocr.releases import Version, release_of, settings_as_in
from ppdata.adapters.paddleocr.trainers import BUILDER
from ppdata.base.errors import ConfigError

MODULES = {
    "operator": "ppocr.data.imaug",
    "dataset": "ppocr.data",
    "sampler": "ppocr.data",
    "builder": "ppocr.data",
    "collator": "ppocr.data.collate_fn",
}
# Under `ppdata run`, where the fork's own builder is kept.
ORIGINAL_BUILDER = "_build_dataloader_of_the_fork"


class Checkout:
    def __init__(self, root: Path, logger: logging.Logger) -> None:
        self._logger = logger
        self.root = root
        self._origins: dict[str, str] = {}  # why each is the fork's; empty for ours
        self._versions: dict[str, Version | None] = {}

    def class_to_use(
        self,
        kind: str,
        name: str,
        is_built_in: bool,
        global_config: Mapping[str, Any],
        setting_values: Iterable[object] = (),
    ) -> Any:
        """The fork's class, if that is the one to use. `setting_values` may name others that it looks up as it runs."""
        if is_built_in and name in _listed(global_config, "native_operators"):
            self._origins[name] = ""
            return None
        with self._readable():
            theirs, reason = self._compare(kind, name, is_built_in, global_config, setting_values)
        self._origins[name] = reason
        if not reason:
            return None
        self._require_libraries(name)
        return theirs

    def _compare(
        self,
        kind: str,
        name: str,
        is_built_in: bool,
        global_config: Mapping[str, Any],
        setting_values: Iterable[object],
    ) -> tuple[Any, str]:
        """The fork's class, and the reason to use it. The reason is empty if there is none."""
        theirs = self._definition(kind, name)
        if name in _listed(global_config, "fork_operators"):
            if theirs is None:
                raise ConfigError(f"Global.fork_operators: {self.root} has no {kind} called {name}.")
            reason = "listed in Global.fork_operators"
        elif theirs is None:
            reason = ""
        elif not is_built_in:
            reason = "ppdata has none"
        else:
            others = [other for other in setting_values if isinstance(other, str) and self._definition(kind, other)]
            changed = next((each for each in [name, *others] if not self._is_as_released(kind, each, theirs)), None)
            reason = "" if changed is None else f"{'it' if changed == name else changed} differs from every release"
        return theirs, reason

    def translate_settings(self, name: str, settings: dict[str, Any]) -> dict[str, Any]:
        """For our operator to behave as the fork's release does."""
        version = self._versions.get(name)
        if version is None:
            return settings
        with self._readable():
            return settings_as_in(version, name, settings, self._logger)

    def reads_setting(self, name: str, key: str, global_config: Mapping[str, Any]) -> bool:
        """Whether the code of the fork's operator may read this setting."""
        if name in _listed(global_config, "native_operators"):
            return False
        sources = []
        with self._readable():
            for cls in getattr(self._definition("operator", name), "__mro__", ()):
                with suppress(OSError, TypeError):  # some classes have no source
                    sources.append(inspect.getsource(cls))
        word = re.escape(key)
        # As a parameter, such as `key=1` and `key,`, or as a text, such as `kwargs["key"]`.
        return bool(re.search(rf"""[(,]\s*{word}\s*[=,:)]|["']{word}["']""", "".join(sources)))

    def operator_for_refused_settings(self, name: str, global_config: Mapping[str, Any], refusal: ConfigError) -> Any:
        """The fork's operator, for settings that ours does not take."""
        if name in _listed(global_config, "native_operators"):
            return None
        with self._readable():
            theirs = self._definition("operator", name)
        if theirs is not None:
            self._origins[name] = f"ours refuses its settings: {refusal}"
            self._require_libraries(name)
        return theirs

    def builder_to_use(self, config: Mapping[str, Any], mode: str, can_use_its_loader: bool) -> Any:
        """The fork's builder, if it or the sampler has changes. Those cannot run inside our loader."""
        global_config, section = config.get("Global") or {}, config.get(mode)
        sampler = section.get("sampler") if isinstance(section, Mapping) and mode == "Train" else None
        parts = [("builder", BUILDER, True)]
        if isinstance(sampler, Mapping) and "name" in sampler:
            parts.append(("sampler", str(sampler["name"]), sampler["name"] == "MultiScaleSampler"))
        dataset = section.get("dataset") if isinstance(section, Mapping) else None
        if isinstance(dataset, Mapping) and dataset.get("ds_width") and sampler:  # we cannot sort its samples by width
            parts.append(("dataset", str(dataset.get("name")), True))
        for kind, name, is_built_in in parts:
            if self.class_to_use(kind, name, is_built_in, global_config):
                if not can_use_its_loader:
                    raise ConfigError(
                        f"{mode} needs the checkout's own loader because of {name}: {self._origins[name]}. That loader "
                        "gives only Paddle's tensors, and takes its rank from Paddle. Leave out tensors=, rank= and "
                        f"world_size=, or list {name} in Global.native_operators."
                    )
                self._logger.warning(
                    f"ppdata: {mode} runs on the fork's own, slower loader because of {name}: {self._origins[name]}. "
                    + f"To do without its changes, list {name} in Global.native_operators." * is_built_in
                )
                return self._definition("builder", BUILDER)
        self._origins.clear()  # the log lists only what a config names
        return None

    def log_choices(self, subject: str) -> None:
        native = [name for name, reason in self._origins.items() if not reason]
        theirs = [f"{name} ({reason})" for name, reason in self._origins.items() if reason]
        if native:
            self._logger.info(f"ppdata: {subject} runs natively: {', '.join(native)}")
        if theirs:
            self._logger.warning(f"ppdata: {subject} runs from the fork at {self.root}: {'; '.join(theirs)}")

    def _is_as_released(self, kind: str, name: str, user: Any) -> bool:
        # A name in a setting is looked up in the module of the class that reads it.
        definition = self._definition(kind, name)
        if definition is not user:
            definition = getattr(sys.modules.get(user.__module__), name, definition)
        self._versions[name] = release_of(name, digest_of(definition, self.root, follow=kind != "builder"))
        return self._versions[name] is not None

    def _definition(self, kind: str, name: str) -> Any:
        module = self._import(MODULES[kind])
        found = getattr(
            module, ORIGINAL_BUILDER if name == BUILDER and hasattr(module, ORIGINAL_BUILDER) else name, None
        )
        # A fork may import ours in place of its own. And `import *` brings in names of other kinds.
        is_ppdatas = getattr(found, "__module__", "").startswith("ppdata.")
        return found if callable(found) and not is_ppdatas else None

    def _import(self, name: str) -> Any:
        try:
            return import_module(name)
        except ImportError as error:
            if error.name == name:
                return None
            raise

    @cached_property
    def _import_error(self) -> Exception | None:
        """Why the fork's data code cannot be imported as it is. Usually a library is missing."""
        if "ppocr" not in sys.modules and str(self.root) not in sys.path:
            sys.path.append(str(self.root))
        try:
            with suppress(ImportError):  # a checkout that needs Paddle then says so itself
                import_paddle()
            for module in MODULES.values():
                self._import(module)
        except Exception as error:
            return error
        return None

    @contextmanager
    def _readable(self) -> Iterator[None]:
        """In this block the fork's definitions can be read, even if they could not run."""
        if self._import_error is None:
            yield
            return
        with with_stand_in_libraries(self.root):
            try:
                for module in MODULES.values():
                    self._import(module)
            except Exception as error:
                raise ConfigError(
                    f"{self.root} is a PaddleOCR checkout, but its ppocr.data cannot be imported to see what it has "
                    f"changed: {self._import_error}. Fix that. Or, to do without its changes, set "
                    "Global.native_operators: all."
                ) from error
            yield

    def _require_libraries(self, name: str) -> None:
        if self._import_error is not None:
            raise ConfigError(
                f"{name}: {self._origins[name]}\n"
                f"So {name} must run from the PaddleOCR checkout at {self.root}. But its ppocr.data cannot be "
                f"imported: {self._import_error}. If the first line shows a mistake in your config, fix that. "
                "Otherwise install the checkout's requirements, or set Global.native_operators: all to do without "
                "its changes."
            ) from self._import_error


class _Everything:
    def __contains__(self, name: object) -> bool:
        return True


def _listed(global_config: Mapping[str, Any], key: str) -> Any:
    names = global_config.get(key) or ()
    return (
        _Everything() if names == "all" and key == "native_operators" else [names] if isinstance(names, str) else names
    )
