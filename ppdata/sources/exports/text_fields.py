"""Which of a shape's fields has its text, and which fields say that it is ignored.

In CVAT, COCO and Label Studio, each project gives its own names to these fields.
"""

from collections.abc import Collection, Mapping

from ppdata.base.errors import BadSample, DataError

NO_FIELD = "none"  # as --text-column, it says that the shapes have no texts

_TEXT_NAMES = {"transcription", "transcript", "text", "utf8_string", "ocr_text", "文本", "文字", "文本内容", "转录"}
_NAMES_OF_TEXT_CLASS = {"text", "txt", "word", "line", "textline", "text_line", "ocr", "文本", "文字", "文本行"}
_IGNORE_NAMES = {"###", "ignore", "ignored", "__ignore__", "difficult", "illegible", "unreadable", "dont_care", "忽略"}
_LEGIBILITY_NAMES = {"legibility", "legible", "readable"}
_YES = {"true", "1", "1.0", "yes", "是"}
_NO = {"false", "0", "0.0", "no", "否"}


def choose_text_fields(
    export: object, text_column: str | None, free_fields: Collection[str], other_fields: Collection[str] = ()
) -> list[str]:
    """Give the fields that have the texts in a whole export. The result is empty if it has no texts.

    Args:
        export: the file, for messages.
        text_column: the field that the user named, if any.
        free_fields: the fields into which somebody typed something.
        other_fields: further fields, such as the class. They are used only if the user names them.
    """
    if text_column == NO_FIELD:
        return []
    if text_column is not None:
        fields = sorted({*free_fields, *other_fields, NO_FIELD})
        if text_column not in fields:
            raise DataError(f"{export} has no field {text_column!r}. Set --text-column to one of {fields}.")
        return [text_column]
    known = sorted(name for name in free_fields if is_text_name(name))
    unknown = sorted(name for name in free_fields if not _is_flag_name(name))
    if unknown and not known:
        raise unclear_text_field(export, unknown)
    return known


def unclear_text_field(export: object, fields: Collection[str]) -> DataError:
    return DataError(
        f"{export}: it is not clear whether one of the fields {sorted(fields)} has the texts. "
        f"Name that field with --text-column. If there are no texts, add --text-column {NO_FIELD}."
    )


def classes_of_other_things(fields_by_class: Mapping[str, set[str]], text_fields: Collection[str]) -> set[str]:
    """The classes that have no field for a text although other classes do, such as the outline of a receipt."""
    without_field = {name for name, fields in fields_by_class.items() if fields.isdisjoint(text_fields)}
    if len(without_field) == len(fields_by_class):
        return set()
    return {name for name in without_field if not is_text_class(name) and not is_ignore_class(name)}


def is_text_class(name: str) -> bool:
    return _plain(name) in _NAMES_OF_TEXT_CLASS


def is_text_name(name: str) -> bool:
    return _plain(name) in _TEXT_NAMES


def text_in(fields: Mapping[str, object], text_fields: Collection[str]) -> str | None:
    """A field may hold a list of texts. All texts must be the same."""
    texts: set[str] = set()
    for name in text_fields:
        value = fields.get(name)
        values = value if isinstance(value, list) else [value]
        texts.update(_as_text(name, each) for each in values if each is not None)
    typed = sorted(text for text in texts if text.strip())
    if len(typed) > 1:
        fix = "Keep only one of them."
        if len(text_fields) > 1:
            fix = f"Set --text-column to one of {list(text_fields)}."
        raise BadSample("several texts for one shape", f"{typed[0]!r} and {typed[1]!r}", fix)
    return typed[0] if typed else None


def is_yes(flag: object) -> bool:
    """Some scripts write a flag as a text, and Python would take "0" for true."""
    return _plain(flag) in _YES


def is_ignore_class(name: object) -> bool:
    return _plain(name) in _IGNORE_NAMES


def has_ignore_flag(fields: Mapping[str, object]) -> bool:
    """Whether the fields have something like `ignore: true` or `legibility: illegible`."""
    for name, value in fields.items():
        if is_ignore_class(name) and is_yes(value):
            return True
        if _plain(name) in _LEGIBILITY_NAMES and (_plain(value) in _NO or is_ignore_class(value)):
            return True
    return False


def _is_flag_name(name: str) -> bool:
    return is_ignore_class(name) or _plain(name) in _LEGIBILITY_NAMES


def _plain(name: object) -> str:
    return str(name).strip().lower().replace(" ", "_")


def _as_text(name: str, value: object) -> str:
    # A number with a fraction has lost its spelling: 1.5 may have been 1.50.
    if type(value) not in (str, int):
        raise ValueError(f"{name} is {value!r:.80}, which is not a text")
    return str(value)
