"""The image of a task in Label Studio. A task has only the URL under which the server showed it."""

import base64
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from urllib.parse import parse_qs, unquote, urlsplit

from ppdata.base.errors import BadSample
from ppdata.sources.exports.records import Annotation, Region
from ppdata.sources.storage.tree import IMAGE_SUFFIXES

_KEYS_IN_TEMPLATES = ("ocr", "image", "captioning", "pages")
_EMBEDDED_IMAGE = re.compile(r"data:image/(\w+);base64,")
_PREFIX_OF_UPLOAD = re.compile(r"^[0-9a-f]{8}-")


def keys_of_images(data: Mapping[str, object]) -> list[str]:
    """Give the keys of a task's data that have an image, or a list of pages."""
    keys = [key for key, value in data.items() if _is_image(value)]
    keys_of_templates = [key for key in keys if key in _KEYS_IN_TEMPLATES]
    return keys_of_templates or keys or [key for key in ("ocr", "image") if key in data][:1]


def urls_of_images(data: Mapping[str, object]) -> list[str]:
    """There are several URLs only if the task is a document with several pages."""
    keys = keys_of_images(data)
    if len(keys) != 1:
        detail = f"expected one image among the task's keys {list(data)}, but found {len(keys)}"
        raise BadSample("not one image in a task", detail)
    value = data[keys[0]]
    return [str(url) for url in value] if isinstance(value, list) else [str(value)]


def annotation_at(url: str, label: str | list[Region], folder: Path, name_if_embedded: str) -> Annotation:
    folders = (folder, folder / "images", folder / "media")
    if match := _EMBEDDED_IMAGE.match(url):
        image_bytes = base64.b64decode(url[match.end() :])
        return Annotation(f"{name_if_embedded}.{match[1]}", label, folders, image_bytes=image_bytes)
    path = _path_in(url)
    other_names: tuple[str, ...] = ()
    if path.startswith("/data/upload/"):
        path = path.removeprefix("/data/")
        name = PurePosixPath(path).name
        other_names = (name, _PREFIX_OF_UPLOAD.sub("", name))
    return Annotation(path, label, folders, other_names=other_names)


def _is_image(value: object) -> bool:
    if isinstance(value, list) and value:
        value = value[0]
    if not isinstance(value, str):
        return False
    try:
        return bool(_EMBEDDED_IMAGE.match(value)) or _path_in(value).lower().endswith(IMAGE_SUFFIXES)
    except ValueError:  # a text may look like a malformed URL
        return False


def _path_in(url: str) -> str:
    is_url = "://" in url or url.startswith(("/data/", "/tasks/"))
    if not is_url:
        return url.replace("\\", "/")
    parts = urlsplit(url)
    if "local-files" in parts.path and parts.query.startswith("d="):
        return unquote(parts.query.removeprefix("d=")).replace("\\", "/")
    if cloud_urls := parse_qs(parts.query).get("fileuri"):
        return _path_in(base64.urlsafe_b64decode(cloud_urls[0]).decode())
    path = unquote(parts.path)
    return path if path.startswith("/data/upload/") else path.lstrip("/")
