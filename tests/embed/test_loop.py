import numpy as np
import pytest
import torch

from naghma.embed.augment import Augmenter, pitch_shifts
from naghma.embed.batches import WeightedSampler
from naghma.embed.loop import Trainer
from naghma.embed.networks import INPUT_FLOOR, INPUT_SCALE, Network
from naghma.features.extract import extract_samples
from naghma.hardware import device
from naghma.settings.learning import Augment
from naghma.settings.merging import resolve
from tests.features.sounds import tone


def settings(**train_encoder):
    features = {"pretrained": "none", "speech": "off"}
    return resolve(task="instrument", overrides={"features": features, "train_encoder": train_encoder})


def training(own):
    network, inputs = Network(own, 2), torch.randn(4, 10, own.features.mels, device=device())
    trainer = Trainer(own.train_encoder, np.random.default_rng(0))
    return network, trainer, lambda: network.classify(network.encoder(inputs)).square().mean()


def test_training_stops_early_and_goes_back_to_its_best():
    network, trainer, loss = training(settings(patience=2))
    script, states = iter([5.0, 6.0, 4.0, 4.0, np.nan, 1.0]), []

    def watched(_):
        states.append(network.tensors())
        return next(script)

    trainer.run("phase", network, loss, epochs=9, steps=2, watched=watched)
    assert trainer.history["step"].tolist() == [2, 4, 6, 8, 10]
    np.testing.assert_equal(network.tensors(), states[2])
    assert not np.array_equal(states[2]["output.weight"], states[4]["output.weight"])


@pytest.mark.parametrize("frozen", [True, False])
def test_a_frozen_encoder_keeps_even_its_running_means(frozen):
    network, trainer, loss = training(settings())
    before = network.tensors()
    trainer.run("phase", network, loss, epochs=2, steps=2, frozen=frozen)
    changed = {name.split(".")[0] for name, own in network.tensors().items() if not np.array_equal(own, before[name])}
    assert changed == ({"output"} if frozen else {"output", "encoder"})


def test_a_lottery_draws_by_weight():
    drawn = np.bincount(WeightedSampler(np.array([0, 1, 0, 3, 0]))(4000, np.random.default_rng(0)), minlength=5)
    np.testing.assert_allclose(drawn, [0, 1000, 0, 3000, 0], rtol=0.1)


@pytest.mark.parametrize("semitones", [-5, -2, 3, 6])
def test_a_pitch_shift_looks_like_the_shifted_sound(semitones):
    own = settings()

    def spectrum(shift):
        sound = tone(330 * 2 ** (shift / 12), partials=range(1, 9)) + np.random.default_rng(0).normal(0, 0.02, 16_000)
        return extract_samples(sound.astype(np.float32), own.features).frames[5:-5].mean(axis=0)

    shifted = spectrum(0) @ pitch_shifts(np.array([semitones]), own)[0].numpy()
    errors = {shift: np.abs(shifted - spectrum(shift)).mean() for shift in semitones + np.array([-1, -0.5, 0, 0.5, 1])}
    assert min(errors, key=errors.get) == semitones
    assert np.corrcoef(shifted, spectrum(semitones))[0, 1] > 0.9


def test_with_nothing_asked_for_a_window_is_as_the_network_will_later_hear_it():
    own, rng = settings(augment=dict.fromkeys(Augment.model_fields, 0)), np.random.default_rng(0)
    frames = rng.integers(160, size=(3, 20, own.features.mels), dtype=np.uint8)
    found = Augmenter(frames, own)(np.array([2, 0, 2]), rng).float().cpu()
    np.testing.assert_allclose(found, frames[[2, 0, 2]] * INPUT_SCALE + INPUT_FLOOR, atol=0.03)
