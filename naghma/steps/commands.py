"""`label`, `audit` and `index`: the pipeline's stages in order, without DVC."""

import logging
import shutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from naghma.catalog.label_rows import LabelTable
from naghma.catalog.listing import archive_paths, list_archive, list_unlabelled
from naghma.catalog.records import Catalog, load_table, save_tables
from naghma.errors import InputError, SettingsError, nearest_name
from naghma.reporting.results import Summary
from naghma.settings.effects import ineffective_changes
from naghma.settings.merging import anchored, flattened, merged, nested, resolve
from naghma.settings.sections import Settings
from naghma.steps.catalog import IDENTITIES, catalog
from naghma.steps.out_folder import CORRECTIONS, RESULTS, claimed
from naghma.steps.workspace import MARKER, Place, Workspace
from naghma.store import atomic_folder

logger = logging.getLogger(__name__)


def label(
    archive: Place,
    labels: Place | None = None,
    *,
    out: Place,
    task: str | None = None,
    label_column: str | None = None,
    settings: Mapping[str, Any] | None = None,
    corrections: Place | None = None,
) -> Summary:
    """Label every recording under `archive`, and write the tables, the report and the model into `out`.

    `labels` is the label table; without one, subfolders name the classes. `task` is `instrument` or `mode`; by default
    it is the one that the table's headings name, or else `instrument`. `label_column` is the heading of the labels.
    `settings` holds keys of `params.yaml`, as in `{"propagate.alpha": 0.8}`. `corrections` is the corrections file,
    by default `corrections.csv` in `out`.
    """
    table = _table(labels, label_column, Path(out))
    return _run(archive, table, out, _settings(task, table, settings), corrections, suspects=False)


def audit(
    archive: Place,
    labels: Place | None = None,
    *,
    out: Place,
    task: str | None = None,
    label_column: str | None = None,
    settings: Mapping[str, Any] | None = None,
    corrections: Place | None = None,
) -> Summary:
    """Do what `label` does, and also rank the given labels by how likely they are to be wrong, in `suspects.csv`."""
    table = _table(labels, label_column, Path(out))
    return _run(archive, table, out, _settings(task, table, settings), corrections, suspects=True)


def index(
    archive: Place,
    *,
    out: Place,
    task: str | None = None,
    settings: Mapping[str, Any] | None = None,
    corrections: Place | None = None,
) -> Summary:
    """Embed every recording under `archive` for `search` and `review`, with no label table and no class folders.

    The corrections are its only labels. Once they name two classes, it writes all that `label` writes. The other
    arguments are those of `label`.
    """
    _refuse_dropping_labels(Path(out))
    return _run(archive, None, out, _settings(task, None, settings), corrections, suspects=False, needs_labels=False)


def _refuse_dropping_labels(out: Path) -> None:
    for earlier in Workspace.find_tasks(out) if (out / MARKER).is_file() else []:
        fetched = earlier.data / "fetch"
        if fetched.is_dir() and (load_table(fetched, "listing")["label"] != "").any():
            raise InputError(
                f"{out} holds labelled results, which `search` and `review` can use as they are and an index would "
                "replace; repeat the command that wrote them, or give another --out"
            )


def _table(labels: Place | None, label_column: str | None, out: Path) -> LabelTable | None:
    if labels is None:
        if label_column:
            raise InputError("--label-column names a column of the label table, so it needs --labels")
        return None
    _refuse_overwriting(Path(labels), out)
    return LabelTable.read(Path(labels), label_column=label_column)


def _refuse_overwriting(table: Path, out: Path) -> None:
    if table.resolve() in {(out / name).resolve() for name in RESULTS}:
        raise InputError(f"{table} would be replaced by the results; move it, or give another --out")


def _settings(task: str | None, table: LabelTable | None, changes: Mapping[str, Any] | None) -> Settings:
    # Few labels cannot spare a holdout, so a command trains on all of them.
    overrides = merged({"catalog": {"holdout": 0}}, nested(changes or {}))
    task, preset = overrides.pop("task", task), overrides.pop("preset", None)
    _refuse_misplaced(overrides)
    tasks = [str(task)] if task else (table and table.tasks) or ["instrument"]
    if len(tasks) > 1:
        raise InputError(f"the table has labels for the tasks {' and '.join(tasks)}; choose one with --task")
    if tasks == ["ensemble"]:
        raise InputError("the task ensemble cannot be run yet; give --task instrument and --label-column")
    return _resolved(tasks[0], str(preset or ""), overrides)


def _resolved(task: str, preset: str, overrides: Mapping[str, Any]) -> Settings:
    settings = resolve(task=task, preset=preset, overrides=overrides)
    for sentence in ineffective_changes(settings, preset, subject=f"the task {task}"):
        logger.warning("%s", sentence)
    return anchored(settings, Path.cwd())


