"""`label`, `audit` and `index`: the pipeline's stages in order, without DVC."""

import logging
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from naghma.catalog.headings import TASKS
from naghma.catalog.label_rows import LabelTable
from naghma.catalog.listing import archive_paths, list_archive, list_unlabelled
from naghma.catalog.records import Catalog, load_table
from naghma.errors import InputError, SettingsError, nearest_name
from naghma.reporting.results import Summary
from naghma.settings.effects import ineffective_changes
from naghma.settings.merging import anchored, flattened, merged, nested, resolve
from naghma.settings.sections import Settings
from naghma.steps.out_folder import CORRECTIONS, RESULTS, claimed
from naghma.steps.tasks import Job, catalog_tasks, mark_tasks
from naghma.steps.workspace import MARKER, Place, Workspace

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

    `labels` is the label table; without one, subfolders name the classes. `task` is `instrument`, `ensemble` or
    `mode`; by default, every task that the table's headings name is run, or else `instrument`. `label_column` is the
    heading of the labels. `settings` holds keys of `params.yaml`, as in `{"propagate.alpha": 0.8}`; a key that starts
    with a task, as `mode.propagate.alpha` does, is for that one alone. `corrections` is the corrections file, by
    default `corrections.csv` in `out`.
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
    task: str | Sequence[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    corrections: Place | None = None,
) -> Summary:
    """Embed every recording under `archive` for `search` and `review`, with no label table and no class folders.

    The corrections are its only labels. Once they name two classes, it writes all that `label` writes. `task` is one
    or several; by default, those that `out` has already, or else `instrument`. The rest is as for `label`.
    """
    own = _settings(task or [earlier.task for earlier in _earlier_runs(Path(out))], None, settings)
    _refuse_dropping_labels(Path(out))
    return _run(archive, None, out, own, corrections, suspects=False, needs_labels=False)


def _earlier_runs(out: Path) -> list[Workspace]:
    """One for each task whose results are in `out`."""
    found = Workspace.find_tasks(out) if (out / MARKER).is_file() else []
    return [workspace for workspace in found if workspace.data.is_dir()]


def _refuse_dropping_labels(out: Path) -> None:
    if any((load_table(earlier.data / "fetch", "listing")["label"] != "").any() for earlier in _earlier_runs(out)):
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
    if table.resolve() in {(out / task / name).resolve() for task in ("", *TASKS) for name in RESULTS}:
        raise InputError(f"{table} would be replaced by the results; move it, or give another --out")


def _settings(
    task: str | Sequence[str] | None, table: LabelTable | None, changes: Mapping[str, Any] | None
) -> dict[str, Settings]:
    """By task, in the order of `TASKS`."""
    # Few labels cannot spare a holdout, so a command trains on all of them.
    shared = merged({"catalog": {"holdout": 0}}, nested(changes or {}))
    task = shared.pop("task", task)
    own = {name: shared.pop(name) for name in TASKS if isinstance(shared.get(name), dict)}
    asked = [*task] if isinstance(task, list | tuple) else [str(task)] * bool(task)
    # An unknown task is kept, so that the settings refuse it by name.
    tasks = sorted(set(asked or (table and table.tasks) or ["instrument"]), key=lambda name: (*TASKS, name).index(name))
    return {name: _resolved(name, merged(shared, own.get(name, {}))) for name in tasks}


def _resolved(task: str, overrides: dict[str, Any]) -> Settings:
    preset = str(overrides.pop("preset", None) or "")
    _refuse_misplaced(overrides)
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
    settings: Mapping[str, Settings],
    corrections: Place | None,
    *,
    suspects: bool,
    needs_labels: bool = True,
) -> Summary:
    archive, out = Path(archive), Path(out)
    if corrections is not None:
        _refuse_overwriting(Path(corrections), out)
        if not Path(corrections).is_file():
            raise InputError(f"there is no corrections file {corrections}")
    jobs = {}
    for task, own in settings.items():
        if needs_labels:
            jobs[task] = Job(own, *list_archive(archive, labels, pitch_tracks=task == "mode", task=task))
        else:
            jobs[task] = Job(own, *list_unlabelled(archive_paths(archive, pitch_tracks=task == "mode")))
    check = partial(_check_labels, from_folders=labels is None) if needs_labels else None
    corrections = Path(corrections or out / CORRECTIONS)
    return run_jobs(jobs, name=archive.resolve().name, out=out, corrections=corrections, suspects=suspects, check=check)


