"""From scores to what users read: a label and a status for each recording, and the timeline."""

import numpy as np
import pandas as pd
from scipy.ndimage import binary_closing

from naghma.classify.scores import best_classes

SPEECH = "speech"
SEGMENTS = ["file", "start_s", "end_s", "label", "confidence"]
_LONGEST_REST_S = 2


def verdicts(
    scores: np.ndarray,
    confidence: np.ndarray,
    classes: list[str],
    *,
    given: np.ndarray,
    spoken: np.ndarray,
    sure: float,
) -> pd.DataFrame:
    """`label`, `confidence` and `status` from (recordings, classes) `scores`, where zeros mean no evidence.

    `given` holds each recording's given class or -1, and `spoken` whether it has speech and no music.
    """
    heard, known = scores.any(axis=1), given >= 0
    best = np.where(known, given, best_classes(scores))
    return pd.DataFrame(
        {
            "label": np.array([*classes, ""], object)[best],
            "confidence": np.where(known, 1.0, confidence * heard),
            "status": np.select(
                [known, spoken, ~heard, confidence >= sure], ["given", SPEECH, "none", "sure"], "unsure"
            ),
        }
    ).astype({"label": str})


def segments(
    file: str,
    duration_s: float,
    labels: np.ndarray,
    confidence: np.ndarray,
    classes: list[str],
    *,
    music: np.ndarray,
    speech: np.ndarray,
) -> list[tuple[str, float, float, str, float]]:
    """One recording's rows of `SEGMENTS`, from the (slices,) class or -1 and confidence of each second.

    Equal neighbours are merged. A short rest belongs to the music around it, and a longer silence has no row.
    """
    labels = np.where(speech, len(classes), np.where(music, labels, -1))
    confidence = np.where(speech, 1.0, confidence)
    marked = labels >= 0
    if not marked.any():
        return []
    if not marked.all():
        rests = _LONGEST_REST_S + 1
        bridged = binary_closing(np.pad(marked, rests, constant_values=True), np.ones(rests))[rests:-rests]
        before = np.maximum.accumulate(np.where(marked, np.arange(len(marked)), marked.argmax()))
        labels, confidence = np.where(bridged, labels[before], -1), confidence[before]
    starts = np.flatnonzero(np.diff(labels, prepend=-2))
    ends, names = np.append(starts[1:], len(labels)), [*classes, SPEECH]
    means = np.add.reduceat(confidence, starts) / (ends - starts)
    return [
        (file, float(start), min(float(end), duration_s), names[labels[start]], mean)
        for start, end, mean in zip(starts, ends, means, strict=True)
        if labels[start] >= 0
    ]
