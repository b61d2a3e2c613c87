"""A fast, reproducible PaddlePaddle data pipeline for OCR."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from ppdata.base import zlib_repair  # noqa: F401 (it must come before Paddle, and before any compiled module)

if TYPE_CHECKING:
    from ppdata.adapters.paddle_mix import BatchBalancedDataLoader as BatchBalancedDataLoader
    from ppdata.base.config import load_config as load_config
    from ppdata.base.context import Context as Context
    from ppdata.base.errors import *  # noqa: F403
    from ppdata.base.options import options as options
    from ppdata.base.registry import *  # noqa: F403
    from ppdata.base.samples import Record as Record
    from ppdata.base.samples import Sample as Sample
    from ppdata.builder import build_dataloader as build_dataloader
    from ppdata.builder import create_operators as create_operators
    from ppdata.datasets import *  # noqa: F403
    from ppdata.examples.paths import ConfigPath as ConfigPath
    from ppdata.imaug.base import DECODED as DECODED
    from ppdata.imaug.base import Operator as Operator
    from ppdata.imaug.base import image_of as image_of
    from ppdata.imaug.chain import transform as transform
    from ppdata.imaug.det.warping import change_colors as change_colors
    from ppdata.imaug.det.warping import drop_polygons_outside as drop_polygons_outside
    from ppdata.imaug.det.warping import warp as warp
    from ppdata.loader.signals import set_signal_handlers as set_signal_handlers
    from ppdata.sources.base import Source as Source

__version__ = "0.2.0"

# The public names, by module. A module is imported when one of its names is first used, since some are slow to load.
_NAMES_BY_MODULE = {
    "adapters.paddle_mix": ["BatchBalancedDataLoader"],
    "base.config": ["load_config"],
    "base.context": ["Context"],
    "base.errors": ["BadSample", "ConfigError", "DataError", "PpdataError", "StorageError", "WorkerError"],
    "base.options": ["options"],
    "base.registry": ["register_dataset", "register_operator", "register_sampler"],
    "base.samples": ["Record", "Sample"],
    "builder": ["build_dataloader", "create_operators"],
    "datasets": [
        "BalancedDataSet",
        "FormulaDataSet",
        "HandwritingDataSet",
        "ImageCodeDataSet",
        "LMDBDataSet",
        "LMDBDataSetSR",
        "LaTeXOCRDataSet",
        "MultiScaleDataSet",
        "ParquetDataSet",
        "PubTabDataSet",
        "RecipeDataSet",
        "SimpleDataSet",
        "SynthPageDataSet",
        "SynthTextDataSet",
        "TarDataSet",
    ],
    "examples.paths": ["ConfigPath"],
    "imaug.base": ["DECODED", "Operator", "image_of"],
    "imaug.chain": ["transform"],
    "imaug.det.warping": ["change_colors", "drop_polygons_outside", "warp"],
    "loader.signals": ["set_signal_handlers"],
    "sources.base": ["Source"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

__all__ = sorted(_MODULE_OF)
if find_spec("paddle") is None:  # `from ppdata import *` must work without Paddle
    __all__.remove("BatchBalancedDataLoader")


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'ppdata' has no attribute {name!r}")
    if _MODULE_OF[name] == "datasets":
        import_module("ppdata.builder")  # it tells the datasets how to find a PaddleOCR checkout
    globals()[name] = getattr(import_module(f"ppdata.{_MODULE_OF[name]}"), name)
    return globals()[name]
