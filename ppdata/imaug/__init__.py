"""Operators, by subject. Importing this package registers ours."""

from ppdata.imaug.augment import BaseDataAugmentation, RecAug
from ppdata.imaug.base import Operator
from ppdata.imaug.chain import create_operators, transform
from ppdata.imaug.concat import RecConAug
from ppdata.imaug.decode import DecodeImage
from ppdata.imaug.labels import CTCLabelEncode, MultiLabelEncode, NRTRLabelEncode, SARLabelEncode
from ppdata.imaug.output import KeepKeys, NormalizeImage, ToCHWImage
from ppdata.imaug.resize import RecResizeImg, SVTRRecResizeImg

__all__ = [
    "BaseDataAugmentation",
    "CTCLabelEncode",
    "DecodeImage",
    "KeepKeys",
    "MultiLabelEncode",
    "NRTRLabelEncode",
    "NormalizeImage",
    "Operator",
    "RecAug",
    "RecConAug",
    "RecResizeImg",
    "SARLabelEncode",
    "SVTRRecResizeImg",
    "ToCHWImage",
    "create_operators",
    "transform",
]
