"""Write a finished run's timeline for another tool."""

import os
from pathlib import Path

from naghma.catalog.records import Catalog
from naghma.errors import InputError
from naghma.labelling.result import Labelling
from naghma.reporting.export import EXPORTERS
from naghma.steps.workspace import Place, Workspace
from naghma.store import atomic_folder, content_key, lock, value_key

_DIGEST = ".digest"


def export(out: Place, format: str) -> Path:
    """Fill `out/export/<format>` and return it. An earlier export is replaced, unless someone has edited it."""
    if format not in EXPORTERS:
        raise InputError(f"unknown format '{format}'; choose from {', '.join(EXPORTERS)}")
    workspace = Workspace.find(out := Path(out))
    try:
        labelling = Labelling.load(workspace.data / "propagate")
        catalog = Catalog.load(workspace.data / "catalog")
    except FileNotFoundError as error:
        raise InputError(f"the results behind {out} are missing from {workspace.data}; make them again") from error
    recordings = labelling.recordings.merge(catalog.recordings[["file", "path"]], on="file")
    if len(recordings) != len(labelling.recordings):
        raise InputError(f"the last run into {out} did not finish; run it again")
    recordings["path"] = [os.path.normpath(workspace.data / "fetch" / path) for path in recordings["path"].tolist()]

    folder = out / "export" / format
    with lock(folder):
        if _edited(folder):
            raise InputError(f"{folder} holds changes that naghma did not make; move it away, then export again")
        with atomic_folder(folder) as partial:
            for name, text in EXPORTERS[format](recordings, labelling.segments, labelling.classes):
                (partial / name).parent.mkdir(parents=True, exist_ok=True)
                (partial / name).write_bytes(text.encode())
            (partial / _DIGEST).write_text(_digest(partial))
    return folder


def _digest(folder: Path) -> str:
    """The identity of what a folder holds, apart from hidden files such as a file browser leaves."""
    files = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
    return value_key([(path.relative_to(folder).as_posix(), content_key(path)) for path in files])


def _edited(folder: Path) -> bool:
    written = (folder / _DIGEST).read_text() if (folder / _DIGEST).is_file() else value_key([])
    return _digest(folder) != written