def run_jobs(
    jobs: Mapping[str, Job],
    *,
    name: str,
    out: Path,
    corrections: Path,
    suspects: bool = False,
    check: Callable[[Catalog], None] | None = None,
) -> Summary:
    """All that `label`, `audit` and `index` do after listing the archive. `jobs` are by task.

    `check` sees each task's catalogue before any recording is decoded, and may refuse it.
    """
    with claimed(out, command="label") as run:
        workspaces = catalog_tasks(run, jobs, name=name, out=out, corrections=corrections)
        if check:
            for workspace in workspaces.values():
                check(Catalog.load(workspace.data / "catalog"))
        # Imported only now, so that a bad table is refused before PyTorch has to load.
        from naghma.model.saved import gather_models
        from naghma.steps.features import features_together
        from naghma.steps.report import report_tasks

        logger.info("Extracting the recordings' features")
        features_together({workspaces[task]: job.settings for task, job in jobs.items()}, link=False)
        for task, job in jobs.items():
            if len(jobs) > 1:
                logger.info("Task: %s", task)
            _learn(workspaces[task], job.settings, earlier=_earlier_data(out, task))
        logger.info("Writing the report")
        settings = next(iter(jobs.values())).settings.report
        summaries = report_tasks(workspaces, settings, out=out, study=None, suspects=suspects, into=run.drafts)
        gather_models(
            {task: workspace.models / "model" for task, workspace in workspaces.items()}, run.drafts / "model"
        )
        for workspace in workspaces.values():
            shutil.rmtree(workspace.models)
        mark_tasks({task: replace(own, models=out) for task, own in workspaces.items()}, out=out, into=run.drafts)
    return Summary.of_tasks(summaries)


def _check_labels(known: Catalog, *, from_folders: bool) -> None:
    """Refuse now what would otherwise be refused only after the whole archive had been decoded."""
    classes = known.classes
    if len(classes) < 2:
        problem = f"only '{classes.pop()}' has one" if classes else "there is none"
        if len(known.skipped):
            problem += "; {} is skipped: {}".format(*known.skipped.iloc[0])
        advice = "; give --labels, or put examples in a subfolder for each class" if from_folders else ""
        need = "two different lists of instruments" if known.task == "ensemble" else "two classes"
        if known.baseline.tasks:
            need, advice = f"{need} of the task {known.task}", "; fill in its column, or give another as --task"
        raise InputError(f"at least {need} need a labelled recording, and {problem}{advice}")


def _earlier_data(out: Path, task: str) -> Path | None:
    """The `data` in `out` whose embedder may serve `task`. Instruments and ensembles have the same."""
    earlier = _earlier_runs(out)
    return min(earlier, key=lambda one: (one.task == "mode") != (task == "mode")).data if earlier else None


def _learn(workspace: Workspace, settings: Settings, *, earlier: Path | None) -> None:
    """One task's stages between its features and its report."""
    from naghma.steps import training
    from naghma.steps.audit import audit
    from naghma.steps.evaluate import evaluate
    from naghma.steps.features import features_folder
    from naghma.steps.ssa import skip_ssa, train_ssa

    logger.info("Embedding the recordings")
    labelled = len(Catalog.load(workspace.data / "catalog").classes) > 1
    training.train_encoder(workspace, settings, networks=settings.uses_networks and labelled, earlier=earlier)
    if labelled:
        logger.info("Spreading the labels")
        training.propagate(workspace, settings, baselines=False)
        train_ssa(workspace, settings, compare=False)
        logger.info("Checking the labels")
    else:
        training.leave_unlabelled(workspace, settings)
        skip_ssa(workspace, settings)
    audit(workspace, settings.audit, seed=settings.seed, features=features_folder(workspace, settings))
    evaluate(replace(workspace, out=workspace.data / "metrics"), settings.evaluate)
