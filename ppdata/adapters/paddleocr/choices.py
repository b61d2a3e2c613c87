"""Recording which classes are ppdata's and which are the checkout's, so that the log can tell the user."""

import logging
from pathlib import Path


class Choices:
    """For each name in a config, whose class runs."""

    def __init__(self) -> None:
        # The reason to use the checkout's class, or None where ppdata's class is used.
        self._reason_by_name: dict[str, str | None] = {}

    def use_ppdatas(self, name: str) -> None:
        self._reason_by_name[name] = None

    def use_checkouts(self, name: str, reason: str) -> None:
        self._reason_by_name[name] = reason

    def reason_for(self, name: str) -> str | None:
        return self._reason_by_name[name]

    def clear(self) -> None:
        self._reason_by_name.clear()

    def log(self, logger: logging.Logger, subject: str, root: Path) -> None:
        """`subject` is what has been built, such as `Train`. `root` is the checkout's folder."""
        native = []
        from_checkout = []
        for name, reason in self._reason_by_name.items():
            if reason is None:
                native.append(name)
            else:
                from_checkout.append(f"{name} ({reason})")
        if native:
            logger.info(f"ppdata: {subject} runs natively: {', '.join(native)}")
        if from_checkout:
            logger.warning(f"ppdata: {subject} runs from the checkout at {root}: {'; '.join(from_checkout)}")
