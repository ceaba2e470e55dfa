import os
import subprocess
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname
from xml.etree import ElementTree

from naghma.steps.report import track
from tests.reporting.runs import small_run


def test_runs_are_kept_in_the_checkout_or_where_the_environment_says(tmp_path, monkeypatch):
    checkout, temporary = tmp_path / "my checkout", tmp_path / "temporary"
    git = ["git", "-C", checkout, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    checkout.mkdir()
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "Start"], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    workspace, _ = small_run().finish(temporary, map_points=10)
    (workspace.models / "model").mkdir(parents=True)
    (workspace.models / "model" / "weights.safetensors").write_bytes(b"weights")
    monkeypatch.chdir(temporary)
    monkeypatch.setenv("DVC_ROOT", str(checkout))
    monkeypatch.setenv("DVC_EXP_NAME", "lower-alpha")

    run_id = track(workspace, {"seed": 1, "propagate": {"alpha": 0.8, "views": ["mel"]}})

    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"
    from mlflow import MlflowClient

    uri = f"sqlite:///{checkout.as_posix()}/mlflow/mlflow.db"
    client = MlflowClient(uri)
    run = client.get_run(run_id)
    assert (run.info.status, run.info.run_name) == ("FINISHED", "lower-alpha")
    assert run.data.params == {"seed": "1", "propagate.alpha": "0.8", "propagate.views": '["mel"]'}
    assert run.data.metrics["hidden"] == 0.75
    assert (run.data.tags["dvc.experiment"], run.data.tags["mlflow.source.git.commit"]) == ("lower-alpha", commit)
    artifacts = Path(url2pathname(urlparse(run.info.artifact_uri).path))
    assert artifacts.is_relative_to(checkout / "mlflow")
    assert (artifacts / "model" / "weights.safetensors").read_bytes() == b"weights"
    assert (artifacts / "report" / "report.html").read_bytes() == (workspace.out / "report.html").read_bytes()
    assert len([ElementTree.parse(figure) for figure in (artifacts / "figures").iterdir()]) == 2
    assert {path.name for path in temporary.iterdir()} == {"data", "models", "out"}

    # The same store, now named by the environment, after someone deleted the experiment in the UI.
    client.delete_experiment(run.info.experiment_id)
    monkeypatch.setenv("DVC_ROOT", str(temporary))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    assert client.get_run(track(workspace, {})).info.experiment_id == run.info.experiment_id
    assert not (temporary / "mlflow").exists()
