"""The real pipeline, on a tiny archive of one's own. It is built once, and each test works in a copy."""

import csv
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import soundfile
import yaml
from dvc.repo import Repo

from naghma.catalog.records import Catalog
from naghma.settings.merging import merged, nested
from naghma.settings.project import READS, Project
from naghma.settings.reference import params_text
from naghma.steps.plan import plan
from naghma.steps.workspace import Workspace

ROOT = Path(__file__).parents[2]
STUDY = """
studies:
  mine:
    folder: {archive}
    labels: data/supplied/labels.csv
    features: {{pretrained: none, speech: "off", mels: 32}}
    train_encoder: {{pretrain_steps: 2, epochs: 1, epoch_steps: 2, batch: 8}}
    propagate: {{rounds: 1, round_steps: 2, refits: 1}}
    train_ssa: {{lengths_s: [1, 2], steps: 2}}
    evaluate: {{map_points: 0}}
"""


def run(folder, command):
    """Run a shell command with this Python on the path, and with a store of the folder's own."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "NAGHMA_STORE": f"{folder}-store",
        "DVC_SITE_CACHE_DIR": f"{folder}-site",
        "GIT_CONFIG_GLOBAL": os.devnull,
    }
    done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def stages_run(output):
    return re.findall(r"^Running stage '(\w+)", output, re.MULTILINE)


def change(folder, changes):
    params = folder / "params.yaml"
    params.write_text(yaml.safe_dump(merged(yaml.safe_load(params.read_bytes()), nested(changes))))


def logged(folder, query):
    with closing(sqlite3.connect(folder / "mlflow" / "mlflow.db")) as database:
        return database.execute(query).fetchall()


def write_archive(archive, labels):
    """Twelve drones and twelve hisses, of which half are labelled."""
    rng, time_s, rows = np.random.default_rng(0), np.arange(32_000) / 16_000, ["file,label"]
    archive.mkdir()
    for take in range(12):
        hiss = rng.normal(0, 0.05, len(time_s))
        drone = 0.3 * np.sin(2 * np.pi * rng.uniform(200, 220) * time_s) + hiss / 50
        for label, samples in {"drone": drone, "hiss": hiss}.items():
            soundfile.write(archive / f"{label}-{take}.wav", samples, 16_000)
            rows += [f"{label}-{take}.wav,{label}"] * (take < 6)
    labels.parent.mkdir(parents=True)
    labels.write_text("\n".join(rows))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A checkout in which the study has been run and committed."""
    home = tmp_path_factory.mktemp("pipeline")
    checkout = home / "checkout"
    for folder in ("naghma", "stages"):
        shutil.copytree(ROOT / folder, checkout / folder)
    (checkout / ".dvc").mkdir()
    for file in ("dvc.yaml", "Makefile", ".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore"):
        shutil.copy(ROOT / file, checkout / file)
    write_archive(home / "archive", checkout / "data/supplied/labels.csv")
    (checkout / "params.yaml").write_text(params_text(STUDY.format(archive=home / "archive")))
    change(checkout, {"run": ["mine"]})
    run(checkout, "git init -q && git config user.name Test && git config user.email test@example.org")
    assert sorted(stages_run(run(checkout, "dvc repro"))) == sorted(["plan", *READS])
    run(checkout, "git add . && git commit -qm Baseline")
    return checkout


@pytest.fixture
def checkout(built, tmp_path):
    return shutil.copytree(built, tmp_path / "checkout")


def test_an_archive_is_labelled_and_only_small_results_go_into_git(built):
    with (built / "reports/mine/labels.csv").open(encoding="utf-8-sig") as table:
        rows = list(csv.DictReader(table))
    assert len(rows) == 24
    assert all(row["file"].startswith(f"{row['label']}-") for row in rows)
    plots = [f"plots/{name}.csv" for name in ("confusion", "label_curve", "lengths", "map", "methods", "training")]
    record = [f"record/{name}.csv" for name in ("corrections", "dataset", "predictions")]
    names = (".naghma.json", "intervals.csv", "metrics.json", *plots, *record, "run.json", "summary.json")
    assert run(built, "git ls-files data models reports").split() == [f"reports/mine/{name}" for name in names]
    assert not list((built / "data").rglob("*.wav"))


def test_a_second_run_only_plans(checkout):
    assert stages_run(run(checkout, "dvc repro")) == ["plan"]
    assert run(checkout, "git status --porcelain") == ""


