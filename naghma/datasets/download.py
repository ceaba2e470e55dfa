"""Files of Zenodo records: checked, kept in the store, and never fetched twice."""

import glob
import hashlib
import http.client
import json
import logging
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, TypeVar

from rich.filesize import decimal

from naghma.datasets.dataset import Request, Unavailable
from naghma.errors import DownloadError
from naghma.progress import track
from naghma.settings.studies import Fetch
from naghma.store import lock, store_folder, write_json

logger = logging.getLogger(__name__)

T = TypeVar("T")

_TIMEOUT_S = 60
_LONGEST_WAIT_S = 600
_MEGABYTE = 10**6


@dataclass(frozen=True)
class RecordFile:
    """One file of a Zenodo record."""

    record: int
    key: str
    """Its name in the record, which may hold slashes."""
    md5: str

    @property
    def name(self) -> str:
        return PurePosixPath(self.key).name


class _Transient(DownloadError):
    """A failure that another attempt may get past, after at least `wait_s`."""

    def __init__(self, cause: str, wait_s: float = 0.0) -> None:
        super().__init__(cause)
        self.wait_s = wait_s


def record_files(record: int, request: Request) -> list[RecordFile]:
    """Every file of a record whose names and checksums are not known beforehand.

    A folder named after the record among the downloads by hand stands for all of it. Otherwise Zenodo is asked, once.
    """
    folder = request.by_hand / str(record)
    if own := sorted(path for path in folder.rglob("[!.]*") if path.is_file()):
        logger.info("Taking the %d files in %s for the whole of Zenodo record %d", len(own), folder, record)
        return [RecordFile(record, path.relative_to(folder).as_posix(), _md5(path)) for path in track(own, "Checking")]
    saved = store_folder("records") / f"{record}.json"
    if not saved.exists():
        write_json(saved, [asdict(file) for file in _offered(record, request)])
    return [RecordFile(**file) for file in json.loads(saved.read_bytes())]


def obtain(files: Sequence[RecordFile], request: Request, *, unpacked_share: float) -> dict[RecordFile, Path]:
    """Where each of one record's `files` is, downloading those that are neither in the store nor given by hand.

    `unpacked_share` is the room that unpacking will take, as a share of the download, for the check of the disk.
    """
    found = {file: path for file in files if (path := _at_hand(file, request))}
    if missing := [file for file in files if file not in found]:
        record, sizes = missing[0].record, _offered(missing[0].record, request)
        for file in missing:
            if file not in sizes:
                raise DownloadError(f"Zenodo record {record} no longer offers {file.key} with md5 {file.md5}")
            # zenodo-get unquotes a file's link, so these would be taken for parts of the address.
            if re.search(r"[#?]|%[0-9A-Fa-f]{2}", file.key):
                raise DownloadError(f"{file.key} has a name that zenodo-get cannot fetch; {_advice(record, request)}")
        total = sum(sizes[file] for file in missing)
        logger.info("Downloading %s from Zenodo record %d into %s", decimal(total), record, store_folder())
        require_room(round(total * (1 + unpacked_share)))
        found |= {file: _download(file, sizes[file], request) for file in missing}
    return found


def require_room(size: int) -> None:
    """Refuse to go on unless the store's disk has `size` bytes free."""
    free = shutil.disk_usage(store_folder()).free
    if free < size:
        raise DownloadError(
            f"{decimal(size)} is needed in {store_folder()} and {decimal(free)} is free; "
            "make room, or set NAGHMA_STORE to a folder on a larger disk"
        )


def inside(name: str) -> PurePosixPath:
    """`name`, from a record or an archive, as a relative path that cannot leave its folder on any system."""
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or any(PureWindowsPath(part).drive for part in path.parts[:1]):
        raise DownloadError(f"the file {name!r} would land outside its folder, so nothing is unpacked")
    return path


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _stored(file: RecordFile) -> Path:
    return store_folder("downloads") / file.md5 / file.name


def _at_hand(file: RecordFile, request: Request) -> Path | None:
    if _stored(file).exists():
        return _stored(file)
    # A browser saves a key that holds a slash under its last part, or with another sign for the slash.
    names = (file.key, file.name, *(file.key.replace("/", sign) for sign in ("_", "-", "%2F")))
    for path in (folder / name for folder in (request.by_hand / str(file.record), request.by_hand) for name in names):
        if path.is_file():
            if _md5(path) != file.md5:
                raise DownloadError(f"{path} is incomplete or another file: its md5 is not {file.md5}; replace it")
            return path
    return None


def _advice(record: int, request: Request) -> str:
    return f"download from https://zenodo.org/records/{record} by hand into {request.by_hand / str(record)}"


