"""What is measured: PaddleOCR's own configs, with only their data paths and worker counts changed."""

from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import data, family_data, peers
from benchmarks.data import Data
from benchmarks.paddleocr_data import PaddleOCRData, with_paddleocrs_files
from ppdata import load_config

WORD_FORMATS = ("png", "jpeg")


class Case(NamedTuple):
    config: str  # PaddleOCR's, or ours where PaddleOCR is no peer
    mode: str
    data: Data | str  # A string is the format of the words, for a config that takes its data from PaddleOCRData.
    peers: tuple[str, ...] = ("PaddleOCR",)
    overrides: tuple[str, ...] = ()
    has_changed_checkout: bool = False

    def build(self, configs: Path, corpus: Path, scratch: Path, workers: int) -> dict[str, Any]:
        """The config, with the cache of decoded images turned off."""
        if isinstance(self.data, str):
            path = next(configs.rglob(f"{self.config}.y*ml"))
            config = data_for_any_config(corpus, scratch, self.data).config(path)
            config[self.mode]["loader"]["num_workers"] = workers
        else:
            config = self._load(configs, scratch, workers)
            config[self.mode]["dataset"].update(self.data(corpus, scratch))
        config["Global"]["cache_mb"] = 0
        return config

    def _load(self, configs: Path, scratch: Path, workers: int) -> dict[str, Any]:
        is_ours = "PaddleOCR" not in self.peers
        path = next((peers.ROOT / "configs" if is_ours else configs).rglob(f"{self.config}.y*ml"))
        overrides = (override.replace("SCRATCH", str(scratch)) for override in self.overrides)
        config = load_config(path, [f"{self.mode}.loader.num_workers={workers}", *overrides])
        if not is_ours:
            return with_paddleocrs_files(config)
        config["Global"].update(character_dict_path=str(scratch / f"{self.config}.txt"), build_dict=True)
        return config


@cache
def data_for_any_config(corpus: Path, scratch: Path, word_format: str) -> PaddleOCRData:
    folder = scratch / f"any_config_{word_format}"
    folder.mkdir()
    return PaddleOCRData(corpus, folder, count=300, repeats=100, words=data.words_folder(word_format, corpus, scratch))


_WORDS = partial(data.words, "png")
_LINES = partial(data.listed, "rec_taigi_poj", "rec_gt.txt", data.EPOCH_LINES)
_STREETS = partial(data.listed, "det_ic15", "test_icdar2015_label.txt", data.EPOCH_PAGES)
_LONG_LABELS = ("Global.max_text_length=60",)
_PHOTO_SIZE = "Train.dataset.transforms.1.ResizePhoto.size=[224, 224]"
_DICTIONARY = ("Global.character_dict_path=SCRATCH/dictionary.txt",)
_COLLATE = "Train.loader.collate_fn="
_BTTR = (
    _COLLATE + "BTTRCollator",
    "Train.dataset.transforms.3=BTTRLabelEncode",
    "Train.dataset.transforms.4.KeepKeys.keep_keys=[name, image, label]",
)
_PLAIN = ("Pillow",)

_REC = "PP-OCRv6_small_rec"
_CRNN = "rec_mv3_none_bilstm_ctc"
_DETECTORS = {"det6": "PP-OCRv6_small_det", "det5": "PP-OCRv5_mobile_det"}


def _on_both_formats(name: str, config: str, mode: str, source: Any, **settings: Any) -> dict[str, Case]:
    """A case on PNG words, and the same on JPEG words."""
    return {
        name: Case(config, mode, partial(source, "png"), **settings),
        f"{name}-jpeg": Case(config, mode, partial(source, "jpeg"), **settings),
    }


def _real_scans() -> dict[str, Case]:
    return {
        f"{name}-{band}-{image_format}": Case(config, "Train", partial(data.real_scans, image_format, band))
        for name, config in _DETECTORS.items()
        for band in data.SCAN_BANDS
        for image_format in ("jpeg", "png")
    }


