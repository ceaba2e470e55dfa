"""A command's `--out`: claimed before any work, and never cleared of anything that naghma did not write."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from naghma.errors import InputError
from naghma.store import content_key, lock, write_json

logger = logging.getLogger(__name__)

WORK = ".naghma"
CORRECTIONS = "corrections.csv"
RESULTS = ("labels.csv", "scores.csv", "segments.csv", "skipped.csv", "suspects.csv", "copies.csv", "report.html")
_RECORD = "written.json"
_HARMLESS = {CORRECTIONS, ".DS_Store", "Thumbs.db", "desktop.ini"}


@contextmanager
def claimed(out: Path, *, command: str) -> Iterator[Path]:
    """Hold `out` for one run of `command`, and yield its hidden work folder.

    The folder must be new, empty, or an earlier `--out` of the same command. Results that someone has edited since
    are kept under another name.
    """
    if out.exists() and not out.is_dir():
        raise InputError(f"--out must be a folder, and {out} is a file")
    record = out / WORK / _RECORD
    with lock(out):
        before = json.loads(record.read_bytes()) if record.exists() else {"command": command, "files": {}}
        if before["command"] != command:
            raise InputError(f"{out} holds the results of `naghma {before['command']}`; give another --out")
        if out.exists() and not record.parent.exists():
            foreign = sorted(path.name for path in out.iterdir() if path.name not in _HARMLESS)
            if foreign:
                raise InputError(
                    f"{out} holds files that naghma did not write, such as {foreign[0]}; give another --out"
                )
        write_json(record, before)
        _keep_edits(out, before["files"])
        yield record.parent
        write_json(record, {"command": command, "files": _keys(out)})


def _keys(out: Path) -> dict[str, str]:
    return {name: content_key(out / name) for name in RESULTS if (out / name).is_file()}


def _keep_edits(out: Path, written: dict[str, str]) -> None:
    for name, key in _keys(out).items():
        path = out / name
        kept = path.with_stem(f"{path.stem}.edited-{key[:8]}")
        if key != written.get(name, key) and not kept.exists():
            kept.write_bytes(path.read_bytes())
            logger.warning(
                "%s was edited, and is kept as %s. Edits there change no label: use %s", path, kept.name, CORRECTIONS
            )
