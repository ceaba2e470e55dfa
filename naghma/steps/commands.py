"""`label` and `audit`: the pipeline's stages in order, without DVC."""

import logging
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from naghma.catalog.listing import list_archive
from naghma.catalog.records import save_tables
from naghma.errors import InputError
from naghma.reporting.results import Summary
from naghma.settings.merging import merged, nested, resolve
from naghma.settings.sections import Settings
from naghma.steps.catalog import catalog
from naghma.steps.out_folder import CORRECTIONS, RESULTS, claimed
from naghma.steps.workspace import Workspace
from naghma.store import atomic_folder

logger = logging.getLogger(__name__)

Place = str | PathLike[str]


def label(
    archive: Place,
    labels: Place | None = None,
    *,
    out: Place,
    task: str = "instrument",
    settings: Mapping[str, Any] | None = None,
    corrections: Place | None = None,
) -> Summary:
    """Label every recording under `archive`, and write the tables, the report and the model into `out`.

    `labels` is the label table; without one, subfolders name the classes. `task` is `instrument` or `mode`.
    `settings` holds keys of `params.yaml`, as in `{"propagate.alpha": 0.8}`. `corrections` is the corrections file,
    by default `corrections.csv` in `out`.
    """
    return _run(archive, labels, out, _settings(task, settings), corrections, suspects=False)


def audit(
    archive: Place,
    labels: Place | None = None,
    *,
    out: Place,
    task: str = "instrument",
    settings: Mapping[str, Any] | None = None,
    corrections: Place | None = None,
) -> Summary:
    """Do what `label` does, and also rank the given labels by how likely they are to be wrong, in `suspects.csv`."""
    return _run(archive, labels, out, _settings(task, settings), corrections, suspects=True)


def _settings(task: str, changes: Mapping[str, Any] | None) -> Settings:
    # Few labels cannot spare a holdout, so a command trains on all of them.
    overrides = merged({"catalog": {"holdout": 0}}, nested(changes or {}))
    return resolve(task=overrides.pop("task", task), preset=overrides.pop("preset", ""), overrides=overrides)


def _run(
    archive: Place, labels: Place | None, out: Place, settings: Settings, corrections: Place | None, *, suspects: bool
) -> Summary:
    archive, out, labels = Path(archive), Path(out), None if labels is None else Path(labels)
    if labels is not None and labels.resolve() in {(out / name).resolve() for name in RESULTS}:
        raise InputError(f"{labels} would be replaced by the results; move it, or give another --out")
    if corrections is not None and not Path(corrections).is_file():
        raise InputError(f"there is no corrections file {corrections}")
    listing, spans = list_archive(archive, labels, pitch_tracks=settings.task == "mode")

    with claimed(out, command="label") as work:
        # Each run has its own folder, so that the last one's stays whole until this one has finished.
        data = Path(tempfile.mkdtemp(prefix="run-", dir=work))
        data.chmod(work.stat().st_mode)
        workspace = Workspace(
            archive.resolve().name, data, data / "models", out, Path(corrections or out / CORRECTIONS)
        )
        try:
            with atomic_folder(data / "fetch") as folder:
                save_tables(folder, {"listing": listing, "spans": spans})
            catalog(workspace, settings, corrections=workspace.corrections)
            summary = _learn_and_report(workspace, settings, suspects=suspects)
        except BaseException:
            shutil.rmtree(data, ignore_errors=True)
            raise
        replace(workspace, models=out).mark(settings.task)
        for spent in [workspace.models, *(run for run in work.glob("run-*") if run != data)]:
            shutil.rmtree(spent, ignore_errors=True)
    return summary


def _learn_and_report(workspace: Workspace, settings: Settings, *, suspects: bool) -> Summary:
    # Imported only now, so that a bad table is refused before PyTorch has to load.
    from naghma.steps import training
    from naghma.steps.audit import audit
    from naghma.steps.evaluate import evaluate
    from naghma.steps.features import features, features_folder
    from naghma.steps.report import report

    logger.info("Listening to the recordings")
    features(workspace, settings, link=False)
    logger.info("Training the encoder")
    training.train_encoder(workspace, settings)
    logger.info("Spreading the labels")
    training.propagate(workspace, settings)
    logger.info("Fitting the model to save")
    training.train_ssa(workspace, settings, score_windows=False)
    logger.info("Checking the labels and writing the report")
    audit(workspace, settings.audit, seed=settings.seed, features=features_folder(workspace, settings))
    evaluate(replace(workspace, out=workspace.data / "metrics"), settings.evaluate)
    with atomic_folder(workspace.out / "model") as folder:
        for path in (workspace.models / "model").iterdir():
            path.rename(folder / path.name)
        return report(workspace, settings.report, task=settings.task, study=None, suspects=suspects)
