"""Class names that look like two spellings of one."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from itertools import combinations

import pandas as pd

from naghma.catalog.records import with_columns

SPELLINGS: dict[str, str | float] = {"label": "", "other": "", "reason": ""}

# Arabic and Urdu keyboards give these for the Persian ye, kaf and he.
_LETTER_FORMS = str.maketrans(
    dict.fromkeys("\u064a\u0649\u06d2", "\u06cc")
    | {"\u0643": "\u06a9", "\u0131": "i"}
    | dict.fromkeys("\u0629\u06c1\u06be\u06d5", "\u0647")
)
# Latin accents, Arabic vowel marks and the tatweel, and the nukta. Other Indic marks are vowels, and stay.
_MARKS = re.compile("[\u0300-\u036f\u064b-\u065f\u0670\u0640\u093c]")
_SEPARATORS = re.compile("[\\s_.,'`\u2010-\u2015\u2018\u2019\u02be\u02bf\u200c\u200d-]+")
# In shorter names one letter is the whole difference: tha and tham are two strokes, tar and sar two words.
_SHORTEST_MISSPELT = 5


def find_spellings(counts: Mapping[str, int], sound_apart: Callable[[str, str], bool]) -> pd.DataFrame:
    """`SPELLINGS` rows for the classes whose sizes are `counts`; `label` is the rarer of the two.

    Names one letter apart may well be two classes, as Bhairav and Bhairavi are, so such a pair is left out when
    `sound_apart(label, other)`.
    """
    words = {name: _words(name) for name in sorted(counts, key=lambda name: (counts[name], name))}
    letters = {name: "".join(parts) for name, parts in words.items()}
    spoken = {name: _as_spoken(text) for name, text in letters.items()}
    # Names that differ in a number or a lone letter, as "take 2" and "take 3" do, are never taken for misspellings.
    series = {name: [word for word in parts if len(word) == 1 or word.isdecimal()] for name, parts in words.items()}
    rows = []
    for label, other in combinations(words, 2):
        if letters[label] == letters[other] and _numbers(words[label]) == _numbers(words[other]):
            rows.append((label, other, "they differ only in case, spacing, accents or letter forms"))
        elif series[label] == series[other] and _numbers(words[label]) == _numbers(words[other]):
            near = spoken[label] == spoken[other] or _one_slip_apart(letters[label], letters[other])
            if near and not sound_apart(label, other):
                rows.append(
                    (
                        label,
                        other,
                        "they are spelt almost alike, and their sound does not tell them apart",
                    )
                )
    return with_columns(pd.DataFrame(rows, columns=list(SPELLINGS)), SPELLINGS)


def _words(name: str) -> list[str]:
    plain = _MARKS.sub("", unicodedata.normalize("NFKD", name.casefold())).translate(_LETTER_FORMS)
    plain = re.sub(r"\d+", lambda digits: f" {int(digits[0])} ", plain)
    return [word for word in _SEPARATORS.split(plain) if word]


def _numbers(words: list[str]) -> list[str]:
    return [word for word in words if word.isdecimal()]


def _as_spoken(letters: str) -> str:
    """Without the choices that romanisers make: santoor and santur, veena and vina, ussak and usak."""
    return re.sub(r"(\D)\1+", r"\1", letters.replace("oo", "u").replace("ou", "u").replace("ee", "i"))


def _one_slip_apart(first: str, second: str) -> bool:
    """Whether one letter was added, dropped, changed, or swapped with the next."""
    short, long = sorted((first, second), key=len)
    if len(long) < _SHORTEST_MISSPELT or len(long) - len(short) > 1:
        return False
    at = next((place for place, (a, b) in enumerate(zip(short, long, strict=False)) if a != b), len(short))
    swapped = long[at : at + 2][::-1] + long[at + 2 :]
    return long[at + 1 :] in (short[at:], short[at + 1 :]) or short[at:] == swapped
