"""A finished run, made up: classes are Gaussian clouds, and frames are noise that only copies share."""

import numpy as np
import pandas as pd

from naghma.catalog.annotations import annotations_of
from naghma.catalog.corrections import CORRECTIONS
from naghma.catalog.records import RECORDINGS, SKIPPED, SPANS, Catalog, empty_table, with_columns
from naghma.features.stored import Features, frames_path
from naghma.labelling.result import Labelling
from naghma.settings.audit import Audit
from naghma.steps.audit import audit
from naghma.steps.workspace import Workspace

NOTHING = np.empty(0, np.float32)


def clouds(truth, *, spread=0.6, dimensions=16, seed=0):
    rng = np.random.default_rng(seed)
    classes = pd.factorize(pd.Series(truth))[0]
    vectors = rng.normal(size=(classes.max() + 1, dimensions))[classes] + spread * rng.normal(
        size=(len(truth), dimensions)
    )
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def features_of(frames, *, duration_s, pitch_hz=NOTHING):
    return Features(
        duration_s=duration_s, loudness_db=NOTHING, speech=NOTHING, pitch_hz=pitch_hz, frames=frames, bins=64
    )


def finished_run(folder, truth, labels, *, vectors=None, sounds=None, spans=(), checked=(), settings=None, **columns):
    """A workspace after `audit`, and what that found. Recordings that share a number in `sounds` are copies."""
    count, classes = len(truth), sorted(set(labels) - {""})
    files = columns.pop("file", [f"{row:03}.wav" for row in range(count)])
    recordings = pd.DataFrame({"file": files, "label": labels, "original_label": labels, "tonic_hz": np.nan}).assign(
        path=[f"../../{row:03}.wav" for row in range(count)],
        source="",
        key=[f"{row:032x}" for row in range(count)],
        group=files,
        split=["train" if label else "unlabelled" for label in labels],
    )
    durations = np.broadcast_to(columns.pop("duration_s", 1.0), count)
    recordings = recordings.assign(**columns)
    workspace = Workspace("made up", folder / "data", folder / "models", folder / "out", folder / "corrections.csv")
    corrections = with_columns(pd.DataFrame({"file": checked}), CORRECTIONS)
    spans = with_columns(pd.DataFrame(spans, columns=["file", "start_s", "end_s", "label"]), SPANS)
    catalog = Catalog(
        with_columns(recordings, RECORDINGS), annotations_of(recordings, spans), corrections, empty_table(SKIPPED)
    )
    catalog.save(workspace.data / "catalog")

    vectors = clouds(truth) if vectors is None else vectors
    scores = np.array([[0.1 + (name == label) for name in classes] for label in truth]).reshape(count, len(classes))
    scores /= scores.sum(axis=1, keepdims=True)
    status = ["given" if label else "sure" for label in labels]
    guesses = [label or true for label, true in zip(labels, truth, strict=True)]
    guessed = pd.DataFrame(
        {"file": files, "label": guesses, "confidence": 0.9, "status": status, "duration_s": durations}
    )
    # Two chunks a recording, of which the later speaks more clearly.
    starts = np.c_[0 * durations, durations // 2].ravel()
    chunks = pd.DataFrame({"recording": np.arange(count).repeat(2), "start_s": starts, "end_s": starts + 1})
    for stage in ("fetch", "propagate"):
        (workspace.data / stage).mkdir()
    Labelling(
        classes=classes,
        recordings=guessed.assign(tonic_hz=np.nan, novel=0),
        chunks=chunks,
        segments=pd.DataFrame(),
        pieces=pd.DataFrame(),
        history=pd.DataFrame(),
        scores={"propagation": scores},
        chunk_scores={
            "propagation": scores.repeat(2, axis=0),
            "probe": scores.repeat(2, axis=0) * np.tile([[0.5], [1]], (count, 1)),
        },
        vectors=vectors,
        profiles={},
        estimate={},
    ).save(workspace.data / "propagate")

    store = folder / "features"
    store.mkdir()
    for key, sound in zip(recordings["key"], sounds or range(count), strict=True):
        rng = np.random.default_rng(sound)
        (rng.integers(100, 160, 64) + rng.integers(0, 20, (100, 64))).astype(np.uint8).tofile(frames_path(store, key))
        features_of(frames_path(store, key), duration_s=1.0).save(store, key)
    workspace.mark("instrument")
    return workspace, audit(workspace, settings or Audit(), seed=0, features=store)
