"""What every source is given and returns."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

import pandas as pd

from naghma.catalog.records import LISTING, SPANS, with_columns
from naghma.errors import DownloadError, InputError, SettingsError
from naghma.settings.studies import Fetch, Source


class Unavailable(DownloadError):
    """A source that only its owner can open or supply. A study goes on without it if it is optional."""


@dataclass(frozen=True)
class Request:
    """One source of one study."""

    source: Source
    settings: Fetch
    task: str
    root: Path
    """What relative paths in the settings start from."""

    @property
    def paths(self) -> dict[str, Path]:
        return self.source.own_paths(self.root)

    @property
    def by_hand(self) -> Path:
        """The folder of files downloaded by hand."""
        return self.root / Path(self.settings.downloads).expanduser()

    def supplied_folder(self, how: str) -> Path:
        """The folder of a supplied source. If nothing is there, the error ends with `how` to fill it."""
        folder = self.paths["folder"]
        if not folder.is_dir() or all(entry.name.startswith(".") for entry in folder.iterdir()):
            raise Unavailable(f"nothing is in {folder}. {how}")
        return folder

    def performer(self, file: str, default_pattern: str = "") -> str:
        """What `group_pattern` finds in the name of `file`, or nothing."""
        pattern = self.source.group_pattern or default_pattern
        if not pattern:
            return ""
        try:
            found = re.search(pattern, PurePosixPath(file).stem)
            return (found[1] or "") if found else ""
        except (re.error, IndexError) as error:
            raise SettingsError(f"group_pattern '{pattern}' must be a regular expression with one group") from error


@dataclass(frozen=True)
class Contents:
    """A source's recordings."""

    listing: pd.DataFrame
    """`LISTING`, with absolute paths. Until roles are applied, `split` may also be `dev`."""
    spans: pd.DataFrame = field(default_factory=lambda: with_columns(pd.DataFrame(), SPANS))
    notes: tuple[str, ...] = ()
    """What was left out or is not known, for the log and the report."""


@dataclass(frozen=True)
class Dataset:
    """A source, and what must be said of it wherever it is used."""

    title: str
    access: Literal["download", "supplied", "rendered"]
    size: str
    licence: str
    citation: str
    read: Callable[[Request], Contents]


def listing_of(rows: Iterable[Mapping[str, object]]) -> pd.DataFrame:
    """A listing sorted by `file`, from rows that hold some of its columns."""
    return with_columns(pd.DataFrame(list(rows)), LISTING).sort_values("file", ignore_index=True)


def counted(count: int, what: str) -> tuple[str, ...]:
    """A note of how many there are of `what`, unless there are none."""
    return (f"{what}: {count:,}",) if count else ()


def member(files: Mapping[str, Path], ending: str) -> Path:
    """The one of `files` whose name is `ending`, whichever folders come before it."""
    found = [path for name, path in files.items() if f"/{name}".endswith(f"/{ending}")]
    if len(found) != 1:
        raise InputError(f"its layout is not the expected one: it holds {len(found)} files called {ending}, not one")
    return found[0]


def read_tonic(path: Path | None) -> float | None:
    """The tonic in Hz from a file that holds that one number, unless the file is absent or empty."""
    words = path.read_text().split() if path else []
    return float(words[0]) if words else None
