"""From the labels that people typed to classes: placeholders, spellings and lists."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache

import numpy as np

from naghma.catalog.cells import heading_key, quoted_list, spelling_key, tidy
from naghma.errors import InputError

logger = logging.getLogger(__name__)

MAX_LABEL_LENGTH = 200
LIST_SEPARATOR = "; "
"""What joins the sorted names in a label of the `ensemble` task."""

# A placeholder is punctuation alone, or one of these words with any case, spaces and punctuation.
_PUNCTUATION = re.compile(r"[-._*\u2010-\u2015]*|[?/\u061f\u2026]|\(\?\)|NA|na|NaT|<NA>|\\N")
_NO_VALUE = re.compile(
    r"n ?[./\\] ?[ak]|nan|null|nil|none|blank|empty|missing|tb[acd]|to ?do|no ?label|unk|unclear|unsure|undefined"
    r"|(?:un|not )(?:known|labell?ed|sorted|classified|identified|tagged|specified)|not (?:sure|applicable|available)"
)
_SPREADSHEET_ERRORS = ("#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NULL!", "#NUM!", "#SPILL!", "#ERROR!")
_DITTO = ('"', "''", ",,", "\u201d", "\u3003", "do.", "-do-", "ditto", "same", "same as above", "as above")
_DATE = re.compile(r"\d{4}-\d\d-\d\d 00:00:00")
# A slash between digits is a metre, and a separator inside brackets belongs to the name.
_SEPARATOR = re.compile(
    r"(?:[;,+&|\n\u060c\u061b]|(?<!\d)/|/(?!\d)|(?<=\s)(?:and|\u0648)(?=\s))(?![^()]*\))", re.IGNORECASE
)
# Strokes of the tabla and the mridangam, among which `NA` may well be another.
_STROKES = re.compile(
    "dh?(?:a|e|i|in|im|eem|ere)|th?(?:a|e|i|u|in|un|it|it[ae]|am|om|ak|ete|ir[ae]kita|rkt)"
    "|gh?(?:a|e|i)|k(?:a|e|i|at|da|ra)|r[ae]|n(?:e|um|am)|cha|bheem"
)


@lru_cache(maxsize=4096)
def is_placeholder(text: str) -> bool:
    """Whether `text` says that there is no value, as an empty cell does. For labels, `NA` needs `class_names`."""
    words = re.sub(r"[_-]", " ", text.casefold()).strip(" ()[]<>{}#*.?!'\"")
    return bool(_PUNCTUATION.fullmatch(text) or _NO_VALUE.fullmatch(words))


def split_list(label: str) -> list[str]:
    """The names in a label such as `voice, tabla & tanpura`."""
    return [name for part in _SEPARATOR.split(label) if (name := tidy(part))]


def joined(names: Iterable[str]) -> str:
    """The label of the `ensemble` task for `names`."""
    return LIST_SEPARATOR.join(sorted(set(names)))


def class_names(
    labels: Sequence[str], *, lists: bool, keep_na: bool, source: str, refuse: Callable[[str, str], InputError]
) -> dict[str, str]:
    """The label that each of the typed `labels` stands for, which is empty for a placeholder.

    With `lists`, a label may list several names. With `keep_na`, `NA` is known to be a class. `source` names the table
    in the log, and `refuse(typed, cause)` makes the error for a label that cannot be used.
    """
    counts = Counter(filter(None, labels))
    # `N/A` is a placeholder, and no list of two names.
    names = {label: split_list(label) if lists and not is_placeholder(label) else [tidy(label)] for label in counts}
    uses = Counter[str]()
    for label, count in counts.items():
        uses.update(dict.fromkeys(names[label], count))

    def refusal(name: str, cause: str) -> InputError:
        return refuse(next(label for label in names if name in names[label]), cause)

    strokes = any(_STROKES.fullmatch(heading_key(name)) for name in uses)
    if "NA" in uses and strokes and not keep_na:
        raise refusal(
            "NA", "'NA' could be a drum stroke or a missing value; write Na for the stroke, or empty the cell"
        )
    kept = {"NA": keep_na, "na": strokes}
    if blank := [name for name in uses if is_placeholder(name) and not kept.get(name)]:
        total = sum(uses.pop(name) for name in blank)
        logger.warning("%s: labels such as %s are taken as unlabelled (%d)", source, quoted_list(blank), total)
    for name in uses:
        if fault := _fault(name):
            raise refusal(name, fault)
    if not lists:
        _refuse_lists([label for label in counts if tidy(label) in uses], refuse)
    spelling = _commonest_spellings(uses, source)
    return {"": ""} | {label: joined(spelling[name] for name in own if name in uses) for label, own in names.items()}


def _refuse_lists(labels: Collection[str], refuse: Callable[[str, str], InputError]) -> None:
    """Where a label is one name, `tar, tombak` beside `tar` is a list. Alone it may be a name, as `drum & bass` is."""
    known = {spelling_key(label): tidy(label) for label in labels}
    for label in labels:
        names = split_list(label)
        if len(names) > 1 and (alone := [known[key] for key in map(spelling_key, names) if key in known]):
            cause = f"'{tidy(label)}' lists several labels, and '{alone[0]}' is also a class of its own"
            fix = "keep one label a recording, give --task ensemble, or if it is one name, write it with a hyphen"
            raise refuse(label, f"{cause}; {fix}")


def _fault(name: str) -> str:
    if len(name) > MAX_LABEL_LENGTH:
        return f"the label is longer than {MAX_LABEL_LENGTH} characters, which is the limit"
    if name in _SPREADSHEET_ERRORS:
        return f"the label {name} is a spreadsheet's error; type the label, or empty the cell"
    if name.casefold() in _DITTO:
        return f"the label {name} points to the row above; type the label itself"
    if _DATE.fullmatch(name):
        return (
            f"the spreadsheet turned the label into the date {name[:10]}; format the column as text and type it again"
        )
    if "?" in name or "\N{REPLACEMENT CHARACTER}" in name:
        return (
            f"the label '{name}' has a question mark. Saving as ANSI or plain CSV does that to other scripts; save the "
            'original as "CSV UTF-8". If the mark stands for doubt, remove it or empty the cell'
        )
    return ""


def _commonest_spellings(uses: Counter[str], source: str) -> dict[str, str]:
    """Each name, and the spelling of it that is used most; on a tie, the one that comes first."""
    best: dict[str, str] = {}
    spelling = {name: best.setdefault(spelling_key(name), name) for name, _ in uses.most_common()}
    if merged := [f"'{name}' as '{other}'" for name, other in spelling.items() if name != other]:
        logger.warning("%s: spellings of one class are merged (%d): %s", source, len(merged), ", ".join(merged[:12]))
    return spelling


def listed_names(labels: Iterable[str]) -> list[str]:
    """In order, every name in some labels of the `ensemble` task."""
    return sorted({name for label in set(labels) for name in label.split(LIST_SEPARATOR)} - {""})


def list_members(labels: Iterable[str], names: Sequence[str]) -> np.ndarray:
    """(labels, names) whether each of the `ensemble` task's `labels` lists each of `names`."""
    distinct, rows = np.unique(np.array(list(labels), object), return_inverse=True)
    members = [np.isin(names, label.split(LIST_SEPARATOR)) for label in distinct]
    return np.array(members, bool).reshape(len(distinct), len(names))[rows]
