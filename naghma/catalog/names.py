"""Which recording a typed name means."""

import hashlib
import heapq
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from naghma.catalog.cells import spelling_key
from naghma.catalog.scan import MEDIA, PITCH_TRACK
from naghma.errors import nearest_name

_IN_QUOTES = re.compile("[\"'\u201c\u2018](.+)[\"'\u201d\u2019]")
# Label Studio names a file that it serves in the first way, and one that was uploaded in the second.
_SERVED = re.compile(r".*/data/local-files/?\?d=/?")
_UPLOADED = re.compile(r"(?:.*/)?upload/(?:\d+/)?(?:[0-9a-f]{8}-)?([^/]+)")
_URL = re.compile(r"[a-z][a-z\d]+:/", re.IGNORECASE)
_ABSOLUTE = re.compile(r"/|[a-z][a-z\d]*:|~/|\.\./")
# Disks allow 255 bytes in a name, and an export adds up to 15.
_LONGEST_PART, _KEPT_BYTES = 240, 200


class Names:
    """An archive's recordings, indexed so that each look-up takes the same time however many there are."""

    def __init__(self, files: Iterable[str], *, root: Path | None = None) -> None:
        """`root` is the archive's folder, where it is known."""
        self.files = frozenset(files)
        self._root = _loose(str(root.resolve())) if root else ""
        self._root_names = {_loose(folder.name) for folder in (root, root.resolve())} if root else set()

    def find(self, typed: str) -> list[str]:
        """The recordings that `typed` fits best, sorted. More than one means that it is ambiguous.

        An exact name wins. Then case, stray spaces, quotes, the kind of slash and a missing extension are forgiven;
        then missing folders, as in a base name; then the folders above the archive; then another extension.
        """
        return self.find_all([typed])[typed]

    def find_all(self, names: Iterable[str]) -> dict[str, list[str]]:
        """`find` for the names of one table, which together show what the archive's folder is called there."""
        matches = {typed: self._match(typed) for typed in set(names)}
        prefixes = {prefix for found, prefix in matches.values() if found}
        shared = len(prefixes) == 1 and sum(bool(found) for found, _ in matches.values()) > 1
        roots = {prefix for prefix in prefixes if not prefix or self._is_root(prefix, prefixes, shared=shared)}
        return {typed: found if prefix in roots else [] for typed, (found, prefix) in matches.items()}

    def nearest(self, typed: str) -> str:
        """The name most like `typed`, for a message. It reads every name, so it is for a few calls only."""
        pieces = _trigrams(typed)
        likely = heapq.nlargest(20, sorted(self.files), key=lambda file: _similarity(pieces, _trigrams(file)))
        return nearest_name(typed, likely)

    def _match(self, typed: str) -> tuple[list[str], str]:
        """The recordings that fit, and the leading folders that had to be left out for that."""
        typed = unicodedata.normalize("NFC", typed)
        if typed in self.files:
            return [typed], ""
        if "~" in typed and typed in self._shortened:
            return [self._shortened[typed]], ""
        path = _as_path(typed)
        loose = _loose(path)
        stem, dot, suffix = loose.rpartition(".")
        whole, tails, _ = self._index
        for name in (loose, stem) if dot + suffix in MEDIA | {PITCH_TRACK} else (loose,):
            parts = name.split("/")
            for start in range(len(parts)):
                found = whole.get("/".join(parts[start:])) or (None if start else tails.get(name))
                if found:
                    exact = [file for file in found if f"/{path}".endswith(f"/{file}")]
                    prefix = "/" * path.startswith("/") + "/".join(parts[:start]) + "/" if start else ""
                    return sorted(exact or found), prefix
        if uploaded := _UPLOADED.fullmatch(path):
            return sorted(self._uploads.get(_upload_name(unquote(uploaded[1])), [])), ""
        return [], ""

    def _is_root(self, prefix: str, prefixes: set[str], *, shared: bool) -> bool:
        """Whether the folders left out of a name lead to the archive, and not to a folder inside it.

        `ney/01.wav` is a recording that is missing from the folder `ney`, and not the `01.wav` beside that folder.
        """
        folders = prefix.strip("/")
        last = folders.rpartition("/")[2]
        if self._root and folders.startswith(f"{self._root}/"):
            return False
        if last in self._root_names:
            return True
        if last in self._index[2] and not shared:
            return False
        if _ABSOLUTE.match(prefix):
            return not any(prefix[: slash.end()] in prefixes for slash in re.finditer("/(?=.)", prefix))
        return shared

    @cached_property
    def _index(self) -> tuple[dict[str, list[str]], dict[str, list[str]], set[str]]:
        """The files by their whole name and by each ending of it, with and without extension; and the top folders."""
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

    @cached_property
    def _shortened(self) -> dict[str, str]:
        return {short_name(file): file for file in self.files}

    @cached_property
    def _uploads(self) -> dict[str, list[str]]:
        uploads = defaultdict(list)
        for file in self.files:
            uploads[_upload_name(file.rpartition("/")[2])].append(file)
        return uploads


def short_name(file: str) -> str:
    """What an export calls a recording: its name, in which any part too long for a disk is cut and given a hash."""

    def shortened(part: str) -> str:
        whole = part.encode()
        if len(whole) <= _LONGEST_PART:
            return part
        start = whole[:_KEPT_BYTES].decode(errors="ignore")
        return f"{start}~{hashlib.sha256(whole).hexdigest()[:8]}{Path(part).suffix[:6]}"

    return "/".join(map(shortened, file.split("/")))


def ambiguity(typed: str, found: list[str]) -> str:
    """The cause to give when `Names.find` returns several recordings."""
    return f"'{typed}' fits both '{found[0]}' and '{found[1]}'; write the path inside the archive"


def _as_path(typed: str) -> str:
    """The path in a name that was copied with its quotes, or that is a URL."""
    if quoted := _IN_QUOTES.fullmatch(typed.strip()):
        typed = quoted[1]
    if _SERVED.match(typed) or _URL.match(typed):
        typed = unicodedata.normalize("NFC", unquote(_SERVED.sub("/", typed)))
    return typed.replace("\\", "/")


def _loose(name: str) -> str:
    parts = (part.strip() for part in spelling_key(name.replace("\\", "/")).casefold().split("/"))
    return "/".join(part for part in parts if part not in ("", "."))


def _upload_name(name: str) -> str:
    """What is left of a name once it has been uploaded, which changes its spaces and drops its punctuation."""
    return re.sub(r"[^-\w.]|_", "", _loose(name))


def _trigrams(name: str) -> set[str]:
    name = name.casefold()
    return {name[start : start + 3] for start in range(len(name))}


def _similarity(first: set[str], second: set[str]) -> float:
    return len(first & second) / len(first | second)
