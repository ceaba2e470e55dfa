"""Turn all that DVC cannot watch by itself into small files that it can.

DVC cannot merge a section with a preset and a study, take a dependency's path from a study, or depend on a file that
may not exist. This step runs every time, so it imports nothing heavy.
"""

import hashlib
import json
import logging
import os
from collections.abc import Collection
from pathlib import Path

from naghma.catalog.scan import is_output
from naghma.errors import SettingsError
from naghma.settings.effects import ineffective_changes
from naghma.settings.merging import own_models
from naghma.settings.project import READS, Project
from naghma.settings.studies import Study
from naghma.steps.workspace import Workspace, project_root
from naghma.store import atomic_folder, content_key, write_json

logger = logging.getLogger(__name__)

_INPUTS = "inputs.json"
# Not an empty file, of which DVC would warn at every run.
_NO_CORRECTIONS = b"file,old_label,new_label\n"


def plan(project: Project, folder: Path) -> None:
    """Write `folder/<study>` for each study in `run`.

    It holds `<stage>.json`, the settings and models that the stage reads; `inputs.json`, a fingerprint of each of
    people's own folders and tables; and `corrections.csv`, a copy of its corrections.
    """
    with atomic_folder(folder) as partial:
        for name in project.run:
            idle = ineffective_changes(project.settings(name), project.study(name).preset, subject=name)
            for sentence in [*project.hidden(name), *idle]:
                logger.warning("%s", sentence)
            own = partial / name
            for stage, read in _stage_plans(project, name).items():
                write_json(own / f"{stage}.json", read)
            # A temporary experiment starts without a plan, and takes that of the real checkout.
            earlier = project_root() / folder / name / _INPUTS
            write_json(own / _INPUTS, _inputs(project.study(name), name, earlier))
            corrections = Workspace.of_study(name).corrections
            (own / "corrections.csv").write_bytes(corrections.read_bytes() if corrections.exists() else _NO_CORRECTIONS)


def refuse_skipped_stages(project: Project, name: str, folder: Path, *, ran: Collection[str]) -> None:
    """Refuse to report a study if a stage's settings changed after `plan` wrote `folder`, and it is not among `ran`.

    `--downstream` and `--single-item` skip stages, whose old results would otherwise be recorded under new settings.
    """
    for stage, read in _stage_plans(project, name).items():
        planned = json.loads((folder / name / f"{stage}.json").read_bytes())
        changed = [key for key in read if planned.get(key) != read[key]]
        if changed and stage not in ran:
            problem = f"{changed[0]} changed, but {stage}@{name} did not run"
            raise SettingsError(f"{problem}; run this again without --downstream or --single-item")


def _stage_plans(project: Project, name: str) -> dict[str, dict[str, object]]:
    study, settings = project.study(name), project.settings(name)
    described: dict[str, dict[str, object]] = {
        "fetch": {"sources": [source.model_dump(mode="json") for source in study.all_sources]},
        "features": {key: _fingerprint(path) for key, path in own_models(settings, project_root()).items()},
        "report": {"study": study.model_dump(mode="json")},
    }
    return {
        stage: settings.model_dump(mode="json", include=set(read)) | described.get(stage, {})
        for stage, read in READS.items()
    }


def _inputs(study: Study, name: str, earlier: Path) -> dict[str, str | None]:
    """A fingerprint of each of the study's own folders and tables.

    A required archive that is not on this machine keeps its `earlier` one, so that a clone can go on from the features
    that it pulled.
    """
    before = json.loads(earlier.read_bytes()) if earlier.exists() else {}
    inputs: dict[str, str | None] = {}
    for source in study.all_sources:
        paths = {f"{source.called}.{option}": path for option, path in source.own_paths(project_root()).items()}
        own, archive = {key: _fingerprint(path) for key, path in paths.items()}, f"{source.called}.folder"
        if not source.optional and archive in own and own[archive] is None and before.get(archive):
            logger.warning("%s is not here, so %s uses its recordings as they were last listed", paths[archive], name)
            own = {key: found or before.get(key) for key, found in own.items()}
        inputs |= own
    return inputs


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
