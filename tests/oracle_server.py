"""Runs in PaddleOCR's environment, and answers pickled calls to the functions here."""

import copy
import importlib.util
import logging
import os
import pickle
import random
import sys
import traceback
from unittest import mock

import numpy as np

answers = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)  # PaddleOCR logs to stdout


def transform(transforms, global_config, samples, anew=False):
    from ppocr.data import imaug

    results = []
    for sample in samples:
        if anew or not results:
            operators = imaug.create_operators(copy.deepcopy(transforms), global_config)
        try:
            results.append(imaug.transform(copy.deepcopy(sample), operators))
        except ModuleNotFoundError:  # its snow needs ImageMagick
            results.append(None)
    return results


def until_taken(transforms, global_config, samples, seed):
    """Some operators reject a sample by chance. This gives each sample as many tries as it needs."""
    from ppocr.data import imaug

    random.seed(seed)
    np.random.seed(seed)
    operators = imaug.create_operators(copy.deepcopy(transforms), global_config)
    results = []
    for sample in samples:
        tries = (imaug.transform(copy.deepcopy(sample), operators) for _ in range(1000))
        results.append(next(result for result in tries if result is not None))
    return results


def method(operator, settings, name, calls):
    """Call one method of an operator, once for each list of arguments."""
    from ppocr.data import imaug

    function = getattr(getattr(imaug, operator)(**settings), name)
    return [function(*arguments) for arguments in calls]


def method_without_jitter(*arguments):
    """The same, with 0.5 for each number from `np.random.rand`."""
    with mock.patch("numpy.random.rand", lambda *shape: np.full(shape, 0.5)):
        return method(*arguments)


def library_version(name):
    """The result is None if the library is not installed."""
    if importlib.util.find_spec(name) is None:
        return None
    return getattr(importlib.import_module(name), "__version__", "")


def batches(config, mode, count):
    """The loader's length, and its first batches."""
    import paddle
    from ppocr.data import build_dataloader

    config[mode]["loader"].update(num_workers=0, use_shared_memory=False)
    loader = build_dataloader(config, mode, paddle.CPUPlace(), logging.getLogger("oracle"))
    # Through the sampler, since Paddle's own loop hangs when a sample raises.
    collate = loader.collate_fn or paddle.io.dataloader.collate.default_collate_fn
    plan = zip(range(count), loader.batch_sampler, strict=False)
    return len(loader), [collate([loader.dataset[index] for index in indices]) for _, indices in plan]


def warp(image, origins, moved):
    from ppocr.data.imaug.text_image_aug.warp_mls import WarpMLS

    return WarpMLS(image, origins, moved, image.shape[1], image.shape[0]).generate()


def decode(dictionary, rows):
    from ppocr.postprocess.rec_postprocess import CTCLabelDecode

    return [text for text, _ in CTCLabelDecode(dictionary, use_space_char=True).decode(rows)]


while True:
    function, arguments = pickle.load(sys.stdin.buffer)
    random.seed(0)
    np.random.seed(0)
    try:
        answer = None, globals()[function](*arguments)
    except Exception:
        answer = traceback.format_exc(), None
    pickle.dump(answer, answers)
    answers.flush()
