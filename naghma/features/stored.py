"""One recording's features, and their two files: `<key>.frames` and `<key>.safetensors`.

Frames grow with a recording's length, so they are streamed to disk and read by range. The small arrays are written
last: where they exist, the frames are whole.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from naghma.store import atomic_file, explaining_errors

LONGEST_S = 48 * 3600
"""The longest recording that is read."""
DB_PER_STEP = 0.5
"""Between two bytes of a mel spectrogram."""
SILENT_DB = -85.0
"""A slice at or below this level is silence, whatever else the recording holds."""


def _empty() -> np.ndarray:
    return np.empty(0, np.float32)


@dataclass(frozen=True)
class Features:
    """Arrays that the settings do not ask for are empty. A *slice* is one second, and the last may be short."""

    duration_s: float
    loudness_db: np.ndarray
    """(slices,) level against full scale, after any gain that brought an unusual recording to a usual level."""
    speech: np.ndarray
    """(slices,) the speech filter's scores."""
    bins: int
    frames: np.ndarray | Path = field(default_factory=_empty)
    """(frames, bins) bytes of a mel spectrogram or chromagram, or the file that holds them."""
    pitch_hz: np.ndarray = field(default_factory=_empty)
    """(pitch frames,) the leading melody at `PITCH_RATE` frames a second; 0 is unvoiced."""
    drone: np.ndarray = field(default_factory=_empty)
    """(blocks, pitch classes) what sounds throughout each 30 s."""
    embedded: np.ndarray = field(default_factory=_empty)
    """(embedded,) the slices that the pretrained encoder embedded, in order."""
    pretrained: np.ndarray = field(default_factory=_empty)
    """(embedded, dimensions) the pretrained embeddings of each, side by side."""
    pretrained_shapes: np.ndarray = field(default_factory=_empty)
    """(encoders, 2) how many of those embeddings each encoder gave, and how many dimensions each of them has."""
    textures: np.ndarray = field(default_factory=_empty)
    """(slices,) each one's `Texture`. It is empty where the recording is not sound, such as a pitch track."""
    applause: np.ndarray = field(default_factory=_empty)
    """(slices,) how much each sounds like applause. It is empty for a pitch track, or with the speech filter off."""
    damage: str = ""
    """What is wrong with the file, if it could be decoded only in part."""

    def read_frames(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Frames `start` to `stop` as (frames, bins) bytes; fewer where the recording ends sooner."""
        if isinstance(self.frames, np.ndarray):
            return self.frames[start:stop]
        count = -1 if stop is None else (stop - start) * self.bins
        with explaining_errors(self.frames):
            return np.fromfile(self.frames, np.uint8, count, offset=start * self.bins).reshape(-1, self.bins)

    def save(self, folder: Path, key: str) -> None:
        """Write the small arrays beside frames that are already there."""
        arrays = {name: np.atleast_1d(value) for name, value in vars(self).items() if name not in ("frames", "damage")}
        with atomic_file(arrays_path(folder, key)) as partial:
            partial.write_bytes(save(arrays, {"damage": self.damage}))

    @classmethod
    def load(cls, folder: Path, key: str) -> "Features":
        with explaining_errors(folder), safe_open(arrays_path(folder, key), "numpy") as file:
            arrays, damage = file.get_tensors(), file.metadata()["damage"]
        duration_s, bins = arrays.pop("duration_s").item(), arrays.pop("bins").item()
        return cls(duration_s=duration_s, bins=bins, frames=frames_path(folder, key), damage=damage, **arrays)


def stored_damage(folder: Path, key: str) -> str:
    """`Features.damage`, without reading the arrays."""
    with explaining_errors(folder), safe_open(arrays_path(folder, key), "numpy") as file:
        return file.metadata()["damage"]


def arrays_path(folder: Path, key: str) -> Path:
    return folder / f"{key}.safetensors"


def frames_path(folder: Path, key: str) -> Path:
    return folder / f"{key}.frames"
