"""`predict`: label recordings that a saved model has never seen."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd

from naghma.catalog.listing import list_unlabelled
from naghma.catalog.records import Catalog
from naghma.catalog.scan import as_text, scan
from naghma.embed.embeddings import Embeddings
from naghma.embed.fitting import save_embeddings
from naghma.errors import InputError
from naghma.labelling.result import RESULT, Labelling
from naghma.model.predictor import Model, Predictor
from naghma.model.saved import load_models, save_model
from naghma.reporting import results
from naghma.reporting.pieces import pieces_table
from naghma.reporting.results import Summary
from naghma.reporting.tables import write_table
from naghma.settings.data import Catalog as CatalogSettings
from naghma.steps.features import features_together, skipped_files
from naghma.steps.out_folder import CORRECTIONS, claimed
from naghma.steps.tasks import Job, catalog_tasks, mark_tasks
from naghma.steps.training import cut_corpus, save_labelling
from naghma.steps.workspace import Place, Workspace
from naghma.store import atomic_folder


def predict(model: Place, audio: Place | Iterable[Place], *, out: Place) -> Summary:
    """Label the files and folders in `audio` with the saved `model`, and write the tables into `out`.

    One folder's recordings are named by their paths inside it; otherwise names start from the folder common to all.
    Labels in `corrections.csv` in `out` stand in place of the model's.
    """
    models, out = load_models(Path(model)), Path(out)
    places = [Path(audio)] if isinstance(audio, str | PathLike) else [Path(place) for place in audio]
    jobs = {}
    for task, own in models.items():
        root, paths = _recordings(places, pitch_tracks=task == "mode")
        jobs[task] = Job(own.settings, *list_unlabelled(paths))
    return predict_jobs(models, jobs, name=as_text(root.name), out=out)


def predict_jobs(models: Mapping[str, Model], jobs: Mapping[str, Job], *, name: str, out: Path) -> Summary:
    """All that `predict` does after listing the recordings. `models` and `jobs` are by task."""
    labellings, summaries, everything = {}, {}, {"catalog": CatalogSettings(holdout=0)}
    jobs = {task: replace(job, settings=job.settings.model_copy(update=everything)) for task, job in jobs.items()}
    with claimed(out, command="predict") as run:
        workspaces = catalog_tasks(run, jobs, name=name, out=out, corrections=out / CORRECTIONS)
        features_together({workspaces[task]: job.settings for task, job in jobs.items()}, link=False)
        for task, workspace in workspaces.items():
            labellings[task], tables = _predict(workspace, models[task])
            for table, rows in tables.items():
                write_table(rows, run.drafts / workspace.out.relative_to(out) / f"{table}.csv")
            summaries[task] = Summary(results.status_counts(tables["labels"]), len(tables["skipped"]), None, {})
        write_table(pieces_table(labellings), run.drafts / "pieces.csv")
        mark_tasks({task: replace(own, models=own.data) for task, own in workspaces.items()}, out=out, into=run.drafts)
    return Summary.of_tasks(summaries)


def _predict(workspace: Workspace, model: Model) -> tuple[Labelling, dict[str, pd.DataFrame]]:
    """Write what `export`, `review` and `search` read. Returns the result, and its tables by name."""
    known, settings = Catalog.load(workspace.data / "catalog"), model.settings
    corpus = cut_corpus(
        workspace,
        known,
        settings,
        chunk_s=model.chunk_s,
        keeps_speech=model.keeps_speech,
        keeps_applause=model.keeps_applause,
    )
    embeddings = model.embedder(corpus) if len(corpus.chunks) else Embeddings({})
    predictor = Predictor(corpus, model.embedder, embeddings, model.combination, settings, model).refined()
    with atomic_folder(workspace.data / "embeddings") as folder:
        predictor.corpus.save(folder)
        save_embeddings(model.embedder, predictor.embeddings, folder)
    with atomic_folder(workspace.data / "model") as folder:
        save_model(model, folder)
    labelling = predictor.label(known)
    save_labelling(workspace, predictor, labelling)
    return labelling, {
        "labels": results.labels_table(known, labelling, task=settings.task),
        "scores": results.scores_by_class(labelling.recordings, labelling.scores[RESULT], labelling.classes),
        "segments": results.segments_table(labelling),
        "skipped": results.skipped_table(known.skipped, skipped_files(workspace)),
    }


def _recordings(places: list[Path], *, pitch_tracks: bool) -> tuple[Path, dict[str, Path]]:
    """The folder that names start from, and absolute paths by name."""
    for place in places:
        if not place.exists():
            raise InputError(f"{place}: there is no such file or folder")
    places = [Path(os.path.normpath(place.absolute())) for place in places]
    paths = {place / name: path for place in places for name, path in _inside(place, pitch_tracks=pitch_tracks).items()}
    if not paths:
        raise InputError("no recordings were found in what was given")
    root = os.path.commonpath([place if place.is_dir() else place.parent for place in places])
    return Path(root), dict(sorted((as_text(name.relative_to(root).as_posix()), path) for name, path in paths.items()))


def _inside(place: Path, *, pitch_tracks: bool) -> dict[str, Path]:
    """A file that is named outright is tried whatever its suffix."""
    return scan(place, pitch_tracks=pitch_tracks) if place.is_dir() else {"": place}
