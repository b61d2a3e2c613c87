"""A fast, reproducible PaddlePaddle data pipeline for OCR."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ppdata import zlib_repair  # noqa: F401 (it must come before Paddle, and before any compiled module)

if TYPE_CHECKING:
    from ppdata.build import BatchBalancedDataLoader, build_dataloader
    from ppdata.config import load_config
    from ppdata.datasets import (
        BalancedDataSet,
        FormulaDataSet,
        HandwritingDataSet,
        ImageCodeDataSet,
        LaTeXOCRDataSet,
        LMDBDataSet,
        LMDBDataSetSR,
        MultiScaleDataSet,
        PubTabDataSet,
        RecipeDataSet,
        SimpleDataSet,
        SynthTextDataSet,
    )
    from ppdata.errors import BadSample, ConfigError, DataError, PpdataError, WorkerError
    from ppdata.imaug import create_operators, transform
    from ppdata.loader.signals import set_signal_handlers
    from ppdata.registry import register_dataset, register_operator

__version__ = "0.1.0"

__all__ = [
    "BadSample",
    "BalancedDataSet",
    "BatchBalancedDataLoader",
    "ConfigError",
    "DataError",
    "FormulaDataSet",
    "HandwritingDataSet",
    "ImageCodeDataSet",
    "LMDBDataSet",
    "LMDBDataSetSR",
    "LaTeXOCRDataSet",
    "MultiScaleDataSet",
    "PpdataError",
    "PubTabDataSet",
    "RecipeDataSet",
    "SimpleDataSet",
    "SynthTextDataSet",
    "WorkerError",
    "build_dataloader",
    "create_operators",
    "load_config",
    "register_dataset",
    "register_operator",
    "set_signal_handlers",
    "transform",
]

# Lightest first, so that a name costs only the imports that it needs. Paddle alone takes over a second.
_MODULES = ("errors", "registry", "config", "imaug", "datasets", "loader.signals", "build")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'ppdata' has no attribute {name!r}")
    modules = (import_module(f"ppdata.{module}") for module in _MODULES)
    globals()[name] = next(getattr(module, name) for module in modules if hasattr(module, name))
    return globals()[name]
