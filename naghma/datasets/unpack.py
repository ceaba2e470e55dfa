"""The wanted members of downloaded archives, unpacked once into the store."""

import re
import shutil
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from naghma.datasets.dataset import Request
from naghma.datasets.download import RecordFile, inside, obtain, require_room
from naghma.errors import DownloadError
from naghma.progress import track
from naghma.store import made_once, store_folder, value_key

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")

_UTF8_NAME = 0x800


def members(
    files: Sequence[RecordFile], request: Request, *, endings: Collection[str], matching: str = ""
) -> dict[str, Path]:
    """Download and unpack `files`, and say where each wanted member is, by its name in NFC with forward slashes.

    A wanted member has one of `endings` (in lower case), and the regular expression `matching` is found in its name.
    Members of an archive come under its name without the extension, and a file that is no archive is its own member.
    Once unpacked, an archive is not needed again.
    """

    def wanted(name: PurePosixPath) -> bool:
        hidden = any(part.startswith(".") or part == "__MACOSX" for part in name.parts)
        return not hidden and name.name.lower().endswith(tuple(endings)) and bool(re.search(matching, str(name)))

    archives = {
        file: store_folder("datasets") / value_key(file.md5, sorted(endings), matching)
        for file in files
        if file.key.lower().endswith(ARCHIVES)
    }
    loose = [file for file in files if file not in archives and wanted(inside(file.key))]
    packed = [file for file, folder in archives.items() if not folder.exists()]
    paths = obtain([*loose, *packed], request, unpacked_share=1)
    found = {file.key: paths[file] for file in loose}
    for file in packed:
        made_once(archives[file], partial(_unpack, paths[file], wanted=wanted))
    for file, folder in archives.items():
        stem = next(file.key[: -len(ending)] for ending in ARCHIVES if file.key.lower().endswith(ending))
        found |= {f"{stem}/{path.relative_to(folder).as_posix()}": path for path in folder.rglob("*") if path.is_file()}
    return dict(sorted((unicodedata.normalize("NFC", name), path) for name, path in found.items()))


def _unpack(archive: Path, folder: Path, *, wanted: Callable[[PurePosixPath], bool]) -> None:
    read = _zip_members if archive.suffix.lower() == ".zip" else _tar_members
    try:
        # Only the bytes of plain files are written, so no link in an archive can lead a later member elsewhere.
        for name, content in track(read(archive, wanted), f"Unpacking {archive.name}"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with content, (folder / name).open("xb") as target:
                shutil.copyfileobj(content, target)
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise DownloadError(f"{archive} cannot be unpacked ({error})") from error


def _zip_members(archive: Path, wanted: Callable[[PurePosixPath], bool]) -> Iterator[tuple[PurePosixPath, IO[bytes]]]:
    with zipfile.ZipFile(archive) as opened:
        named = [(inside(_zip_name(entry)), entry) for entry in opened.infolist() if not entry.is_dir()]
        kept = [(name, entry) for name, entry in named if wanted(name)]
        require_room(sum(entry.file_size for _, entry in kept))
        for name, entry in kept:
            yield name, opened.open(entry)


def _zip_name(entry: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without saying so, and `zipfile` then takes them for the DOS code page."""
    if not entry.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):
            return entry.filename.encode("cp437").decode()
    return entry.filename


def _tar_members(archive: Path, wanted: Callable[[PurePosixPath], bool]) -> Iterator[tuple[PurePosixPath, IO[bytes]]]:
    with tarfile.open(archive) as opened:
        for entry in opened:
            name = inside(entry.name)
            if (entry.isfile() or entry.islnk()) and wanted(name) and (content := opened.extractfile(entry)):
                yield name, content
