"""One line of a file, in either of PaddleFormers' two layouts. Their names are its values of `train_dataset_type`.

messages:  {"messages": [{"role": "user", "content": "<image>OCR:"}, {"role": "assistant", "content": "Hi"}],
            "images": ["a.png"]}
erniekit:  {"image_info": [{"matched_text_index": 0, "image_url": "a.png"}],
            "text_info": [{"text": "OCR:", "tag": "mask"}, {"text": "Hi", "tag": "no_mask"}]}
"""

import json
from collections.abc import Callable
from itertools import groupby
from typing import Any, NamedTuple, NoReturn

from ppdata.base.errors import BadSample

MESSAGES = "messages"
ERNIEKIT = "erniekit"
IMAGE_MARK = "<image>"
_OTHER_MARKS = ("<video>", "<audio>")

_USER = "user"
_ASSISTANT = "assistant"
_ROLE_BY_TAG = {"mask": _USER, "no_mask": _ASSISTANT}
_JSON_FIX = "Write one JSON object on each line. PaddleFormers stops at a line that is no JSON."
BACKSLASH_FIX = r"In JSON, write each \ as \\."
_FIX_BY_LAYOUT = {
    MESSAGES: 'Write {"messages": [{"role": "user", "content": "<image>OCR:"}, '
    '{"role": "assistant", "content": "TEXT"}], "images": ["PATH"]}.',
    ERNIEKIT: 'Write {"image_info": [{"matched_text_index": 0, "image_url": "PATH"}], '
    '"text_info": [{"text": "OCR:", "tag": "mask"}, {"text": "TEXT", "tag": "no_mask"}]}.',
}

Entry = dict[str, Any]  # a line's JSON


class Turn(NamedTuple):
    question: str  # with a mark for each image
    answer: str

    @property
    def prompt(self) -> str:
        return self.question.replace(IMAGE_MARK, "")


class Conversation(NamedTuple):
    turns: list[Turn]
    images: list[str]  # the paths as the line has them, in the order of their marks
    system_prompt: str

    def check_is_one_pair(self) -> None:
        """Only PaddleFormers can use more than one image with one answer."""
        if len(self.turns) > 1 or len(self.images) > 1:
            detail = f"images: {len(self.images)}, answers: {len(self.turns)}"
            raise BadSample("several images or answers on a line", detail, "Give each image a line of its own.")


class _Message(NamedTuple):
    role: str
    content: str


def parse_entry(line: str) -> Entry:
    """PaddleFormers' parser is stricter than Python's. It refuses NaN, and half of a character."""
    try:
        entry = json.loads(line, parse_constant=_refuse_constant)
        may_have_surrogate = "\\ud" in line.lower()
        if may_have_surrogate:
            json.dumps(entry, ensure_ascii=False).encode()  # this fails if one half of a pair is missing
    except (ValueError, RecursionError) as error:
        fix = BACKSLASH_FIX if "escape" in str(error) else _JSON_FIX
        raise BadSample("malformed line", str(error), fix) from None
    if not isinstance(entry, dict):
        raise BadSample("malformed line", f"{line!r:.80} is no JSON object", _JSON_FIX)
    return entry


def layout_of(entry: Entry) -> str:
    is_erniekit = "messages" not in entry and ("text_info" in entry or "image_info" in entry)
    return ERNIEKIT if is_erniekit else MESSAGES


def conversation_of(entry: Entry) -> Conversation:
    """Raises `BadSample` if PaddleFormers would skip the line, or would learn nothing from its images."""
    layout = layout_of(entry)
    try:
        messages, images = _read_messages(entry) if layout == MESSAGES else _read_erniekit(entry)
        system_prompt = messages.pop(0).content if messages and messages[0].role == "system" else ""
        turns = _turns_of(messages)
    except (KeyError, ValueError) as error:
        detail = f"no key {error}" if isinstance(error, KeyError) else str(error)
        raise BadSample("malformed line", detail, _FIX_BY_LAYOUT[layout]) from None
    _check_marks(turns, images, layout)
    if not all(turn.answer.strip() for turn in turns):
        raise BadSample("empty label", fix="Give the image an answer, or remove the sample.")
    if layout == MESSAGES and "label" in entry:
        _check_switches(entry["label"], len(turns))
    return Conversation(turns, images, system_prompt)


def image_names_in(entry: Entry) -> list[str]:
    """The paths that a line has, even if the rest of it is wrong."""
    return [holder[key] for holder, key in _places_of_images(entry)]


def rename_images(entry: Entry, new_name_of: Callable[[str], str]) -> None:
    for holder, key in _places_of_images(entry):
        holder[key] = new_name_of(holder[key])


def new_entry(image: str, prompt: str, answer: str, layout: str) -> Entry:
    if layout == MESSAGES:
        messages = [{"role": _USER, "content": IMAGE_MARK + prompt}, {"role": _ASSISTANT, "content": answer}]
        return {"messages": messages, "images": [image]}
    return {
        "image_info": [{"matched_text_index": 0, "image_url": image}],
        "text_info": [{"text": prompt, "tag": "mask"}, {"text": answer, "tag": "no_mask"}],
    }


