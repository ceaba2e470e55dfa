"""What the tasks of one command share: its folder, the corrections, the model, and the decoding of each recording."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from naghma.catalog.records import save_tables
from naghma.settings.sections import Settings
from naghma.steps.catalog import IDENTITIES, catalog
from naghma.steps.out_folder import Run
from naghma.steps.workspace import MARKER, Workspace
from naghma.store import atomic_folder, write_json


@dataclass(frozen=True)
class Job:
    """One task of a command. `listing` and `spans` are as `list_archive` returns them."""

    settings: Settings
    listing: pd.DataFrame
    spans: pd.DataFrame


def catalog_tasks(
    run: Run, jobs: Mapping[str, Job], *, name: str, out: Path, corrections: Path
) -> dict[str, Workspace]:
    """A workspace for each task, with its catalogue. A lone task's tables go in `out`, and others' in `out/<task>`."""
    # A correction that names no task must not pass from the folder's earlier task to a new one.
    earlier = Workspace.find_tasks(out) if (out / MARKER).is_file() and corrections.parent == out else []
    workspaces, tasks = {}, list(dict.fromkeys([*(one.task for one in earlier if len(earlier) == 1), *jobs]))
    for task, job in jobs.items():
        own = task if len(jobs) > 1 else ""
        workspace = Workspace(name, run.data / own, run.data / own / "models", out / own, corrections)
        with atomic_folder(workspace.data / "fetch") as folder:
            save_tables(folder, {"listing": job.listing, "spans": job.spans})
        identities = run.data.parent / IDENTITIES
        catalog(
            workspace,
            job.settings,
            corrections=corrections,
            identities=identities,
            tasks=tasks if len(tasks) > 1 else (),
        )
        workspaces[task] = workspace
    return workspaces


def mark_tasks(workspaces: Mapping[str, Workspace], *, out: Path, into: Path) -> None:
    """`Workspace.mark` for each task, and for several a marker that lists them."""
    for task, workspace in workspaces.items():
        workspace.mark(task, into=into / workspace.out.relative_to(out))
    if len(workspaces) > 1:
        write_json(into / MARKER, {"tasks": list(workspaces)})
