"""From phrases to spectrogram windows, and the network that tells their instruments apart."""

from collections.abc import Callable

import numpy as np
import torch

from bundled_training.playing import Phrase
from bundled_training.rooms import recorded
from naghma.embed.augment import Augmenter
from naghma.embed.contrastive import contrast
from naghma.embed.loop import Trainer
from naghma.embed.networks import Network
from naghma.features.activity import activity
from naghma.features.extract import extract_samples
from naghma.features.windows import read_windows
from naghma.settings.merging import resolve

SETTINGS = resolve(
    task="instrument",
    overrides={"features": {"pretrained": "none", "speech": "off"}, "train_encoder": {"augment": {"semitones": 1.5}}},
)
_INSTRUMENTS, _EACH = 48, 4
_TEMPERATURE = 0.1
_EPOCHS = 10
# Fainter windows than this, against their phrase's loudest, hold little but the room.
_FAINTEST = 10 ** (-25 / 40)


def phrase_windows(
    play: Callable[[np.random.Generator], Phrase], count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """(windows, frames, bins) bytes of `count` phrases, each over the one before, and (windows,) instruments."""
    rng, frames, instruments = np.random.default_rng(seed), [], []
    before = play(rng)
    for _ in range(count):
        phrase = play(rng)
        features = extract_samples(recorded(phrase.samples, before.samples, rng), SETTINGS.features)
        music, before = activity(features)[0], phrase
        if music.any():
            windows = read_windows(
                features, music, np.flatnonzero(music), SETTINGS.features, window_s=1, tonic_hz=np.nan
            )
            frames.append(windows.frames[windows.weights >= _FAINTEST * windows.weights.max()])
            instruments += [phrase.instrument] * len(frames[-1])
    return np.concatenate(frames), np.array(instruments)


def train(frames: np.ndarray, instruments: np.ndarray, steps: int, seed: int) -> Network:
    """Supervised contrastive training, on batches of a few windows each of many instruments."""
    torch.manual_seed(seed)
    network, augment, rng = Network(SETTINGS, classes=1), Augmenter(frames, SETTINGS), np.random.default_rng(seed)
    order, ranked = np.argsort(instruments), np.sort(instruments)

    def loss() -> torch.Tensor:
        chosen = rng.choice(instruments, _INSTRUMENTS).repeat(_EACH)
        rows = order[rng.integers(np.searchsorted(ranked, chosen), np.searchsorted(ranked, chosen, "right"))]
        inputs = augment(rows, rng)
        return contrast(network, inputs, torch.tensor(chosen, device=inputs.device), temperature=_TEMPERATURE)

    Trainer(SETTINGS.train_encoder, rng).run("training", network, loss, epochs=_EPOCHS, steps=steps // _EPOCHS)
    return network