# The rows of the table, which run by default. A row is only as good as its slowest case.
ROWS = {
    "PP-OCRv6 recognition, Train": _on_both_formats("rec-train", _REC, "Train", data.words),
    "PP-OCRv6 recognition, Eval": _on_both_formats("rec-eval", _REC, "Eval", data.words),
    "PP-OCR detection, Train, scenes": {
        f"{name}-train": Case(config, "Train", _STREETS) for name, config in _DETECTORS.items()
    },
    "PP-OCR detection, Train, scans": _real_scans(),
    "CRNN, Train, from an LMDB": _on_both_formats("crnn-lmdb", _CRNN, "Train", data.words_lmdb),
    "SVTR, Train, from an LMDB": _on_both_formats("svtr-lmdb", "rec_svtrnet", "Train", data.words_lmdb),
    # These stand for the rest, and include the slowest ones. `benchmarks.sweep` times every chain.
    "Other chains": {
        "rec-lines-eval": Case(_REC, "Eval", _LINES, overrides=_LONG_LABELS),
        "crnn-eval-jpeg": Case(_CRNN, "Eval", "jpeg"),
        "cls-train-jpeg": Case("cls_mv3", "Train", "jpeg"),
        "sr-train": Case("sr_telescope", "Train", "jpeg"),
        "det-eval": Case(_DETECTORS["det6"], "Eval", _STREETS),
    },
    "Formula chains": {
        "unimernet-train": Case("UniMERNet", "Train", "jpeg"),
        "formulanet-eval": Case("PP-FormulaNet-S", "Eval", "jpeg"),
        "can-train": Case("rec_d28_can", "Train", "jpeg"),
    },
    "Other families, against Pillow": {
        "formulas": Case("formula_zip", "Train", family_data.formulas, _PLAIN),
        **_on_both_formats("handwriting", "handwriting_ctc", "Train", family_data.handwriting, peers=_PLAIN),
        "code": Case("image_to_code", "Train", family_data.code, _PLAIN, (_PHOTO_SIZE,)),
        "recipes": Case("recipe_multimodal", "Train", family_data.recipes, _PLAIN),
    },
    "With a changed encoder and RecConAug": _on_both_formats(
        "changed-checkout", _REC, "Train", data.words, has_changed_checkout=True
    ),
}
TABLE_CASES = {name: case for row in ROWS.values() for name, case in row.items()}

_HANDWRITING = partial(family_data.handwriting, "png")

CASES = TABLE_CASES | {
    # Other inputs and settings.
    "det6-scans": Case(_DETECTORS["det6"], "Train", data.generated_scans),
    "det5-scans": Case(_DETECTORS["det5"], "Train", data.generated_scans),
    "det-scans-eval": Case(_DETECTORS["det6"], "Eval", data.generated_scans),
    "rec-lines": Case(_REC, "Train", _LINES, overrides=_LONG_LABELS),
    "rec-short-epochs": Case(_REC, "Train", partial(_WORDS, count=1)),
    "rec-batch-1": Case(_REC, "Eval", _WORDS, overrides=("Eval.loader.batch_size_per_card=1",)),
    "rec-batch-512": Case(_REC, "Eval", _WORDS, overrides=("Eval.loader.batch_size_per_card=512",)),
    "rec-0-workers": Case(_REC, "Train", _WORDS, overrides=("Train.loader.num_workers=0",)),
    "rec-6-workers": Case(_REC, "Train", _WORDS, overrides=("Train.loader.num_workers=6",)),
    "rec-by-width": Case(_REC, "Train", data.words_with_sizes),
    "large-dictionary": Case(_CRNN, "Train", data.words_and_large_dictionary, overrides=_DICTIONARY),
    # What has only the floor to compare with.
    "mix": Case("rec_balanced", "Train", data.mix, ()),
    "synthetic": Case("rec_balanced", "Train", data.rendered_words, ()),
    "pad-collator": Case("handwriting_ctc", "Train", _HANDWRITING, (), (_COLLATE + "PadCollator",)),
    "bttr-collator": Case("formula_zip", "Train", family_data.formulas, (), _BTTR),
}
