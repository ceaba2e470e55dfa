"""The record of a study's runs in MLflow."""

import json
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from naghma.settings.merging import flattened
from naghma.store import lock

logger = logging.getLogger(__name__)

# Without it the UI opens on its pages for language models.
_KIND = {"mlflow.experimentKind": "custom_model_development"}


def log_run(
    study: str,
    *,
    root: Path,
    params: Mapping[str, Any],
    metrics: Mapping[str, float],
    texts: Mapping[str, str],
    files: Mapping[str, Path],
) -> str:
    """Add a run to the MLflow experiment named `study`, and return its id.

    The store is `$MLFLOW_TRACKING_URI`, or else SQLite in `root / "mlflow"`, where `root` is the project's checkout.
    `texts` are artifacts by name, and `files` are files or folders by the name of the folder they are put in.
    """
    # Read when MLflow is imported.
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param
    from mlflow.utils.git_utils import get_git_commit

    home, server = root / "mlflow", os.environ.get("MLFLOW_TRACKING_URI")
    # Two first runs would race to create the tables, and then the experiment.
    with lock(home):
        client = MlflowClient(server or f"sqlite:///{home.as_posix()}/mlflow.db")
        # By default artifacts follow the working directory, which a temporary experiment deletes.
        artifacts = None if server else (home / "artifacts" / study).as_uri()
        found = client.get_experiment_by_name(study)
        experiment = found.experiment_id if found else client.create_experiment(study, artifacts, _KIND)
        if found and found.lifecycle_stage == "deleted":
            client.restore_experiment(experiment)

    name = os.environ.get("DVC_EXP_NAME")
    tags = {"dvc.experiment": name, "dvc.stage": os.environ.get("DVC_STAGE")}
    tags["mlflow.source.git.commit"] = os.environ.get("DVC_EXP_BASELINE_REV") or get_git_commit(str(root))
    run = client.create_run(experiment, tags={key: tag for key, tag in tags.items() if tag}, run_name=name).info
    status = "FAILED"
    try:
        client.log_batch(
            run.run_id,
            metrics=[Metric(key, value, run.start_time, 0) for key, value in metrics.items()],
            params=[Param(key, _text(value)) for key, value in flattened(params).items()],
        )
        for artifact, text in texts.items():
            client.log_text(run.run_id, text, artifact)
        for folder, path in files.items():
            (client.log_artifacts if path.is_dir() else client.log_artifact)(run.run_id, str(path), folder)
        status = "FINISHED"
    finally:
        client.set_terminated(run.run_id, status)
    logger.info("Logged to MLflow as %s", run.run_name)
    return run.run_id


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
