"""What the builder knows about the program around it, and hands down to datasets and operators."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from ppdata.base.errors import ConfigError
from ppdata.base.log import DEFAULT_LOGGER


class CheckoutClasses(Protocol):
    """A PaddleOCR checkout, as far as the lower layers need it. `adapters/paddleocr` has the real one."""

    def class_to_use(
        self,
        kind: str,
        name: str,
        is_built_in: bool,
        global_config: Mapping[str, Any],
        setting_values: Iterable[object] = (),
    ) -> type | None:
        """The checkout's class of this name, if it must be used in place of ppdata's."""

    def translate_settings(self, name: str, settings: dict[str, Any]) -> dict[str, Any]:
        """The settings that make ppdata's operator behave as the checkout's does."""

    def reads_setting(self, name: str, key: str, global_config: Mapping[str, Any]) -> bool:
        """Whether the checkout's operator may read this setting."""

    def operator_for_refused_settings(
        self, name: str, global_config: Mapping[str, Any], refusal: ConfigError
    ) -> type | None:
        """The checkout's operator, for settings that ppdata's operator has refused."""

    def speed_up(self, operator: object) -> None:
        """Spare an operator of the checkout any work whose result nobody sees."""

    def log_choices(self, subject: str) -> None:
        """Say which classes are ppdata's, and which are the checkout's."""


@dataclass
class Surroundings:
    """The logger, the checkout, and how strictly a config is read."""

    logger: logging.Logger = DEFAULT_LOGGER
    checkout: CheckoutClasses | None = None
    # ppdata refuses a setting that nothing reads, or that is almost surely a mistake. PaddleOCR accepts many of those.
    # So this is False when one of PaddleOCR's scripts runs on ppdata: a config that trained before must still train.
    is_strict: bool = True
    _warnings_given: set[str] = field(default_factory=set)

    def refuse_or_warn(self, error: ConfigError, outcome: str) -> None:
        """Raise `error`, or log it as a warning. `outcome` is a sentence that says what happens if the run goes on."""
        if self.is_strict:
            raise error
        message = f"ppdata: {error} {outcome}"
        if message not in self._warnings_given:
            self._warnings_given.add(message)
            self.logger.warning(message)

    def log_checkout_choices(self, subject: str) -> None:
        if self.checkout is not None:
            self.checkout.log_choices(subject)
