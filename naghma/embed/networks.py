"""The networks: naghma's own, and the three of the papers. Each encoder maps (windows, frames, bins) to embeddings."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from naghma.features.windows import PEAK, window_shape
from naghma.hardware import device, fast_precision
from naghma.settings.sections import Settings

INPUT_SCALE, INPUT_FLOOR = 4 / PEAK, -1.75
"""A window's bytes times the scale, plus the floor, are what a network is given."""
_PROJECTION = 128
_BATCH_VALUES = 1 << 20


class Network(nn.Module):
    """An encoder with two heads: the projection that the contrastive loss sees, and the classifier."""

    def __init__(self, settings: Settings, classes: int) -> None:
        super().__init__()
        build, width, hidden = _ARCHITECTURES[settings.train_encoder.network]
        self.encoder = build(*window_shape(settings.features, settings.window_s))
        self.projection = nn.Linear(width, _PROJECTION)
        layers = [(nn.Linear(a, b), nn.ReLU(), nn.Dropout(0.3)) for a, b in pairwise((width, *hidden))]
        self.hidden = nn.Sequential(*(part for layer in layers for part in layer))
        self.output = nn.Linear((width, *hidden)[-1], classes)
        self.to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload]

    def classify(self, embeddings: torch.Tensor) -> torch.Tensor:
        """(windows, classes) logits."""
        return self.output(self.hidden(embeddings))

    @torch.inference_mode()
    def infer(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Embeddings and (windows, classes) probabilities of (windows, frames, bins) bytes."""
        self.eval()
        embeddings = []
        for batch in torch.from_numpy(frames).split(max(_BATCH_VALUES // frames[0].size, 1)):
            with fast_precision():
                embeddings.append(self.encoder(batch.to(device()) * INPUT_SCALE + INPUT_FLOOR).float())
        joined = torch.cat(embeddings)
        return joined.cpu().numpy(), self.classify(joined).softmax(1).cpu().numpy()

    def tensors(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().contiguous().numpy().copy() for name, tensor in self.state_dict().items()}

    @classmethod
    def from_tensors(cls, tensors: dict[str, np.ndarray], settings: Settings) -> "Network":
        network = cls(settings, len(tensors["output.bias"]))
        network.load_state_dict({name: torch.tensor(array) for name, array in tensors.items()})
        return network


class Compact(nn.Module):
    """Convolutions along time over whole spectra. On a processor it learns more in a minute than a 2-D network does."""

    def __init__(self, frames: int, bins: int) -> None:
        super().__init__()
        self.blocks = nn.Sequential()
        for inputs, outputs, stride in ((bins, 256, 2), (256, 128, 2), (128, 256, 1)):
            # As a 2-D convolution of height 1 this runs three times as fast as in one dimension.
            convolution = nn.Conv2d(inputs, outputs, (1, 3), (1, stride), (0, 1), bias=False)
            self.blocks.extend([convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)])
        self.dense = nn.Sequential(nn.Linear(512, 256), nn.BatchNorm1d(256), nn.ReLU())

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        hidden = self.blocks(windows[:, None].permute(0, 3, 1, 2))[:, :, 0].mT
        return self.dense(torch.cat([hidden.mean(1), hidden.max(1).values], dim=1))


class Persian(nn.Module):
    """The Persian paper's five blocks."""

    def __init__(self, frames: int, bins: int) -> None:
        super().__init__()
        self.blocks = nn.Sequential()
        for inputs, outputs in pairwise((1, 256, 128, 64, 32, 16)):
            self.blocks.extend([nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)])
            self.blocks.extend([nn.BatchNorm2d(outputs), nn.Dropout(0.3)])
            frames, bins = -(-frames // 2), -(-bins // 2)
        self.dense = nn.Sequential(nn.Flatten(), nn.Linear(16 * frames * bins, 256), nn.ReLU())

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        return self.dense(self.blocks(windows[:, None]))


class ResNet18(nn.Module):
    """The propagation paper's network for instruments: ResNet-18 with one input channel."""

    def __init__(self, frames: int, bins: int) -> None:
        from transformers import ResNetConfig, ResNetModel

        super().__init__()
        config = ResNetConfig(num_channels=1, layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512])
        self.resnet = ResNetModel(config)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        return self.resnet(windows[:, None]).pooler_output.flatten(1)


class CnnLstm(nn.Module):
    """The propagation paper's network for ragas. It pools along pitch only, so the LSTMs see every frame.

    With `norm_first`, batch norm comes before each ReLU and there is no dropout, as in models of formats 1 and 2.
    """

    def __init__(self, frames: int, bins: int, *, norm_first: bool = False) -> None:
        super().__init__()
        self.blocks = nn.Sequential()
        for place, (inputs, outputs) in enumerate(pairwise((1, 64, 64, 128, 128, 256))):
            after = [nn.ReLU(inplace=True), nn.BatchNorm2d(outputs)]
            self.blocks.extend([nn.Conv2d(inputs, outputs, 5, padding=2), *(after[::-1] if norm_first else after)])
            if place in (1, 3, 4):
                self.blocks.append(nn.MaxPool2d((1, 2)))
            if place == 3 and not norm_first:
                self.blocks.append(nn.Dropout(0.25))
        sizes = pairwise((256 * (bins // 8), 128, 128, 64))
        self.lstms = nn.ModuleList(_long_memory_lstm(inputs, outputs, frames) for inputs, outputs in sizes)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        hidden = self.blocks(windows[:, None]).transpose(1, 2).flatten(2)
        for lstm in self.lstms:
            hidden, _ = lstm(hidden)
        return hidden[:, -1]


@torch.no_grad()
def _long_memory_lstm(inputs: int, outputs: int, frames: int) -> nn.LSTM:
    """An LSTM whose cells start out remembering for between 2 and `frames` steps (Tallec and Ollivier, 2018).

    With PyTorch's own initial weights a cell halves at every step, so the last output depends on the last few frames
    alone, and hardly any gradient reaches the rest.
    """
    lstm = nn.LSTM(inputs, outputs, batch_first=True)
    input_weights, state_weights, bias, second_bias = lstm.parameters()
    nn.init.xavier_uniform_(input_weights)
    nn.init.orthogonal_(state_weights)
    forget = torch.empty(outputs).uniform_(1, frames - 1).log()
    # The gates are in the order: input, forget, cell, output.
    bias.copy_(torch.cat([-forget, forget, torch.zeros(2 * outputs)]))
    second_bias.zero_()
    return lstm


# The encoder, the width of its embedding, and the classifier's hidden layers.
_ARCHITECTURES: dict[str, tuple[Callable[[int, int], nn.Module], int, tuple[int, ...]]] = {
    "compact": (Compact, 256, ()),
    "persian": (Persian, 256, (256, 128, 64, 32)),
    "resnet18": (ResNet18, 512, ()),
    "cnn_lstm": (CnnLstm, 64, ()),
    "cnn_lstm_norm_first": (partial(CnnLstm, norm_first=True), 64, ()),
}
