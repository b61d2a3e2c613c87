"""Choosing, for each name in a config, between the checkout's class and ppdata's."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ppdata.adapters.paddleocr.choices import Choices
from ppdata.adapters.paddleocr.comparison import ReleaseComparison
from ppdata.adapters.paddleocr.importing import CheckoutCode, Definition
from ppdata.adapters.paddleocr.label_counts import postpone_label_counts
from ppdata.adapters.paddleocr.releases import settings_as_in
from ppdata.adapters.paddleocr.trainers import BUILDER
from ppdata.base.errors import ConfigError
from ppdata.base.options import as_mapping
from ppdata.base.registry import import_plugins, register_dataset
from ppdata.loader.assembly import Ranks
from ppdata.sampling.checkout_plan import SamplerNeedsItsLoader
from ppdata.sampling.samplers import CheckoutSampler, find_sampler_with_order

# `ppdata run` replaces `ppocr.data.build_dataloader`. It keeps the checkout's function in that module, under this name.
ORIGINAL_BUILDER = "_build_dataloader_of_the_checkout"


class _LoaderPart(NamedTuple):
    """A part of PaddleOCR's loader. If the checkout's version of it is needed, its whole loader may have to run."""

    kind: str
    name: str
    is_built_in: bool  # whether ppdata has one of this name


class Checkout:
    """A user's copy of PaddleOCR, in which the user may have changed or added classes.

    ppdata's class is faster, so it is used wherever the checkout's class is the same as in a release of PaddleOCR.
    A changed class or a new class runs from the checkout. Two keys of `Global` overrule this:

        native_operators: [RecAug]      # Use ppdata's class, and lose the checkout's changes. `all` means every name.
        fork_operators: [ColorJitter]   # Use the checkout's class, even if it is not changed.
    """

    def __init__(self, root: Path, logger: logging.Logger) -> None:
        self.root = root
        self._logger = logger
        self._code = CheckoutCode(root)
        self._comparison = ReleaseComparison(self._code)
        self._choices = Choices()

    def class_to_use(
        self,
        kind: str,
        name: str,
        is_built_in: bool,
        global_config: Mapping[str, Any],
        setting_values: Iterable[object] = (),
    ) -> Definition | None:
        """Return the checkout's class of this name if it must be used. Otherwise return None.

        Args:
            kind: `operator`, `dataset`, `sampler`, `collator` or `builder`.
            name: the name in the config.
            is_built_in: whether ppdata has a class of this name.
            global_config: the config's `Global` section.
            setting_values: the values of the class's settings. They may name other classes that it uses.
        """
        if is_built_in and _is_listed_as_native(name, global_config):
            self._choices.use_ppdatas(name)
            return None
        with self._code.imported():
            definition = self._find(kind, name)
            if name in _listed_names(global_config, "fork_operators"):
                if definition is None:
                    raise ConfigError(f"Global.fork_operators: {self.root} has no {kind} called {name}.")
                reason: str | None = "listed in Global.fork_operators"
            elif definition is None:
                reason = None
            elif not is_built_in:
                reason = "ppdata has none"
            else:
                reason = self._describe_change(kind, name, definition, setting_values)
        if reason is None:
            self._choices.use_ppdatas(name)
            return None
        self._use_checkouts(name, reason)
        return definition

    def translate_settings(self, name: str, settings: dict[str, Any]) -> dict[str, Any]:
        """Return the settings that make ppdata's operator behave as it does in the checkout's release."""
        version = self._comparison.version_of(name)
        if version is None:
            return settings
        with self._code.imported():
            return settings_as_in(version, name, settings, self._logger)

    def reads_setting(self, name: str, key: str, global_config: Mapping[str, Any]) -> bool:
        """Whether the checkout's operator may read this setting. This is a guess from its source code."""
        if _is_listed_as_native(name, global_config):
            return False
        with self._code.imported():
            source = self._code.source_of_operator(name)
        word = re.escape(key)
        as_parameter = rf"[(,]\s*{word}\s*[=,:)]"  # as in `def __init__(self, key=1)`
        as_string = rf"""["']{word}["']"""  # as in `kwargs["key"]`
        return re.search(f"{as_parameter}|{as_string}", source) is not None

    def operator_for_refused_settings(
        self, name: str, global_config: Mapping[str, Any], refusal: ConfigError
    ) -> type | None:
        """ppdata's operator has refused its settings. Return the checkout's operator, if that may be used instead."""
        if _is_listed_as_native(name, global_config):
            return None
        with self._code.imported():
            operator_class = self._find("operator", name)
        if operator_class is not None:
            self._use_checkouts(name, f"ppdata's operator refuses its settings: {refusal}")
        return operator_class

    def speed_up(self, operator: object) -> None:
        """Spare an operator of the checkout any work whose result nobody sees."""
        with self._code.imported():
            postpone_label_counts(operator, self.root)

    def builder_to_use(
        self, config: Mapping[str, Any], mode: str, can_use_its_loader: bool
    ) -> Callable[..., Any] | None:
        """Return the checkout's `build_dataloader` if the checkout's loader must run. Otherwise return None.

        A checkout's operators, datasets, samplers and collators can run inside ppdata's loader. Its builder
        cannot. `can_use_its_loader` is False if the caller has asked for tensors or ranks that only ppdata gives.
        """
        global_config = as_mapping(config.get("Global"), "Global")
        for part in _loader_parts(config.get(mode), mode):
            if self.class_to_use(part.kind, part.name, part.is_built_in, global_config) is not None:
                self._check_its_loader_can_run(part, config, mode, can_use_its_loader)
                return self._find("builder", BUILDER)
        # The log lists only the classes that are chosen after this.
        self._choices.clear()
        return None

    def sampler_to_use(self, config: Mapping[str, Any], mode: str, ranks: Ranks) -> CheckoutSampler | None:
        """Return the checkout's sampler if it must be used. Otherwise return None."""
        global_config = as_mapping(config.get("Global"), "Global")
        part = _sampler_part(config.get(mode), mode, global_config)
        if part is None:
            return None
        cls = self.class_to_use(part.kind, part.name, part.is_built_in, global_config)
        if cls is None:
            return None
        # A sampler may need what only its own dataset has. Such a dataset also gains nothing from ppdata's loader.
        dataset_name = str(as_mapping(config[mode].get("dataset"), f"{mode}.dataset").get("name"))
        is_built_in = dataset_name in register_dataset.built_in
        if self.class_to_use("dataset", dataset_name, is_built_in, global_config) is not None:
            raise SamplerNeedsItsLoader(f"{dataset_name} comes from the checkout too")
        from ppdata.adapters.paddle import current_ranks

        if ranks != current_ranks():
            raise SamplerNeedsItsLoader("it takes its rank from Paddle")
        settings = {key: value for key, value in config[mode]["sampler"].items() if key != "name"}
        return CheckoutSampler(part.name, cls, settings)

    def builder_for_its_sampler(
        self, config: Mapping[str, Any], mode: str, can_use_its_loader: bool, refusal: SamplerNeedsItsLoader
    ) -> Callable[..., Any]:
        """Return the checkout's `build_dataloader`, after its sampler could not run inside ppdata's loader."""
        part = _sampler_part(config.get(mode), mode, as_mapping(config.get("Global"), "Global"))
        assert part is not None
        self._choices.use_checkouts(part.name, f"{self._choices.reason_for(part.name)}, and {refusal}")
        self._check_its_loader_can_run(part, config, mode, can_use_its_loader)
        builder = self._find("builder", BUILDER)
        if builder is None:
            raise ConfigError(f"{mode}.sampler: ppdata cannot run {part.name}, since {refusal}.") from refusal
        return builder

    def log_choices(self, subject: str) -> None:
        """Log which classes are ppdata's and which are the checkout's. `subject` is what was built, such as `Train`."""
        self._choices.log(self._logger, subject, self.root)

    def _find(self, kind: str, name: str) -> Definition | None:
        if name == BUILDER:
            return self._code.find(kind, ORIGINAL_BUILDER) or self._code.find(kind, BUILDER)
        return self._code.find(kind, name)

    def _describe_change(
        self, kind: str, name: str, definition: Definition, setting_values: Iterable[object]
    ) -> str | None:
        changed_name = self._comparison.find_change(kind, name, definition, setting_values)
        if changed_name is None:
            return None
        if changed_name == name:
            return "it differs from every release"
        return f"{changed_name} differs from every release"

    def _use_checkouts(self, name: str, reason: str) -> None:
        """Record the choice. Comparing needs none of the checkout's libraries, but running its class needs them all."""
        self._choices.use_checkouts(name, reason)
        import_error = self._code.import_error
        if import_error is not None:
            raise ConfigError(
                f"{name}: {reason}\n"
                f"So {name} must run from the PaddleOCR checkout at {self.root}. But its ppocr.data cannot be "
                f"imported: {import_error}. If the first line shows a mistake in your config, fix that. "
                "Otherwise install the checkout's requirements, or set Global.native_operators: all to run without "
                "its changes."
            ) from import_error

    def _check_its_loader_can_run(
        self, part: _LoaderPart, config: Mapping[str, Any], mode: str, can_use_its_loader: bool
    ) -> None:
        """Raise if the config needs ppdata's loader too. Otherwise warn that the checkout's is slower."""
        cause = f"because of {part.name}: {self._choices.reason_for(part.name)}."
        other_way = ""
        if part.is_built_in:
            other_way = f" To run without the checkout's changes, list {part.name} in Global.native_operators."
        if not can_use_its_loader:
            raise ConfigError(
                f"{mode} needs the checkout's own loader {cause} That loader gives only Paddle's tensors, and takes "
                f"its rank from Paddle. To use it, leave out tensors=, rank= and world_size=.{other_way}"
            )
        section = config.get(mode)
        sampler = section.get("sampler") if isinstance(section, Mapping) else None
        import_plugins(as_mapping(config.get("Global"), "Global"))  # A plugin may register this sampler.
        if isinstance(sampler, Mapping) and find_sampler_with_order(str(sampler.get("name"))):
            raise ConfigError(
                f"{mode} needs the checkout's own loader {cause} That loader cannot use the registered sampler "
                f"{sampler['name']}.{other_way}"
            )
        self._logger.warning(f"ppdata: {mode} runs on the checkout's own, slower loader {cause}{other_way}")


