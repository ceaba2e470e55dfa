"""Embeddings of melody: find a piece's tonic, describe the melody from it, and project the description."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from naghma.classify.scores import unit
from naghma.corpus.passages import Corpus
from naghma.embed.embeddings import Embeddings
from naghma.embed.tonic import Clues, TonicFinder, candidates
from naghma.features.description import describe
from naghma.features.drone import DRONE_BLOCK_S
from naghma.features.melody import BINS, Melody, melodic_seconds
from naghma.features.pitch import PITCH_RATE
from naghma.progress import track
from naghma.settings.melody import Melody as MelodySettings
from naghma.settings.sections import Settings
from naghma.tensors import Tensors


@dataclass(frozen=True)
class MelodyEmbedder:
    settings: MelodySettings
    finder: TonicFinder
    landmarks: np.ndarray
    """(2, landmarks, PHRASE_BINS) phrases from the archive."""
    mean: np.ndarray
    """(description,) the archive's mean description."""
    scale: np.ndarray
    """(description,) what gives each part its weight."""
    axes: np.ndarray
    """(description, dimensions) the archive's principal axes, whitened."""

    def __call__(self, corpus: Corpus, beliefs: np.ndarray | None = None) -> Embeddings:
        """`beliefs` are the (pieces, BINS) probabilities of each piece's tonic, if those are known already."""
        count, given_hz = len(corpus.pieces), corpus.pieces["tonic_hz"].to_numpy()
        pieces, chunks = (np.zeros((n, self.axes.shape[1]), np.float32) for n in (count, len(corpus.chunks)))
        tonic_hz, profiles = given_hz.copy(), np.zeros((count, BINS), np.float32)
        chunks_of, times = corpus.chunks.groupby("piece").indices, corpus.chunks[["start_s", "end_s"]].to_numpy()
        for row, melody, drone in piece_melodies(corpus, np.arange(count), "Embedding melodies"):
            if beliefs is None:
                clues = Clues.of(melody, drone, given_hz[row], self.finder.third)
                belief = self.finder.find(clues, selves=np.array([-1]))[0]
            else:
                belief = beliefs[row]
            found = self.embed([melody, *(melody.during(*time) for time in times[chunks_of[row]])], belief)
            pieces[row], chunks[chunks_of[row]] = found[0], found[1:]
            profiles[row] = melody.above(int(belief.argmax())).histogram() / len(melody)
            if np.isnan(given_hz[row]):
                tonic_hz[row] = melody.tonic_hz(int(belief.argmax()))
        return Embeddings({"melody": chunks}, {"melody": pieces}, {"hz": tonic_hz, "profile": profiles})

    def embed(self, melodies: list[Melody], belief: np.ndarray) -> np.ndarray:
        """(melodies, dimensions) embeddings of parts of one piece; zeros for an empty one."""
        centred = np.zeros((len(melodies), len(self.mean)), np.float32)
        for row, melody in zip(centred, melodies, strict=True):
            if len(melody):
                # Models of formats 1 and 2 lack the last parts.
                parts = expected_description(melody, belief, self.landmarks, self.settings)
                row[:] = np.concatenate(parts)[: len(row)] - self.mean
        return unit(centred * self.scale) @ self.axes

    def tensors(self) -> Tensors:
        arrays = {name: getattr(self, name) for name in ("landmarks", "mean", "scale", "axes")}
        arrays |= {"anchors": self.finder.anchors.view(np.float32), "anchor_beliefs": self.finder.beliefs}
        return arrays | {"closes": np.array([self.finder.closes]), "third": np.array([self.finder.third])}

    @classmethod
    def from_tensors(cls, tensors: Tensors, all_settings: Settings) -> "MelodyEmbedder":
        settings = all_settings.train_encoder.melody
        anchors = tensors["anchors"].view(np.complex64)
        beliefs, closes, third = tensors["anchor_beliefs"], bool(tensors["closes"].item()), tensors["third"].item()
        finder = TonicFinder(anchors, beliefs, settings.tonic_neighbours, settings.check_tonics, closes, third)
        return cls(settings, finder, *(tensors[name] for name in ("landmarks", "mean", "scale", "axes")))


def piece_melodies(corpus: Corpus, rows: np.ndarray, description: str) -> Iterator[tuple[int, Melody, np.ndarray]]:
    """The row, melody and drone of each piece at `rows` that has a melody, one at a time to save memory."""
    pieces, loaded = corpus.pieces[["recording", "start_s", "end_s"]].to_numpy(), -1
    for row in track(rows.tolist(), description):
        recording, start_s, end_s = pieces[row]
        if recording != loaded:
            features, loaded = corpus.features(recording), recording
        pitch_hz = features.pitch_hz[start_s * PITCH_RATE : end_s * PITCH_RATE]
        music = corpus.music(recording)[start_s:end_s]
        if len(melody := Melody.of(pitch_hz, melodic_seconds(pitch_hz, music))):
            first = min(round(start_s / DRONE_BLOCK_S), (start_s + end_s) // 2 // DRONE_BLOCK_S)
            drone = features.drone[first : max(round(end_s / DRONE_BLOCK_S), first + 1)]
            yield row, Melody(melody.steps, melody.frames + start_s * PITCH_RATE, melody.reference_hz), drone


def expected_description(
    melody: Melody, belief: np.ndarray, landmarks: np.ndarray, settings: MelodySettings
) -> list[np.ndarray]:
    """The parts of a description, averaged over the tonics that are likely under `belief`.

    Pieces in one mode have the same candidate tonics, so their averages are similar even where their likeliest tonics
    differ.
    """
    weighted = [
        [
            weight * part
            for part in describe(melody.above(tonic), landmarks, phrase_s=settings.phrase_s, delay_s=settings.delay_s)
        ]
        for tonic, weight in candidates(belief)
    ]
    return [sum(parts[1:], parts[0]) for parts in zip(*weighted, strict=True)]
