"""Opening the MODEL of `predict` and `audit`: an ONNX file, an inference folder or one of our checkpoints."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ppdata.commands.arguments import positive_int, user_path

if TYPE_CHECKING:
    from ppdata.commands.models.recognizer import Recognizer


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        type=user_path,
        required=True,
        help="a CTC recognizer: an ONNX file, a PaddleOCR inference folder, or a checkpoint of ppdata train",
    )
    parser.add_argument(
        "--dict", type=user_path, metavar="FILE", help="the model's dictionary (default: the one stored with it)"
    )
    parser.add_argument(
        "--image-shape",
        type=positive_int,
        nargs=3,
        metavar=("CHANNELS", "HEIGHT", "WIDTH"),
        help="the shape of the model's input (default: the one stored with it, or 3 48 320)",
    )


def open_recognizer(arguments: Namespace) -> "Recognizer":
    """Open what the arguments of `add_model` name."""
    from ppdata.base.errors import ConfigError
    from ppdata.commands.models.formats import open_model
    from ppdata.commands.models.recognizer import Recognizer
    from ppdata.text.dictionary import read_dictionary

    path: Path = arguments.model
    model = open_model(path, arguments.image_shape)
    entries = read_dictionary(arguments.dict) if arguments.dict else model.entries
    if not entries:
        raise ConfigError(f"No dictionary is stored with {path}. Give the one that it was trained with, as --dict.")
    return Recognizer(str(path), model.network, entries, model.line_input)
