"""Converting all samples, on all cores, and counting what was left out."""

from collections.abc import Iterator, Sequence

from ppdata.base.errors import BadSample, DataError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.commands.convert.converter import ConvertedSample, Converter, LabeledImage
from ppdata.commands.convert.writers import Writer
from ppdata.commands.parallel import in_parallel
from ppdata.datasets.joined_sources import JoinedSources
from ppdata.sources.base import Source


class Conversion:
    """One run of `convert`. The counts are complete when `images()` has ended."""

    def __init__(self, sources: Sequence[Source], converter: Converter, writer: Writer, skips_bad: bool) -> None:
        self._records = JoinedSources(sources)
        self._converter = converter
        self._writer = writer
        self._skips_bad = skips_bad
        self.image_count = 0
        self.bad_sample_count = 0
        self.skipped_polygon_count = 0

    def images(self) -> Iterator[LabeledImage]:
        """All images to write, in order. Bad samples raise an error only at the end, so that all of them are listed."""
        for result in in_parallel(self._convert, len(self._records), "convert"):
            if isinstance(result, str):
                DEFAULT_LOGGER.warning(result)
                self.bad_sample_count += 1
                continue
            self.image_count += len(result.images)
            self.skipped_polygon_count += result.skipped_polygon_count
            yield from result.images
        if self.bad_sample_count and not self._skips_bad:
            raise DataError(
                f"{self.bad_sample_count} samples are bad, so nothing was written. "
                "Fix them, check --data-dir, or add --skip-bad."
            )
        if self.image_count == 0:
            raise DataError("There is no sample to write.")

    def _convert(self, number: int) -> ConvertedSample | str:
        """This runs in a worker. For a bad sample, it returns the warning to show."""
        source, index = self._records.source_of(number)
        try:
            converted = self._converter.convert(source, index, number)
            for image in converted.images:
                self._writer.check(image)
        except BadSample as problem:
            return f"{source.locate(index)}: {problem}"
        return converted
