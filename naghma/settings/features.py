"""Parameters of what is computed from each recording."""

import os
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from naghma.settings.base import Section


class Features(Section):
    """What is extracted from each recording, and how recordings are cut."""

    kind: Literal["mel", "pitch", "chroma"] = "mel"
    """`mel` is for timbre, `pitch` for the melody method, and `chroma` for the propagation paper's raga network."""
    sample_rate: int = Field(16_000, ge=8_000, le=96_000)
    """The rate in Hz at which mel spectrograms are made."""
    fft: int = Field(1024, ge=128, le=8192)
    """The mel spectrogram's window, in samples."""
    hop: int = Field(320, ge=16, le=2048)
    """The mel spectrogram's hop, in samples."""
    mels: int = Field(128, ge=16, le=512, multiple_of=16)
    """The number of mel bands."""
    pretrained: tuple[str, ...] = ("openai/whisper-base", "musicnn")
    """The pretrained encoders of timbre, one or a list: `musicnn`, a Hugging Face name, or a path. `none` uses none."""
    pretrained_layers: int = Field(2, ge=0)
    """How many layers of a speech encoder, such as Whisper, are run. Early ones describe timbre; later ones, words."""
    pretrained_as_speech: bool = False
    """Run every Hugging Face model as a speech encoder, whatever its type. Models saved before 0.3.0 set this."""
    tracker: Literal["network", "comb"] = "network"
    """The pitch tracker. `comb` is less accurate under accompaniment. Models saved before 0.3.0 set it."""
    speech: Literal["default", "panns", "off"] = "default"
    """The speech filter: the built-in one, the propagation paper's, or none."""
    panns_checkpoint: str = ""
    """For `panns`: the path of `Cnn14_16k_mAP=0.438.pth`."""
    speech_class: str = ""
    """Keep speech in the graph, and give this class to speech in labelled recordings. Empty keeps speech out."""
    chunk_s: int = Field(5, ge=1, le=600)
    """The length in seconds of a chunk, which is a node of the graph and a step of the timeline."""
    shortest_s: float = Field(0.0, ge=0)
    """Recordings shorter than this are skipped."""
    # It says where the work is done and not what comes of it, so no key, plan or saved model records it.
    cluster: str = Field("", exclude=True)
    """The address of a Dask scheduler whose workers extract the features. Empty uses this machine's cores."""

    @model_validator(mode="before")
    @classmethod
    def _read_yaml_words(cls, values: object) -> object:
        # YAML reads a bare `off` as false, and `null` or nothing at all as no value.
        if not isinstance(values, dict):
            return values
        return values | {"speech": "off"} if values.get("speech", "off") in (False, None, "") else values

    @field_validator("pretrained", mode="before")
    @classmethod
    def _read_one_or_several(cls, value: object) -> object:
        names = value if isinstance(value, list | tuple) else [value]
        names = [os.fspath(name) if isinstance(name, os.PathLike) else name for name in names]
        return [name for at, name in enumerate(names) if name not in (False, None, "", "none", *names[:at])]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.hop > self.fft:
            raise ValueError("'hop' is longer than 'fft', so some samples would fall in no window")
        if self.speech == "panns" and not self.panns_checkpoint:
            raise ValueError("the panns filter needs 'panns_checkpoint', the path of Cnn14_16k_mAP=0.438.pth")
        return self

    @property
    def has_pretrained(self) -> bool:
        return self.kind == "mel" and bool(self.pretrained)
