import numpy as np
import pytest
import torch
from sklearn.neighbors import KNeighborsClassifier

from bundled_training.learning import SETTINGS, phrase_windows, train
from bundled_training.playing import RATE, Phrase
from bundled_training.rooms import recorded
from naghma.classify.scores import unit
from naghma.embed.bundled import load_bundled_encoder
from naghma.embed.networks import Network
from naghma.settings.merging import resolve


def play(rng):
    """Four instruments that differ in their partials and their decay, at any pitch in two octaves."""
    instrument, time_s = rng.integers(4), np.arange(2 * RATE) / RATE
    partials = np.arange(1, 12, 1 + instrument % 2)[:, None]
    note = (np.sin(2 * np.pi * rng.uniform(130, 520) * partials * time_s) / partials).sum(axis=0)
    return Phrase(note * np.exp(-8 * (instrument // 2) * (time_s % 0.5)), int(instrument))


def accuracy(network):
    """Of the nearest of a few examples, on phrases that no network was trained on."""
    (known, labels), (asked, answers) = phrase_windows(play, 16, 1), phrase_windows(play, 60, 2)
    nearest = KNeighborsClassifier(1).fit(unit(network.infer(known)[0]), labels)
    return nearest.score(unit(network.infer(asked)[0]), answers)


def test_the_bundled_encoder_tells_instruments_across_pitch():
    torch.manual_seed(0)
    assert accuracy(load_bundled_encoder(SETTINGS)) > max(0.7, accuracy(Network(SETTINGS, 1)) + 0.2)


def test_training_learns_the_instruments():
    assert accuracy(train(*phrase_windows(play, 100, 0), steps=40, seed=0)) > 0.8


@pytest.mark.parametrize(
    "changes",
    [
        {"train_encoder": {"primer": False}},
        {"train_encoder": {"network": "persian"}},
        {"features": {"hop": 160}},
        {"features": {"sample_rate": 22_050}},
        {"features": {"mels": 64}},
    ],
)
def test_it_is_left_out_with_another_network_or_spectrogram(changes):
    assert load_bundled_encoder(resolve(task="instrument", overrides=changes)) is None


@pytest.mark.parametrize("level", [0, 1e-4, 5])
def test_a_room_leaves_any_phrase_within_full_scale(level):
    rng = np.random.default_rng(0)
    for _ in range(20):
        sound = recorded(level * play(rng).samples, play(rng).samples, rng)
        assert np.abs(sound).max() == pytest.approx(float(level > 0), abs=1e-3)
