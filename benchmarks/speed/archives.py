"""Archives of any size, spliced from a little real sound without encoding it again."""

import io
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
import pandas as pd

from naghma.features import decode

RATE = 44_100
_PACKET_S = 1152 / RATE
_MATERIAL_S = 120
_PIECE_S = (1.0, 4.0)
_EXAMPLE_S, _EXAMPLES = 30, 5


class Splicer:
    """Makes stereo 128 kbit/s MP3s in `folder` from a corpus, which has `audio/` and `truth.csv`.

    A recording is a run of pieces from random places in one class's material, so no two files or chunks are alike.
    """

    def __init__(self, corpus: Path, folder: Path) -> None:
        self.folder = folder
        truth = pd.read_csv(corpus / "truth.csv")
        self._packets = {
            str(label): _packets(self._material(str(label), [corpus / "audio" / file for file in own["file"]]))
            for label, own in truth.groupby("label")
        }
        self.classes = list(self._packets)

    def recording(self, number: int, seconds: float) -> Path:
        """The recording with this number and length. It is made only once."""
        path, rng = self.folder / "pool" / f"{seconds:g}-{number}.mp3", np.random.default_rng([number, int(seconds)])
        if not path.exists():
            packets, wanted, chosen = self._packets[self.label_of(path.name)], round(seconds / _PACKET_S), list[bytes]()
            while len(chosen) < wanted:
                start = rng.integers(len(packets))
                chosen += packets[start : start + round(rng.uniform(*_PIECE_S) / _PACKET_S)]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b"".join(chosen[:wanted]))
        return path

    def label_of(self, file: str) -> str:
        """The class of a recording, which follows from the number in its name."""
        return self.classes[int(Path(file).stem.split("-")[1]) % len(self.classes)]

    def archive(self, folder: Path, table: Path, count: int, seconds: float) -> None:
        """Make `folder`, with `count` unlabelled recordings and a few short examples of each class, and its `table`."""
        folder.mkdir()
        for number in range(count):
            self.add(folder, number, seconds)
        examples = [self.add(folder, number, _EXAMPLE_S) for number in range(_EXAMPLES * len(self.classes))]
        pd.DataFrame({"file": examples, "label": map(self.label_of, examples)}).to_csv(table, index=False)

    def add(self, folder: Path, number: int, seconds: float) -> str:
        """Put a recording into an archive, and return its name."""
        source = self.recording(number, seconds)
        (folder / source.name).hardlink_to(source)
        return source.name

    def _material(self, label: str, files: list[Path]) -> Path:
        path = self.folder / "material" / f"{label}.mp3"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(_encoded(next(decode.blocks(_sound(files), _MATERIAL_S * RATE))))
        return path


def _sound(files: list[Path]) -> Iterator[np.ndarray]:
    for file in files:
        samples = np.concatenate(list(decode.stream(file, rate=RATE)))
        yield samples * (0.5 / max(np.abs(samples).max(), 1e-6))


def _encoded(samples: np.ndarray) -> bytes:
    file = io.BytesIO()
    with av.open(file, "w", "mp3") as container:
        # Without the bit reservoir, a packet needs nothing from the one before.
        track = container.add_stream("mp3", RATE, {"reservoir": "0", "b": "128k", "compression_level": "7"})
        assert isinstance(track, av.AudioStream)
        channels = np.stack([samples, 0.7 * samples + 0.3 * np.roll(samples, 40)]).astype(np.float32)
        frame = av.AudioFrame.from_ndarray(channels, format="fltp", layout="stereo")
        frame.sample_rate = RATE
        container.mux([*track.encode(frame), *track.encode(None)])
    return file.getvalue()


def _packets(path: Path) -> list[bytes]:
    with av.open(path) as container:
        return [bytes(packet) for packet in container.demux() if packet.size]
