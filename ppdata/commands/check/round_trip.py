"""Finding what a user's or a checkout's code does to a label. Unlike our operators, that code does not tell us."""

import unicodedata
from collections import Counter
from itertools import pairwise

from ppdata.commands.check.observer import Observer
from ppdata.commands.check.problems import ALTERED, NOTICE, Finding
from ppdata.commands.decoding import Decoder, find_decoder
from ppdata.datasets.base import Dataset
from ppdata.imaug.base import Operator
from ppdata.imaug.rec.labels import LabelEncoder
from ppdata.imaug.user_operators import UserOperator
from ppdata.text.bidi import has_right_to_left_letter, mirrored


class RoundTrip:
    """Decodes each encoded label of one dataset, and compares that with the label's text."""

    def __init__(self, dataset: Dataset) -> None:
        self._users_steps = {step.step_name for step in dataset.chain.operators if isinstance(step, UserOperator)}
        self._decoder = find_decoder(dataset) if dataset.has_user_code else None
        if self._decoder is not None and not _gives_exact_text(self._decoder):
            self._decoder = None

    def decode(self, observer: Observer) -> str | None:
        """The text that the model would learn, or None if that is unknown."""
        if self._decoder is None or not observer.texts:
            return None
        return self._decoder.text_of(observer.last_sample)

    def check_changes_of_text(self, observer: Observer) -> list[Finding]:
        findings = []
        for (_, before), (step, after) in pairwise(observer.texts):
            # An operator that joins lines only adds to the label.
            if step in self._users_steps and before not in after:
                detail = f"{before!r:.200} becomes {after!r:.200}"
                findings.append(Finding(NOTICE, f"label changed by {step}", detail, "Make sure that you want this."))
        return findings

    def compare(self, observer: Observer, decoded: str) -> list[Finding]:
        assert self._decoder is not None
        _, own_text = observer.texts[0]
        _, text = observer.texts[-1]
        expected = self._comparable(text)
        found = self._comparable(decoded)
        if found == expected:
            return []
        name = type(self._decoder.encoder).__name__
        detail = f"{text!r:.200} is encoded as {decoded!r:.200}"
        if found.lower() == expected.lower():
            return [Finding(NOTICE, f"case changed by {name}", detail, "Make sure that you want this.")]
        dropped = Counter(expected) - Counter(found)
        if not dropped:
            return [Finding(ALTERED, f"label changed by {name}", detail, f"See what {name} does to this label.")]
        is_joined = own_text != text and own_text in text
        if is_joined and not set(dropped).intersection(self._comparable(own_text)):
            return []  # the characters are those of an extra sample, which is reported itself
        fix = "Add them to the file at Global.character_dict_path; for spaces, also set Global.use_space_char."
        characters = "".join(dropped)
        return [Finding(ALTERED, f"characters dropped by {name}", f"{characters!r:.200}, since {detail}", fix)]

    def _comparable(self, text: str) -> str:
        """The text without the differences that an encoder may make on purpose."""
        assert self._decoder is not None
        encoder = self._decoder.encoder
        folds_case = getattr(encoder, "lower", False)
        if isinstance(encoder, LabelEncoder):
            folds_case = encoder.charset.folds_case
        if folds_case:
            text = text.lower()
        if getattr(self._decoder, "separator", ""):
            text = " ".join(text.split())
        text = unicodedata.normalize("NFD", text)
        if isinstance(encoder, LabelEncoder) and has_right_to_left_letter(text):
            # With `label_order`, the encoder reorders the characters and mirrors brackets.
            text = "".join(sorted(min(character, mirrored(character)) for character in text))
        return unicodedata.normalize("NFC", text)


def _gives_exact_text(decoder: Decoder) -> bool:
    """Our encoders of formulas, tables and classes do not give back the very text that they got."""
    encoder = decoder.encoder
    is_from_ours = any(cls.__module__.startswith("ppdata.") for cls in type(encoder).__mro__ if cls is not Operator)
    return isinstance(encoder, LabelEncoder) or not is_from_ours
