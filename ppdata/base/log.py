"""The logger that ppdata uses when the caller gives none. The `ppdata` command prints its messages."""

import logging

DEFAULT_LOGGER = logging.getLogger("ppdata")
