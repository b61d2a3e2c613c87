import bidi
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppdata.text.bidi import mirrored, visual_runs
from ppdata.text.direction import OrderEvidence, advise_on_order, find_order, to_logical, to_visual

PEN = "قلم"
RIVER = "نهر"
PEACE = "שלום"
FATHA = "\u064e"
ONE_TWO_THREE = "\u0661\u0662\u0663"
LIBRARY_MIRRORS_BRACKETS = bidi.get_display("(", base_dir="R") == ")"  # from python-bidi 0.7 on
TYPED_LINES = {
    "Arabic": ["ذهب الولد إلى المدرسة", "هذه مدينة كبيرة"],
    "Persian": ["این کتاب را از او گرفتم", "هوا سرد است"],
    "Urdu": ["میں نے کتاب پڑھی ہے", "وہ گھر گئے"],
    "Uyghur": ["ئۇ ئۆيگە كەلدى", "ئانام ئىشلەيدۇ"],
    "Hebrew": ["הילדים הולכים בדרך", "שלום לכם"],
}


def backwards(text):
    return text[::-1]


@pytest.mark.parametrize(
    ("typed", "drawn"),
    [
        ("plain (text) 12", "plain (text) 12"),
        (PEN, backwards(PEN)),
        (f"{RIVER} 12", f"12 {backwards(RIVER)}"),
        (f"{RIVER} {ONE_TWO_THREE}", f"{ONE_TWO_THREE} {backwards(RIVER)}"),
        (f"{RIVER} 1,000.5", f"1,000.5 {backwards(RIVER)}"),
        (f"{RIVER} 12%", f"%12 {backwards(RIVER)}"),
        (f"{PEACE} 12%", f"12% {backwards(PEACE)}"),
        (f"{PEN} Café noir {RIVER}", f"{backwards(RIVER)} Café noir {backwards(PEN)}"),
        (f"USB {PEN}", f"{backwards(PEN)} USB"),
        (f"{PEN} ({RIVER})", f"({backwards(RIVER)}) {backwards(PEN)}"),
        (f"{PEN} f(x)", f"f(x) {backwards(PEN)}"),
        (f"{PEN}{FATHA} {RIVER}", f"{backwards(RIVER)} {FATHA}{backwards(PEN)}"),
        (f"{PEN}\u200c{RIVER}.", f".{backwards(RIVER)}\u200c{backwards(PEN)}"),
    ],
)
def test_reordering_and_back(typed, drawn):
    assert to_visual(typed) == drawn
    assert to_logical(drawn) == typed


def test_a_grapheme_can_stay_whole():
    typed = f"ق{FATHA}ل"
    assert to_visual(typed, keeps_graphemes=True) == f"لق{FATHA}"
    assert to_logical(f"لق{FATHA}", keeps_graphemes=True) == typed


@settings(max_examples=500)
@given(st.text(f"abאב{PEN}12{ONE_TWO_THREE}\u06f3+-,.%$ ()[]<!", min_size=1, max_size=12), st.booleans())
def test_the_runs_are_those_of_another_implementation(text, is_right_to_left):
    drawn = ""
    for run in visual_runs(text, is_right_to_left):
        part = text[run.start : run.stop]
        if run.is_right_to_left:
            part = backwards(mirrored(part) if LIBRARY_MIRRORS_BRACKETS else part)
        drawn += part
    assert drawn == bidi.get_display(text, base_dir="R" if is_right_to_left else "L")


@pytest.mark.parametrize("language", TYPED_LINES)
def test_the_spelling_shows_the_order(language):
    lines = TYPED_LINES[language]
    assert find_order(lines).order == "logical"
    assert find_order(map(to_visual, lines)).order == "visual"


def test_too_few_words_show_no_order():
    assert find_order([PEN, RIVER, "Latin", *[PEACE] * 50]) == OrderEvidence(52, 1, 0)
    assert OrderEvidence(52, 1, 0).order == "unknown"


@pytest.mark.parametrize(
    ("word_counts", "label_order", "has_ctc_head", "is_mismatch", "fix"),
    [
        ((50, 1), None, True, True, "label_order: logical"),
        ((50, 1), "visual", True, True, "label_order: logical"),
        ((1, 50), "logical", True, True, "label_order: visual"),
        ((50, 50), "logical", True, True, "a dataset of its own"),
        ((1, 0), None, True, False, "label_order: logical"),
    ],
)
def test_advice(word_counts, label_order, has_ctc_head, is_mismatch, fix):
    advice = advise_on_order(OrderEvidence(100, *word_counts), label_order, has_ctc_head)
    assert advice.is_mismatch == is_mismatch
    assert fix in advice.fix


@pytest.mark.parametrize(
    ("evidence", "label_order", "has_ctc_head"),
    [
        ((0, 0, 0), None, True),
        ((100, 50, 1), "logical", True),
        ((100, 50, 1), None, False),
        ((100, 1, 50), None, True),
        ((100, 1, 0), "visual", True),
    ],
)
def test_no_advice_if_all_is_well(evidence, label_order, has_ctc_head):
    assert advise_on_order(OrderEvidence(*evidence), label_order, has_ctc_head) is None
