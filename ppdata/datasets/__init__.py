"""Datasets. Each has sources, and operators that their records go through.

Importing this package registers the built-in datasets.
"""

from ppdata.datasets.balanced import BalancedDataSet
from ppdata.datasets.families import FormulaDataSet, HandwritingDataSet, ImageCodeDataSet, RecipeDataSet
from ppdata.datasets.file_list import MultiScaleDataSet, SimpleDataSet
from ppdata.datasets.lmdb import LMDBDataSet, LMDBDataSetSR
from ppdata.datasets.shards import ParquetDataSet, TarDataSet
from ppdata.datasets.spotting import PGDataSet
from ppdata.datasets.structured import LaTeXOCRDataSet, PubTabDataSet
from ppdata.datasets.synthetic import SynthPageDataSet, SynthTextDataSet
from ppdata.datasets.vl import PaddleOCRVLDataSet

__all__ = [
    "BalancedDataSet",
    "FormulaDataSet",
    "HandwritingDataSet",
    "ImageCodeDataSet",
    "LMDBDataSet",
    "LMDBDataSetSR",
    "LaTeXOCRDataSet",
    "MultiScaleDataSet",
    "PGDataSet",
    "PaddleOCRVLDataSet",
    "ParquetDataSet",
    "PubTabDataSet",
    "RecipeDataSet",
    "SimpleDataSet",
    "SynthPageDataSet",
    "SynthTextDataSet",
    "TarDataSet",
]