def safe_name(path: str) -> str:
    """PaddleFormers takes any path that starts with `http` for a URL. We take one with `~` for the home folder."""
    return f"./{path}" if path.startswith(("http", "~")) else path


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no JSON value")


def _places_of_images(entry: Entry) -> list[tuple[Any, Any]]:
    """Each path is `holder[key]` for one of these pairs."""
    places: list[tuple[Any, Any]] = []
    if isinstance(entry.get("images"), list):
        places += [(entry["images"], index) for index in range(len(entry["images"]))]
    if isinstance(entry.get("image_info"), list):
        places += [
            (info, "image_url") for info in entry["image_info"] if isinstance(info, dict) and "image_url" in info
        ]
    return [(holder, key) for holder, key in places if isinstance(holder[key], str)]


def _list_in(entry: Entry, key: str, item_type: type) -> list[Any]:
    items = entry.get(key, [])
    if not isinstance(items, list) or not all(isinstance(item, item_type) for item in items):
        kind = "texts" if item_type is str else "objects"
        raise ValueError(f"`{key}` must be a list of {kind}, but is {items!r:.80}")
    return items


def _text_in(item: Entry, key: str) -> str:
    if not isinstance(item[key], str):
        raise ValueError(f"`{key}` must be a text, but is {item[key]!r:.80}")
    return item[key]


def _read_messages(entry: Entry) -> tuple[list[_Message], list[str]]:
    if "messages" not in entry:
        raise KeyError("messages")
    items = _list_in(entry, "messages", dict)
    messages = [_Message(_text_in(item, "role"), _text_in(item, "content")) for item in items]
    if "image" in entry and "images" not in entry:
        raise ValueError("the key `image` must be `images`")
    return messages, _list_in(entry, "images", str)


def _read_erniekit(entry: Entry) -> tuple[list[_Message], list[str]]:
    """An image is a part of the question, and stands before the text whose index it has."""
    if "text" in entry:
        raise ValueError("with the key `text`, PaddleFormers learns only that text and ignores the image")
    texts = _list_in(entry, "text_info", dict)
    images_before_text: list[list[str]] = [[] for _ in texts]
    for info in _list_in(entry, "image_info", dict):
        index = info["matched_text_index"]
        if not isinstance(index, int) or not 0 <= index < len(texts):
            raise ValueError(f"matched_text_index is {index!r:.40}, but text_info has {len(texts)} texts")
        images_before_text[index].append(_text_in(info, "image_url"))

    pieces = []
    for text, images in zip(texts, images_before_text, strict=True):
        tag = _text_in(text, "tag")
        if tag not in _ROLE_BY_TAG:
            raise ValueError(f"a tag must be mask or no_mask, but is {tag!r:.40}")
        pieces += [_Message(_USER, IMAGE_MARK)] * len(images)
        pieces.append(_Message(_ROLE_BY_TAG[tag], _text_in(text, "text")))
    messages = [_Message("system", _text_in(entry, "system"))] if "system" in entry else []
    for role, neighbors in groupby(pieces, key=lambda piece: piece.role):
        messages.append(_Message(role, "".join(piece.content for piece in neighbors)))
    return messages, [image for images in images_before_text for image in images]


def _turns_of(messages: list[_Message]) -> list[Turn]:
    roles = [message.role for message in messages]
    if not roles or roles != [_USER, _ASSISTANT] * (len(roles) // 2):
        raise ValueError(f"each prompt of the user needs one answer of the assistant, but the roles are {roles!r:.120}")
    contents = [message.content for message in messages]
    return [Turn(question, answer) for question, answer in zip(contents[::2], contents[1::2], strict=True)]


def _check_marks(turns: list[Turn], images: list[str], layout: str) -> None:
    reason = "image marks do not match the images"
    for turn in turns:
        for mark in (IMAGE_MARK, *_OTHER_MARKS):
            if mark in turn.answer or mark in turn.prompt:
                raise BadSample(reason, f"a text has {mark}", "PaddleFormers takes that for a mark. Remove it.")
    mark_count = sum(turn.question.count(IMAGE_MARK) for turn in turns)
    if mark_count != len(images):
        fix = f"Write one {IMAGE_MARK} for each path in the list `images`."
        if layout == ERNIEKIT:
            fix = f"Write no {IMAGE_MARK} in text_info, since PaddleFormers adds one for each entry of image_info."
        raise BadSample(reason, f"marks: {mark_count}, images: {len(images)}", fix)
    if not images:
        raise BadSample("no image", fix=_FIX_BY_LAYOUT[layout])


def _check_switches(switches: object, turn_count: int) -> None:
    """`switches` is the value of a line's key `label`. It is no text to learn, but turns each answer on or off."""
    if not isinstance(switches, list | str) or len(switches) < turn_count or not any(switches[:turn_count]):
        fix = "Remove or rename that key. PaddleFormers reads it as a list with a 1 for each answer to learn."
        raise BadSample("the key `label` turns the answer off", f"{switches!r:.80}", fix)
