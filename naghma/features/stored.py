"""One recording's features, and their two files: `<key>.frames` and `<key>.safetensors`.

Frames grow with a recording's length, so they are streamed to disk and read by range. The small arrays are written
last: where they exist, the frames are whole.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from naghma.store import atomic_file

_ARRAYS = ("loudness_db", "speech", "pitch_hz", "heard", "pretrained")


@dataclass(frozen=True)
class Features:
    """Arrays that the settings do not ask for are empty. A *slice* is one second, and the last may be short."""

    duration_s: float
    loudness_db: np.ndarray
    """(slices,) level against full scale."""
    speech: np.ndarray
    """(slices,) the speech filter's scores."""
    pitch_hz: np.ndarray
    """(pitch frames,) the leading melody at `PITCH_RATE` frames a second; 0 is unvoiced."""
    heard: np.ndarray
    """(heard,) the slices that the pretrained view heard, in order."""
    pretrained: np.ndarray
    """(heard, dimensions) the pretrained view of each."""
    frames: np.ndarray | Path
    """(frames, bins) bytes of a mel spectrogram or chromagram, or the file that holds them."""
    bins: int

    def read_frames(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Frames `start` to `stop` as (frames, bins) bytes; fewer where the recording ends sooner."""
        if isinstance(self.frames, np.ndarray):
            return self.frames[start:stop]
        count = -1 if stop is None else (stop - start) * self.bins
        return np.fromfile(self.frames, np.uint8, count, offset=start * self.bins).reshape(-1, self.bins)

    def save(self, folder: Path, key: str) -> None:
        """Write the small arrays beside frames that are already there."""
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        arrays |= {"duration_s": np.array([self.duration_s]), "bins": np.array([self.bins])}
        with atomic_file(arrays_path(folder, key)) as partial:
            save_file(arrays, partial)

    @classmethod
    def load(cls, folder: Path, key: str) -> "Features":
        arrays = load_file(arrays_path(folder, key))
        duration_s, bins = arrays.pop("duration_s").item(), arrays.pop("bins").item()
        return cls(duration_s=duration_s, bins=bins, frames=frames_path(folder, key), **arrays)


def arrays_path(folder: Path, key: str) -> Path:
    return folder / f"{key}.safetensors"


def frames_path(folder: Path, key: str) -> Path:
    return folder / f"{key}.frames"
