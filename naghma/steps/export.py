"""Write a finished run's results for another tool."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from naghma.catalog.records import Catalog, load_table
from naghma.errors import InputError
from naghma.labelling.result import Labelling
from naghma.reporting.exports import annotations
from naghma.reporting.exports.cue import cue
from naghma.reporting.exports.embeddings import embeddings
from naghma.reporting.exports.files import Files
from naghma.reporting.exports.label_studio import label_studio
from naghma.reporting.exports.workbook import workbook
from naghma.reporting.pieces import pieces_table
from naghma.reporting.rendering import duration
from naghma.reporting.results import skipped_table
from naghma.steps.locate import recording_paths
from naghma.steps.search import load_index
from naghma.steps.workspace import Place, Workspace
from naghma.store import atomic_folder, content_key, lock, value_key

_DIGEST = ".digest"
_NO_PIECE = {"speech": "it is speech throughout", "applause": "it is applause throughout"}


def export(out: Place, format: str, *, archive: Place | None = None) -> Path:
    """Fill `out/export/<format>` and return it. An earlier export is replaced, unless someone has edited it.

    `archive` is the folder of the recordings, if they are no longer where the run found them.
    """
    if format not in (formats := _OF_EACH_TASK | _OF_ALL_TASKS):
        raise InputError(f"unknown format '{format}'; choose from {', '.join(formats)}")
    workspaces, folder = Workspace.find_tasks(out := Path(out)), out / "export" / format
    apart = format in _OF_EACH_TASK and len(workspaces) > 1
    parts = {workspace.out.name: workspace for workspace in workspaces} if apart else {"": workspaces[0]}
    runs = {part: _Run.load(out, workspace, archive, folder.resolve() / part) for part, workspace in parts.items()}
    with lock(folder):
        if _edited(folder):
            raise InputError(f"{folder} holds changes that naghma did not make; move it away, then export again")
        with atomic_folder(folder) as partial:
            for part, run in runs.items():
                for name, content in formats[format](run):
                    _write(partial / part / name, content)
            (partial / _DIGEST).write_text(_digest(partial))
    return folder


@dataclass(frozen=True)
class _Run:
    """One task of a finished run, and the folder that is to hold its export."""

    out: Path
    workspace: Workspace
    catalog: Catalog
    labelling: Labelling
    archive: Place | None
    folder: Path

    @classmethod
    def load(cls, out: Path, workspace: Workspace, archive: Place | None, folder: Path) -> "_Run":
        try:
            labelling = Labelling.load(workspace.data / "propagate")
            catalog = Catalog.load(workspace.data / "catalog")
        except FileNotFoundError as error:
            cause = f"the results behind {out} are missing from {workspace.data}, or are of an earlier release"
            raise InputError(f"{cause}; make them again") from error
        if not labelling.recordings["file"].isin(catalog.recordings["file"]).all():
            raise InputError(f"the last run into {out} did not finish; run it again")
        return cls(out, workspace, catalog, labelling, archive, folder)

    @cached_property
    def recordings(self) -> pd.DataFrame:
        return self.labelling.recordings.merge(self.catalog.recordings[["file", "path", "source"]], on="file")

    @cached_property
    def tasks(self) -> dict[str, "_Run"]:
        """Every task of the run, this one too."""
        workspaces = Workspace.find_tasks(self.workspace.root)
        return {one.task: _Run.load(self.out, one, self.archive, self.folder) for one in workspaces}

    def pieces(self) -> pd.DataFrame:
        return pieces_table({task: run.labelling for task, run in self.tasks.items()})


def _label_studio(run: _Run) -> Files:
    paths = recording_paths(run.workspace, run.recordings, run.archive)
    recordings = run.recordings.assign(path=list(paths.values()))
    # `predict` takes any files and folders, and names them from whichever folder holds them all.
    predicted = (run.workspace.data / "model").is_dir()
    one_archive = run.archive is not None or (recordings["source"].nunique() == 1 and not predicted)
    return label_studio(recordings, run.labelling.segments, run.labelling.classes, run.folder, one_archive=one_archive)


def _cue(run: _Run) -> Files:
    # Another task may have read recordings that this one could not, such as pitch tracks.
    known = pd.concat([own.recordings for own in run.tasks.values()])
    return cue(run.pieces(), recording_paths(run.workspace, known, run.archive))


def _xlsx(run: _Run) -> Files:
    pieces, recordings = run.pieces(), run.recordings
    empty = recordings[~recordings["file"].isin(pieces["file"])]
    empty = empty.assign(reason=[_NO_PIECE.get(status, "no music was found in it") for status in empty["status"]])
    without_pieces = skipped_table(run.catalog.skipped, load_table(run.workspace.data / "features", "skipped"), empty)
    without_pieces = without_pieces[~without_pieces["file"].isin(pieces["file"])]
    about = {
        "Archive": run.workspace.name,
        "Made by": f"naghma {version('naghma')}, which spreads a few given labels to recordings that sound alike",
        "Exported on": date.today().isoformat(),
        "Recordings": f"{len(recordings):,}, lasting {duration(recordings['duration_s'].sum())}",
        "Pieces": f"{len(pieces):,}",
        "Corrections": f"{len(run.catalog.corrections):,}",
    }
    for task in run.tasks:
        counts = pieces[f"{task}_status"].value_counts()
        about[f"{task.capitalize()} labels"] = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    return workbook(pieces, without_pieces, about)


_OF_EACH_TASK: dict[str, Callable[[_Run], Files]] = {
    "audacity": lambda run: annotations.audacity(run.recordings, run.labelling.segments),
    "raven": lambda run: annotations.raven(run.recordings, run.labelling.segments),
    "label-studio": _label_studio,
    "jams": lambda run: annotations.jams(run.recordings, run.labelling.segments),
    "embeddings": lambda run: embeddings(load_index(run.workspace)),
}
_OF_ALL_TASKS: dict[str, Callable[[_Run], Files]] = {"xlsx": _xlsx, "cue": _cue}


def _write(path: Path, content: str | bytes | Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Path):
        path.symlink_to(content)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def _digest(folder: Path) -> str:
    """The identity of what a folder holds, apart from links, and hidden files such as a file browser leaves."""
    files = sorted(path for path in folder.rglob("[!.]*") if not path.is_symlink() and path.is_file())
    return value_key([(path.relative_to(folder).as_posix(), content_key(path)) for path in files])


def _edited(folder: Path) -> bool:
    written = (folder / _DIGEST).read_text() if (folder / _DIGEST).is_file() else value_key([])
    return _digest(folder) != written
