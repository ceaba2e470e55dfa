"""Embeddings of slices by the encoders that `features.pretrained` names."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError

from naghma.errors import DownloadError, NaghmaError
from naghma.features import huggingface, musicnn
from naghma.features.encoder import PATCH_S, RATE, Encoder
from naghma.features.musicnn_weights import MUSICNN, musicnn_files, read_musicnn
from naghma.settings.features import Features as Settings
from naghma.store import steady_key, value_key

_MODEL_SUFFIXES = (".safetensors", ".bin", ".json")
# A patch never crosses a multiple of this many seconds, which are the default chunks' bounds. Two overlapping patches
# cover each such run.
_RUN_S = 5
# About the level of commercial recordings, on which the encoders of patches were trained.
_PATCH_RMS = 0.1


def load_pretrained(settings: Settings) -> list[Encoder]:
    """The encoders, downloaded if need be. Each is loaded once a process, and again if its files are replaced."""
    layers, as_speech = settings.pretrained_layers, settings.pretrained_as_speech
    return [_load(name, layers, as_speech, folder_key([name])) for name in settings.pretrained]


@torch.inference_mode()
def embed_slices(
    encoders: Sequence[Encoder], samples: np.ndarray, slices: np.ndarray, *, late: bool = False
) -> list[np.ndarray]:
    """Each encoder's (slices, embeddings, dimensions) float16 array. `slices` are seconds of 16 kHz `samples`.

    `late` says that they lie after a recording's first block.
    """
    embeddings = []
    for encoder in encoders:
        if encoder.by_slice:
            found = encoder.embed([samples[RATE * second :][:RATE] for second in slices])
        else:
            length = int(RATE * (encoder.late_patch_s if late else PATCH_S))
            starts = np.minimum(_patch_starts(slices, length), max(len(samples) - length, 0))
            starts, patch_of = np.unique(starts, return_inverse=True)
            found = encoder.embed([_levelled(samples[start:][:length]) for start in starts])[patch_of]
        embeddings.append(found.half().cpu().numpy())
    return embeddings


def folder_key(names: Sequence[str]) -> str:
    """The identity of the encoders `names`, by content for those that are on disk. It is empty if none is."""
    keys = [value_key(files) if (files := _file_keys(name)) else name for name in names]
    return "" if keys == list(names) else "+".join(keys)


def _patch_starts(slices: np.ndarray, length: int) -> np.ndarray:
    """The first sample of a patch of `length` samples that holds each slice, and lies within its run."""
    whole, places = length // RATE, slices % _RUN_S
    return RATE * (slices - places) + np.minimum(RATE * (places - places % whole), RATE * _RUN_S - length)


def _levelled(patch: np.ndarray) -> np.ndarray:
    return patch * np.float32(_PATCH_RMS / np.sqrt(np.square(patch, dtype=float).mean() + 1e-20))


def _file_keys(name: str) -> dict[str, str]:
    if name == MUSICNN:
        return {}
    if files := musicnn_files(Path(name)):
        return {str(number): steady_key(path) for number, path in enumerate(files)}
    files = [path for path in Path(name).glob("[!.]*") if path.suffix in _MODEL_SUFFIXES and path.is_file()]
    return {path.name: steady_key(path) for path in files}


@lru_cache(8)
def _load(name: str, layers: int, as_speech: bool, key: str) -> Encoder:
    try:
        if name == MUSICNN or musicnn_files(Path(name)):
            # It is the slowest part of extraction. Half patches cost a long recording's timeline about one point.
            return Encoder(musicnn.Musicnn(read_musicnn(name)), by_slice=False, late_patch_s=PATCH_S / 2)
        return huggingface.load_encoder(name, layers, as_speech=as_speech)
    except NaghmaError:
        raise
    except (OSError, ValueError, KeyError, RuntimeError, ImportError, SafetensorError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).strip().partition("\n")[0]
        raise DownloadError(
            f"the pretrained model {name} could not be loaded ({cause}); "
            "to run without it, leave it out of features.pretrained, or set features.pretrained=none"
        ) from error
