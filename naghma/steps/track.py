"""Log a finished study to MLflow. `python -m naghma.steps.track` prints the address of each study's runs."""

import logging
import os
import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd

from naghma.history.git import Repository
from naghma.history.record import FOLDER, RUN, TABLES
from naghma.labelling.result import Labelling
from naghma.reporting.evaluation import Evaluation
from naghma.reporting.figures import titled_charts
from naghma.reporting.tracking import COMMIT, DIRTY, Entry, Tracker
from naghma.steps.workspace import Workspace, project_root
from naghma.store import content_key, write_json

logger = logging.getLogger(__name__)

_RUN_BLOB = "naghma.run_blob"


def record_run(workspace: Workspace, settings: Mapping[str, Any]) -> None:
    """Write `run.json`. It is the same in two commits only if the settings, the dataset and the predictions are."""
    keys = {name: content_key(workspace.out / FOLDER / f"{name}.csv") for name in TABLES}
    write_json(workspace.out / RUN, {**keys, "settings": settings})


def track(workspace: Workspace, params: Mapping[str, Any], seconds: Mapping[str, float]) -> str | None:
    """Log a study with its `params` and the `seconds` that its stages took, and return the run's id.

    If MLflow fails, this warns in one line and returns None, since the results are complete without it.
    """
    repository = Repository(project_root())
    entry = _entry(workspace, params, seconds, repository)
    try:
        tracker = Tracker(repository.root)
        tracker.settle_commits(workspace.name, partial(_holder, repository, workspace.name))
        run = tracker.log(workspace.name, entry)
    # MLflow passes on the errors of SQLAlchemy, Alembic, requests and each kind of artifact store.
    except Exception as error:
        logger.warning("The results are kept, but were not logged to MLflow: %s", _one_line(error))
        return None
    logger.info("Logged to MLflow; `make mlflow` shows the runs")
    return run


def run_pages(address: str) -> dict[str, str]:
    """The page of each study's runs on the server at `address`. Their commits are brought up to date first."""
    repository = Repository(project_root())
    tracker = Tracker(repository.root)
    experiments = tracker.experiments()
    for study in experiments:
        tracker.settle_commits(study, partial(_holder, repository, study))
    page = address + "/#/experiments/{}/runs?workflowType=machine_learning"
    return {study: page.format(number) for study, number in sorted(experiments.items())}


def _entry(
    workspace: Workspace, params: Mapping[str, Any], seconds: Mapping[str, float], repository: Repository
) -> Entry:
    evaluation, out = Evaluation.load(workspace.data / "evaluate"), workspace.out
    labelling = Labelling.load(workspace.data / "propagate")
    base = os.environ.get("DVC_EXP_BASELINE_REV") or repository.commit("HEAD")
    blob, name = repository.blob(out / RUN), os.environ.get("DVC_EXP_NAME")
    committed = base is not None and not name and repository.holds(base, _run_path(workspace.name), blob)
    bounds = {
        f"{row['metric']}.{column}": row[column]
        for row in evaluation.intervals.to_dict("records")
        for column in ("low", "high", "recordings")
    }
    dataset = out / FOLDER / "dataset.csv"
    return Entry(
        name=name,
        tags={"dvc.experiment": name, COMMIT: base, DIRTY: str(not committed).lower(), _RUN_BLOB: blob},
        params=params,
        metrics=evaluation.headline() | bounds | {f"seconds/{stage}": spent for stage, spent in seconds.items()},
        losses=pd.read_csv(out / "plots" / "training.csv").rename(columns={"training_step": "step"}),
        duration_s=sum(seconds.values()),
        dataset=dataset,
        dataset_version=content_key(dataset),
        texts={f"figures/{name}.svg": chart for name, chart in titled_charts(labelling, evaluation).items()},
        files={"report": out / "report.html", "plots": out / "plots", FOLDER: out / FOLDER},
        model=workspace.models / "model",
        model_loader="naghma.steps.pyfunc",
    )


def _run_path(study: str) -> str:
    return f"reports/{study}/{RUN}"


def _holder(repository: Repository, study: str, tags: Mapping[str, str]) -> str | None:
    """The commit that holds a logged run: that of its DVC experiment, or the first with the same `run.json`."""
    path, blob = _run_path(study), tags.get(_RUN_BLOB, "")
    own = repository.experiments(tags.get("dvc.experiment", "")).get(tags.get(COMMIT, ""))
    return own if own and repository.holds(own, path, blob) else repository.first_holder(path, blob)


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())


if __name__ == "__main__":
    try:
        pages = run_pages(sys.argv[1])
    except Exception as problem:
        sys.exit(f"error: MLflow's store cannot be opened: {_one_line(problem)}")
    print(*[f"The runs of {study}: {page}" for study, page in pages.items()] or ["No run is logged yet."], sep="\n")
