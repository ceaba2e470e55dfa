"""What the melody method learns before it sees a label: tonics, landmark phrases and principal axes."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from scipy.linalg import eigh

from naghma.classify.whitening import unit
from naghma.errors import InputError
from naghma.features.description import PART_WEIGHTS, phrases
from naghma.features.melody import BINS, Melody
from naghma.features.pitch import PITCH_RATE
from naghma.models.melody import MelodyEncoder, expected_description
from naghma.models.tensors import save_tensors
from naghma.models.tonic import Clues, TonicFinder, likeliest_hz
from naghma.progress import track
from naghma.settings.melody import Melody as MelodySettings
from naghma.training.corpus import Corpus
from naghma.training.tonics import settle_tonics

logger = logging.getLogger(__name__)

# The axes come from at most this many recordings.
_SAMPLE = 2000
_FEWEST_DESCRIBED, _SHORTEST_PASSAGE_S = 128, 25
_NAMED = 10
_FILE = "melody.safetensors"


@dataclass(frozen=True)
class Embedded:
    """A corpus as its encoder hears it. Whatever has no voiced frame has a row of zeros."""

    encoder: MelodyEncoder
    beliefs: np.ndarray
    """(recordings, BINS) the probability that each pitch class is the tonic."""
    tonic_hz: np.ndarray
    """(recordings,) the given tonic, or else the one found; NaN where there is neither."""
    histograms: np.ndarray
    """(recordings, BINS) the share of time by pitch class above the tonic."""
    recordings: np.ndarray
    """(recordings, dimensions)"""
    chunks: np.ndarray
    """(chunks, dimensions)"""

    def save(self, folder: Path) -> None:
        arrays = {name: array for name, array in vars(self).items() if name != "encoder"} | self.encoder.tensors()
        save_tensors(arrays, folder / _FILE)

    @classmethod
    def load(cls, folder: Path, settings: MelodySettings) -> "Embedded":
        arrays = load_file(folder / _FILE)
        names = ("beliefs", "tonic_hz", "histograms", "recordings", "chunks")
        return cls(MelodyEncoder.from_tensors(arrays, settings), *(arrays[name] for name in names))


def read_melody(corpus: Corpus, recording: int) -> Melody:
    """A recording's melody without its speech, read again at need: a whole archive's may not fit in memory."""
    return Melody.of(corpus.features(recording).pitch_hz, corpus.music[recording])


def embed_corpus(corpus: Corpus, settings: MelodySettings, rng: np.random.Generator) -> Embedded:
    """Fit an encoder to `corpus`, and embed each recording and chunk with it."""
    count = len(corpus.recordings)
    voiced, finder, beliefs = _find_tonics(corpus, settings, rng)

    def melodies(rows: np.ndarray, description: str) -> Iterable[tuple[Melody, np.ndarray]]:
        return ((read_melody(corpus, row), beliefs[row]) for row in track(rows.tolist(), description))

    sample = np.sort(rng.permutation(voiced)[:_SAMPLE])
    each = -(-settings.phrases // len(sample))
    drawn = [
        rng.permutation(phrases(melody.above(int(belief.argmax())), settings.phrase_s), axis=1)[:, :each]
        for melody, belief in melodies(rng.permutation(sample)[: settings.phrases], "Sampling phrases")
    ]
    described = _with_passages(melodies(sample, "Describing melodies"), most=_FEWEST_DESCRIBED // len(sample))
    encoder = _fit_axes(described, np.concatenate(drawn, axis=1), finder, settings)

    tonic_hz, histograms = np.full(count, np.nan), np.zeros((count, BINS), np.float32)
    recordings, chunks = (np.zeros((n, encoder.axes.shape[1]), np.float32) for n in (count, len(corpus.chunks)))
    chunks_of, times = corpus.chunks.groupby("recording").indices, corpus.chunks[["start_s", "end_s"]].to_numpy()
    for row, (melody, belief) in zip(voiced, melodies(voiced, "Embedding melodies"), strict=True):
        embeddings = encoder.embed([melody, *(melody.during(*time) for time in times[chunks_of[row]])], belief)
        recordings[row], chunks[chunks_of[row]] = embeddings[0], embeddings[1:]
        tonic_hz[row] = likeliest_hz(melody, belief)
        histograms[row] = melody.above(int(belief.argmax())).histogram() / len(melody)
    given_hz = corpus.recordings["tonic_hz"].to_numpy()
    return Embedded(encoder, beliefs, np.where(np.isnan(given_hz), tonic_hz, given_hz), histograms, recordings, chunks)


def _find_tonics(
    corpus: Corpus, settings: MelodySettings, rng: np.random.Generator
) -> tuple[np.ndarray, TonicFinder, np.ndarray]:
    """The rows that have a melody, a finder made of them, and every row's belief about its tonic."""
    found = {}
    for row, given_hz in enumerate(track(corpus.recordings["tonic_hz"].tolist(), "Finding tonics")):
        features = corpus.features(row)
        if len(melody := Melody.of(features.pitch_hz, corpus.music[row])):
            found[row] = Clues.of(melody, features.drone, given_hz)
    if not found:
        raise InputError("no recording has a melody, so no mode can be told; --task instrument needs none")
    voiced, clues = np.array(list(found)), Clues.joined(list(found.values()))
    beliefs = np.zeros((len(corpus.recordings), BINS), np.float32)
    finder, beliefs[voiced] = settle_tonics(clues, settings, rng)

    doubted = corpus.recordings["file"].iloc[
        voiced[(clues.given >= 0) & (clues.given != beliefs[voiced].argmax(axis=1))]
    ]
    if len(doubted):
        logger.warning(
            "The given tonic_hz does not fit the melody in %d of the recordings, which are heard from the tonic that "
            "does (train_encoder.melody.check_tonics=false trusts every given tonic): %s",
            len(doubted),
            ", ".join(doubted[:_NAMED]) + (" and more" if len(doubted) > _NAMED else ""),
        )
    return voiced, finder, beliefs