def _loader_parts(section: object, mode: str) -> Iterator[_LoaderPart]:
    """Give the parts that the checkout is asked about. A malformed section is reported later, when it is built."""
    yield _LoaderPart("builder", BUILDER, is_built_in=True)
    if mode != "Train" or not isinstance(section, Mapping):
        return
    # With `ds_width`, the sampler sorts the samples by width. ppdata cannot do that with a checkout's dataset.
    dataset = section.get("dataset")
    if section.get("sampler") and isinstance(dataset, Mapping) and dataset.get("ds_width"):
        yield _LoaderPart("dataset", str(dataset.get("name")), is_built_in=True)


def _sampler_part(section: object, mode: str, global_config: Mapping[str, Any]) -> _LoaderPart | None:
    """The sampler that the checkout is asked about, if there is one. PaddleOCR reads `sampler` only in training."""
    if mode != "Train" or not isinstance(section, Mapping):
        return None
    sampler = section.get("sampler")
    if not (isinstance(sampler, Mapping) and "name" in sampler):
        return None
    name = str(sampler["name"])
    import_plugins(global_config)  # A plugin may register this sampler.
    if _is_run_by_ppdata(name):
        return None
    return _LoaderPart("sampler", name, is_built_in=name == "MultiScaleSampler")


def _is_run_by_ppdata(sampler_name: str) -> bool:
    """These samplers are written for ppdata's loader. A checkout's sampler of the same name does not replace them."""
    return find_sampler_with_order(sampler_name) is not None or sampler_name == "PixelBudgetSampler"


def _is_listed_as_native(name: str, global_config: Mapping[str, Any]) -> bool:
    if global_config.get("native_operators") == "all":
        return True
    return name in _listed_names(global_config, "native_operators")


def _listed_names(global_config: Mapping[str, Any], key: str) -> Iterable[str]:
    """The value of the key may be one name, or a list of names."""
    names = global_config.get(key) or []
    return [names] if isinstance(names, str) else names
