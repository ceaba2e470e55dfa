"""Tell which recordings share a performer, where names are typed in several ways."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from scipy.cluster.hierarchy import DisjointSet

_TITLES = r"\b(?:BEGUM|DR|KM|KUM|KUMARI|LATE|MR|MRS|MS|PANDIT|PANDITA|PROF|PT|SH|SHRI|SMT|SRI|USTAD|UST|VID|VIDUSHI)\b"
_SEVERAL = r"[&,;/]|\bAND\b"
# Joining two performers only makes a group larger, while parting one puts them on both sides of a split.
_SIMILAR = 0.85


def performer_groups(credits: Sequence[Sequence[str]]) -> list[str]:
    """A group's name for each recording, given the texts that name its performers; empty where they name none.

    Titles, brackets, spacing and small misspellings are ignored. Names that are given for one recording are joined.
    A group is called by the first text that names it.
    """
    names = [[name for text in texts for name in _names(text)] for texts in credits]
    known = sorted({name for own in names for name in own})
    groups = DisjointSet(known)
    for name in known:
        for similar in get_close_matches(name, known, n=len(known), cutoff=_SIMILAR):
            if re.findall(r"\d", name) == re.findall(r"\d", similar):
                groups.merge(name, similar)
    for own in names:
        for name in own:
            groups.merge(own[0], name)
    titles = {groups[name]: text for texts in reversed(credits) for text in reversed(texts) for name in _names(text)}
    return [titles[groups[own[0]]] if own else "" for own in names]


def _names(text: str) -> list[str]:
    parts = re.split(_SEVERAL, re.sub(rf"\([^)]*\)?|\bN/AV?\b|{_TITLES}", " ", text.upper()))
    return [name for part in parts if (name := re.sub(r"\W", "", part))]
