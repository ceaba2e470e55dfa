"""`predict`: label recordings that a saved model has never seen."""

import os
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import pandas as pd

from naghma.catalog.listing import list_unlabelled
from naghma.catalog.records import Catalog, save_tables
from naghma.catalog.scan import as_text, scan
from naghma.embed.embeddings import Embeddings
from naghma.embed.fitting import save_embeddings
from naghma.errors import InputError
from naghma.labelling.result import RESULT
from naghma.model.predictor import Model, Predictor
from naghma.model.saved import load_model, save_model
from naghma.reporting import results
from naghma.reporting.results import Summary
from naghma.reporting.tables import write_table
from naghma.settings.data import Catalog as CatalogSettings
from naghma.steps.catalog import IDENTITIES, catalog
from naghma.steps.features import features, skipped_files
from naghma.steps.out_folder import CORRECTIONS, claimed
from naghma.steps.training import cut_corpus, save_labelling
from naghma.steps.workspace import Place, Workspace
from naghma.store import atomic_folder


def predict(model: Place, audio: Place | Iterable[Place], *, out: Place) -> Summary:
    """Label the files and folders in `audio` with the saved `model`, and write the tables into `out`.

    One folder's recordings are named by their paths inside it; otherwise names start from the folder common to all.
    Labels in `corrections.csv` in `out` stand in place of the model's.
    """
    loaded, out = load_model(Path(model)), Path(out)
    places = [Path(audio)] if isinstance(audio, str | PathLike) else [Path(place) for place in audio]
    root, paths = _recordings(places, pitch_tracks=loaded.settings.task == "mode")
    return predict_listed(loaded, *list_unlabelled(paths), name=as_text(root.name), out=out)


def predict_listed(model: Model, listing: pd.DataFrame, spans: pd.DataFrame, *, name: str, out: Path) -> Summary:
    """All that follows the listing of the recordings."""
    settings = model.settings.model_copy(update={"catalog": CatalogSettings(holdout=0)})
    with claimed(out, command="predict") as run:
        workspace = Workspace(name, run.data, run.data, out, out / CORRECTIONS)
        with atomic_folder(run.data / "fetch") as folder:
            save_tables(folder, {"listing": listing, "spans": spans})
        catalog(workspace, settings, corrections=workspace.corrections, identities=run.data.parent / IDENTITIES)
        features(workspace, settings, link=False)
        tables = _predict(workspace, model)
        for stem, table in tables.items():
            write_table(table, run.drafts / f"{stem}.csv")
        workspace.mark(settings.task, into=run.drafts)
    return Summary(results.status_counts(tables["labels"]), len(tables["skipped"]), None, {})


def _predict(workspace: Workspace, model: Model) -> dict[str, pd.DataFrame]:
    """Write what `export`, `review` and `search` read, and return the tables by name."""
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
    return {
        "labels": results.labels_table(known, labelling, task=settings.task),
        "scores": results.scores_by_class(labelling.recordings, labelling.scores[RESULT], labelling.classes),
        "segments": results.segments_table(labelling),
        "pieces": results.pieces_table(labelling, task=settings.task),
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
