"""The record of a study's runs in MLflow."""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from naghma.settings.merging import flattened
from naghma.store import lock

COMMIT, DIRTY = "mlflow.source.git.commit", "mlflow.source.git.dirty"

# Without it the UI opens on its pages for language models.
_KIND = {"mlflow.experimentKind": "custom_model_development"}
_ARTIFACT_PATHS = {"experiments": "artifact_location", "runs": "artifact_uri", "logged_models": "artifact_location"}


@dataclass(frozen=True)
class Entry:
    """What is logged of one run."""

    name: str | None
    tags: Mapping[str, str | None]
    params: Mapping[str, Any]
    """They may be nested."""
    metrics: Mapping[str, float]
    losses: pd.DataFrame
    """`phase`, `step`, `loss` and `validation_loss`."""
    duration_s: float
    dataset: Path
    """The table of recordings, labels and split."""
    dataset_version: str
    texts: Mapping[str, str]
    """Artifacts by name."""
    files: Mapping[str, Path]
    """Files or folders, by the name of the folder they are put in."""
    model: Path
    model_loader: str
    """The module whose `_load_pyfunc` opens `model`."""


class Tracker:
    """MLflow's store: `$MLFLOW_TRACKING_URI`, or else SQLite in `root / "mlflow"`, where `root` is the checkout."""

    def __init__(self, root: Path) -> None:
        # Read when MLflow is imported. By default it would try a dead server for four minutes.
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
        from mlflow import MlflowClient

        self._home, self._server = root / "mlflow", os.environ.get("MLFLOW_TRACKING_URI")
        # Two first runs would race to create the tables.
        with lock(self._home):
            self._client = MlflowClient(self._server or f"sqlite:///{self._home.as_posix()}/mlflow.db")
            if not self._server:
                self._relocate()

    def log(self, study: str, entry: Entry) -> str:
        """Add a run to the experiment named `study`, and return its id."""
        from mlflow.entities import Metric, Param

        client, experiment = self._client, self._experiment(study)
        end = round(time.time() * 1000)
        tags = {key: tag for key, tag in entry.tags.items() if tag}
        run = client.create_run(experiment, end - round(entry.duration_s * 1000), tags, entry.name).info.run_id
        status = "FAILED"
        try:
            points = [*((key, value, 0) for key, value in entry.metrics.items()), *_loss_points(entry.losses)]
            client.log_batch(
                run,
                metrics=[Metric(key, value, end, step) for key, value, step in points],
                params=[Param(key, _text(value)) for key, value in flattened(entry.params).items()],
            )
            self._log_dataset(run, study, entry)
            for artifact, text in entry.texts.items():
                client.log_text(run, text, artifact)
            for folder, path in entry.files.items():
                (client.log_artifacts if path.is_dir() else client.log_artifact)(run, str(path), folder)
            self._log_model(run, experiment, study, entry)
            status = "FINISHED"
        finally:
            client.set_terminated(run, status, end)
        return run

    def experiments(self) -> dict[str, str]:
        """The id of each experiment that naghma made, by name."""
        found = self._client.search_experiments()
        return {each.name: each.experiment_id for each in found if _KIND.items() <= each.tags.items()}

    def settle_commits(self, study: str, holder: Callable[[Mapping[str, str]], str | None]) -> None:
        """Tag each run that was logged before it was committed with the commit that `holder` finds from its tags."""
        for run in self._client.search_runs([self._experiment(study)], f"tags.`{DIRTY}` = 'true'"):
            if commit := holder(run.data.tags):
                self._client.set_tag(run.info.run_id, COMMIT, commit)
                self._client.set_tag(run.info.run_id, DIRTY, "false")

    def _experiment(self, study: str) -> str:
        # By default artifacts follow the working directory, which a temporary experiment deletes.
        artifacts = None if self._server else (self._home / "artifacts" / study).as_uri()
        with lock(self._home):
            found = self._client.get_experiment_by_name(study)
            if found and found.lifecycle_stage == "deleted":
                self._client.restore_experiment(found.experiment_id)
            return found.experiment_id if found else self._client.create_experiment(study, artifacts, _KIND)

    def _relocate(self) -> None:
        """Point the stored artifact paths, which are absolute, into this checkout. MLflow has no call for this."""
        here, ending = (self._home / "artifacts").as_uri() + "/", "/mlflow/artifacts/"
        with closing(sqlite3.connect(self._home / "mlflow.db", timeout=60)) as database, database:
            database.create_function("moved", 1, lambda uri: here + uri.rpartition(ending)[2])
            for table, column in _ARTIFACT_PATHS.items():
                elsewhere = f"{column} LIKE 'file:%{ending}%' AND {column} != moved({column})"
                database.execute(f"UPDATE {table} SET {column} = moved({column}) WHERE {elsewhere}")

    def _log_dataset(self, run: str, study: str, entry: Entry) -> None:
        from mlflow.entities import Dataset, DatasetInput, InputTag

        dataset = Dataset(study, entry.dataset_version, "local", json.dumps({"uri": entry.dataset.as_posix()}))
        self._client.log_inputs(run, [DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])])

    def _log_model(self, run: str, experiment: str, study: str, entry: Entry) -> None:
        from mlflow.entities import LoggedModelOutput
        from mlflow.models import Model

        client = self._client
        model_id = client.create_logged_model(experiment, study, run).model_id
        client.log_model_artifacts(model_id, str(entry.model), "data")
        flavors = {"python_function": {"loader_module": entry.model_loader, "data": "data"}}
        with TemporaryDirectory() as folder:
            Model(run_id=run, model_id=model_id, flavors=flavors).save(Path(folder, "MLmodel"))
            client.log_model_artifacts(model_id, folder)
        client.finalize_logged_model(model_id, "READY")
        client.log_outputs(run, [LoggedModelOutput(model_id, 0)])


def _loss_points(losses: pd.DataFrame) -> Iterator[tuple[str, float, int]]:
    for row in losses.melt(["phase", "step"]).dropna().to_dict("records"):
        yield f"{row['variable']}/{row['phase']}", row["value"], int(row["step"])


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
