"""The bundled encoder: a small network that ships with naghma, trained on the instruments of two soundfonts."""

from pathlib import Path

from safetensors.numpy import load_file

from naghma.embed.networks import Network
from naghma.settings.sections import Settings

_WEIGHTS = Path(__file__).with_name("bundled.safetensors")
_SPECTROGRAM = {"kind": "mel", "sample_rate": 16_000, "fft": 1024, "hop": 320, "mels": 128}


def load_bundled_encoder(settings: Settings) -> Network | None:
    """A fresh copy, or None if `settings` do without it, or ask for another network or spectrogram than its own."""
    own = settings.train_encoder
    if (
        own.primer
        and own.network == "compact"
        and settings.features.model_dump(include=set(_SPECTROGRAM)) == _SPECTROGRAM
    ):
        return Network.from_tensors(load_file(_WEIGHTS), settings)
    return None
