"""Converting all samples, on all cores, and counting what was left out or changed."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ppdata.base.context import Note
from ppdata.base.errors import BadSample, DataError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.commands.convert.converter import ConvertedSample, Converter
from ppdata.commands.convert.names import Numbering
from ppdata.commands.convert.writers.base import LabeledImage, Writer
from ppdata.commands.parallel import in_parallel
from ppdata.datasets.joined_sources import JoinedSources
from ppdata.sources.base import Source

_MAX_SHOWN_FOR_A_REASON = 50


class Conversion:
    """One run of `convert`. The counts are complete when `images()` has ended."""

    def __init__(self, sources: Sequence[Source], converter: Converter, writer: Writer, skips_bad: bool) -> None:
        self._records = JoinedSources(sources)
        self._converter = converter
        self._writer = writer
        self._skips_bad = skips_bad
        self._stems = Numbering()
        self._bad_counts: Counter[str] = Counter()  # by the reason
        self._note_counts: Counter[str] = Counter()
        self._first_notes: dict[str, str] = {}
        self.image_count = 0

    @property
    def bad_sample_count(self) -> int:
        return self._bad_counts.total()

    def images(self) -> Iterator[LabeledImage]:
        """All images to write, in order. Bad samples raise an error only at the end, so that all are counted."""
        results = in_parallel(self._convert, len(self._records), "convert", locate=self._locate)
        for number, result in enumerate(results):
            if isinstance(result, BadSample):
                self._count_bad_sample(number, result)
                continue
            for note in result.notes:
                self._count_note(number, note)
            self.image_count += len(result.images)
            is_in_vain = self._bad_counts and not self._skips_bad
            if not is_in_vain:
                yield from self._with_own_stem(result)
        self._report()
        if self._bad_counts and not self._skips_bad:
            raise DataError(
                f"{self.bad_sample_count} samples are bad, so nothing was written. "
                "Fix them, check --data-dir, or add --skip-bad."
            )
        if self.image_count == 0:
            raise DataError("There is no sample to write.")

    def _convert(self, number: int) -> ConvertedSample | BadSample:
        """This runs in a worker."""
        source, index = self._records.source_of(number)
        try:
            converted = self._converter.convert(source, index, number)
            for image in converted.images:
                self._writer.check(image)
        except BadSample as problem:
            return BadSample(problem.reason, problem.detail, problem.fix)  # a user's subclass may not survive pickling
        if self._writer.needs_content:
            return converted
        return converted._replace(images=[image._replace(content=b"") for image in converted.images])

    def _locate(self, number: int) -> str:
        source, index = self._records.source_of(number)
        return source.locate(index)

    def _with_own_stem(self, sample: ConvertedSample) -> list[LabeledImage]:
        """The crops of a second `page.jpg` are `page~2_crop1.png` and so on. So a name still tells its page."""
        number = self._stems.number_of(sample.stem, sample.digest) if sample.digest else 1
        if number == 1:
            return sample.images
        new_stem = f"{sample.stem}~{number}"
        return [image._replace(name=new_stem + image.name.removeprefix(sample.stem)) for image in sample.images]

    def _count_bad_sample(self, number: int, problem: BadSample) -> None:
        self._bad_counts[problem.reason] += 1
        if self._bad_counts[problem.reason] <= _MAX_SHOWN_FOR_A_REASON:
            DEFAULT_LOGGER.warning(f"{self._locate(number)}: {problem}")

    def _count_note(self, number: int, note: Note) -> None:
        self._note_counts[note.reason] += note.amount
        if note.reason not in self._first_notes:
            self._first_notes[note.reason] = f"{self._locate(number)}: {note.detail}. {note.fix}".rstrip()

    def _report(self) -> None:
        for reason, count in self._note_counts.items():
            DEFAULT_LOGGER.info(f"{count} {reason}. The first is {self._first_notes[reason]}")
        for reason, count in self._bad_counts.items():
            if count > _MAX_SHOWN_FOR_A_REASON:
                DEFAULT_LOGGER.warning(f"{count - _MAX_SHOWN_FOR_A_REASON} more samples have this problem: {reason}.")
