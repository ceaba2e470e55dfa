"""Repeat a command's finished run with the corrections as they are now.

It starts from the listing and the settings that the run kept, so it needs neither the label table nor the command line.
"""

from pathlib import Path

from naghma.catalog.listing import storable_path
from naghma.catalog.records import load_table
from naghma.errors import InputError
from naghma.model.saved import load_model
from naghma.steps.commands import run_jobs
from naghma.steps.locate import recording_paths
from naghma.steps.out_folder import WORK
from naghma.steps.predict import predict_jobs
from naghma.steps.tasks import Job
from naghma.steps.workspace import Workspace


def can_rerun(out: Path) -> bool:
    """Whether a command wrote `out`. A study's results are DVC's to write."""
    return (out / WORK).is_dir()


def rerun(out: Path, *, archive: Path | None = None) -> None:
    """Write the results in `out` again. `archive` is where the recordings are, if they have moved."""
    if not can_rerun(out):
        raise InputError(f"{out} holds the results of a study; run `dvc repro` to write them again")
    workspaces = Workspace.find_tasks(out)
    first = workspaces[0]
    by_task: dict[str, Workspace] = {workspace.settings().task: workspace for workspace in workspaces}
    jobs = {task: _job(workspace, archive) for task, workspace in by_task.items()}
    if (first.data / "model").is_dir():
        models = {task: load_model(workspace.data / "model") for task, workspace in by_task.items()}
        predict_jobs(models, jobs, name=first.name, out=out)
    else:
        run_jobs(jobs, name=first.name, out=out, corrections=first.corrections)


def _job(workspace: Workspace, archive: Path | None) -> Job:
    listing, spans = (load_table(workspace.data / "fetch", name) for name in ("listing", "spans"))
    paths = recording_paths(workspace, listing, archive)
    listing = listing.assign(path=[storable_path(paths[file]) for file in listing["file"]])
    return Job(workspace.settings(), listing, spans)
