"""Which task a sample belongs to, such as `table`, and its label in the form that the target needs."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ppdata.base.context import Context, Note
from ppdata.base.errors import BadSample, ConfigError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.base.samples import Record
from ppdata.commands.convert.writers.base import LabeledImage, Writer
from ppdata.commands.convert.writers.paddleocr_vl import VLLines
from ppdata.commands.convert.writers.pubtab import PubTabLines
from ppdata.imaug.det.pages import is_page_label
from ppdata.sources.base import Source
from ppdata.sources.captions import Captions
from ppdata.sources.latex import LatexPickle
from ppdata.sources.storage.path_repair import evenly_spread
from ppdata.sources.vl.file import VLFile
from ppdata.sources.vl.html_tables import read_html, read_tokens
from ppdata.sources.vl.otsl import is_otsl, read_otsl, write_otsl
from ppdata.sources.vl.prompts import PROMPT_BY_TASK, bare_formula, formula_answer, task_of

_LATEX = re.compile(r"\\[a-zA-Z]{2,}|[_^] ?\{")
_HTML_TABLE = re.compile(r"\s*<(html|table|thead|tbody|tr)\b", re.IGNORECASE)


class Answer(NamedTuple):
    label: object
    prompt: str


class Tasks:
    """Gives each sample its prompt and its answer.

    `chosen_task` is the value of `--task`, which has two jobs. If the source is a file for PaddleOCR-VL, it picks the
    samples to read. For any other source, it chooses the prompt to write.
    """

    def __init__(self, sources: Sequence[Source], writer: Writer, chosen_task: str | None) -> None:
        self._writes_prompts = isinstance(writer, VLLines)
        self._writes_tables = isinstance(writer, PubTabLines)
        self._chosen_task = chosen_task
        if self._writes_tables:
            DEFAULT_LOGGER.info("The cells will have no boxes, since OTSL has none. A model such as SLANet needs them.")
        self._task_by_source: dict[Source, str] = {}
        for source in sources:
            if isinstance(source.whole, VLFile):
                continue
            if self._writes_tables and _has_cells(source):
                raise ConfigError(f"{source.name} has PubTabNet's layout already. A copy would lose its cells' boxes.")
            if self._writes_tables:
                self._task_by_source[source] = "table"
            elif self._writes_prompts:
                self._task_by_source[source] = _task_for(source, chosen_task)
            elif chosen_task:
                raise ConfigError("--task is for a source or a target in PaddleOCR-VL's format (--to paddleocr-vl).")

    def find_reason_to_leave_out(self, source: Source, index: int) -> Note | None:
        file = source.whole
        if self._chosen_task is None or not isinstance(file, VLFile):
            return None
        turns = file.conversation(source.index_in_whole(index)).turns
        if any(task_of(turn.prompt) == self._chosen_task for turn in turns):
            return None
        prompt = turns[0].prompt
        kind = "an unknown prompt" if task_of(prompt) is None else "another task's prompt"
        return Note(f"samples have {kind}, and were left out by --task {self._chosen_task}", f"{prompt!r:.80}", "")

    def answer_of(self, source: Source, index: int, record: Record, context: Context) -> Answer:
        file = source.whole
        label: object = record.get("label")
        if isinstance(file, VLFile):
            return self._answer_in_file(file, source.index_in_whole(index), context)
        task = self._task_by_source.get(source)
        if task is None:
            return Answer(label, "")
        if _has_cells(source):
            label = write_otsl(read_tokens(record["structure"], record["cells"], context))
        elif task == "table" and isinstance(label, str):
            label = _as_otsl(label, context)
        return Answer(label, PROMPT_BY_TASK[task])

    def finish(self, image: LabeledImage) -> LabeledImage:
        """Add or remove a formula's delimiters. This comes after the crops, since a page's label is no formula."""
        if image.prompt != PROMPT_BY_TASK["formula"] or is_page_label(image.label):
            return image
        formula = formula_answer(image.label) if self._writes_prompts else bare_formula(image.label)
        return image._replace(label=formula)

    def _answer_in_file(self, file: VLFile, index: int, context: Context) -> Answer:
        conversation = file.conversation(index)
        conversation.check_is_one_pair()
        if conversation.system_prompt and self._writes_prompts:
            raise BadSample("system prompt", fix="The copy would lose it. Make it a part of the prompt, or remove it.")
        turn = conversation.turns[0]
        task = task_of(turn.prompt)
        is_table = task == "table" or is_otsl(turn.answer)
        if is_table and not (self._writes_prompts or self._writes_tables):
            raise BadSample("a table", fix="Use --task table --to pubtab for the tables, and --task ocr for the texts.")
        if self._writes_tables and not is_table:
            raise BadSample("not a table", f"its prompt is {turn.prompt!r:.80}", "Add --task table to pick the tables.")
        label = _as_otsl(turn.answer, context) if is_table else turn.answer
        return Answer(label, PROMPT_BY_TASK[task] if task else turn.prompt)


def _has_cells(source: Source) -> bool:
    return "structure" in (source.keys or ())


def _as_otsl(label: str, context: Context) -> str:
    return write_otsl(read_otsl(label) if is_otsl(label) else read_html(label, context))


def _task_for(source: Source, chosen_task: str | None) -> str:
    if _has_cells(source) and chosen_task not in (None, "table"):
        raise ConfigError(f"--task {chosen_task} does not fit {source.name}, which has tables.")
    if chosen_task:
        return chosen_task
    task = _guess_task(source)
    DEFAULT_LOGGER.info(f"{source.name} gets the prompt {PROMPT_BY_TASK[task]!r} (--task {task}).")
    return task


def _guess_task(source: Source) -> str:
    if _has_cells(source):
        return "table"
    if isinstance(source.whole, Captions | LatexPickle):
        return "formula"
    labels = []
    for index in evenly_spread(range(len(source))):
        with suppress(BadSample):
            labels.append(str(source.label(index)))
    tables = [label for label in labels if is_otsl(label) or _HTML_TABLE.match(label)]
    formulas = [label for label in labels if _is_one_formula(label)]
    if 2 * len(tables) > len(labels):
        return "table"
    return "formula" if 2 * len(formulas) > len(labels) else "ocr"


def _is_one_formula(label: str) -> bool:
    formula = bare_formula(label)
    is_text_with_formulas = "\\(" in formula or "$" in formula
    return _LATEX.search(formula) is not None and not is_page_label(label) and not is_text_with_formulas
