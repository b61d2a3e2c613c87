"""Finding the images and the texts among the columns of a Parquet file."""

import json
from typing import Any, NamedTuple

import pyarrow as pa

from ppdata.base.errors import ConfigError

_TEXT_COLUMNS = ("text", "transcription")


class Columns(NamedTuple):
    image: str
    text: str
    class_names: list[str] | None  # if the text column has the numbers of classes


def choose_columns(schema: pa.Schema, image_column: str | None, text_column: str | None, file_name: str) -> Columns:
    images = [field.name for field in schema if _holds_images(field.type)]
    if image_column is not None:
        images = [name for name in images if name == image_column]
    elif "image" in images:
        images = ["image"]
    listed = f"{file_name} has the columns {schema.names!r:.300}."
    if len(images) != 1:
        raise ConfigError(f"{listed} Set image_column to one that holds the bytes of images.")

    wanted = _TEXT_COLUMNS if text_column is None else (text_column,)
    texts = [name for name in wanted if name in schema.names]
    # A column `label` with numbers is a class, and not the text in the image.
    if not texts and text_column is None and "label" in schema.names and _holds_text(schema.field("label").type):
        texts = ["label"]
    if len(texts) != 1:
        raise ConfigError(f"{listed} Set text_column to the one that has the labels.")
    return Columns(images[0], texts[0], _class_names(schema, texts[0]))


def images_and_names(column: pa.ChunkedArray) -> tuple[list[bytes | None], list[str | None]]:
    """Hugging Face stores an image as a struct with `bytes` and `path`. Others store only the bytes."""
    no_names: list[str | None] = [None] * len(column)
    if not pa.types.is_struct(column.type):
        return column.to_pylist(), no_names
    parts = dict(zip([field.name for field in column.type], column.flatten(), strict=True))
    return parts["bytes"].to_pylist(), parts["path"].to_pylist() if "path" in parts else no_names


def label_bytes(value: Any, class_names: list[str] | None) -> bytes | None:
    """A list of polygons with their texts becomes JSON, which is the label of a page."""
    if value is None or isinstance(value, bytes):
        return value
    if class_names is not None and isinstance(value, int):
        return class_names[value].encode() if 0 <= value < len(class_names) else None
    if isinstance(value, str):
        return value.encode()
    return json.dumps(value, ensure_ascii=False, default=str).encode()


def _holds_images(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return any(field.name == "bytes" for field in kind)
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def _holds_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def _class_names(schema: pa.Schema, column: str) -> list[str] | None:
    try:
        names = json.loads(schema.metadata[b"huggingface"])["info"]["features"][column]["names"]
        return [str(name) for name in names]
    except (TypeError, LookupError, ValueError):
        return None
