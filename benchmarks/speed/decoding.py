"""Decoding and the mel spectrogram, beside a loop over librosa."""

from pathlib import Path

import librosa

from benchmarks.speed.measuring import row, timed
from naghma.features.cache import fill_cache
from naghma.settings.features import Features as Settings
from naghma.store import content_key

_MEL_ALONE = Settings(pretrained="none", speech="off")


def beside_librosa(name: str, paths: list[Path]) -> None:
    """Our time includes starting the workers and writing to the store. librosa is warmed up, and writes nothing."""
    by_key = {content_key(path): path for path in paths}
    ours, skipped = timed(lambda: fill_cache(by_key, _MEL_ALONE))
    assert not skipped, skipped
    _librosa(paths[0], duration_s=1)
    theirs, sound_s = timed(lambda: sum(map(_librosa, paths)))
    row(f"decoding and mel, {name}", f"{ours:.1f} s, {sound_s / ours:,.0f}x real time")
    row("`librosa.load` and `melspectrogram`", f"{theirs:.1f} s ({theirs / ours:.1f}x)")


def _librosa(path: Path, duration_s: float | None = None) -> float:
    samples, rate = librosa.load(path, sr=_MEL_ALONE.sample_rate, duration=duration_s)
    librosa.power_to_db(
        librosa.feature.melspectrogram(
            y=samples, sr=rate, n_fft=_MEL_ALONE.fft, hop_length=_MEL_ALONE.hop, n_mels=_MEL_ALONE.mels
        )
    )
    return len(samples) / rate
