"""`compare` and `diff`, on output folders, Git revisions and DVC experiments."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from naghma.errors import InputError
from naghma.history import comparison
from naghma.history.changes import Changes, changes
from naghma.history.git import Repository
from naghma.history.record import FOLDER, Record, parse_table
from naghma.steps.workspace import MARKER, Place, Workspace

WORKING_TREE = "workspace"
"""As in DVC, the name for the checkout as it is now."""


@dataclass(frozen=True)
class _Version:
    """What one of A and B names."""

    name: str
    readers: dict[str, Callable[[], Record | None]]
    """By study or task."""
    commit: str | None = None
    is_folder: bool = False

    def record(self, study: str) -> Record:
        if record := self.readers[study]():
            return record
        advice = "only `label`, `audit` and studies leave one, from naghma 0.3.0 on"
        raise InputError(f"{self.name} has no record of the labels and predictions of {study}: {advice}")


def compare(a: Place, b: Place, *, study: str | None = None) -> dict[str, comparison.Comparison]:
    """Whether run `b` is really better or worse than run `a`, for `study` or else for each study that both hold.

    Each is an output folder, a Git revision, a DVC experiment or `workspace`. In an output folder, a task stands for
    the study.
    """
    first, second = _version(a), _version(b)
    return {
        after: comparison.compare(first.record(before), second.record(after))
        for before, after in _shared(first, second, study)
    }


def diff(a: Place, b: Place, *, study: str | None = None) -> dict[str, Changes]:
    """What changed in the dataset from run `a` to run `b`. The arguments are those of `compare`."""
    first, second, repository = _version(a), _version(b), _repository()
    found = {}
    for before, after in _shared(first, second, study):
        path = f"reports/{after}/{FOLDER}/dataset.csv"
        commits = repository.changes(first.commit, second.commit, path) if first.commit and second.commit else []
        steps = [(commit, parse_table(data)) for commit in commits if (data := repository.content(commit.id, path))]
        found[after] = changes(first.record(before), second.record(after), steps)
    return found


def _shared(a: _Version, b: _Version, study: str | None) -> list[tuple[str, str]]:
    """The pairs of names to compare. A folder with one run is taken whatever that run is called."""

    def names(version: _Version) -> list[str]:
        if study is None or (version.is_folder and len(version.readers) == 1):
            return list(version.readers)
        if study not in version.readers:
            raise InputError(f"{version.name} has no study '{study}'; it has {', '.join(version.readers)}")
        return [study]

    first, second = names(a), names(b)
    if len(first) == len(second) == 1 and (a.is_folder or b.is_folder):
        return [(first[0], second[0])]
    if shared := [(name, name) for name in second if name in first]:
        # A study that was last run by 0.2.0 has no record, and must not stop the others.
        return [(name, name) for name, _ in shared if a.readers[name]() and b.readers[name]()] or shared
    held = f"{a.name} has {', '.join(first)}, and {b.name} has {', '.join(second)}"
    raise InputError(f"there is no study in common: {held}; choose with --study")


def _version(place: Place) -> _Version:
    name, repository = str(place), _repository()
    if runs := [marker.parent for pattern in (MARKER, f"*/{MARKER}") for marker in sorted(Path(name).glob(pattern))]:
        # A folder of several tasks has a marker of its own beside theirs.
        runs = [run for run in runs if run != Path(name)] or runs
        return _Version(name, {run.resolve().name: partial(_folder_record, run) for run in runs}, is_folder=True)
    if name == WORKING_TREE:
        runs = [marker.parent for marker in sorted(repository.root.glob(f"reports/*/{MARKER}"))]
        version = _Version(name, {run.name: partial(_folder_record, run) for run in runs}, repository.commit("HEAD"))
    elif commit := repository.commit(name):
        studies = repository.names(commit, "reports")
        version = _Version(name, {study: partial(_git_record, repository, commit, study) for study in studies}, commit)
    else:
        raise InputError(f"'{name}' is not a folder of results, a Git revision or a DVC experiment")
    if not version.readers:
        raise InputError(f"{name} holds no study's results in reports/")
    return version


def _repository() -> Repository:
    here = Path.cwd()
    return Repository(next((folder for folder in (here, *here.parents) if (folder / "dvc.yaml").is_file()), here))


def _git_record(repository: Repository, commit: str, study: str) -> Record | None:
    return Record.read(lambda path: repository.content(commit, f"reports/{study}/{path}"))


def _folder_record(out: Path) -> Record | None:
    # A command keeps its record with its working files.
    home = out if (out / FOLDER).is_dir() else Workspace.find(out).data / "metrics"
    record = Record.read(lambda path: (home / path).read_bytes() if (home / path).is_file() else None)
    if record and (used := home.parent / "propagate" / "settings.json").is_file() and home != out:
        return replace(record, settings=json.loads(used.read_bytes()))
    return record
