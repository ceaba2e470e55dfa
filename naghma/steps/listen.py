"""`listen`: a saved model's label for each second of a file or a stream, as it arrives."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import tee
from os import PathLike
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from naghma.classify.calibration import Passages
from naghma.classify.scores import unit
from naghma.corpus.passages import Corpus
from naghma.embed.vectors import combined
from naghma.errors import AudioError, ModelError
from naghma.features.activity import slice_weights
from naghma.features.extract import sample_rate
from naghma.features.live import Now, Second, decoded_seconds, live_features
from naghma.model.predictor import Model
from naghma.model.saved import load_models
from naghma.steps.workspace import Place

# Timbre is judged on the last few seconds, so that a change of instrument shows soon.
_RECENT_S = 5


@dataclass(frozen=True)
class Moment:
    """One second. Where it holds no music, `label` is empty and `status` is `speech`, `applause` or `none`."""

    start_s: int
    label: str
    confidence: float
    status: str
    task: str = ""
    """Given only by a model of several tasks."""


class _Window(NamedTuple):
    scores: np.ndarray
    """(models, classes)"""
    vector: np.ndarray
    weight: float


def listen(model: Place, source: Place | BinaryIO) -> Iterator[Moment]:
    """Yield a `Moment` for each second of `source`, a path or an open stream, from the sound up to then.

    A model of several tasks yields one for each task in turn.
    """
    models, source = load_models(Path(model)), Path(source) if isinstance(source, str | PathLike) else source
    rate, *other_rates = {sample_rate(own.settings.features) for own in models.values()}
    if other_rates:
        raise ModelError(f"the tasks of {model} differ in sample rate; name one, as in {Path(model, min(models))}")
    shared = zip(models.values(), tee(decoded_seconds(source, rate), len(models)), strict=True)
    try:
        for moments in zip(*(_moments(own, source, decoded) for own, decoded in shared), strict=True):
            yield from (
                moments
                if len(models) == 1
                else (replace(one, task=task) for one, task in zip(moments, models, strict=True))
            )
    except AudioError as error:
        raise AudioError(f"{source if isinstance(source, Path) else 'the stream'}: {error}") from error


def _moments(model: Model, source: Path | BinaryIO, decoded: Iterator[Second]) -> Iterator[Moment]:
    settings = model.settings
    recent: deque[_Window] = deque(maxlen=max(_RECENT_S // settings.window_s, 1))
    seconds = live_features(
        source,
        decoded,
        settings.features,
        window_s=settings.window_s,
        keep_speech=model.keeps_speech,
        keep_applause=model.keeps_applause,
    )
    for start_s, now in enumerate(seconds):
        window = _last_window(model, now) if now.music[-1] else None
        if window is None or not window.scores.any():
            recent.clear()
            yield Moment(start_s, "", 0.0, now.set_aside or "none")
            continue
        recent.append(window)
        windows, vectors, weights = map(np.array, zip(*recent, strict=True))
        label, confidence = model.judge(
            Passages(model.aggregator(windows, weights)[None], unit(weights @ vectors)[None])
        )
        yield Moment(start_s, label, confidence, "sure" if confidence >= settings.propagate.sure else "unsure")


def _last_window(model: Model, now: Now) -> _Window:
    """For a mode, the whole stretch is one window."""
    corpus = Corpus.of_passage(now.features, now.music, chunk_s=model.settings.window_s)
    vectors = combined(corpus, model.embedder(corpus), model.combination, model.settings.propagate)
    if vectors.pieces is not None:
        return _Window(model.classifier(vectors.pieces), vectors.pieces[0], 1.0)
    scores, weights = model.window_scores(corpus, vectors)
    return _Window(scores[-1], vectors.chunks[-1], weights[-1] if model.networks else slice_weights(now.features)[-1])
