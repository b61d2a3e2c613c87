"""The tool that writes the operators' page from their docstrings."""

import runpy

import pytest
from pydantic import Field

from ppdata import ConfigError, Operator, create_operators, options
from ppdata.imaug import IaaAugment, TableLabelEncode
from tests.helpers import ROOT

TOOL = runpy.run_path(str(ROOT / "tools" / "write_operator_docs.py"))
KEYS = "Reads: image.\nWrites: image.\n"


def page_of(cls):
    return TOOL["operators_page"]({cls.__name__: cls})


@options
class Base(Operator):
    """A base class.

    Settings:
        size: the size, in pixels.
    """

    size: tuple[int, int] = (2, 3)


@options
class Blot(Base):
    """Add a blot.

    More text.

    Reads: image.
    Writes: image,
        mask.

    Settings:
        color: red | blue.
            Note: this line goes on.
        shapes: their names.
    """

    color: str
    shapes: list[str] = Field(default_factory=list)


def test_a_section_has_the_text_the_keys_and_all_settings():
    page = page_of(Blot)
    assert "### imaug\n\n| Operator | What it does |\n|---|---|\n| [`Blot`](#blot) | Add a blot. |\n" in page
    assert page.split("\n## Blot\n\n")[1].splitlines() == [
        "Add a blot.",
        "",
        "More text.",
        "",
        "- **Reads:** image.",
        "- **Writes:** image, mask.",
        "",
        "| Setting | Default | Meaning |",
        "|---|---|---|",
        "| `size` | `[2, 3]` | the size, in pixels. |",
        r"| `color` | required | red \| blue. Note: this line goes on. |",
        "| `shapes` | `[]` | their names. |",
    ]


def test_the_dictionarys_keys_are_linked_unless_they_are_required():
    page = page_of(TableLabelEncode)
    assert "(datasets.md#dictionaries): `encoding`, `unknown_chars`" in page
    assert "| `unknown_chars` |" not in page
    assert "| `character_dict_path` | required |" in page


def test_a_table_encoder_does_require_its_dictionary():
    with pytest.raises(ConfigError, match="character_dict_path: this setting is required"):
        create_operators([{"TableMasterLabelEncode": {"max_text_length": 5}}])


def test_each_augmenter_has_a_section():
    motion_blur = page_of(IaaAugment).split("\n### MotionBlur\n")[1]
    assert "| `p` | `1` |" in motion_blur
    assert "| `k` | `[3, 7]` |" in motion_blur


@pytest.mark.parametrize(
    ("docstring", "message"),
    [
        (None, "Wrong has no docstring of its own"),
        ("Text.\n\nWrites: image.", "no `Reads:` line"),
        ("Text.\n\nReads: image.", "no `Writes:` line"),
        (f"Text.\n\n{KEYS}", "Wrong does not describe its setting `size`"),
        (f"Text.\n\n{KEYS}\nSettings:\n    size: a.\n    gone: b.", "describes `gone`, but has no such setting"),
        (f"Text.\n\n{KEYS}\nSettings:\n    size", "expected `name: meaning`"),
        (f"Text.\n\n{KEYS}\nMore text.", "a paragraph after `Writes:`"),
    ],
)
def test_a_wrong_docstring_is_named(docstring, message):
    @options
    class Wrong(Base):
        __doc__ = docstring
        size: int = 1

    with pytest.raises(TOOL["DocstringError"], match=message):
        page_of(Wrong)
