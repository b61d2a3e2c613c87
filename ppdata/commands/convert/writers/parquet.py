"""Writing Parquet files in the layout of Hugging Face's image datasets."""

import json
from collections.abc import Iterable
from pathlib import Path

from ppdata.commands.convert.writers.base import LabeledImage
from ppdata.commands.convert.writers.shards import ShardWriter
from ppdata.datasets.shards import require_pyarrow

_ROW_GROUP_BYTES = 1 << 20  # a row group is the least that a reader can fetch
# This tells `datasets` that the first column has images.
_FEATURES = {"image": {"_type": "Image"}, "text": {"dtype": "string", "_type": "Value"}}


class ParquetWriter(ShardWriter):
    suffix = ".parquet"

    def __init__(self, target: Path) -> None:
        super().__init__(target)
        require_pyarrow("--to parquet")

    def write(self, draft: Path, images: Iterable[LabeledImage]) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        image_type = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
        metadata = {"huggingface": json.dumps({"info": {"features": _FEATURES}})}
        schema = pa.schema([("image", image_type), ("text", pa.string())], metadata)
        # Images are compressed already, and their smallest and largest bytes would only fill the footer.
        settings: dict[str, object] = {"compression": "none", "use_dictionary": False, "write_statistics": ["text"]}
        settings["write_page_checksum"] = True
        draft.mkdir()
        for path, images_of_shard in self.shards(draft, images):
            with (
                path.open("wb") as file,
                pq.ParquetWriter(file, schema, **settings) as writer,
            ):
                for group in self.runs(images_of_shard, min(_ROW_GROUP_BYTES, self.shard_bytes)):
                    rows = [{"image": {"bytes": each.content, "path": each.name}, "text": each.label} for each in group]
                    writer.write_table(pa.Table.from_pylist(rows, schema))


WRITER = ParquetWriter
