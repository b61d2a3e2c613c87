"""PaddleOCR's dataset for PGNet."""

from collections.abc import Sequence

from ppdata.base.registry import register_dataset
from ppdata.datasets.file_list import FileListOptions, SimpleDataSet
from ppdata.datasets.section import Placement
from ppdata.sources.base import Source
from ppdata.sources.numbered_pages import NumberedPages


@register_dataset.add_built_in
class PGDataSet(SimpleDataSet):
    """A `SimpleDataSet` of pages whose samples also have `img_id`, the number in a Total-Text image's name."""

    def open_sources(self, settings: FileListOptions, placement: Placement) -> Sequence[Source]:
        return [
            NumberedPages(
                path,
                settings.images_for(path),
                settings.delimiter,
                settings.encoding,
                needs_sizes=False,
                quotes=settings.label_quotes,
            )
            for path in settings.label_file_list
        ]
