import librosa
import numpy as np
import pytest

from naghma.features.chroma import chroma, chroma_from_pitch, chroma_from_spectrogram, roll_to_tonic
from tests.features.tunes import sing

NOTES = ["C4", "E4", "F#4", "A4", "B4"]
CLASSES = [0, 4, 6, 9, 11]
TRACK = np.repeat(librosa.note_to_hz(NOTES), 50)
MIDDLES = (np.arange(5) * 31.25 + 15).astype(int)


def test_chroma_agrees_with_librosa():
    samples = sing(TRACK)
    expected = librosa.feature.chroma_stft(y=samples, sr=16000, n_fft=2048, hop_length=512, tuning=0).T
    np.testing.assert_allclose(chroma(samples), expected, atol=1e-4)


def test_thirty_seconds_are_938_frames_and_silence_is_zero():
    for silent in (chroma(np.zeros(30 * 16000, np.float32)), chroma_from_pitch(np.zeros(30 * 50, np.float32))):
        assert silent.shape == (938, 12)
        assert not silent.any()


def test_a_linear_frequency_spectrogram_is_folded_by_pitch_not_by_bin():
    decibels = librosa.amplitude_to_db(np.abs(librosa.stft(sing(TRACK), n_fft=1024, hop_length=512)))[:320]
    assert chroma_from_spectrogram(decibels.astype(np.float16))[MIDDLES].argmax(axis=1).tolist() == CLASSES


def test_a_pitch_track_gives_its_notes_and_shares_a_quarter_tone():
    assert chroma_from_pitch(TRACK)[MIDDLES].argmax(axis=1).tolist() == CLASSES
    assert chroma_from_pitch(np.array([440 * 2 ** (1 / 24)]))[0, 8:] == pytest.approx([0, 1, 1, 0])


@pytest.mark.parametrize("tonic_hz", [165.0, 326.0, 668.0])
def test_rolling_puts_the_tonic_first_in_any_octave(tonic_hz):
    assert roll_to_tonic(chroma_from_pitch(TRACK), tonic_hz)[MIDDLES].argmax(axis=1).tolist() == [8, 0, 2, 5, 7]
