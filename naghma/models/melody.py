"""The saved melody classifier: find the tonic, describe the melody from it, and score the description linearly."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from naghma.classify.scores import shares
from naghma.classify.whitening import unit
from naghma.features.description import describe
from naghma.features.melody import Melody
from naghma.features.stored import Features
from naghma.models.classifier import Heard
from naghma.models.familiarity import Acquaintance
from naghma.models.tensors import Tensors, nest, unnest
from naghma.models.tonic import Clues, TonicFinder, candidates, likeliest_hz
from naghma.settings.melody import Melody as MelodySettings
from naghma.settings.sections import Settings

UNSEEN = -1e9

# How firmly a whole recording's class holds its passages. With less, the timeline flickers between kindred modes.
_DISSENT = 0.1


@dataclass(frozen=True)
class MelodyEncoder:
    """From melody to embedding. Nothing in it has seen a label."""

    settings: MelodySettings
    finder: TonicFinder
    landmarks: np.ndarray
    """(2, landmarks, PHRASE_BINS) phrases from the archive."""
    mean: np.ndarray
    """(description,) the archive's mean description."""
    scale: np.ndarray
    """(description,) what gives each part its weight."""
    axes: np.ndarray
    """(description, dimensions) the archive's principal axes."""

    def embed(self, melodies: list[Melody], belief: np.ndarray) -> np.ndarray:
        """(melodies, dimensions) embeddings, no longer than 1, of parts of one recording; zeros for an empty one."""
        centred = np.zeros((len(melodies), len(self.mean)), np.float32)
        for row, melody in zip(centred, melodies, strict=True):
            if len(melody):
                row[:] = np.concatenate(expected_description(melody, belief, self.landmarks, self.settings)) - self.mean
        return unit(centred * self.scale) @ self.axes

    def tensors(self) -> Tensors:
        arrays = {name: getattr(self, name) for name in ("landmarks", "mean", "scale", "axes")}
        return arrays | {"anchors": self.finder.anchors.view(np.float32), "anchor_beliefs": self.finder.beliefs}

    @classmethod
    def from_tensors(cls, tensors: Tensors, settings: MelodySettings) -> "MelodyEncoder":
        anchors = tensors["anchors"].view(np.complex64)
        finder = TonicFinder(anchors, tensors["anchor_beliefs"], settings.tonic_neighbours, settings.check_tonics)
        return cls(settings, finder, *(tensors[name] for name in ("landmarks", "mean", "scale", "axes")))


@dataclass(frozen=True)
class Head:
    """A linear classifier of embeddings."""

    weights: np.ndarray
    """(dimensions, classes)"""
    bias: np.ndarray
    """(classes,) `UNSEEN` for a class that it was not shown."""

    def __call__(self, embeddings: np.ndarray) -> np.ndarray:
        """(rows, classes) probabilities; zeros for a row of zeros, and for a class that it was not shown."""
        possible = embeddings.any(axis=1, keepdims=True) & (self.bias > UNSEEN)
        return softmax(embeddings @ self.weights + self.bias, axis=1) * possible


@dataclass
class MelodyClassifier:
    """One head judges whole recordings, and one their windows."""

    encoder: MelodyEncoder
    whole: Head
    window: Head
    window_s: int
    acquaintance: Acquaintance

    def hear(self, features: Features, music: np.ndarray, tonic_hz: float = np.nan) -> Heard:
        """Score one recording, on its given tonic or the one that the training recordings suggest."""
        starts = range(0, len(music), self.window_s)
        melody = Melody.of(features.pitch_hz, music)
        if not len(melody):
            nothing = np.zeros(len(self.whole.bias))
            return Heard(np.tile(nothing, (len(starts), 1, 1)), np.ones(len(starts)), 0.0, nothing, tonic_hz)
        belief = self.encoder.finder.find(Clues.of(melody, features.drone, tonic_hz), selves=np.array([-1]))[0]
        windows = [melody.during(start, start + self.window_s) for start in starts]
        embeddings = self.encoder.embed([melody, *windows], belief)
        whole = self.whole(embeddings[:1])
        return Heard(
            windows=in_context(self.window(embeddings[1:]), whole)[:, None],
            weights=np.ones(len(starts)),
            familiarity=self.acquaintance.familiarity(unit(embeddings[0])),
            whole=whole[0],
            tonic_hz=likeliest_hz(melody, belief) if np.isnan(tonic_hz) else tonic_hz,
        )

    def tensors(self) -> Tensors:
        parts = {name: vars(getattr(self, name)) for name in ("whole", "window", "acquaintance")}
        return nest(parts | {"encoder": self.encoder.tensors()})

    @classmethod
    def from_tensors(cls, tensors: Tensors, settings: Settings) -> "MelodyClassifier":
        parts = unnest(tensors)
        return cls(
            encoder=MelodyEncoder.from_tensors(parts["encoder"], settings.train_encoder.melody),
            whole=Head(**parts["whole"]),
            window=Head(**parts["window"]),
            window_s=settings.window_s,
            acquaintance=Acquaintance(**parts["acquaintance"]),
        )


def expected_description(
    melody: Melody, belief: np.ndarray, landmarks: np.ndarray, settings: MelodySettings
) -> list[np.ndarray]:
    """The parts of a description, averaged over the tonics that `belief` leaves open.

    Recordings in one mode hesitate between the same degrees. They stay alike so, where a forced choice would part them.
    """
    weighted = [
        [
            weight * part
            for part in describe(melody.above(tonic), landmarks, phrase_s=settings.phrase_s, delay_s=settings.delay_s)
        ]
        for tonic, weight in candidates(belief)
    ]
    return [sum(parts[1:], parts[0]) for parts in zip(*weighted, strict=True)]


def in_context(passages: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    """Passages' (rows, classes) probabilities, leaning towards those of the recordings that they come from."""
    return shares(passages * (wholes + _DISSENT / wholes.shape[1]))
