"""Text, numbers and times as people type them into a cell, and text as a spreadsheet must be given it."""

import math
import re
import unicodedata
from collections.abc import Iterable

_FORMULA = re.compile(r"'*\s*[=+@\-\uff1d\uff0b\uff0d\uff20]")
_NUMERAL = re.compile(r"[0-9][0-9.,:/eE%+\- ]*")
_QUOTED_FORMULA = re.compile(r'="([^"]*)"')
# Direction marks and zero-width spaces come along when Persian or Urdu text is pasted. The joiners are spelling.
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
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
    if text.startswith("'") and guard(text[1:], numerals=True) == text:
        return text[1:]
    quoted = _QUOTED_FORMULA.fullmatch(text)
    return quoted[1] if quoted else text


def tidy(text: str) -> str:
    """`text` in NFC, without invisible marks or stray spaces: the form in which labels are compared."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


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
    clock = _CLOCK.fullmatch(_with_point(text))
    if not clock or float(clock[3]) >= 60 or (clock[1] and int(clock[2]) >= 60):
        raise ValueError("is not a time; write seconds, minutes:seconds or hours:minutes:seconds")
    return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3])


def decimal_mark(numbers: Iterable[str]) -> str:
    """The mark in the first of `numbers` where it cannot be separating thousands, or empty text."""
    for text in numbers:
        grouped = _GROUPED.fullmatch(text)
        if (found := re.search(r"([.,])\d+$", text)) and (not grouped or grouped["decimals"]):
            return found[1]
    return ""


def _with_point(text: str) -> str:
    return text.replace(",", ".").replace("\u066b", ".")
