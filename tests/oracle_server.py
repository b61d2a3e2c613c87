"""Runs in PaddleOCR's environment, and answers pickled calls to the functions here."""

import copy
import logging
import os
import pickle
import random
import sys
import traceback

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
