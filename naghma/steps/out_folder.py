"""A command's `--out`: claimed before any work, and never cleared of anything that naghma did not write.

Results are written in a hidden folder and moved into place together, by renames, which need no space. A record of
what was moved tells naghma's own files from those that someone has edited or added.
"""

import logging
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from naghma.errors import InputError
from naghma.store import content_key, write_json

logger = logging.getLogger(__name__)

WORK = ".naghma"
CORRECTIONS = "corrections.csv"
RESULTS = (
    "labels.csv",
    "scores.csv",
    "segments.csv",
    "pieces.csv",
    "skipped.csv",
    "suspects.csv",
    "copies.csv",
    "clusters.csv",
    "report.html",
)
_RECORD = Path(WORK, "written.json")
_HARMLESS = {WORK, CORRECTIONS, ".DS_Store", "Thumbs.db", "desktop.ini"}


@dataclass(frozen=True)
class Run:
    data: Path
    """A folder of the run's own, which is kept for as long as its results are in `--out`."""

    @property
    def drafts(self) -> Path:
        """What this folder holds when the run ends is moved into `--out`."""
        return self.data / "drafts"


class _Record(BaseModel):
    """While results are being moved, it lists both the old and the new."""

    command: str
    runs: list[str] = []
    files: list[tuple[str, str]] = []
    """Each file's path inside `--out`, and its content key."""


@contextmanager
def claimed(out: Path, *, command: str) -> Iterator[Run]:
    """Hold `out`, which must be new, empty, or an earlier `--out` of the same `command`, for one run."""
    _refuse_foreign(out)
    (out / WORK).mkdir(parents=True, exist_ok=True)
    with _turn(out):
        if (other := _read_record(out, command).command) != command:
            raise InputError(f"{out} holds the results of `naghma {other}`; give another --out")
        _remove_spent_runs(out, command)
        run = Run(out / WORK / f"run-{uuid.uuid4().hex[:8]}")
        try:
            run.drafts.mkdir(parents=True)
            yield run
            _publish(run, out, command)
        finally:
            _remove_spent_runs(out, command)


def _refuse_foreign(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"--out must be a folder, and {out} is a file")
    foreign = sorted(path.name for path in out.glob("*") if path.name not in _HARMLESS)
    if foreign and not (out / _RECORD).exists():
        raise InputError(f"{out} holds files that naghma did not write, such as {foreign[0]}; give another --out")


@contextmanager
def _turn(out: Path) -> Iterator[None]:
    # The lock is here and not in the store, since two people who share `out` need not share that.
    turn = FileLock(out / WORK / "lock")
    try:
        held = turn.acquire(blocking=False)
    except TimeoutError:
        logger.info("Waiting for another run that is writing to %s", out)
        held = turn.acquire()
    with held:
        yield


def _read_record(out: Path, command: str) -> _Record:
    try:
        return _Record.model_validate_json((out / _RECORD).read_bytes())
    except (FileNotFoundError, ValidationError):
        # Then no file counts as naghma's, and none is lost.
        return _Record(command=command)


def _remove_spent_runs(out: Path, command: str) -> None:
    kept = _read_record(out, command).runs
    for folder in (out / WORK).glob("run-*"):
        if folder.name not in kept:
            shutil.rmtree(folder, ignore_errors=True)


def _publish(run: Run, out: Path, command: str) -> None:
    # A JSON file names others beside and below it, as a model's does its weights, so it moves after them.
    drafts = [path for path in run.drafts.rglob("*") if path.is_file()]
    drafts.sort(key=lambda path: (path.suffix == ".json", -len(path.parts)))
    new = {path.relative_to(run.drafts).as_posix(): content_key(path) for path in drafts}
    before, after = _read_record(out, command), _Record(command=command, runs=[run.data.name], files=list(new.items()))
    both = _Record(command=command, runs=before.runs + after.runs, files=before.files + after.files)
    # All that takes space is done before the first result is replaced.
    write_json(run.data / _RECORD.name, after.model_dump())
    write_json(out / _RECORD, both.model_dump())
    for name in new:
        (out / name).parent.mkdir(parents=True, exist_ok=True)

    for name in new:
        if (out / name).exists() and (name, _key(out / name)) not in both.files:
            _keep(out / name)
        (run.drafts / name).replace(out / name)
    for name in sorted({name for name, _ in before.files} - new.keys()):
        if (out / name).is_file() and out.resolve() in (out / name).resolve().parents:
            _withdraw(out / name, edited=(name, _key(out / name)) not in before.files)
    (run.data / _RECORD.name).replace(out / _RECORD)
    shutil.rmtree(run.drafts)


def _key(path: Path) -> str:
    return content_key(path) if path.is_file() else ""


def _withdraw(path: Path, *, edited: bool) -> None:
    """Take away a result that this run did not write again, such as a table of a task that is no longer run."""
    if edited:
        _keep(path)
        return
    path.unlink()
    if not any(path.parent.iterdir()):
        path.parent.rmdir()


def _keep(path: Path) -> None:
    kept = path.replace(path.with_stem(f"{path.stem}.edited-{_key(path)[:8]}"))
    logger.warning("%s was edited, and is kept as %s. To change a label, use %s", path, kept.name, CORRECTIONS)
