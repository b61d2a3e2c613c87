"""A recognizer whose readings a test can choose. Its "letters" are gray bars, and each class has its own gray level."""

import cv2
import numpy as np
import yaml

HEIGHT = 48
STRIDE = 8
# The blank is 0, like the padding. The levels of the other classes lie on both sides of it.
LEVELS = np.array([0, -0.9, 0.9, -0.6, 0.6, -0.3, 0.3], np.float32)
ENTRIES = "abcAé"  # and the space
_SHARPNESS = 100
# The logit of a class is -_SHARPNESS * (gray - level)², without the part that all classes share. That is linear.
WEIGHT = np.tile(2 * _SHARPNESS * LEVELS[:, None, None, None], (1, 3, HEIGHT, STRIDE)) / (3 * HEIGHT * STRIDE)
BIAS = -_SHARPNESS * LEVELS**2


def draw(text, entries=ENTRIES):
    levels = []
    for character in text:
        levels += [LEVELS[1 + f"{entries} ".index(character)], 0]
    row = np.round((np.repeat(levels, STRIDE) + 1) * 127.5).astype(np.uint8)
    return np.tile(row[None, :, None], (HEIGHT, 1, 3))


def save(path, image):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(cv2.imencode(".png", image)[1].tobytes())


def write_samples(folder, samples, entries=ENTRIES):
    """Each sample is what is drawn, as a text or an image, and its label."""
    lines = []
    for number, (drawn, label) in enumerate(samples, start=1):
        save(folder / "img" / f"{number}.png", draw(drawn, entries) if isinstance(drawn, str) else drawn)
        lines.append(f"img/{number}.png\t{label}\n")
    (folder / "labels.txt").write_text("".join(lines), "utf-8")


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number // 128)


def _message(*fields):
    """A message of Protocol Buffers. Each field is its number and an int, a str or bytes."""
    result = b""
    for number, value in fields:
        if isinstance(value, int):
            result += _varint(8 * number) + _varint(value)
        else:
            content = value.encode() if isinstance(value, str) else value
            result += _varint(8 * number + 2) + _varint(len(content)) + content
    return result


def _node(operator, inputs, output, **lists):
    attributes = [_message((1, name), (20, 7), *((8, value) for value in values)) for name, values in lists.items()]
    return _message(*((1, name) for name in inputs), (2, output), (4, operator), *((5, item) for item in attributes))


def _tensor(name, array):
    data_type = 7 if array.dtype == np.int64 else 1
    return _message(*((1, size) for size in array.shape), (2, data_type), (8, name), (9, array.tobytes()))


def _value(name, shape):
    sizes = [_message((1 if isinstance(size, int) else 2, size)) for size in shape]
    return _message((1, name), (2, _message((1, _message((1, 1), (2, _message(*((1, size) for size in sizes))))))))


def write_onnx(path, entries=ENTRIES, width="width"):
    """The field numbers are those of onnx.proto. Without `entries`, the file has no dictionary."""
    nodes = [
        _node("Conv", ["x", "weight", "bias"], "map", strides=[1, STRIDE]),
        _node("Squeeze", ["map", "axes"], "row"),
        _node("Transpose", ["row"], "logits", perm=[0, 2, 1]),
        _node("Softmax", ["logits"], "y"),
    ]
    tensors = [_tensor("weight", WEIGHT), _tensor("bias", BIAS), _tensor("axes", np.array([2], np.int64))]
    graph = _message(
        *((1, node) for node in nodes),
        (2, "bars"),
        *((5, tensor) for tensor in tensors),
        (11, _value("x", ["batch", 3, HEIGHT, width])),
        (12, _value("y", ["batch", "columns", len(LEVELS)])),
    )
    metadata = [(14, _message((1, "character"), (2, "\n".join(entries))))] if entries else []
    path.write_bytes(_message((1, 8), (7, graph), (8, _message((2, 13))), *metadata))


def write_description(folder, decoder="CTCLabelDecode", resizer="RecResizeImg"):
    transforms = [{"DecodeImage": {"img_mode": "BGR"}}, {"MultiLabelEncode": None}]
    transforms.append({resizer: {"image_shape": [3, HEIGHT, 320]}})
    description = {
        "PreProcess": {"transform_ops": transforms},
        "PostProcess": {"name": decoder, "character_dict": list(ENTRIES)},
    }
    (folder / "inference.yml").write_text(yaml.safe_dump(description, allow_unicode=True), "utf-8")


def write_inference_files(folder):
    import paddle

    class BarReader(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.convolution = paddle.nn.Conv2D(3, len(LEVELS), (HEIGHT, STRIDE), stride=(1, STRIDE))
            self.convolution.set_state_dict({"weight": WEIGHT, "bias": BIAS})

        def forward(self, x):
            return paddle.nn.functional.softmax(self.convolution(x).squeeze(2).transpose([0, 2, 1]))

    shape = paddle.static.InputSpec([None, 3, HEIGHT, None], "float32")
    paddle.jit.save(BarReader(), str(folder / "inference"), input_spec=[shape])
