"""Which recording a typed name means."""

import heapq
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from urllib.parse import unquote

from naghma.catalog.cells import tidy
from naghma.catalog.scan import PITCH_TRACK
from naghma.errors import nearest_name

# Arabic and Persian keyboards give different letters for yeh and kaf, which look alike.
_SPELLINGS = str.maketrans("\\\u064a\u0643", "/\u06cc\u06a9")


class Names:
    """An archive's recordings, indexed so that each look-up takes the same time however many there are."""

    def __init__(self, files: Iterable[str]) -> None:
        self.files = frozenset(files)

    def find(self, typed: str) -> list[str]:
        """The recordings that `typed` fits best, sorted. More than one means that it is ambiguous.

        An exact name wins. Then case, stray spaces, the kind of slash and a missing extension are forgiven; then
        missing folders, as in a base name; then extra ones, as in an absolute path from any machine.
        """
        typed = unicodedata.normalize("NFC", unquote(typed) if typed.startswith("file:/") else typed)
        if typed in self.files:
            return [typed]
        # A pitch track gives way to audio of the same name, and its row goes with it.
        loose = _loose(typed)
        found = self._fitting(loose) or self._fitting(loose.removesuffix(PITCH_TRACK))
        spelt = "/" + typed.replace("\\", "/")
        return sorted([file for file in found if spelt.endswith(f"/{file}")] or found)

    def nearest(self, typed: str) -> str:
        """The name most like `typed`, for a message. It reads every name, so it is for a few calls only."""
        pieces = _pieces(typed)
        likely = heapq.nlargest(20, sorted(self.files), key=lambda file: _likeness(pieces, _pieces(file)))
        return nearest_name(typed, likely)

    def _fitting(self, loose: str) -> list[str]:
        whole, tails, folders = self._index
        if found := whole.get(loose) or tails.get(loose):
            return found
        parts = loose.split("/")
        # `tar/1.wav` is a recording that has left the folder `tar`, and not the `1.wav` beside that folder.
        if len(parts) == 2 and parts[0] in folders:
            return []
        return next(filter(None, (whole.get("/".join(parts[start:])) for start in range(1, len(parts)))), [])

    @cached_property
    def _index(self) -> tuple[dict[str, list[str]], dict[str, list[str]], set[str]]:
        whole, tails, folders = defaultdict(list), defaultdict(list), set()
        for file in self.files:
            loose = _loose(file)
            for name in {loose, loose.rpartition(".")[0] or loose}:
                whole[name].append(file)
                while "/" in name:
                    name = name.partition("/")[2]
                    tails[name].append(file)
            folders.add(loose.partition("/")[0])
        return whole, tails, folders


def ambiguity(typed: str, found: list[str]) -> str:
    """The cause to give when `Names.find` returns several recordings."""
    return f"'{typed}' fits both '{found[0]}' and '{found[1]}'; write the path inside the archive"


def _loose(name: str) -> str:
    parts = (part.strip() for part in tidy(name).casefold().translate(_SPELLINGS).split("/"))
    return "/".join(part for part in parts if part not in ("", "."))


def _pieces(name: str) -> set[str]:
    name = name.casefold()
    return {name[start : start + 3] for start in range(len(name))}


def _likeness(first: set[str], second: set[str]) -> float:
    return len(first & second) / len(first | second)
