"""Train the pitch network on rendered mixtures. It needs `pip install --no-deps tinysoundfont`."""

import argparse
from pathlib import Path

from safetensors.torch import save_file

from naghma import progress
from pitch_training.band import Band
from pitch_training.learning import Example, train


def main() -> None:
    parser = argparse.ArgumentParser("python -m pitch_training", description=__doc__)
    parser.add_argument("soundfont", type=Path, help="a General MIDI soundfont")
    parser.add_argument("--out", type=Path, required=True, help="the safetensors file to write")
    parser.add_argument("--mixtures", type=int, default=2000, help="of 8 s each, which take 1 MB of memory each")
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0, help="of the training")
    options = parser.parse_args()
    with progress.shown():
        band = Band(options.soundfont)
        examples = [Example.render(band, seed) for seed in progress.track(range(options.mixtures), "Rendering")]
        network = train(examples, options.steps, options.seed)
    save_file(network.half().state_dict(), options.out)


if __name__ == "__main__":
    main()
