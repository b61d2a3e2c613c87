"""Finding out whether the program runs in a PaddleOCR checkout."""

import logging
import sys
from pathlib import Path

from ppdata.adapters.paddleocr.checkout import ORIGINAL_BUILDER, Checkout
from ppdata.adapters.paddleocr.trainers import find_trainer_modules


def find_checkout(logger: logging.Logger) -> Checkout | None:
    """Return the checkout that is already imported. If none is, look on `sys.path`, and then in the current folder."""
    imported_packages = getattr(sys.modules.get("ppocr"), "__path__", ())
    roots = [Path(package).parent for package in imported_packages]
    if not roots:
        roots = [Path(folder) for folder in (*sys.path, ".")]
    for root in roots:
        if (root / "ppocr" / "data" / "imaug").is_dir():
            return Checkout(root.resolve(), logger)
    return None


def is_under_paddleocrs_script() -> bool:
    """Whether one of PaddleOCR's scripts runs on ppdata's loader, through `ppdata run` or through a changed import."""
    is_under_ppdata_run = hasattr(sys.modules.get("ppocr.data"), ORIGINAL_BUILDER)
    return is_under_ppdata_run or bool(find_trainer_modules())
