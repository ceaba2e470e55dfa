"""How many re-encoded copies the audit finds, and how many distinct recordings it takes for copies.

    python -m benchmarks.copies AUDIO_FOLDER...

Some recordings of each folder are encoded again at another rate and gain, and searched for among all the others.
"""

import io
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
import pandas as pd

from naghma.auditing.copies import copy_sets, re_encoded
from naghma.features.decode import stream
from naghma.features.extract import extract
from naghma.features.stored import Features
from naghma.settings import features

SETTINGS = features.Features(speech="off", pretrained="none")
EACH = 25
ENCODINGS = {
    "mp3": ("libmp3lame", 22_050, 48_000),
    "aac": ("aac", 44_100, 64_000),
    "opus": ("libopus", 48_000, 32_000),
    "wav": ("pcm_s16le", 8_000, 128_000),
}


def heard(path: Path) -> Features:
    frames = io.BytesIO()
    found = extract(path, SETTINGS, frames)
    return replace(found, frames=np.frombuffer(frames.getvalue(), np.uint8).reshape(-1, found.bins))


def encode(source: Path, target: Path) -> Path:
    codec, rate, bit_rate = ENCODINGS[target.suffix[1:]]
    samples = 0.5 * np.concatenate(list(stream(source, rate=rate)))
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate = rate
    with av.open(str(target), "w") as container:
        track = container.add_stream(codec, rate=rate, layout="mono", bit_rate=bit_rate)
        assert isinstance(track, av.AudioStream)
        container.mux(track.encode(frame) + track.encode(None))
    return target


def measure(folder: Path, scratch: Path) -> dict[str, float]:
    recordings = {path.name: heard(path) for path in sorted(folder.iterdir())}
    originals = list(recordings)
    chosen = np.random.default_rng(0).choice(originals, (len(ENCODINGS), EACH), replace=False)
    copies = {kind: {f"{name}.{kind}": name for name in own} for kind, own in zip(ENCODINGS, chosen, strict=True)}
    for own in copies.values():
        recordings |= {copy: heard(encode(folder / name, scratch / copy)) for copy, name in own.items()}
    began = time.process_time()
    pairs = re_encoded(list(recordings), recordings.__getitem__)
    seconds = time.process_time() - began
    sets = pd.Series(copy_sets(pd.Series(list(recordings)), pairs), list(recordings))
    found = {kind: sum(sets[copy] == sets[name] > 0 for copy, name in own.items()) for kind, own in copies.items()}
    joined = sets[originals][sets[originals] > 0].duplicated().sum()
    return {"recordings": len(originals), **found, "originals joined": joined, "CPU s": round(seconds, 1)}


def main() -> None:
    with TemporaryDirectory() as scratch:
        table = pd.DataFrame({folder: measure(Path(folder), Path(scratch)) for folder in sys.argv[1:]})
    print(f"Copies found, of {EACH} in each encoding", table.T.to_string(), sep="\n")


if __name__ == "__main__":
    main()
