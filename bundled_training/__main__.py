"""Train the bundled encoder on General MIDI soundfonts. It needs `pip install --no-deps tinysoundfont`."""

import argparse
from pathlib import Path

import numpy as np
from joblib import Parallel, cpu_count, delayed

from bundled_training.learning import phrase_windows, train
from bundled_training.playing import Band
from naghma import progress
from naghma.tensors import save_tensors

_PARTS = 2


def render(soundfonts: list[Path], phrases: int) -> tuple[np.ndarray, np.ndarray]:
    def part(seed: int) -> tuple[np.ndarray, np.ndarray]:
        return phrase_windows(Band(soundfonts).phrase, phrases // _PARTS, seed)

    frames, instruments = zip(*Parallel(min(cpu_count(), _PARTS))(map(delayed(part), range(_PARTS))), strict=True)
    return np.concatenate(frames), np.concatenate(instruments)


def main() -> None:
    parser = argparse.ArgumentParser("python -m bundled_training", description=__doc__)
    parser.add_argument("soundfonts", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="the safetensors file to write")
    parser.add_argument("--phrases", type=int, default=14_000)
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0, help="of the training")
    options = parser.parse_args()
    with progress.shown():
        tensors = train(*render(options.soundfonts, options.phrases), options.steps, options.seed).tensors()
    halved = {name: array.astype(np.float16) if array.dtype.kind == "f" else array for name, array in tensors.items()}
    save_tensors(halved, options.out)


if __name__ == "__main__":
    main()