def _refuse_misplaced(overrides: Mapping[str, Any]) -> None:
    """A key typed without its section, or under the wrong one, is nearest to its namesake."""
    known = flattened(Settings().model_dump())
    for key in flattened(overrides):
        namesakes = [name for name in known if name.split(".")[-1] == key.split(".")[-1]]
        if namesakes and key not in known:
            raise SettingsError(f"unknown key '{key}'; the nearest is '{nearest_name(key, namesakes)}'")


def _run(
    archive: Place,
    labels: LabelTable | None,
    out: Place,
    settings: Settings,
    corrections: Place | None,
    *,
    suspects: bool,
    needs_labels: bool = True,
) -> Summary:
    archive, out = Path(archive), Path(out)
    corrections = None if corrections is None else Path(corrections)
    if corrections is not None:
        _refuse_overwriting(corrections, out)
        if not corrections.is_file():
            raise InputError(f"there is no corrections file {corrections}")
    if needs_labels:
        listing, spans = list_archive(archive, labels, pitch_tracks=settings.task == "mode", task=settings.task)
    else:
        listing, spans = list_unlabelled(archive_paths(archive, pitch_tracks=settings.task == "mode"))
    return label_listed(
        listing,
        spans,
        settings,
        name=archive.resolve().name,
        out=out,
        corrections=corrections or out / CORRECTIONS,
        suspects=suspects,
        check=partial(_check_labels, from_folders=labels is None) if needs_labels else None,
    )


def label_listed(
    listing: pd.DataFrame,
    spans: pd.DataFrame,
    settings: Settings,
    *,
    name: str,
    out: Path,
    corrections: Path,
    suspects: bool = False,
    check: Callable[[Catalog], None] | None = None,
) -> Summary:
    """All that follows the listing of an archive. `check` may refuse the catalogue before anything is decoded."""
    with claimed(out, command="label") as run:
        workspace = Workspace(name, run.data, run.data / "models", out, corrections)
        with atomic_folder(run.data / "fetch") as folder:
            save_tables(folder, {"listing": listing, "spans": spans})
        catalog(workspace, settings, corrections=corrections, identities=run.data.parent / IDENTITIES)
        if check:
            check(Catalog.load(run.data / "catalog"))
        summary = _learn_and_report(workspace, settings, run.drafts, suspects=suspects)
        if (workspace.models / "model").is_dir():
            (workspace.models / "model").rename(run.drafts / "model")
        shutil.rmtree(workspace.models)
        replace(workspace, models=out).mark(settings.task, into=run.drafts)
    return summary


def _check_labels(known: Catalog, *, from_folders: bool) -> None:
    """Refuse now what would otherwise be refused only after the whole archive had been decoded."""
    classes = known.classes
    if len(classes) < 2:
        problem = f"only '{classes.pop()}' has one" if classes else "there is none"
        if len(known.skipped):
            problem += "; {} is skipped: {}".format(*known.skipped.iloc[0])
        advice = "; give --labels, or put examples in a subfolder for each class" if from_folders else ""
        raise InputError(f"at least two classes need a labelled recording, and {problem}{advice}")


def _learn_and_report(workspace: Workspace, settings: Settings, drafts: Path, *, suspects: bool) -> Summary:
    # Imported only now, so that a bad table is refused before PyTorch has to load.
    from naghma.steps import training
    from naghma.steps.audit import audit
    from naghma.steps.evaluate import evaluate
    from naghma.steps.features import features, features_folder
    from naghma.steps.report import report
    from naghma.steps.ssa import skip_ssa, train_ssa

    logger.info("Extracting the recordings' features")
    features(workspace, settings, link=False)
    logger.info("Embedding the recordings")
    earlier = Workspace.find(workspace.out).data if (workspace.out / MARKER).is_file() else None
    labelled = len(Catalog.load(workspace.data / "catalog").classes) > 1
    training.train_encoder(workspace, settings, networks=settings.uses_networks and labelled, earlier=earlier)
    if labelled:
        logger.info("Spreading the labels")
        training.propagate(workspace, settings, baselines=False)
        train_ssa(workspace, settings, compare=False)
    else:
        training.leave_unlabelled(workspace, settings)
        skip_ssa(workspace, settings)
    logger.info("Checking the labels and writing the report" if labelled else "Writing the report")
    audit(workspace, settings.audit, seed=settings.seed, features=features_folder(workspace, settings))
    evaluate(replace(workspace, out=workspace.data / "metrics"), settings.evaluate)
    return report(workspace, settings.report, task=settings.task, study=None, suspects=suspects, into=drafts)
