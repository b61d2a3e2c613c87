"""Scores for texts that a model has read. A text is a string, or a list of tokens."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from rapidfuzz.distance import Levenshtein

# The true text, and the model's guess.
TextPair: TypeAlias = tuple[Sequence[str], Sequence[str]]

_MAX_GRAM_SIZE = 4


def score_texts(pairs: Sequence[TextPair]) -> dict[str, float]:
    """`acc` is the share of guesses that are exactly right.

    `norm_edit_dis` is 1 minus the mean normalized edit distance, as in PaddleOCR. So higher is better for both.
    """
    is_right = [truth == guess for truth, guess in pairs]
    similarities = [Levenshtein.normalized_similarity(truth, guess) for truth, guess in pairs]
    return {"acc": float(np.mean(is_right)), "norm_edit_dis": float(np.mean(similarities))}


def bleu(pairs: Sequence[TextPair]) -> float:
    """Compute BLEU-4 over all pairs together. It measures how many of the guesses' runs of 1 to 4 tokens are right."""
    product_of_precisions = 1.0
    for size in range(1, _MAX_GRAM_SIZE + 1):
        right = 0
        guessed = 0
        for truth, guess in pairs:
            guessed_grams = _count_grams(guess, size)
            right_grams = guessed_grams & _count_grams(truth, size)
            right += right_grams.total()
            guessed += guessed_grams.total()
        product_of_precisions *= right / max(1, guessed)
    mean_precision = product_of_precisions ** (1 / _MAX_GRAM_SIZE)

    # Without this factor, a guess could get a high score by leaving out most of the text.
    true_length = sum(len(truth) for truth, _ in pairs)
    guessed_length = sum(len(guess) for _, guess in pairs)
    brevity_penalty = math.exp(min(0, 1 - true_length / max(guessed_length, 1)))
    return mean_precision * brevity_penalty


def _count_grams(tokens: Sequence[str], size: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(tokens[start : start + size]) for start in range(len(tokens) - size + 1))
