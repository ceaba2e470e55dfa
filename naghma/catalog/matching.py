"""Which of today's recordings each row of the corrections is about, after files were moved, retagged or replaced.

A typed row holds only a name, and a name may pass to another recording. So each run records, with its results, the
content that every name and every row stood for.
"""

import logging
import mmap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import pandas as pd
from pydantic import BaseModel

from naghma.catalog.corrections import EXCLUDED, Correction, decisions
from naghma.catalog.names import Names, ambiguity
from naghma.catalog.records import MATCHES, with_columns
from naghma.catalog.sheets import row_error
from naghma.store import write_text

logger = logging.getLogger(__name__)

_EXCERPT_BYTES = 24
_EXCERPTS_TRIED = 16


class Identities(BaseModel):
    """What earlier runs saw."""

    names: dict[str, str] = {}
    """The content key that each name last had."""
    rows: dict[str, str] = {}
    """The content key of the recording that each row was last applied to, by the row's id and file."""
    excerpts: dict[str, str] = {}
    """By content key, a few bytes of the audio data in hexadecimal. Editing a tag changes the key but not these."""

    @classmethod
    def load(cls, path: Path) -> "Identities":
        return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()

    def save(self, path: Path) -> None:
        write_text(path, self.model_dump_json())


class _Unmatched(Exception):
    """A row fits no recording, or several. That matters only if the row is in force."""


class Matcher:
    """Finds rows' recordings among `recordings`, which has `file`, `key` (empty if unreadable) and `label`."""

    def __init__(self, recordings: pd.DataFrame, paths: Mapping[str, Path], identities: Identities) -> None:
        files = recordings["file"].tolist()
        self._keys: dict[str, str] = dict(zip(files, recordings["key"].tolist(), strict=True))
        self._labels: dict[str, str] = dict(zip(files, recordings["label"].tolist(), strict=True))
        archive = next((str(path).removesuffix(file) for file, path in paths.items() if str(path).endswith(file)), "")
        self._names = Names(files, root=Path(archive) if archive else None)
        self._paths, self._seen = paths, identities
        self._copies = defaultdict(list)
        for file, key in self._keys.items():
            self._copies[key].append(file)
        self._copies.pop("", None)

    def matches(self, path: Path, rows: Sequence[Correction], known: Mapping[tuple[str, str], str]) -> pd.DataFrame:
        """The `MATCHES` of `rows`, some of which may be `known` by id and name. A row in force must fit a recording."""
        causes: dict[int, str] = {}
        found, unmatched_ids = [], set()
        named = self._names.find_all(row.file for row in rows if (row.id, row.file) not in known)
        for row in rows:
            file = known.get((row.id, row.file))
            try:
                if file is None and row.undoes not in unmatched_ids:
                    key = self._seen.rows.get(_name(row)) or row.key
                    file = self._likeliest(row, self._candidates(path, row, key, named[row.file]))
            except _Unmatched as error:
                causes[row.row] = str(error)
            if not file:
                unmatched_ids.add(row.id)
            found.append((row.id, row.file, file or ""))
        renamed = (replace(row, file=match[2] or row.file) for row, match in zip(rows, found, strict=True))
        for row in decisions(renamed) if causes else ():
            if row.row in causes and not row.undone_at and not row.is_skip:
                raise row_error(path, row.row, causes[row.row])
        return with_columns(pd.DataFrame(found, columns=list(MATCHES)), MATCHES)

    def remember(self, rows: Sequence[Correction], matches: pd.DataFrame) -> None:
        """Add today's names, and the recordings that `rows` were matched with, to the identities."""
        self._seen.names |= {file: key for file, key in self._keys.items() if key}
        for row, file in zip(rows, matches["file"].tolist(), strict=True):
            if key := self._keys.get(file):
                self._seen.rows[_name(row)] = key
                if key not in self._seen.excerpts:
                    self._seen.excerpts[key] = _excerpt(self._paths[file]).hex()

    def _likeliest(self, row: Correction, copies: list[str]) -> str:
        """Copies hold the same bytes, so the one that was meant is the one most like the row."""

        def unlike(file: str) -> tuple[bool, bool, str]:
            other_name = PurePosixPath(file).name != PurePosixPath(row.file).name
            return self._labels[file] not in (row.old_label, row.new_label), other_name, file

        return min(copies, key=unlike, default="")

    def _candidates(self, path: Path, row: Correction, key: str, named: list[str]) -> list[str]:
        """The recording that `row` is about, or its copies where that cannot be told. Empty if that has gone.

        `key` is the content that the row is known to be about, if any, and `named` the recordings that its name fits.
        """
        if not key and named != [row.file]:
            key = self._seen.names.get(row.file, "")
        if key in self._copies:
            copies = [file for file in named if self._keys[file] == key] or self._copies[key]
            if not row.key and copies[0] not in named:
                logger.warning("%s, row %d: '%s' is now '%s'", path, row.row, row.file, copies[0])
            return copies
        if len(named) > 1:
            raise _Unmatched(ambiguity(row.file, named))
        if named and key and self._keys[named[0]]:
            return self._if_retagged(path, row, key, named[0])
        if named:
            return named
        if key and row.new_label == EXCLUDED:
            logger.info("%s, row %d: '%s' was excluded, and has since left the archive", path, row.row, row.file)
            return []
        nearest = self._names.nearest(row.file)
        raise _Unmatched(
            f"no recording is named '{row.file}' (the nearest is '{nearest}'); put right or delete this row"
        )

    def _if_retagged(self, path: Path, row: Correction, key: str, file: str) -> list[str]:
        """`file` has the row's name and other bytes. It is the same recording only if its audio data is still there."""
        excerpt = bytes.fromhex(self._seen.excerpts.get(key, ""))
        if not excerpt or _holds(self._paths[file], excerpt):
            logger.warning("%s, row %d: '%s' has changed since; the row is applied by name", path, row.row, file)
            return [file]
        logger.warning(
            "%s, row %d is not applied: '%s' is now another recording. If it holds for this one too, add the row again",
            path,
            row.row,
            file,
        )
        return []


def _name(row: Correction) -> str:
    return f"{row.id} {row.file}"


def _excerpt(path: Path) -> bytes:
    """The most varied of several short runs of bytes from the middle third of the file. Tags are at its ends."""
    size, runs = path.stat().st_size, []
    with path.open("rb") as file:
        for place in range(_EXCERPTS_TRIED):
            file.seek(size * (_EXCERPTS_TRIED + place) // (3 * _EXCERPTS_TRIED))
            runs.append(file.read(_EXCERPT_BYTES))
    return max(runs, key=lambda run: len(set(run)))


def _holds(path: Path, excerpt: bytes) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(excerpt) >= 0