def _offered(record: int, request: Request) -> dict[RecordFile, int]:
    """What Zenodo offers of a record today, with each file's size in bytes."""
    address = f"https://zenodo.org/api/records/{record}"
    try:
        # The number of a record's concept, which stands for all its versions, is found only by the second address.
        answer = _retried(lambda: _ask(address) or _ask(f"{address}/versions/latest"), request.settings)
    except _Transient as error:
        raise DownloadError(f"Zenodo did not answer ({error}); try again, or {_advice(record, request)}") from error
    if answer is None:
        raise DownloadError(f"Zenodo has no record {record}")
    if not answer.get("files"):
        raise Unavailable(f"Zenodo record {record} is restricted; ask for access, then {_advice(record, request)}")
    offered = {}
    for entry in answer["files"]:
        checksum = re.fullmatch(r"(?:md5:)?([0-9a-f]{32})", entry["checksum"])
        if not checksum:
            raise DownloadError(f"Zenodo gives no md5 for {entry['key']}; {_advice(record, request)}")
        inside(entry["key"])
        offered[RecordFile(int(answer["id"]), entry["key"], checksum[1])] = int(entry["size"])
    return offered


def _ask(address: str) -> dict[str, Any] | None:
    """The JSON at `address`, or None if there is nothing there."""
    # Zenodo turns away the default agents of HTTP libraries.
    asked = urllib.request.Request(address, headers={"User-Agent": "naghma (music archive labelling)"})
    try:
        with urllib.request.build_opener().open(asked, timeout=_TIMEOUT_S) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        if error.code in (404, 410):
            return None
        wait = error.headers.get("Retry-After", "")
        raise _Transient(f"HTTP {error.code} {error.reason}", int(wait) if wait.isdecimal() else 0) from error
    except (OSError, http.client.HTTPException, ValueError) as error:
        raise _Transient(str(getattr(error, "reason", error))) from error


def _retried(attempt: Callable[[], T], settings: Fetch) -> T:
    for retry in range(settings.retries):
        try:
            return attempt()
        except _Transient as error:
            wait_s = min(max(settings.pause_s * 2**retry, error.wait_s), _LONGEST_WAIT_S)
            logger.warning("Zenodo: %s; trying again in %.0f s", error, wait_s)
            time.sleep(wait_s)
    return attempt()


def _download(file: RecordFile, size: int, request: Request) -> Path:
    path = _stored(file)
    # A fixed name, so that what a killed run left behind is written over and does not pile up.
    partial = path.parent.with_name(f".partial-{file.md5}")
    with lock(path.parent):
        if path.exists():
            return path
        try:
            _retried(lambda: _run_zenodo_get(file, size, partial), request.settings)
            path.parent.mkdir(exist_ok=True)
            (partial / file.key).replace(path)
        except _Transient as error:
            raise DownloadError(
                f"{file.key} could not be downloaded ({error}); try again, or {_advice(file.record, request)}"
            ) from error
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return path


def _run_zenodo_get(file: RecordFile, size: int, folder: Path) -> None:
    """One attempt. zenodo-get is a process of its own because it is AGPL, and takes over Ctrl-C when imported."""
    command = [sys.executable, "-m", "zenodo_get", f"--record={file.record}", f"--glob={glob.escape(file.key)}"]
    # Its one retry is the one that honours Retry-After. It does not retry a wrong checksum, so the rest are ours.
    command += [f"--output-dir={folder}", f"--time-out={_TIMEOUT_S}", "--max-http-retries=1", "--retry=0", "-v1"]
    path = folder / file.key
    with tempfile.TemporaryFile() as log:
        with subprocess.Popen(command, stdout=log, stderr=log) as process:
            try:
                for _ in track(_megabytes(process, path), file.name, total=size // _MEGABYTE):
                    pass
            finally:
                process.kill()
        # It ends with success even when it has fetched nothing.
        if path.is_file() and _md5(path) == file.md5:
            return
        log.seek(0)
        said = re.sub(r"\x1b\[[\d;]*m", "", log.read().decode(errors="replace")).strip().splitlines()
    errors = [line.removeprefix("ERROR: ") for line in said if line.startswith("ERROR: ")]
    raise _Transient(next(iter(errors or said[-1:]), "zenodo-get fetched nothing"))


def _megabytes(process: subprocess.Popen[bytes], path: Path) -> Iterator[int]:
    """Yield once for each megabyte that `path` grows by, until `process` ends."""
    shown = 0
    while process.poll() is None:
        with suppress(FileNotFoundError):
            written = path.stat().st_size // _MEGABYTE
            yield from range(shown, written)
            shown = max(shown, written)
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.5)
