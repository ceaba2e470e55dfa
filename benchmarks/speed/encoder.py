"""Training the default encoder, beside the Persian paper's network in plain float32 PyTorch.

Both learn from four fifths of a corpus's recordings, all labelled, and are scored on single slices of the rest.
"""

import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.speed.measuring import row, timed
from naghma.catalog.records import ANNOTATIONS, empty_table
from naghma.corpus.passages import build_corpus
from naghma.corpus.sample import Sample, read_sample
from naghma.embed.loop import Trainer
from naghma.embed.networks import INPUT_FLOOR, INPUT_SCALE, Network
from naghma.features.cache import cache_folder, fill_cache
from naghma.features.stored import Features
from naghma.papers.supervised import supervise
from naghma.settings.merging import resolve
from naghma.settings.sections import Settings
from naghma.store import content_key

_TIMES_AS_LONG = 20
_SCORED_SLICES = 600


def beside_the_paper(corpus: Path) -> None:
    torch.manual_seed(0)
    settings = resolve(task="instrument", overrides={"features": {"pretrained": "none", "speech": "off"}})
    sample, taught, held = _slices(corpus, settings)
    network, trainer = Network(settings, taught.max() + 1), Trainer(settings.train_encoder, np.random.default_rng(0))
    ours, _ = timed(lambda: supervise(network, sample, taught, np.full_like(taught, -1), settings, trainer))
    row("training the default encoder on the labels", f"{ours:.1f} s, {_accuracy(network, sample, held):.1%} right")

    settings = resolve(task="instrument", preset="persian")
    sample, taught, held = _slices(corpus, settings)
    network = Network(settings, taught.max() + 1)
    epochs = _train_plainly(network, sample, taught, settings, seconds=_TIMES_AS_LONG * ours)
    result = f"{epochs:.1f} epochs of {settings.train_encoder.epochs}, {_accuracy(network, sample, held):.1%} right"
    row(f"the Persian paper's network, stopped after {_TIMES_AS_LONG} times as long", result)


def _slices(folder: Path, settings: Settings) -> tuple[Sample, np.ndarray, np.ndarray]:
    """Every slice of music, the labels of those to learn from, and those of the rest; -1 elsewhere."""
    truth = pd.read_csv(folder / "truth.csv")
    keys = [content_key(folder / "audio" / file) for file in truth["file"]]
    fill_cache({key: folder / "audio" / file for key, file in zip(keys, truth["file"], strict=True)}, settings.features)
    load, chunk_s = partial(Features.load, cache_folder(settings.features)), settings.features.chunk_s
    corpus = build_corpus(truth.assign(key=keys), empty_table(ANNOTATIONS), load, chunk_s=chunk_s, keeps_speech=False)
    sample = read_sample(corpus, np.arange(len(corpus.chunks)), settings)
    labels = pd.factorize(truth["label"])[0][sample.recording_of]
    held = (truth.groupby("label").cumcount().to_numpy() % 5 == 4)[sample.recording_of]
    return sample, np.where(held, -1, labels), np.where(held, labels, -1)


def _train_plainly(network: Network, sample: Sample, labels: np.ndarray, settings: Settings, seconds: float) -> float:
    """Returns the epochs done. Cross-entropy without augmentation gets furthest in the time, so that is used."""
    own, rows, rng = settings.train_encoder, np.flatnonzero(labels >= 0), np.random.default_rng(0)
    network.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    optimiser, end, steps = torch.optim.Adam(network.parameters(), own.learning_rate), time.monotonic() + seconds, 0
    while time.monotonic() < end:
        batch, steps = rng.choice(rows, own.batch), steps + 1
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(_logits(network, sample, batch), torch.tensor(labels[batch])).backward()
        optimiser.step()
    return steps * own.batch / len(rows)


@torch.inference_mode()
def _accuracy(network: Network, sample: Sample, labels: np.ndarray) -> float:
    rows = np.random.default_rng(0).permutation(np.flatnonzero(labels >= 0))[:_SCORED_SLICES]
    network.cpu().eval()
    found = torch.cat([_logits(network, sample, batch).argmax(1) for batch in np.array_split(rows, 30)])
    return (found.numpy() == labels[rows]).mean()


def _logits(network: Network, sample: Sample, rows: np.ndarray) -> torch.Tensor:
    return network.classify(network.encoder(torch.from_numpy(sample.windows.frames[rows]) * INPUT_SCALE + INPUT_FLOOR))
