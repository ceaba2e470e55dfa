"""Text, numbers and times as people type them into a cell, and text as a spreadsheet must be given it."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable
from itertools import islice

_FORMULA = re.compile(r"'*\s*[=+@\-\uff1d\uff0b\uff0d\uff20]")
_NUMERAL = re.compile(r"[0-9][0-9.,:/eE%+\- ]*")
_QUOTED_FORMULA = re.compile(r'="([^"]*)"')
# Direction marks and zero-width spaces come along when Persian or Urdu text is pasted. The joiners are spelling.
# Control characters come from the padding of database exports.
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
# Arabic and Persian keyboards give different letters for yeh and kaf, which look alike. The tatweel and the joiners
# change only how letters are drawn.
_LETTER_FORMS = str.maketrans("\u064a\u0649\u0643", "\u06cc\u06cc\u06a9", "\u0640\u200c\u200d")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_NOTE = re.compile(r"([a-g])[ -]?(?:(#|\u266f|sharp)|(b|\u266d|flat))? ?(\d)?", re.IGNORECASE)
_SEMITONES_ABOVE_C = {"c": 0, "d": 2, "e": 4, "f": 5, "g": 7, "a": 9, "b": 11}
_DECIMAL = r"\d+(?:\.\d*)?|\.\d+"
_CLOCK = re.compile(rf"(?:(\d+):)?(\d+):({_DECIMAL})")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?P<separator>[.,' ])\d{3}(?P<decimals>(?!(?P=separator))[.,]\d+)?")


def guard(text: str, *, numerals: bool = False) -> str:
    """`text` behind an apostrophe if a spreadsheet would run it as a formula. `unguard` undoes this exactly.

    With `numerals`, also if a spreadsheet would respell it when saving, as it does `007` and `6/8`.
    """
    risky = _FORMULA.match(text) or ((numerals or text.startswith("'")) and _NUMERAL.fullmatch(text.lstrip("'")))
    return f"'{text}" if risky else text


def unguard(text: str) -> str:
    """What a cell says, without the apostrophe or the `="..."` that kept it text in a spreadsheet."""
    if not text.startswith(("'", "=")):
        return text
    if text.startswith("'") and guard(text[1:], numerals=True) == text:
        return text[1:]
    quoted = _QUOTED_FORMULA.fullmatch(text)
    return quoted[1] if quoted else text


def tidy(text: str) -> str:
    """`text` in NFC, without invisible marks or stray spaces: the form in which labels are compared."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def spelling_key(label: str) -> str:
    """What two spellings of one class have in common: all but their case, a full stop, and the keyboard used.

    A single letter keeps its case, which tells a flat note from a natural one in Indian notation.
    """
    label = tidy(label)
    if label.isascii():
        return label if len(label) == 1 else label.lower().removesuffix(".")
    # Python would lower the Turkish dotted capital I to two characters.
    return (
        unicodedata.normalize("NFKC", label)
        .replace("\u0130", "i")
        .casefold()
        .translate(_LETTER_FORMS)
        .removesuffix(".")
    )


def heading_key(text: str) -> str:
    """The letters and digits of a heading, in lower case and without accents."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text.translate(_LETTER_FORMS))
    return _NOT_ALPHANUMERIC.sub("", text.casefold())


def quoted_list(texts: Collection[str], *, most: int = 12) -> str:
    """The first few of `texts` in quotes, for a message."""
    shown = ", ".join(f"'{tidy(text)[:60]}'" for text in islice(texts, most))
    return shown + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def number(text: str, *, unit: str = "", mark: str = "") -> float:
    """A number that is not negative, with or without its unit. Raises `ValueError` with the cause.

    `mark` is the table's decimal mark, if known, which settles what `1,250` and `1.250` mean.
    """
    digits = text.lower().removesuffix(unit).strip()
    if grouped := _GROUPED.fullmatch(digits):
        separator, decimals = grouped["separator"], grouped["decimals"]
        if decimals or separator not in ".,":
            digits = digits.replace(separator, "")
        elif separator != (mark or "."):
            readings = f"{digits.replace(separator, '')} or {digits.replace(separator, mark or '.')}"
            raise ValueError(f"could be {readings}; write one of those")
    digits = _with_point(digits)
    if not re.fullmatch(rf"\+?(?:{_DECIMAL})(?:e[+-]?\d+)?", digits) or math.isinf(float(digits)):
        raise ValueError("is not a plain number of zero or more")
    return float(digits)


def seconds(text: str, *, mark: str = "") -> float:
    """A time typed as `90.5`, `1:30.5` or `0:01:30.5`. Raises `ValueError` with the cause."""
    if ":" not in text:
        return number(text, unit="s", mark=mark)
    parts = _CLOCK.fullmatch(_with_point(text))
    if not parts or float(parts[3]) >= 60 or (parts[1] and int(parts[2]) >= 60):
        raise ValueError("is not a time; write seconds, minutes:seconds or hours:minutes:seconds")
    return int(parts[1] or 0) * 3600 + int(parts[2]) * 60 + float(parts[3])


def hertz(text: str, *, mark: str = "") -> float:
    """A pitch typed as `146.8`, `146.8 Hz`, `D` or `Eb4`. Raises `ValueError` with the cause.

    A note with no octave is taken in the one that starts at C3 (130.8 Hz), where singers' tonics lie.
    """
    if note := _NOTE.fullmatch(text):
        letter, sharp, flat, octave = note.groups()
        semitones = _SEMITONES_ABOVE_C[letter.lower()] + bool(sharp) - bool(flat)
        above_c0 = semitones + 12 * int(octave) if octave else semitones % 12 + 36
        return round(440 * 2 ** ((above_c0 - 57) / 12), 2)
    if text[:1].isalpha():
        raise ValueError("is neither a number of hertz nor a note such as C# or Eb3")
    return number(text, unit="hz", mark=mark)


def clock(time_s: float) -> str:
    """A time as `0:21` or `25:10:00`, for a message."""
    minutes, rest = divmod(round(time_s), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def decimal_mark(numbers: Iterable[str]) -> str:
    """The mark in the first of `numbers` where it cannot be separating thousands, or empty text."""
    for text in numbers:
        grouped = _GROUPED.fullmatch(text)
        if (found := re.search(r"([.,])\d+$", text)) and (not grouped or grouped["decimals"]):
            return found[1]
    return ""


def _with_point(text: str) -> str:
    return text.replace(",", ".").replace("\u066b", ".").replace("\uff0e", ".")
