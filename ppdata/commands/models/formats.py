"""The three formats in which a recognizer may be stored."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ppdata.adapters.importing_paddle import import_paddle
from ppdata.base.config import load_config
from ppdata.base.errors import ConfigError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.base.options import as_mapping, parse
from ppdata.base.resources import usable_cores
from ppdata.commands.models.line_input import NEVER_WIDENS, LineInput, input_from_transforms
from ppdata.commands.models.recognizer import Network
from ppdata.commands.models.weights import BEST, WEIGHTS_ENDING, find_file, read_progress, read_weights, saved_entries
from ppdata.imaug.rec.resize import LineShape

_DESCRIPTION = "inference.yml"
_STUDENT = "Student"  # A distilled pair is exported into two subfolders, beside one description.
_STEMS = ("inference", "model")
_GRAPH_ENDINGS = (".json", ".pdmodel")  # of Paddle 3 and Paddle 2
_CTC_DECODERS = ("CTCLabelDecode", "DistillationCTCLabelDecode")
_USUAL_SHAPE_OF_OUR_MODELS: LineShape = (3, 32, 128)
_ONLY_FATAL_ERRORS = 4  # a log level of onnxruntime. It raises its other errors too.


class StoredModel(NamedTuple):
    network: Network
    entries: Sequence[str] | None  # None if no dictionary is stored with the model
    line_input: LineInput


def open_model(path: Path, image_shape: Sequence[int] | None) -> StoredModel:
    """With `image_shape`, the shape that is stored with the model is not used."""
    model = _open_any_format(path, image_shape)
    if image_shape is None:
        return model
    return model._replace(line_input=model.line_input.changed(image_shape=image_shape))


def _open_any_format(path: Path, image_shape: Sequence[int] | None) -> StoredModel:
    if path.suffix.lower() == ".onnx":
        return _open_onnx(path)
    if path.suffix in (".pdiparams", *_GRAPH_ENDINGS):
        return _open_inference_files(path.with_suffix(".pdiparams"))
    if path.is_file() and path.suffix in (".tar", ".gz", ".zip"):
        raise ConfigError(f"--model: {path} is an archive. Unpack it, and give the folder.")
    for folder in (path, path / _STUDENT):
        for stem in _STEMS:
            if (folder / f"{stem}.pdiparams").is_file():
                return _open_inference_files(folder / f"{stem}.pdiparams")
            if (folder / f"{stem}.onnx").is_file():
                return _open_onnx(folder / f"{stem}.onnx")
    if path.is_dir() and not any(path.glob(f"*{WEIGHTS_ENDING}")):
        raise ConfigError(f"--model: {path} has no inference.pdiparams, no inference.onnx and no checkpoint.")
    return _open_checkpoint(find_file(path, WEIGHTS_ENDING, "--model", BEST), image_shape)


def _read_description(model_file: Path) -> tuple[list[str] | None, LineInput]:
    """The dictionary and the input from the `inference.yml` of an export. PaddleOCR 2 wrote no such file."""
    folder = model_file.absolute().parent
    path = folder / _DESCRIPTION
    if not path.is_file() and folder.name.startswith((_STUDENT, "Teacher")):
        path = folder.parent / _DESCRIPTION
    if not path.is_file():
        return None, LineInput()
    description = load_config(path)
    decoder = as_mapping(description.get("PostProcess"), f"{path}: PostProcess")
    if decoder.get("name") not in _CTC_DECODERS:
        raise ConfigError(
            f"{path} describes a model with {decoder.get('name')}. ppdata can run only recognizers with "
            "CTCLabelDecode, such as PP-OCR's models that have `rec` in their names."
        )
    transforms = as_mapping(description.get("PreProcess"), f"{path}: PreProcess").get("transform_ops")
    listed = decoder.get("character_dict")
    entries = [str(entry) for entry in listed] if isinstance(listed, list) else None
    return entries, input_from_transforms(transforms, str(path))


def _with_fixed_sizes(line_input: LineInput, model_shape: Sequence[object]) -> LineInput:
    """A size that the model itself fixes is right. The others are negative, or are names."""
    if len(model_shape) != 4:
        return line_input  # The first run will fail, and say so.
    fixed_sizes = [size if isinstance(size, int) and size > 0 else None for size in model_shape[1:]]
    image_shape = [fixed or assumed for fixed, assumed in zip(fixed_sizes, line_input.image_shape, strict=True)]
    has_fixed_width = fixed_sizes[-1] is not None
    max_squeeze = NEVER_WIDENS if has_fixed_width else line_input.max_squeeze
    return line_input.changed(image_shape=image_shape, max_squeeze=max_squeeze)


def _open_onnx(path: Path) -> StoredModel:
    try:
        import onnxruntime
    except ModuleNotFoundError:
        raise ConfigError("An ONNX model needs onnxruntime. Install ppdata with its [onnx] extra.") from None

    if not path.is_file():
        raise ConfigError(f"--model: there is no file {path.absolute()}.")
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = _ONLY_FATAL_ERRORS
    settings.intra_op_num_threads = usable_cores()
    # Otherwise idle threads keep their cores busy while we prepare the next line.
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = onnxruntime.InferenceSession(str(path), settings, providers=["CPUExecutionProvider"])
        first_input = session.get_inputs()[0]
    except Exception as error:  # Its errors have no other common base class.
        raise ConfigError(f"onnxruntime cannot load {path}: {error}") from None

    def network(batch: np.ndarray) -> np.ndarray:
        return session.run(None, {first_input.name: batch})[0]

    # RapidOCR stores the dictionary in the model. Such a file often shares its folder with unrelated models.
    listed = session.get_modelmeta().custom_metadata_map.get("character")
    if listed:
        entries, line_input = listed.replace("\r\n", "\n").removesuffix("\n").split("\n"), LineInput()
    else:
        entries, line_input = _read_description(path)
    return StoredModel(network, entries, _with_fixed_sizes(line_input, first_input.shape))


def _open_inference_files(weights_file: Path) -> StoredModel:
    graph_files = [weights_file.with_suffix(ending) for ending in _GRAPH_ENDINGS]
    graph_file = next((file for file in graph_files if file.is_file()), None)
    if graph_file is None or not weights_file.is_file():
        raise ConfigError(f"--model: {weights_file} must exist, with a .json or .pdmodel file of that name beside it.")
    entries, line_input = _read_description(weights_file)
    paddle = import_paddle()
    if graph_file.suffix == ".json" and paddle.__version__.startswith("2."):
        raise ConfigError(
            f"{graph_file} is in the format of Paddle 3, but Paddle {paddle.__version__} is installed. "
            "Upgrade Paddle, or use the model as an ONNX file."
        )
    try:
        settings = paddle.inference.Config(str(graph_file), str(weights_file))
        settings.disable_gpu()
        settings.disable_glog_info()
        # Paddle 3 turns oneDNN on by default. It prints into stdout, which would spoil the output of --json.
        if hasattr(settings, "disable_mkldnn"):
            settings.disable_mkldnn()
        settings.set_cpu_math_library_num_threads(usable_cores())
        predictor = paddle.inference.create_predictor(settings)
        input_name = predictor.get_input_names()[0]
        model_shape = predictor.get_input_handle(input_name).shape()
    except Exception as error:  # Paddle raises many types.
        raise ConfigError(f"Paddle cannot load {graph_file}: {str(error).strip():.1000}") from None

    def network(batch: np.ndarray) -> np.ndarray:
        predictor.get_input_handle(input_name).copy_from_cpu(batch)
        predictor.run()
        return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()

    return StoredModel(network, entries, _with_fixed_sizes(line_input, model_shape))


def _open_checkpoint(path: Path, image_shape: Sequence[int] | None) -> StoredModel:
    weights = read_weights(path)
    paddle = import_paddle()
    from ppdata.commands.train.recognition import MAX_SQUEEZE, crnn_with

    model = crnn_with(weights)
    if model is None:
        raise ConfigError(
            f"--model: {path} is no checkpoint of ppdata's CompactCRNN. If PaddleOCR has trained it, export it with "
            "PaddleOCR's tools/export_model.py, and give that folder. To score ppdata's other models, use ppdata eval."
        )
    model.eval()

    def network(batch: np.ndarray) -> np.ndarray:
        with paddle.no_grad():
            return model(paddle.to_tensor(batch)).numpy()

    saved_input = read_progress(path).get("line_input")
    if saved_input:
        return StoredModel(network, saved_entries(path), parse(LineInput, saved_input, str(path)))
    if image_shape is None:
        DEFAULT_LOGGER.warning(
            f"{path} does not say how its lines were resized, so RecResizeImg with the shape 3 32 128 is assumed. "
            "If the config has another image_shape, give it as --image-shape."
        )
    line_input = LineInput(image_shape=_USUAL_SHAPE_OF_OUR_MODELS, max_squeeze=MAX_SQUEEZE)
    return StoredModel(network, saved_entries(path), line_input)
