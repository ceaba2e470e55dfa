"""Content keys, remembered in the store so that an unchanged recording is read only once."""

import sqlite3
import stat
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from naghma.errors import NaghmaError
from naghma.progress import track
from naghma.store import content_key, file_signature, store_error, store_folder

_THREADS = 4
# Keys are saved this many at a time, which is the most that an interrupted run reads again.
_BATCH = 256
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (path, file, signature, key, PRIMARY KEY (path, file)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS files_by_name ON files (file);
"""


def content_keys(paths: Mapping[str, Path]) -> tuple[dict[str, str], dict[str, str]]:
    """Given each recording's absolute path by name, the keys of those that can be read and the reasons of the rest."""
    keys, reasons, unknown = {}, {}, []
    with _memory() as memory:
        for file, path in paths.items():
            try:
                status, signature = path.stat(), file_signature(path)
            except OSError as error:
                reasons[file] = _reason(error)
                continue
            if not stat.S_ISREG(status.st_mode):
                reasons[file] = "it is a folder that cannot be opened, or not an ordinary file"
                continue
            if not status.st_size:
                reasons[file] = "it is an empty file"
                continue
            identity = (bytes(path), file, signature)
            query = "SELECT key FROM files WHERE path = ? AND file = ? AND signature = ?"
            if known := memory.execute(query, identity).fetchone():
                keys[file] = known[0]
            else:
                unknown.append(identity)

        pool, fresh = ThreadPoolExecutor(_THREADS), []
        try:
            readings = [pool.submit(content_key, paths[identity[1]]) for identity in unknown]
            for place, identity in enumerate(track(unknown, "Reading recordings"), 1):
                try:
                    keys[identity[1]] = readings[place - 1].result()
                    fresh.append((*identity, keys[identity[1]]))
                except OSError as error:
                    reasons[identity[1]] = _reason(error)
                if len(fresh) == _BATCH or place == len(unknown):
                    with memory:
                        memory.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", fresh)
                    fresh.clear()
        finally:
            pool.shutdown(cancel_futures=True)
    return keys, reasons


@contextmanager
def _memory() -> Iterator[sqlite3.Connection]:
    path = store_folder() / "keys.sqlite"
    try:
        with closing(sqlite3.connect(path, timeout=120)) as memory:
            memory.executescript(_SCHEMA)
            yield memory
    except sqlite3.OperationalError as error:
        raise store_error(error) from error
    except sqlite3.Error as error:
        raise NaghmaError(f"{path} cannot be used ({error}); it is only a cache, and may be deleted") from error


def _reason(error: OSError) -> str:
    return f"it cannot be read ({error.strerror})"
