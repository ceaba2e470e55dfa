"""A melody's *description*: a feature vector of fixed length, with pitches measured from the tonic.

Its parts are distributions. Each is compressed by a square or cube root, so that rare notes count, and scaled to unit
length. Several are computed three times, over the whole melody, its opening and its close, since modes that share a
scale differ in where they begin.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from naghma.features.melody import BINS, Melody, blur, unit
from naghma.features.pitch import PITCH_RATE

PHRASE_BINS = 60

# A short phrase is a few notes, and a long one shows the part of the scale that the melody is in.
_PHRASE_LENGTHS = (3 / 8, 1)
_PHRASE_SHARPNESS = (27, 36)
_TRIPLE_HOP = 5
# An ornament moves by between these many bins. Its slides are measured over the first number of frames, and a swing
# from one turning point to the next takes at most the second.
_ORNAMENT_BINS, _SLIDE_FRAMES, _SWING_FRAMES = (5, 50), 6, 30

_WEIGHTS = {
    "short phrases": (1.0, 1.0, 0.4),
    "long phrases": (1.0, 1.0, 0.6),
    "surfaces": (0.5, 0.6, 0.5),
    "registers": (0.3, 0.5, 0.5),
    "note pairs": (0.9,),
    "triples": (0.7,),
    "slides": (1.5,),
    "swings": (1.5,),
}
PART_WEIGHTS = np.concatenate(list(_WEIGHTS.values()))
"""How much of the variance between recordings each part of a description is given."""


def phrases(melody: Melody, phrase_s: float) -> np.ndarray:
    """(2, seconds, PHRASE_BINS) the pitch-class distribution of a short and a long phrase around each voiced second."""
    cells = np.arange(len(melody)) // PITCH_RATE * BINS + melody.steps % BINS
    counts = np.bincount(cells, minlength=-(-len(melody) // PITCH_RATE) * BINS).reshape(-1, BINS)
    seconds = counts.astype(np.float32) @ blur(PHRASE_BINS, 14)
    return unit(np.sqrt([gaussian_filter1d(seconds, share * phrase_s, axis=0) for share in _PHRASE_LENGTHS]), axis=2)


def describe(melody: Melody, landmarks: np.ndarray, *, phrase_s: float, delay_s: float) -> list[np.ndarray]:
    """The flat float32 parts, in the order of `PART_WEIGHTS`, of a melody that is not empty and has bin 0 on its tonic.

    `landmarks` is a (2, landmarks, PHRASE_BINS) sample of the archive's `phrases`.
    """
    delay = round(delay_s * PITCH_RATE)
    spans = np.array([np.ones(len(melody)), melody.opening(0.15 * len(melody)), melody.close(0.06 * len(melody))])
    parts = []
    for own, theirs, sharpness in zip(phrases(melody, phrase_s), landmarks, _PHRASE_SHARPNESS, strict=True):
        similarity = np.exp(sharpness * (own @ theirs.T - 1))
        parts += list(np.cbrt(spans[:, ::PITCH_RATE].astype(np.float32) @ similarity))
    parts += [_smooth(melody.surface(delay, span)) for span in spans]
    parts += [_registers(melody, span) for span in spans]
    parts += [_smooth(melody.notes().surface(2)), _triples(melody, 2 * delay), *_ornaments(melody)]
    return [unit(part.ravel()) for part in parts]


def _smooth(surface: np.ndarray) -> np.ndarray:
    return np.sqrt(blur(24, 28).T @ surface @ blur(48, 20))


def _ornaments(melody: Melody) -> list[np.ndarray]:
    """Surfaces of the pitch where it moves: of its slides, and of its swings between turning points.

    Ragas that hold only their tonic and fifth differ mostly in how they move around the other degrees.
    """
    contour, starts = gaussian_filter1d(melody.steps.astype(float), 1.2), np.arange(len(melody) - _SLIDE_FRAMES)
    turns = 1 + np.flatnonzero(np.diff(np.sign(np.diff(contour))))

    def surface(first: np.ndarray, second: np.ndarray, most_frames: float) -> np.ndarray:
        moves = melody.steps[second] - melody.steps[first]
        kept = (melody.frames[second] - melody.frames[first] <= most_frames) & (np.abs(moves) >= _ORNAMENT_BINS[0])
        cells = (moves % BINS * BINS + melody.steps[first] % BINS)[kept & (np.abs(moves) <= _ORNAMENT_BINS[1])]
        return np.bincount(cells, minlength=BINS * BINS).reshape(BINS, BINS).astype(np.float32)

    return [
        np.sqrt(blur(40, 20).T @ surface(starts, starts + _SLIDE_FRAMES, 1.5 * _SLIDE_FRAMES) @ blur(40, 22)),
        np.sqrt(blur(24, 40).T @ surface(turns[:-1], turns[1:], _SWING_FRAMES) @ blur(30, 30)),
    ]


def _registers(melody: Melody, weights: np.ndarray) -> np.ndarray:
    """Pitch-class distributions above and below the median pitch, which need no guess at the tonic's octave."""
    high = expit((melody.steps - np.median(melody.steps)) / 18)
    return np.sqrt([melody.histogram(weights * share) @ blur(48, 18) for share in (high, 1 - high)])


def _triples(melody: Melody, delay: int) -> np.ndarray:
    """A surface with one more axis, in semitones: three pitches in a row, `delay` frames apart."""
    step = max(delay // _TRIPLE_HOP, 1)
    notes = blur(12, 35)[melody.steps[::_TRIPLE_HOP] % BINS]
    pairs = notes[: -2 * step, :, None] * notes[step:-step, None, :]
    return np.sqrt(pairs.reshape(-1, 144).T @ notes[2 * step :])