def _with_passages(melodies: Iterable[tuple[Melody, np.ndarray]], *, most: int) -> Iterable[tuple[Melody, np.ndarray]]:
    """Each melody, and up to `most` passages of it. A few long broadcasts alone would span too few axes."""
    for melody, belief in melodies:
        yield melody, belief
        if (count := min(most, len(melody) // (_SHORTEST_PASSAGE_S * PITCH_RATE))) > 1:
            yield from ((melody.part(part), belief) for part in np.array_split(np.arange(len(melody)), count))


def _fit_axes(
    melodies: Iterable[tuple[Melody, np.ndarray]], landmarks: np.ndarray, finder: TonicFinder, settings: MelodySettings
) -> MelodyEncoder:
    """Principal components of the weighted descriptions, by way of their Gram matrix, which is the smaller."""
    rows = []
    for melody, belief in melodies:
        parts = expected_description(melody, belief, landmarks, settings)
        rows.append(np.concatenate(parts))
    descriptions, sizes = np.array(rows), np.array([len(part) for part in parts])
    # Shrunk a little, so that a melody equal to the mean, as in an archive of one, is not taken for no melody.
    mean = 0.999 * descriptions.mean(axis=0)
    descriptions -= mean
    variances = np.add.reduceat(np.square(descriptions).mean(axis=0), np.cumsum(sizes) - sizes)
    scale = np.repeat(np.sqrt(PART_WEIGHTS / (variances + 1e-3)), sizes).astype(np.float32)
    descriptions = unit(descriptions * scale)

    values, vectors = eigh(descriptions @ descriptions.T, driver="evd")
    kept = np.flatnonzero(values > 1e-4 * values[-1])[::-1][: settings.dimensions]
    return MelodyEncoder(
        settings, finder, landmarks, mean, scale, descriptions.T @ (vectors[:, kept] / values[kept] ** 0.5)
    )
