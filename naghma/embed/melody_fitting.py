"""Fitting the melody embedder to an archive: its tonics, landmark phrases and principal axes."""

import logging
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from naghma.classify.scores import unit
from naghma.classify.whitening import neighbour_whitening
from naghma.corpus.passages import Corpus
from naghma.embed.archive_tonics import settle_tonics
from naghma.embed.embeddings import Embeddings
from naghma.embed.melody import MelodyEmbedder, expected_description, piece_melodies
from naghma.embed.tonic import Clues, TonicFinder
from naghma.errors import InputError
from naghma.features.description import PART_WEIGHTS, phrases
from naghma.features.melody import BINS, Melody
from naghma.features.pitch import PITCH_RATE
from naghma.settings.melody import Melody as MelodySettings
from naghma.settings.sections import Settings

logger = logging.getLogger(__name__)

# The axes, and their whitening, come from at most this many pieces.
_SAMPLE, _WHITENING_SAMPLE = 2000, 1000
# A small archive is augmented with excerpts, towards this many descriptions. No excerpt is shorter than this.
_FEWEST_DESCRIBED, _SHORTEST_PASSAGE_S = 128, 25
# A warning names at most this many recordings.
_NAMED = 10
# A piece's two halves are made of alternate stretches of this length. The variances of their difference are raised by
# this multiple of their mean before whitening.
_TURN_S, _SHRINKAGE = 10, 5


def fit_melody(corpus: Corpus, all_settings: Settings) -> tuple[MelodyEmbedder, Embeddings]:
    """Fit an embedder to `corpus`. Returns it, and the corpus's embeddings."""
    settings, rng = all_settings.train_encoder.melody, np.random.default_rng(all_settings.seed)
    voiced, finder, beliefs = _find_tonics(corpus, settings, rng)

    def melodies(rows: np.ndarray, description: str) -> Iterable[tuple[Melody, np.ndarray]]:
        return ((melody, beliefs[row]) for row, melody, _ in piece_melodies(corpus, rows, description))

    sample = np.sort(rng.permutation(voiced)[:_SAMPLE])
    each = -(-settings.phrases // len(sample))
    drawn = [
        rng.permutation(phrases(melody.above(int(belief.argmax())), settings.phrase_s), axis=1)[:, :each]
        for melody, belief in melodies(rng.permutation(sample)[: settings.phrases], "Sampling phrases")
    ]
    passages = _FEWEST_DESCRIBED // len(sample)
    described = _with_passages(melodies(sample, "Describing melodies"), most=passages)
    embedder = _fit_axes(described, np.concatenate(drawn, axis=1), finder, settings)
    sample = np.sort(rng.permutation(sample)[:_WHITENING_SAMPLE])
    embedder = _whitened(embedder, _with_passages(melodies(sample, "Whitening"), most=passages))
    return embedder, embedder(corpus, beliefs)


def _find_tonics(
    corpus: Corpus, settings: MelodySettings, rng: np.random.Generator
) -> tuple[np.ndarray, TonicFinder, np.ndarray]:
    """The pieces that have a melody, a finder made of them, and every piece's belief about its tonic."""
    given_hz = corpus.pieces["tonic_hz"].to_numpy()
    melodies = piece_melodies(corpus, np.arange(len(given_hz)), "Finding tonics")
    found = {row: Clues.of(melody, drone, given_hz[row]) for row, melody, drone in melodies}
    if not found:
        raise InputError("no recording has a melody, so no mode can be told; --task instrument needs none")
    voiced, clues = np.array(list(found)), Clues.joined(list(found.values()))
    beliefs = np.zeros((len(given_hz), BINS), np.float32)
    finder, beliefs[voiced] = settle_tonics(clues, settings, rng)
    pieces = voiced[(clues.given >= 0) & (clues.given != beliefs[voiced].argmax(axis=1))]
    doubted = corpus.recordings["file"].iloc[np.unique(corpus.pieces["recording"].iloc[pieces])]
    if len(doubted):
        logger.warning(
            "The given tonic_hz does not fit the melody in %d of the recordings, which are described from the tonic "
            "that does (train_encoder.melody.check_tonics=false trusts every given tonic): %s",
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
) -> MelodyEmbedder:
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
    return MelodyEmbedder(
        settings, finder, landmarks, mean, scale, descriptions.T @ (vectors[:, kept] / values[kept] ** 0.5)
    )


def _whitened(embedder: MelodyEmbedder, melodies: Iterable[tuple[Melody, np.ndarray]]) -> MelodyEmbedder:
    """`embedder`, with less weight on the ways in which halves of one piece differ, and then neighbouring pieces.

    Both pairs share a mode, so those differences are chance, or come from the performer and the recording.
    """
    found = []
    for melody, belief in melodies:
        odd = np.arange(len(melody)) // min(_TURN_S * PITCH_RATE, -(-len(melody) // 2)) % 2 == 1
        found.append(embedder.embed([melody, melody.part(odd), melody.part(~odd)], belief))
    wholes, first, second = np.stack(found, axis=1)
    variances, axes = eigh((first - second).T @ (first - second), driver="evd")
    axes /= np.sqrt(variances / (variances.mean() + 1e-12) + _SHRINKAGE)
    vectors = unit(wholes @ axes)
    axes = axes @ neighbour_whitening(vectors, np.arange(len(vectors))).axes
    return replace(embedder, axes=embedder.axes @ axes)
