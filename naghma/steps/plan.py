"""Turn all that DVC cannot watch by itself into small files that it can.

DVC cannot merge a section with a preset and a study, take a dependency's path from a study, or depend on a file that
may not exist. This step runs every time, so it imports nothing heavy.
"""

import hashlib
import logging
import os
from pathlib import Path

from naghma.catalog.scan import is_output
from naghma.settings.merging import own_models
from naghma.settings.project import READS, Project
from naghma.steps.workspace import Workspace, project_root
from naghma.store import atomic_folder, content_key, write_json

logger = logging.getLogger(__name__)

# Not an empty file, of which DVC would warn at every run.
_NO_CORRECTIONS = b"file,old_label,new_label\n"


def plan(project: Project, folder: Path) -> None:
    """Write `folder/<study>` for each study in `run`.

    It holds `<stage>.json`, the settings and models that the stage reads; `inputs.json`, a fingerprint of each of
    people's own folders and tables; and `corrections.csv`, a copy of its corrections.
    """
    with atomic_folder(folder) as partial:
        for name in project.run:
            _plan_study(project, name, partial / name)


def _plan_study(project: Project, name: str, folder: Path) -> None:
    study, settings, root = project.study(name), project.settings(name), project_root()
    for sentence in project.hidden(name):
        logger.warning("%s", sentence)
    described: dict[str, dict[str, object]] = {
        "fetch": {"sources": [source.model_dump(mode="json") for source in study.all_sources]},
        "features": {key: _fingerprint(path) for key, path in own_models(settings, root).items()},
        "report": {"study": study.model_dump(mode="json")},
    }
    for stage, read in READS.items():
        write_json(folder / f"{stage}.json", settings.model_dump(include=set(read)) | described.get(stage, {}))
    inputs = {
        f"{source.called}.{option}": _fingerprint(path)
        for source in study.all_sources
        for option, path in source.own_paths(root).items()
    }
    write_json(folder / "inputs.json", inputs)
    corrections = Workspace.of_study(name).corrections
    (folder / "corrections.csv").write_bytes(corrections.read_bytes() if corrections.exists() else _NO_CORRECTIONS)


def _fingerprint(path: Path) -> str | None:
    """A file is known by its bytes. A folder is known by its place, and the name, size and time of all that it holds.

    Not only recordings count, since some sources keep their lists beside them.
    """
    if not path.is_dir():
        return content_key(path) if path.exists() else None
    digest, seen = hashlib.sha256(), set()
    top = path.resolve()
    for parent, folders, files in os.walk(top, followlinks=True):
        here = Path(parent)
        real = here.resolve()
        if real in seen or real in top.parents or (here != top and is_output(here)):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for file in (here / name for name in sorted(files) if not name.startswith(".")):
            digest.update(ascii((str(file), _state(file))).encode())
    return digest.hexdigest()


def _state(file: Path) -> tuple[int, ...]:
    try:
        status = file.stat()
    except OSError:
        return ()
    # The mode too, so that a recording which was skipped as unreadable is tried again once it may be read.
    return status.st_size, status.st_mtime_ns, status.st_mode
