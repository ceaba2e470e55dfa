"""The one search of a folder for recordings. It uses only the standard library, so that it starts at once."""

import logging
import os
import re
import unicodedata
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from naghma.errors import InputError

logger = logging.getLogger(__name__)


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


PITCH_TRACK = ".pitch"
MEDIA = _suffixes(
    "3g2 3ga 3gp 8svx aac ac3 adts aif aifc aiff alac amr aob ape asf au avi awb bwf caf dff divx dsf dts dv eac3 ec3"
    " f4a f4v flac flv gsm m1a m2a m2ts m4a m4b m4r m4v mka mkv mlp mov mp1 mp2 mp3 mp4 mpa mpc mpeg mpg mpga mts mxf"
    " nist oga ogg ogv ogx oma opus ra rf64 rm rmvb shn snd sph spx tak thd ts tta vob voc w64 wav wave weba webm wma"
    " wmv wv"
)
# What is usually kept beside recordings, and so is passed over without a word.
_COMPANIONS = _suffixes(
    "accurip asd aup aup3 bmp csv cue db doc docx ffp gif heic htm html ini jams jpeg jpg json log lrc m3u m3u8 md md5"
    " nfo numbers ods odt pdf pkf pls png reapeaks rtf sfk sfv sha256 srt svg tif tiff tsv txt url webp xls xlsx xml"
    " yaml yml"
)
_SYSTEM_FOLDERS = {"__macosx", "$recycle.bin", "#recycle", "@eadir", "lost+found", "system volume information"}
_OUTPUT_MARKS = {".naghma.json", ".naghma"}


def scan(archive: Path, *, pitch_tracks: bool) -> dict[str, Path]:
    """The absolute path of every recording under `archive`, at any depth, in the order of their names.

    A name is the path inside the archive, with forward slashes, in NFC.
    With `pitch_tracks`, a `.pitch` file counts unless audio of the same name is beside it. A folder or link that cannot
    be opened is listed too, so that it ends among the skipped recordings with its reason.
    """
    if not archive.is_dir():
        raise InputError(f"{archive} is not a folder" if archive.exists() else f"{archive}: there is no such folder")
    found, unknown = [], Counter[str]()
    for name, path in _walk(archive.resolve()):
        suffix = path.suffix.lower()
        if suffix in MEDIA or name.endswith("/") or (pitch_tracks and suffix == PITCH_TRACK):
            found.append((as_text(name), path))
        elif suffix not in _COMPANIONS:
            unknown[as_text(suffix) or "no extension"] += 1
    if unknown:
        kinds = ", ".join(f"{suffix} ({count})" for suffix, count in unknown.most_common(8))
        logger.info("Files of kinds that are not read as recordings were passed over: %s", kinds)
    if pitch_tracks:
        audio = {path.with_suffix("") for _, path in found if not is_pitch_track(path)}
        found = [(name, path) for name, path in found if not is_pitch_track(path) or path.with_suffix("") not in audio]
    return _named_apart(found)


def is_pitch_track(path: Path) -> bool:
    return path.suffix.lower() == PITCH_TRACK


def is_hidden(name: str) -> bool:
    """Whether a file or folder is hidden by its name. A title that opens with an ellipsis is not."""
    return name.startswith(".") and not name.startswith(("..", ". "))


def is_output(folder: Path) -> bool:
    """Whether naghma wrote `folder`."""
    return any(os.path.lexists(folder / mark) for mark in _OUTPUT_MARKS)


def _walk(archive: Path) -> Iterator[tuple[str, Path]]:
    """Yield the name and path of each visible file, and of each unreadable folder with a slash after its name."""
    folders, seen = deque([("", archive)]), set()
    hidden: list[str] = []
    while folders:
        prefix, folder = folders.popleft()
        real = folder.resolve()
        if real in seen or real in archive.parents:
            logger.warning("%s leads back to a folder that is already searched, and is passed over", as_text(prefix))
            continue
        seen.add(real)
        try:
            with os.scandir(folder) as listed:
                entries = sorted(listed, key=lambda entry: entry.name)
        except OSError as error:
            if not prefix:
                raise InputError(f"{archive} cannot be read ({error.strerror})") from error
            logger.warning("The folder %s cannot be read (%s)", as_text(prefix), error.strerror)
            yield prefix, folder
            continue
        if prefix and is_output(folder):
            continue
        for entry in entries:
            # macOS keeps a file's attributes beside it, in `._name`.
            if entry.name.startswith("._") or entry.name.lower() in _SYSTEM_FOLDERS:
                continue
            name, path = prefix + entry.name, folder / entry.name
            if is_hidden(entry.name):
                if path.suffix.lower() in MEDIA or entry.is_dir(follow_symlinks=False):
                    hidden.append(as_text(name))
            elif entry.is_symlink():
                # Path's own tests raise where the target may not be looked at.
                if os.path.isdir(path):  # noqa: PTH112
                    # Last, so that a folder with two names is known by its own.
                    folders.append((f"{name}/", path))
                else:
                    # A broken link of no known kind may have been a whole disk of recordings.
                    known = os.path.exists(path) or path.suffix.lower() in MEDIA  # noqa: PTH110
                    yield (name if known else f"{name}/"), path
            elif entry.is_dir():
                folders.appendleft((f"{name}/", path))
            elif entry.is_file():
                yield name, path
    if hidden:
        logger.info("Hidden recordings and folders are not read (%d): %s", len(hidden), ", ".join(hidden[:8]))


def as_text(name: str) -> str:
    """`name` in NFC, with each byte that is not UTF-8 spelt as in a URL."""
    if name.isascii():
        return name
    # In an ASCII locale, the bytes of a UTF-8 name arrive as stray ones too.
    name = name.encode(errors="surrogateescape").decode(errors="surrogateescape")
    return unicodedata.normalize("NFC", re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) & 0xFF:X}", name))


def _named_apart(recordings: list[tuple[str, Path]]) -> dict[str, Path]:
    """Number the recordings whose names differ on disk only in how their accents are encoded."""
    named: dict[str, list[Path]] = defaultdict(list)
    for file, path in recordings:
        named[file].append(path)
    for file, paths in [(file, paths) for file, paths in named.items() if len(paths) > 1]:
        paths.sort(key=lambda path: (not path.as_posix().endswith(file), str(path)))
        for path in paths[1:]:
            stem, suffix = file.removesuffix(path.suffix), as_text(path.suffix)
            name = next(name for copy in count(2) if (name := f"{stem} ({copy}){suffix}") not in named)
            logger.warning("Two files are both named %s once accents are composed; one is called %s", file, name)
            named[name] = [path]
    return {file: named[file][0] for file in sorted(named)}
