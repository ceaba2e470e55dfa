"""A timeline and its calibration, written out as a `Labelling`."""

import numpy as np
import pandas as pd

from naghma.classify.calibration import Calibration
from naghma.classify.presence_calibration import PresenceCalibration
from naghma.classify.scores import one_hot, shares
from naghma.corpus.passages import SET_ASIDE
from naghma.embed.embeddings import Embeddings
from naghma.features.melody import BINS, blur
from naghma.labelling.result import PIECES, RESULT, SEGMENTS, Labelling
from naghma.labelling.timeline import Timeline
from naghma.settings.sections import Settings


def conclude(
    timeline: Timeline,
    calibration: Calibration | PresenceCalibration | None,
    embeddings: Embeddings,
    settings: Settings,
) -> Labelling:
    """Give each segment, piece and recording its label, confidence and status. Given labels stay as they are."""
    corpus, labels, sure = timeline.corpus, timeline.labels, settings.propagate.sure
    segments = timeline.table(timeline.segments, calibration, sure=sure)
    for kind in SET_ASIDE:
        segments.loc[segments["status"] == kind, ["label", "confidence"]] = kind, 1.0

    stretches = timeline.pieces(by_class=settings.task == "mode")
    pieces = timeline.table(stretches, calibration, sure=sure)
    # Each lies within one piece of the corpus, but may take in a short rest at either end.
    ends = corpus.offsets[corpus.pieces["recording"]] + corpus.pieces["end_s"].to_numpy()
    within = np.searchsorted(ends, stretches.starts, "right")
    tonic_hz = embeddings.tonics.get("hz", corpus.pieces["tonic_hz"].to_numpy())[within]
    pieces = pieces.assign(piece=pieces.groupby("recording").cumcount() + 1, tonic_hz=tonic_hz)

    recordings = timeline.table(timeline.recordings, calibration, sure=sure)
    # A recording has the tonic of its longest piece, among those of its own label if there are any.
    of_other_label = pieces["label"].to_numpy() != recordings["label"].to_numpy()[pieces["recording"]]
    leading = pieces.iloc[np.lexsort([pieces["start_s"] - pieces["end_s"], of_other_label])].dropna(subset="tonic_hz")
    tonics = leading.drop_duplicates("recording").set_index("recording")["tonic_hz"]
    recordings = recordings.assign(duration_s=recordings["end_s"], tonic_hz=tonics)

    given = labels.chunks[:, None] >= 0
    profiles = embeddings.tonics.get("profile")
    return Labelling(
        classes=labels.classes,
        recordings=recordings[["file", "label", "confidence", "status", "duration_s", "tonic_hz", "novel"]],
        pieces=pieces[PIECES],
        segments=segments[SEGMENTS],
        chunks=corpus.chunks[["recording", "start_s", "end_s"]],
        scores={RESULT: timeline.recordings.scores},
        chunk_scores={RESULT: np.where(given, one_hot(labels.chunks, len(labels.classes)), timeline.scores.smoothed)},
        vectors=timeline.recordings.passages.vectors,
        profiles={} if profiles is None else _class_profiles(profiles[within], pieces["label"], labels.classes),
    )


def _class_profiles(profiles: np.ndarray, labels: pd.Series, classes: list[str]) -> dict[str, np.ndarray]:
    return {name: shares(profiles[labels == name].sum(axis=0) @ blur(BINS, 7)) for name in classes}
