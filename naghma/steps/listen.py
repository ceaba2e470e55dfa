"""`listen`: a saved model's opinion of each second of a file or a stream, as it arrives."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import numpy as np

from naghma.errors import AudioError
from naghma.features.live import live_features
from naghma.labelling.verdicts import SPEECH
from naghma.models.saved import Model
from naghma.steps.workspace import Place

# Timbre is judged on the last few seconds, so that a change of instrument shows soon.
_STEADY_S = 5


@dataclass(frozen=True)
class Moment:
    """One second. Where it holds no music, `label` is empty and `status` is `speech` or `none`."""

    start_s: int
    label: str
    confidence: float
    status: str


def listen(model: Place, source: Place | BinaryIO) -> Iterator[Moment]:
    """Yield a `Moment` for each second of `source`, a path or an open stream, judged on what has been heard so far."""
    loaded = Model.load(Path(model))
    settings, source = loaded.settings, Path(source) if isinstance(source, str | PathLike) else source
    recent: deque[tuple[np.ndarray, float]] = deque(maxlen=max(_STEADY_S // settings.window_s, 1))
    seconds = live_features(source, settings.features, window_s=settings.window_s, keep_speech=loaded.labels_speech)
    try:
        for start_s, now in enumerate(seconds):
            heard = loaded.classifier.hear(now.features, now.music) if now.music[-1] else None
            if heard is None or not heard.windows.any():
                recent.clear()
                yield Moment(start_s, "", 0.0, SPEECH if now.spoken else "none")
                continue
            recent.append((heard.windows[-1], heard.weights[-1]))
            opinion = loaded.opinion(heard, *map(np.array, zip(*recent, strict=True)))
            status = "sure" if opinion.confidence >= settings.propagate.sure else "unsure"
            yield Moment(start_s, loaded.classes[opinion.scores.argmax()], opinion.confidence, status)
    except AudioError as error:
        raise AudioError(f"{source if isinstance(source, Path) else 'the stream'}: {error}") from error
