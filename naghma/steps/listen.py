"""`listen`: a saved model's label for each second of a file or a stream, as it arrives."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from naghma.classify.calibration import Passages
from naghma.classify.scores import unit
from naghma.corpus.passages import Corpus
from naghma.embed.vectors import combined
from naghma.errors import AudioError
from naghma.features.activity import slice_weights
from naghma.features.live import Now, live_features
from naghma.model.predictor import Model
from naghma.model.saved import load_model
from naghma.steps.workspace import Place

# Timbre is judged on the last few seconds, so that a change of instrument shows soon.
_RECENT_S = 5


@dataclass(frozen=True)
class Moment:
    """One second. Where it holds no music, `label` is empty and `status` is `speech` or `none`."""

    start_s: int
    label: str
    confidence: float
    status: str


class _Window(NamedTuple):
    scores: np.ndarray
    """(models, classes)"""
    vector: np.ndarray
    weight: float


def listen(model: Place, source: Place | BinaryIO) -> Iterator[Moment]:
    """Yield a `Moment` for each second of `source`, a path or an open stream, from the sound up to then."""
    loaded = load_model(Path(model))
    settings, source = loaded.settings, Path(source) if isinstance(source, str | PathLike) else source
    recent: deque[_Window] = deque(maxlen=max(_RECENT_S // settings.window_s, 1))
    seconds = live_features(source, settings.features, window_s=settings.window_s, keep_speech=loaded.keeps_speech)
    try:
        for start_s, now in enumerate(seconds):
            window = _last_window(loaded, now) if now.music[-1] else None
            if window is None or not window.scores.any():
                recent.clear()
                yield Moment(start_s, "", 0.0, "speech" if now.spoken else "none")
                continue
            recent.append(window)
            windows, vectors, weights = map(np.array, zip(*recent, strict=True))
            passage = Passages(loaded.aggregator(windows, weights)[None], unit(weights @ vectors)[None])
            best = passage.scores.argmax(axis=1)
            confidence = float(loaded.calibration(passage, best)[0][0])
            status = "sure" if confidence >= settings.propagate.sure else "unsure"
            yield Moment(start_s, loaded.classes[best[0]], confidence, status)
    except AudioError as error:
        raise AudioError(f"{source if isinstance(source, Path) else 'the stream'}: {error}") from error


def _last_window(model: Model, now: Now) -> _Window:
    """For a mode, the whole stretch is one window."""
    corpus = Corpus.of_passage(now.features, now.music, chunk_s=model.settings.window_s)
    vectors = combined(corpus, model.embedder(corpus), model.combination, model.settings.propagate)
    if vectors.pieces is not None:
        return _Window(model.classifier(vectors.pieces), vectors.pieces[0], 1.0)
    scores, weights = model.window_scores(corpus, vectors)
    return _Window(scores[-1], vectors.chunks[-1], weights[-1] if model.networks else slice_weights(now.features)[-1])
