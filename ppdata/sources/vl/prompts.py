"""The tasks of PaddleOCR-VL, with the prompt for each, and the form of a formula's answer."""

import re
from difflib import SequenceMatcher

# PaddleOCR's pipeline sends exactly these texts to the model.
PROMPT_BY_TASK = {
    "ocr": "OCR:",
    "formula": "Formula Recognition:",
    "table": "Table Recognition:",
    "chart": "Chart Recognition:",
    "seal": "Seal Recognition:",
    "spotting": "Spotting:",
}
_FORMULA_DELIMITERS = (("\\[", "\\]"), ("\\(", "\\)"), ("$$", "$$"), ("$", "$"))
_RECOGNITION = "recognition"
_MIN_SIMILARITY_OF_A_TYPO = 0.9  # One wrong, missing or extra letter in that word stays above this.


def _letters_of(prompt: str) -> str:
    return re.sub(r"\W", "", prompt).lower()


_TASK_BY_LETTERS = {_letters_of(prompt): task for task, prompt in PROMPT_BY_TASK.items()}


def task_of(prompt: str) -> str | None:
    """The task that a prompt means. A user's own prompt gives None.

    Its case, its spaces, its colon and one letter of `Recognition` may be wrong. The first word must be right, since
    `Label Recognition:` is a prompt of its own, and no misspelled `Table Recognition:`.
    """
    letters = _letters_of(prompt)
    if letters in _TASK_BY_LETTERS:
        return _TASK_BY_LETTERS[letters]
    for task in PROMPT_BY_TASK:
        if task + _RECOGNITION in _TASK_BY_LETTERS and letters.startswith(task):
            return task if _is_typo_of_recognition(letters.removeprefix(task)) else None
    return None


def _is_typo_of_recognition(word: str) -> bool:
    is_at_most_one_longer = len(word) <= len(_RECOGNITION) + 1
    similarity = SequenceMatcher(None, word, _RECOGNITION).ratio() if is_at_most_one_longer else 0
    return word.isalpha() and similarity >= _MIN_SIMILARITY_OF_A_TYPO


def bare_formula(text: str) -> str:
    """`$x$` gives `x`. A text with several formulas, such as `$x$ or $y$`, stays as it is."""
    text = text.strip()
    for opening, closing in _FORMULA_DELIMITERS:
        inside = text[len(opening) : -len(closing)]
        is_enclosed = text.startswith(opening) and text.endswith(closing) and len(text) >= len(opening + closing)
        if is_enclosed and not _has_delimiter(inside, closing):
            return inside.strip()
    return text


def formula_answer(text: str) -> str:
    r"""The model writes a formula between `\[` and `\]`. Without them, PaddleOCR's Markdown would show its source."""
    formula = bare_formula(text)
    has_several_formulas = any(_has_delimiter(formula, closing) for _, closing in _FORMULA_DELIMITERS)
    if not formula or has_several_formulas:
        return formula
    return f"\\[{formula}\\]"


def _has_delimiter(text: str, delimiter: str) -> bool:
    r"""A backslash before it makes it something else: `\$` is a dollar sign, and `\\)` starts with a line break."""
    return re.search(rf"(?<!\\){re.escape(delimiter)}", text) is not None
