"""Finding what PaddleFormers would skip or misread in a file for PaddleOCR-VL."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ppdata.base.errors import BadSample
from ppdata.commands.check.problems import ALTERED, LOST, NOTICE, Effect, Finding
from ppdata.datasets.base import Dataset
from ppdata.pixels.codecs.decode import decode_image, image_size
from ppdata.sources.base import Source
from ppdata.sources.vl.conversations import BACKSLASH_FIX, IMAGE_MARK, Turn, image_names_in, layout_of, parse_entry
from ppdata.sources.vl.file import SUFFIXES, VLFile
from ppdata.sources.vl.images import count_tokens, find_misreading
from ppdata.sources.vl.otsl import is_otsl, read_otsl
from ppdata.sources.vl.prompts import PROMPT_BY_TASK, task_of

NOT_CHECKED = "whether a sample is longer than max_seq_len. Its text's tokens come on top of its image tokens."
_CONVERT_FIX = "`ppdata convert FILE FOLDER --to paddleocr-vl` writes a copy without this fault."
# JSON reads the start of \beta, \frac, \times, \right and \nabla as control characters.
_LOST_BACKSLASH = re.compile(r"[\x08\f][a-z]+")
_LOST_BACKSLASH_IN_A_FORMULA = re.compile(r"[\x08\f\t\r][a-z]+|\n(abla|eq|otin)")
# These are typing errors, and the tags for headers that Docling's OTSL has.
_UNKNOWN_TABLE_TAG = re.compile(r"<(?![felux]cel>)(/?[a-z]cell?|ched|rhed|srow)>")


def examine_conversation(dataset: Dataset, index: int, first_image: object) -> tuple[int, list[Finding]]:
    """The number of image tokens of a sample that could be read, and its faults. Other formats give 0 and none."""
    source, index_in_source = dataset.records.source_of(index)
    file = source.whole
    if not isinstance(file, VLFile) or not isinstance(first_image, bytes):
        return 0, []
    conversation = file.conversation(source.index_in_whole(index_in_source))
    findings = [finding for turn in conversation.turns for finding in _check_turn(turn)]
    token_count = 0
    try:
        for number, name in enumerate(conversation.images):
            content = first_image
            if number > 0:  # the chain has seen only the first image
                content = file.read_image(name)
                decode_image(content, "RGB")
            token_count += count_tokens(*image_size(content, orient=False), file.limits)
            if cause := find_misreading(content):
                findings.append(Finding(ALTERED, "the model sees another picture", f"{name}: {cause}", _CONVERT_FIX))
    except BadSample as problem:
        return 0, [*findings, _finding_of(problem, LOST)]
    return token_count, findings


def _finding_of(problem: BadSample, effect: Effect) -> Finding:
    return Finding(effect, problem.reason, problem.detail, problem.fix)


def _check_turn(turn: Turn) -> Iterator[Finding]:
    task = task_of(turn.prompt)
    if task is None:
        known_prompts = ", ".join(map(repr, PROMPT_BY_TASK.values()))
        fix = f"Keep it only if your own program will send it. PaddleOCR's pipeline sends only {known_prompts}."
        yield Finding(NOTICE, "unknown prompt", f"{turn.prompt!r:.80}", fix)
    else:
        image_marks = IMAGE_MARK * turn.question.count(IMAGE_MARK)
        if turn.question != image_marks + PROMPT_BY_TASK[task]:
            fix = f"Write exactly {PROMPT_BY_TASK[task]!r} after the image, as PaddleOCR's pipeline does."
            yield Finding(ALTERED, "misspelled prompt", f"{turn.question!r:.80}", fix)

    lost_backslash = _LOST_BACKSLASH_IN_A_FORMULA if task == "formula" else _LOST_BACKSLASH
    if command := lost_backslash.search(turn.answer):
        yield Finding(ALTERED, "a backslash became a control character", f"{command[0]!r:.80}", BACKSLASH_FIX)
    yield from _check_table(turn, task)


def _check_table(turn: Turn, task: str | None) -> Iterator[Finding]:
    has_otsl = is_otsl(turn.answer)
    has_html_table = turn.answer.lstrip().startswith(("<table", "<html"))
    if (has_otsl or has_html_table) and task not in ("table", None):
        fix = f"Use the prompt {PROMPT_BY_TASK['table']!r}."
        yield Finding(ALTERED, "table under another task's prompt", f"{turn.prompt!r:.80}", fix)
    if not has_otsl and task != "table":
        return
    if unknown_tag := _UNKNOWN_TABLE_TAG.search(turn.answer):
        fix = "The model's tags are <fcel>, <ecel>, <lcel>, <ucel>, <xcel> and <nl>."
        yield Finding(ALTERED, "malformed table", f"{unknown_tag[0]} is unknown", fix)
        return
    try:
        read_otsl(turn.answer)
    except BadSample as problem:
        yield _finding_of(problem, ALTERED)


def check_vl_file(source: Source) -> Iterator[Finding]:
    """The faults of a whole file. ppdata reads such a file, but PaddleFormers does not."""
    file = source.whole
    if not isinstance(file, VLFile):
        return
    path = Path(file.name)
    if path.suffix.lower() not in SUFFIXES:
        yield Finding(LOST, "PaddleFormers does not know the suffix", path.suffix, "End the name with .jsonl.")
    if path.is_file() and not _is_plain_utf8(path, file.encoding):
        detail = "it has a byte order mark, or another encoding"
        yield Finding(LOST, "PaddleFormers reads only plain UTF-8", detail, "Save it as UTF-8 without a BOM.")

    layouts: Counter[str] = Counter()
    missed_names = []
    for index in range(len(file)):
        with suppress(BadSample):  # that is reported for the sample
            entry = parse_entry(file.line(index))
            layouts[layout_of(entry)] += 1
            missed_names += [name for name in image_names_in(entry) if file.only_we_find(name, path.parent)]
    if len(layouts) > 1:
        detail = " and ".join(f"{count} lines are `{layout}`" for layout, count in layouts.items())
        yield Finding(LOST, "PaddleFormers reads only one layout in a file", detail, _CONVERT_FIX)
    if missed_names:
        detail = f"{len(missed_names)} paths, such as {missed_names[0]!r:.200}"
        fix = "Its paths start at the file's folder, and have / between their parts. --write-clean corrects them."
        yield Finding(LOST, "PaddleFormers would not find the images", detail, fix)


def _is_plain_utf8(path: Path, encoding: str) -> bool:
    with path.open("rb") as file:
        if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
            # If files were joined, a byte order mark may stand at the start of any line.
            return not any(line.startswith(codecs.BOM_UTF8) for line in file)
        # A file that has only ASCII is the same in most encodings.
        return all(line.isascii() and b"\0" not in line for line in file)
