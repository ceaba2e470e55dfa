"""`predict`: label recordings that a saved model has never seen."""

import os
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from naghma.catalog.keys import content_keys
from naghma.catalog.records import SKIPPED
from naghma.catalog.scan import as_text, scan
from naghma.classify.scores import best_classes
from naghma.errors import InputError
from naghma.features.cache import cache_folder
from naghma.features.stored import Features
from naghma.labelling.verdicts import SEGMENTS, segments, verdicts
from naghma.models.saved import Model, Opinion
from naghma.progress import track
from naghma.reporting.results import Summary, rounded, scores_by_class, skipped_table, status_counts
from naghma.reporting.tables import write_table
from naghma.steps.features import damaged_files, usable_features
from naghma.steps.out_folder import claimed
from naghma.steps.workspace import Place
from naghma.training.timeline import steadied


def predict(model: Place, audio: Place | Iterable[Place], *, out: Place) -> Summary:
    """Label the files and folders in `audio` with the saved `model`, and write the four tables into `out`.

    One folder's recordings are named by their paths inside it; otherwise names start from the folder common to all.
    """
    loaded, out = Model.load(Path(model)), Path(out)
    places = [Path(audio)] if isinstance(audio, str | PathLike) else [Path(place) for place in audio]
    paths = _recordings(places, pitch_tracks=loaded.settings.task == "mode")
    with claimed(out, command="predict") as run:
        keys, reasons = content_keys(paths)
        unusable = usable_features({key: paths[file] for file, key in keys.items()}, loaded.settings)
        reasons |= {file: unusable[key] for file, key in keys.items() if key in unusable}
        keys = {file: keys[file] for file in paths if file not in reasons}
        if not keys:
            raise InputError("no recording can be used; {}: {}".format(*min(reasons.items())))
        damaged_files(keys, cache_folder(loaded.settings.features))
        tables = _tables(loaded, keys)
        tables["skipped"] = skipped_table(pd.DataFrame(reasons.items(), columns=list(SKIPPED)))
        for name, table in tables.items():
            write_table(table, run.drafts / f"{name}.csv")
    return Summary(status_counts(tables["labels"]), len(reasons), None, {})


def _recordings(places: list[Path], *, pitch_tracks: bool) -> dict[str, Path]:
    """Absolute paths by name."""
    for place in places:
        if not place.exists():
            raise InputError(f"{place}: there is no such file or folder")
    places = [Path(os.path.normpath(place.absolute())) for place in places]
    paths = {place / name: path for place in places for name, path in _inside(place, pitch_tracks=pitch_tracks).items()}
    if not paths:
        raise InputError("no recordings were found in what was given")
    root = os.path.commonpath([place if place.is_dir() else place.parent for place in places])
    return dict(sorted((as_text(name.relative_to(root).as_posix()), path) for name, path in paths.items()))


def _inside(place: Path, *, pitch_tracks: bool) -> dict[str, Path]:
    """A file that is named outright is tried whatever its suffix."""
    return {one.file: one.path for one in scan(place, pitch_tracks=pitch_tracks)} if place.is_dir() else {"": place}


def _tables(model: Model, keys: dict[str, str]) -> dict[str, pd.DataFrame]:
    folder, count = cache_folder(model.settings.features), len(keys)
    scores, spoken, timeline = np.zeros((count, len(model.classes))), np.zeros(count, bool), []
    confidence, duration_s, tonic_hz = np.zeros(count), np.zeros(count), np.full(count, np.nan)
    for row, (file, key) in enumerate(track(keys.items(), "Predicting")):
        features = Features.load(folder, key)
        music, speech = model.activity(features)
        by_slice = np.full(len(music), -1), np.zeros(len(music))
        if music.any():
            opinion = model.judge(features, music)
            scores[row], confidence[row], tonic_hz[row] = opinion.scores, opinion.confidence, opinion.heard.tonic_hz
            by_slice = _by_slice(model, opinion, len(music))
        duration_s[row], spoken[row] = features.duration_s, speech.any() and not music.any()
        timeline += segments(file, features.duration_s, *by_slice, model.classes, music=music, speech=speech)

    sure, files = model.settings.propagate.sure, pd.DataFrame({"file": list(keys)})
    found = verdicts(scores, confidence, model.classes, given=np.full(count, -1), spoken=spoken, sure=sure)
    labels = files.join(found).assign(duration_s=duration_s)
    return {
        "labels": rounded(labels.assign(tonic_hz=tonic_hz) if model.settings.task == "mode" else labels),
        "scores": scores_by_class(files, scores, model.classes),
        "segments": rounded(pd.DataFrame(timeline, columns=SEGMENTS)),
    }


def _by_slice(model: Model, opinion: Opinion, slices: int) -> tuple[np.ndarray, np.ndarray]:
    """Each second's class or -1, and the confidence in it."""
    window_s, windows = model.settings.window_s, opinion.heard.windows.mean(axis=1)
    # `persistence` is by the chunk, and a window may be shorter.
    persistence = model.settings.propagate.persistence ** (window_s / model.settings.features.chunk_s)
    scores = steadied(windows, np.zeros(len(windows)), persistence=persistence)
    labels = best_classes(scores)
    confidence = model.confidence(windows, opinion.heard.familiarity)
    confidence = np.where(windows.argmax(axis=1) == labels, confidence, 1 - confidence)
    return np.repeat(labels, window_s)[:slices], np.repeat(confidence, window_s)[:slices]
