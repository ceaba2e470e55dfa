import os
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from naghma.steps.track import record_run, run_pages, track
from tests.reporting.runs import small_run

PARAMS = {"seed": 1, "propagate": {"alpha": 0.8, "views": ["mel"]}}


def git(checkout, *arguments):
    command = ["git", "-C", checkout, "-c", "user.name=Test", "-c", "user.email=test@example.org", *arguments]
    return subprocess.check_output(command, text=True, env=os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}).strip()


def client_of(checkout):
    from mlflow import MlflowClient

    return MlflowClient(f"sqlite:///{checkout.as_posix()}/mlflow/mlflow.db")


def local(uri):
    return Path(url2pathname(urlparse(uri).path))


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """A checkout with one run in MLflow, which was made elsewhere, as a temporary experiment is."""
    checkout, temporary = tmp_path_factory.mktemp("my checkout"), tmp_path_factory.mktemp("temporary")
    git(checkout, "init", "-q")
    git(checkout, "commit", "-q", "--allow-empty", "-m", "Start")
    run = small_run()
    history = {"phase": "contrastive", "step": [1, 2, 3], "loss": [3.0, 2.0, 1.5], "validation_loss": np.nan}
    run.labelling["history"] = pd.DataFrame(history)
    workspace, _ = run.finish(temporary, map_points=10)
    (workspace.models / "model").mkdir(parents=True)
    (workspace.models / "model" / "weights.safetensors").write_bytes(b"weights")
    record_run(workspace, PARAMS)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(temporary)
        patch.setenv("DVC_ROOT", str(checkout))
        patch.setenv("DVC_EXP_NAME", "lower-alpha")
        return checkout, workspace, track(workspace, PARAMS, {"features": 60, "propagate": 30})


@pytest.fixture
def moved(logged, tmp_path, monkeypatch):
    checkout = shutil.copytree(logged[0], tmp_path / "moved")
    monkeypatch.setenv("DVC_ROOT", str(checkout))
    return checkout


def test_a_run_has_its_losses_dataset_duration_and_titled_charts(logged):
    checkout, workspace, run_id = logged
    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"
    client = client_of(checkout)
    run = client.get_run(run_id)
    assert (run.info.status, run.info.run_name) == ("FINISHED", "lower-alpha")
    assert run.info.end_time - run.info.start_time == 90_000
    assert run.data.params == {"seed": "1", "propagate.alpha": "0.8", "propagate.views": '["mel"]'}
    assert (run.data.metrics["hidden"], run.data.metrics["hidden.recordings"]) == (0.75, 4)
    losses = client.get_metric_history(run_id, "loss/contrastive")
    assert sorted((point.step, point.value) for point in losses) == [(1, 3), (2, 2), (3, 1.5)]
    [used] = run.inputs.dataset_inputs
    assert f'"dataset": "{used.dataset.digest}"' in (workspace.out / "run.json").read_text()

    artifacts = local(run.info.artifact_uri)
    assert artifacts.is_relative_to(checkout / "mlflow")
    assert (artifacts / "report" / "report.html").read_bytes() == (workspace.out / "report.html").read_bytes()
    titles = {path.name: ElementTree.parse(path).getroot()[0].text for path in (artifacts / "figures").iterdir()}
    assert titles["confusion.svg"] == "Confusion matrix"
    assert titles["training.svg"] == "Training loss: contrastive"
    assert not (workspace.out.parent / "mlflow").exists()


def test_the_model_is_one_that_mlflow_loads(logged):
    from mlflow.pyfunc import load_model

    checkout, _, run_id = logged
    client = client_of(checkout)
    [output] = client.get_run(run_id).outputs.model_outputs
    loaded = load_model(client.get_logged_model(output.model_id).artifact_location)
    assert (loaded._model_impl.folder / "weights.safetensors").read_bytes() == b"weights"


def test_a_run_is_tagged_with_the_commit_that_comes_to_hold_it(logged, moved):
    _, workspace, run_id = logged

    def tags():
        found = client_of(moved).get_run(run_id).data.tags
        return found["mlflow.source.git.commit"], found["mlflow.source.git.dirty"]

    assert tags() == (git(moved, "rev-parse", "HEAD"), "true")
    shutil.copytree(workspace.out, moved / "reports" / "trial")
    git(moved, "add", "reports")
    git(moved, "commit", "-qm", "Keep the study")
    git(moved, "commit", "-q", "--allow-empty", "-m", "Something else")
    assert run_pages("http://here") == {"trial": "http://here/#/experiments/1/runs?workflowType=machine_learning"}
    assert tags() == (git(moved, "rev-parse", "HEAD~"), "false")


def test_a_moved_checkout_logs_into_itself_and_finds_its_earlier_runs(logged, moved):
    for run_id in (track(logged[1], {}, {}), logged[2]):
        artifacts = local(client_of(moved).get_run(run_id).info.artifact_uri)
        assert artifacts.is_relative_to(moved)
        assert (artifacts / "report" / "report.html").exists()


def test_the_environment_names_the_store_and_a_deleted_experiment_comes_back(logged, moved, tmp_path, monkeypatch):
    client_of(moved).delete_experiment("1")
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{moved.as_posix()}/mlflow/mlflow.db")
    assert client_of(moved).get_run(track(logged[1], {}, {})).info.experiment_id == "1"
    assert not (tmp_path / "mlflow").exists()


@pytest.mark.parametrize("fault", ["file store", "older schema", "dead server"])
def test_a_store_that_fails_costs_one_line_and_no_result(logged, moved, fault, monkeypatch, caplog):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        if fault == "older schema":
            with closing(sqlite3.connect(moved / "mlflow" / "mlflow.db")) as database, database:
                database.execute("UPDATE alembic_version SET version_num = '451aebb31d03'")
        else:
            server = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
            monkeypatch.setenv("MLFLOW_TRACKING_URI", server if fault == "dead server" else (moved / "runs").as_uri())
            monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert track(logged[1], {}, {}) is None
    [line] = [record.getMessage() for record in caplog.records if record.name.startswith("naghma")]
    assert line.startswith("The results are kept, but were not logged to MLflow: ")
    assert "\n" not in line
