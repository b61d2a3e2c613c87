"""The least that any loader must do: read each record, decode its image in full, and write a batch's bytes once."""

import multiprocessing
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, cycle
from typing import Any

import cv2
import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.batching.batch_maker import BatchMaker
from ppdata.builder import build_parts
from ppdata.pixels.codecs.decode import decode_image
from ppdata.pixels.kernels.normalize import normalize_into

_ROW = 256  # floats
_NO_IMAGE, _LEVELS = np.zeros((0, 0, 1), np.uint8), np.ones((2, 1), np.float32)
_SAMPLES_IN_A_MESSAGE = 16


def floor_batches(config: dict[str, Any], mode: str) -> Iterator[Any]:
    cv2.setNumThreads(0)
    _, _, batch_maker, settings = build_parts(config, mode)
    made = [batch_maker.make(0, step % batch_maker.plan.steps, np.empty) for step in range(6)]
    samples = sum(report.delivered for _, report in made)
    sample_bytes = sum(_bytes_in(batch) for batch, _ in made) // samples
    rows_a_sample = sum(len(batch[0]) for batch, _ in made) // samples  # rates count rows, and RotNet makes four
    done, workers = multiprocessing.SimpleQueue(), max(1, settings.num_workers)
    for number in range(workers):
        arguments = batch_maker, count(number, workers), sample_bytes, done
        multiprocessing.get_context("fork").Process(target=_work, args=arguments).start()
    while True:
        yield [range(done.get() * rows_a_sample)]


def _bytes_in(field: Any) -> int:
    if isinstance(field, dict | list | tuple):
        return sum(map(_bytes_in, field.values() if isinstance(field, dict) else field))
    return getattr(field, "nbytes", 0)


def _work(batch_maker: BatchMaker, numbers: Iterator[int], sample_bytes: int, done: Any) -> None:
    np.empty(31 << 20, np.uint8)  # as in a worker, so that glibc keeps its memory
    places = cycle(np.zeros((8, 1, -(-sample_bytes // (4 * _ROW)), _ROW), np.float32))
    unsent = 0
    for number in numbers:
        for part in batch_maker.plan.draw(*divmod(number, batch_maker.plan.steps)).parts:
            dataset = batch_maker.datasets[part.dataset_number]
            colors = getattr(dataset.ops[0], "img_mode", "RGB")
            for index, key in zip(part.indices, part.keys, strict=True):
                with suppress(BadSample):
                    if isinstance(image := dataset.records.read(index, Context(key)).get("image"), bytes):
                        decode_image(image, colors)
                normalize_into(_NO_IMAGE, _LEVELS, 0.0, next(places))  # padding, which is the quickest write we have
            unsent += len(part.indices)
        if unsent >= _SAMPLES_IN_A_MESSAGE or sample_bytes > 1 << 20:
            done.put(unsent)
            unsent = 0
