"""Finding out whether a checkout's class is still the same as in a release of PaddleOCR."""

import sys
from collections.abc import Iterable

from ppdata.adapters.paddleocr.definitions import digest_of
from ppdata.adapters.paddleocr.importing import CheckoutCode, Definition
from ppdata.adapters.paddleocr.releases import Version, release_of


class ReleaseComparison:
    """Compares a checkout's definitions with those of the releases, and remembers which release each one is from."""

    def __init__(self, code: CheckoutCode) -> None:
        self._code = code
        self._version_by_name: dict[str, Version | None] = {}

    def find_change(self, kind: str, name: str, definition: Definition, setting_values: Iterable[object]) -> str | None:
        """Return the name of a definition that the checkout has changed, or None if nothing is changed.

        That is `name` itself, or a class that one of its settings names. For example, `MultiLabelEncode` with
        `gtc_encode: NRTRLabelEncode` counts as changed if `NRTRLabelEncode` is changed.
        """
        if not self._is_as_released(kind, name, definition):
            return name
        for value in setting_values:
            if not isinstance(value, str):
                continue
            named_definition = self._code.find(kind, value)
            if named_definition is None:
                continue
            # A class looks up such a name in the module where it is defined. So that module's definition is what runs.
            module = sys.modules.get(definition.__module__)
            named_definition = getattr(module, value, named_definition)
            if not self._is_as_released(kind, value, named_definition):
                return value
        return None

    def version_of(self, name: str) -> Version | None:
        """The last release that has this definition. It is None if no release has it, or if it was not compared."""
        return self._version_by_name.get(name)

    def _is_as_released(self, kind: str, name: str, definition: Definition) -> bool:
        version = release_of(name, digest_of(definition, kind, self._code.root))
        self._version_by_name[name] = version
        return version is not None
