"""The disposable cache of downloads and per-recording results, and the safe writes that everything else uses.

A file or folder appears under its final name only when it is whole, so whatever exists can be trusted.
"""

import atexit
import hashlib
import json
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from naghma.errors import StoreError

KEY_LENGTH = 32
_PARTIAL = ".partial-by"
_THIS_PROCESS = uuid.uuid4().hex
_KEPT_ENTRIES, _KEPT_S = 5, 24 * 3600


def store_folder(*parts: str) -> Path:
    """A folder inside the store, created if need be. The store is `$NAGHMA_STORE`, or the user's cache folder."""
    folder = _root().joinpath(*parts)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise store_error(error) from error
    return folder


def _root() -> Path:
    return Path(os.environ.get("NAGHMA_STORE") or user_cache_path("naghma")).absolute()


def store_error(cause: Exception) -> StoreError:
    """The error for a store that is read-only, full or gone."""
    return StoreError(f"the store {_root()} cannot be used ({cause}); set NAGHMA_STORE to a writable folder that stays")


@contextmanager
def explaining_errors(path: Path) -> Iterator[None]:
    """A block that works on `path`. If that is in the store, the system's errors about it become a `StoreError`."""
    try:
        yield
    except OSError as error:
        concerned = [path, *([error.filename] if isinstance(error.filename, str | Path) else [])]
        if isinstance(error, StoreError) or not all(Path(one).is_relative_to(_root()) for one in concerned):
            raise
        raise store_error(error) from error


def mark_used(entry: Path) -> None:
    """Note that a folder of the store is in use, and remove old ones beside it, which other code or settings left.

    The five last used are kept, and any that was used within a day, since another run may be reading it.
    """
    with explaining_errors(entry):
        os.utime(entry)
    # Another process may be removing the same ones, or they may be another user's.
    with suppress(OSError):
        used = sorted((path.stat().st_mtime, path) for path in entry.parent.glob("[!.]*"))
        for when, path in used[:-_KEPT_ENTRIES]:
            if when < time.time() - _KEPT_S:
                _remove(path.rename(_partial(path)))


def content_key(path: Path) -> str:
    """The identity of a file's bytes, whatever its name."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:KEY_LENGTH]


def file_signature(path: Path) -> str:
    """What changes whenever a file is written, replaced or renamed, even if its size and modification time are kept."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def steady_key(path: Path) -> str:
    """`content_key` of a large file that is asked about often. It is read again only if its signature changes."""
    return _key_as_of(path.absolute(), file_signature(path))


@cache
def _key_as_of(path: Path, signature: str) -> str:
    return content_key(path)


def value_key(*values: object) -> str:
    """The identity of plain values (anything that JSON holds), such as the settings behind a result."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:KEY_LENGTH]


@cache
def code_key(*patterns: str) -> str:
    """The identity of the package's source files that match `patterns`, so that changed code finds no stale result.

    It is read once a process, or an upgrade during a run would move that run's results from under it.
    """
    package = Path(__file__).parent
    return value_key([content_key(path) for pattern in patterns for path in sorted(package.glob(pattern))])


def _partial(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    _stay_locked(store_folder("locks"))
    _sweep(path.parent)
    return path.with_name(f"{_PARTIAL}-{_THIS_PROCESS}-{uuid.uuid4().hex[:12]}{path.suffix}")


@cache
def _stay_locked(locks: Path) -> FileLock:
    """A lock that lasts as long as this process, by which others tell its partial files from abandoned ones."""
    held = FileLock(locks / _THIS_PROCESS, thread_local=False, is_singleton=True)
    with explaining_errors(locks):
        held.acquire()
    atexit.register(_remove, locks / _THIS_PROCESS)
    return held


@cache
def _sweep(folder: Path) -> None:
    """Remove what killed processes left half written in `folder`. Once a process is often enough."""
    for partial in folder.glob(f"{_PARTIAL}-*-*"):
        owner = store_folder("locks") / partial.name.split("-")[2]
        if owner.name != _THIS_PROCESS:
            with suppress(OSError), FileLock(owner, blocking=False):
                _remove(partial)
                _remove(owner)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` if the block ends without an error."""
    with explaining_errors(path):
        partial = _partial(path)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder to fill, which replaces `path` if the block ends without an error."""
    with explaining_errors(path):
        partial, old = _partial(path), _partial(path)
        partial.mkdir()
        try:
            yield partial
            if path.exists():
                path.rename(old)
            partial.rename(path)
        finally:
            if old.exists() and not path.exists():
                old.rename(path)
            _remove(partial)
            _remove(old)


def write_text(path: Path, text: str) -> None:
    """Replace `path` with UTF-8 text, atomically."""
    with atomic_file(path) as partial:
        partial.write_bytes(text.encode())


def write_json(path: Path, value: object) -> None:
    """Replace `path` with indented JSON, atomically."""
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


@contextmanager
def lock(path: Path) -> Iterator[None]:
    """A block in which no other process makes `path`."""
    file = store_folder("locks") / value_key(str(path.resolve()))
    with explaining_errors(file):
        held = FileLock(file).acquire()
    with held:
        yield


def made_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    """`folder`, which `fill` makes whole unless this or another process has done so before."""
    with lock(folder):
        if not folder.exists():
            with atomic_folder(folder) as empty:
                fill(empty)
    return folder


def link(source: Path, target: Path) -> None:
    """Make `target` hold the content of `source`: as a hard link, or as a copy where the disks differ."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:
        with explaining_errors(source):
            shutil.copyfile(source, target)
