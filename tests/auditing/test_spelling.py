import pytest
from hypothesis import given
from hypothesis import strategies as st

from naghma.auditing.spelling import find_spellings


def pairs(rare, common, *, apart=False):
    return find_spellings({common: 9, rare: 2}, lambda *_: apart)[["label", "other"]].to_numpy().tolist()


@pytest.mark.parametrize(
    ("rare", "common"),
    [
        ("Tar", "tar"),
        ("hi-hat", "Hi hat"),
        ("bass_clarinet", "bassclarinet"),
        ("Māhur", "Mahur"),
        ("Karc\u0131\u011far", "Karcigar"),
        ("\u0646\u064a", "\u0646\u06cc"),
        ("\u0643\u0645\u0627\u0646\u0686\u0647", "\u06a9\u0645\u0627\u0646\u0686\u0647"),
        ("\u0633\u0647\u200c\u062a\u0627\u0631", "\u0633\u0647 \u062a\u0627\u0631"),
        ("take \u06f2", "take2"),
    ],
)
def test_forms_of_one_name_are_found_however_they_sound(rare, common):
    assert pairs(rare, common, apart=True) == [[rare, common]]


@pytest.mark.parametrize(
    ("rare", "common"),
    [("violn", "violin"), ("voilin", "violin"), ("Beyati", "Bayati"), ("shoor", "Shur"), ("oboes", "oboe")],
)
def test_slips_are_found_unless_they_sound_apart(rare, common):
    assert pairs(rare, common) == [[rare, common]]
    assert pairs(rare, common, apart=True) == []


@pytest.mark.parametrize(
    ("rare", "common"),
    [
        ("Tar", "Setar"),
        ("tha", "tham"),
        ("tham", "thom"),
        ("viola", "violin"),
        ("violin 1", "violin 2"),
        ("take 1 1", "take 11"),
        ("group A", "group B"),
        ("C# minor", "C minor"),
        ("\u0924\u093e\u0932", "\u0924\u0932"),
    ],
)
def test_different_names_are_left_alone(rare, common):
    assert pairs(rare, common) == []


@given(st.dictionaries(st.text(min_size=1, max_size=8), st.integers(1, 9), max_size=6))
def test_any_names_give_rarer_first_pairs(counts):
    found = find_spellings(counts, lambda *_: False)
    assert all(counts[a] <= counts[b] and a != b for a, b in zip(found["label"], found["other"], strict=True))