@pytest.mark.parametrize(
    ("edit", "stale"),
    [
        ({"propagate.k": 5}, {"propagate", "train_ssa", "report"}),
        ({"studies.mine.evaluate.calibration_bins": 5}, {"evaluate", "report"}),
        ("naghma/reporting/templates/page.css", {"evaluate", "report"}),
        ("naghma/auditing/suspects.py", {"audit"}),
        ("naghma/papers/losses.py", {"train_encoder", "propagate", "train_ssa", "audit", "evaluate"}),
        ("naghma/papers/__pycache__/losses.pyc", set()),
        ("data/supplied/labels.csv", {"fetch", "catalog"}),
    ],
)
def test_an_edit_makes_stale_only_the_stages_that_read_it(checkout, edit, stale, monkeypatch):
    monkeypatch.chdir(checkout)
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", f"{checkout}-site")
    if isinstance(edit, dict):
        change(checkout, edit)
    else:
        Path(edit).parent.mkdir(exist_ok=True)
        with Path(edit).open("a") as file:
            file.write("\n")
    plan(Project.load(), Path("data/plan"))
    with Repo() as repo:
        assert set(repo.status()) - {"plan"} == {f"{stage}@mine" for stage in stale}


def test_a_correction_reaches_the_catalog_and_leaves_the_features(checkout):
    (checkout / "data/corrections").mkdir()
    (checkout / "data/corrections/mine.csv").write_text("file,old_label,new_label\nhiss-9.wav,,hiss\n")
    assert stages_run(run(checkout, "dvc repro features@mine")) == ["plan", "catalog"]
    assert Catalog.load(checkout / "data/mine/catalog").corrections["file"].tolist() == ["hiss-9.wav"]


def test_a_clone_gets_earlier_versions_and_experiments_and_runs_without_the_archive(built, checkout, tmp_path):
    run(checkout, "dvc exp run --temp --name fewer-rows -S report.rows=2")
    change(checkout, {"report.rows": 1})
    remote = f"dvc remote add --local --default shared {tmp_path / 'remote'}"
    run(checkout, "dvc repro && git commit -qam Second && git clone -q --bare . ../origin")
    run(checkout, f"git remote add origin {tmp_path / 'origin'} && {remote}")
    run(checkout, "dvc push --all-commits && dvc exp push origin --all-commits && git clone -q ../origin ../clone")
    clone, archive = tmp_path / "clone", built.parent / "archive"
    run(clone, f"{remote} && dvc pull && dvc exp pull origin --all-commits")
    away = archive.rename(tmp_path / "away")
    try:
        assert stages_run(run(clone, "dvc repro && dvc repro -sf propagate@mine")) == ["plan", "propagate"]
    finally:
        away.rename(archive)
    # dvc.lock holds the checksum of every result.
    assert run(clone, "git status --porcelain") == ""
    assert "report.rows: 1 -> 2" in run(clone, "python -m naghma compare HEAD fewer-rows")
    run(clone, "git checkout -q HEAD~ && dvc pull")
    assert (clone / "reports/mine/report.html").read_bytes() == (built / "reports/mine/report.html").read_bytes()
    run(clone, "dvc exp apply fewer-rows")


def test_an_experiment_that_skips_a_changed_stage_is_not_recorded(checkout):
    output = run(checkout, "! dvc exp run -S audit.copies=false --downstream evaluate@mine 2>&1")
    assert "error: audit changed, but audit@mine did not run" in output
    assert run(checkout, "dvc exp list --name-only") == ""


def test_a_temporary_experiment_sees_untracked_files_and_is_logged(checkout):
    output = run(checkout, "dvc exp run --temp --name fewer-rows -S report.rows=2 && dvc exp apply fewer-rows")
    assert stages_run(output) == ["plan", "report"]
    assert Workspace.find(checkout / "reports/mine").corrections == checkout / "data/corrections/mine.csv"

    rows = "SELECT name, value FROM runs JOIN params USING (run_uuid) WHERE key = 'report.rows' ORDER BY start_time"
    assert logged(checkout, rows)[1:] == [("fewer-rows", "2")]
    accuracy = json.loads((checkout / "reports/mine/metrics.json").read_bytes())["accuracy"]
    assert logged(checkout, "SELECT value FROM metrics WHERE key = 'accuracy'") == [(accuracy,)] * 2
    run(checkout, "python -m naghma.steps.track http://localhost")
    commits = run(checkout, "git rev-parse HEAD --glob='refs/exps/??/*'").split()
    tagged = "SELECT value FROM runs JOIN tags USING (run_uuid) WHERE key = 'mlflow.source.git.commit'"
    assert logged(checkout, f"{tagged} ORDER BY start_time") == [(commit,) for commit in commits]

    table = run(checkout, "make -s -o install experiments IN_VENV=").splitlines()
    assert table[1].split() == ["Experiment", "mine", "accuracy", "report.rows"]
    assert max(map(len, table)) <= 80
