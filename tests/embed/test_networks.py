import numpy as np
import pytest
import torch
from torch import nn

from naghma.embed.networks import CnnLstm, Network
from naghma.features.windows import PEAK, window_shape
from naghma.settings.merging import resolve


def built(preset):
    settings = resolve(task="instrument", preset=preset)
    return Network(settings, classes=7), window_shape(settings.features, settings.window_s), settings


def layers(module, kind, *attributes):
    return [tuple(getattr(own, name) for name in attributes) for own in module.modules() if isinstance(own, kind)]


def test_the_persian_papers_network():
    network, shape, _ = built("persian")
    assert shape == (44, 64)
    assert layers(network, nn.Conv2d, "out_channels", "kernel_size") == [(n, (3, 3)) for n in (256, 128, 64, 32, 16)]
    assert layers(network, nn.MaxPool2d, "kernel_size", "stride") == [(3, 2)] * 5
    assert layers(network.encoder, nn.Dropout, "p") == [(0.3,)] * 5
    # The embedding, the projection, and the classifier.
    assert [width for (width,) in layers(network, nn.Linear, "out_features")] == [256, 128, 256, 128, 64, 32, 7]


def test_the_propagation_papers_network_for_instruments():
    network, shape, _ = built("indian_instruments")
    assert shape == (216, 64)
    # torchvision's ResNet-18, less its output layer and two of its three input channels.
    assert sum(own.numel() for own in network.encoder.parameters()) == 11_689_512 - 513_000 - 2 * 64 * 7 * 7


def test_the_propagation_papers_network_for_ragas():
    network, shape, _ = built("indian_ragas")
    assert shape == (938, 12)
    assert layers(network, nn.Conv2d, "out_channels", "kernel_size") == [(n, (5, 5)) for n in (64, 64, 128, 128, 256)]
    assert layers(network, nn.MaxPool2d, "kernel_size") == [((1, 2),)] * 3
    assert layers(network, nn.LSTM, "hidden_size") == [(128,), (128,), (64,)]
    kinds = [type(layer) for layer in network.encoder.blocks]
    assert kinds[:3] == [nn.Conv2d, nn.ReLU, nn.BatchNorm2d]
    assert layers(network, nn.Dropout, "p") == [(0.25,)]


@pytest.mark.parametrize("preset", ["timbre", "persian", "indian_instruments", "indian_ragas"])
def test_a_network_is_the_same_from_its_tensors(preset):
    network, shape, settings = built(preset)
    frames = np.random.default_rng(0).integers(PEAK, size=(1, *shape), dtype=np.uint8)
    embeddings, probabilities = network.infer(frames)
    assert probabilities.shape == (1, 7)
    assert probabilities.sum() == pytest.approx(1)
    np.testing.assert_array_equal(Network.from_tensors(network.tensors(), settings).infer(frames)[0], embeddings)


def test_the_raga_network_starts_out_sensitive_to_a_whole_chunk():
    torch.manual_seed(0)
    encoder, frames = CnnLstm(100, 12).eval(), torch.randn(1, 100, 12, requires_grad=True)
    encoder(frames).square().sum().backward()
    by_frame = frames.grad.abs().sum((0, 2))
    assert by_frame[:50].sum() > 0.3 * by_frame.sum()
