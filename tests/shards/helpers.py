import io
import tarfile

from ppdata import build_dataloader
from ppdata.commands.convert.writers import create_writer
from ppdata.commands.convert.writers.base import LabeledImage
from tests.helpers import config_for, labels_of

DATASET_BY_FORMAT = {"tar": "TarDataSet", "parquet": "ParquetDataSet"}


def write_shards(words, folder, format, shard_bytes=30_000):
    """Returns the section of a dataset that reads them."""
    writer = create_writer(format, folder)
    writer.shard_bytes = shard_bytes
    images = [
        LabeledImage(f"img/{number}.png", words.image(number).read_bytes(), label)
        for number, label in enumerate(words.labels)
    ]
    writer.write(folder, images)
    return {"name": DATASET_BY_FORMAT[format], "data_dir": str(folder), "cache_dir": str(folder.parent / "cache")}


def write_tar(path, members):
    """With Python's own writer, and so with its extended headers."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w") as archive:
        for name, content in members:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            member.mtime = 1.5
            archive.addfile(member, io.BytesIO(content))


def loader_for(section, mode="Train", rank=0, world_size=1, sampler=None, **loader):
    config = config_for(section, sampler, **loader)
    return build_dataloader(config, mode, tensors="numpy", rank=rank, world_size=world_size)


def labels_from(section, mode="Eval", **keywords):
    with loader_for(section, mode, **keywords) as loader:
        return labels_of(loader)


def contents_of(batches):
    return [(images.tobytes(), labels) for images, labels in batches]
