"""Label files that do not have the expected delimiter between the path and the label."""

import re

IMAGE_SUFFIXES = r"jpe?g|jfif|png|bmp|gif|tiff?|webp|jp2|avif|p[bgnp]m"  # as a regular expression

_SPACE_AFTER_A_NAME = re.compile(rf'\.(?:{IMAGE_SUFFIXES})(?:"\])?(?=\s)', re.IGNORECASE)  # a JSON list ends with "]
_SIGN_AFTER_A_NAME = re.compile(rf'\.(?:{IMAGE_SUFFIXES})"?([\t,;:|])', re.IGNORECASE)
_ENDS_WITH_A_NAME = re.compile(rf"\.(?:{IMAGE_SUFFIXES})\s*$", re.IGNORECASE)
# If all lines of a file with spaces match one of these, then what follows the name is probably not the label.
_DOUBTS_ABOUT_SPACES = {
    re.compile(r"_(\d+)\.jpg \1$"): "that may be MJSynth's number of a word. For MJSynth, run `ppdata convert`",
    re.compile(r" \d+ \d+ *$"): "the last numbers may be sizes, or indices in a dictionary",
    re.compile(r"\.\w+ +[,;:|=-]+ "): "the sign after the name may be a part of the delimiter",
}


def split_after_the_name(line: str) -> tuple[str, str] | None:
    """The path, and what follows the space after it. Both may hold spaces, so the image's suffix shows where to cut."""
    match = _SPACE_AFTER_A_NAME.search(line)
    if match is None:
        return None
    return line[: match.end()], line[match.end() + 1 :]


def most_have_a_space(lines: list[str]) -> bool:
    return 2 * len(_lines_with_a_space(lines)) > len(lines)


def doubt_about_spaces(lines: list[str]) -> str | None:
    """Why the text after the space may not be the label, as half of a sentence."""
    for pattern, doubt in _DOUBTS_ABOUT_SPACES.items():
        if all(map(pattern.search, _lines_with_a_space(lines))):
            return doubt
    return None


def advice_on_delimiter(line: str) -> str:
    advice = "Set `delimiter` to what stands between the path and the label."
    if match := _SIGN_AFTER_A_NAME.search(line):
        advice += f" That seems to be {match[1]!r}."
    return advice


def most_end_with_a_name(lines: list[str]) -> bool:
    return 2 * len(list(filter(_ENDS_WITH_A_NAME.search, lines))) >= len(lines)


def _lines_with_a_space(lines: list[str]) -> list[str]:
    return list(filter(_SPACE_AFTER_A_NAME.search, lines))
