import zipfile
from itertools import product

import numpy as np
import pytest

import naghma
from naghma.model.saved import FORMAT
from tests.commands.runs import read
from tests.features.sounds import tone, write
from tests.model.make_format import FORMATS


@pytest.mark.parametrize(
    ("number", "task"),
    [*product(range(1, FORMAT + 1), ["instrument", "mode"]), *product(range(3, FORMAT + 1), ["ensemble"])],
)
def test_a_model_of_every_format_says_what_it_said_when_it_was_saved(tmp_path, number, task):
    with zipfile.ZipFile(FORMATS / f"{number}.zip") as packed:
        packed.extractall(tmp_path)
    then = read(tmp_path / task, "scores")
    naghma.predict(tmp_path / task / "model", tmp_path / task / then.index[0], out=tmp_path / "out")
    now = read(tmp_path / "out", "scores")
    assert list(now.columns) == list(then.columns)
    # Processors with and without bfloat16 differ a little.
    np.testing.assert_allclose(now, then, atol=0.005)
    then, now = read(tmp_path / task), read(tmp_path / "out")
    assert now["label"].equals(then["label"])
    np.testing.assert_allclose(now["confidence"], then["confidence"], atol=0.01)


def tune_over_a_drone(path):
    """The drone's loudest partial is the major third, which only later releases take as a sign of the tonic."""
    notes = np.random.default_rng(0).choice([0, 1, 3, 5, 7, 8, 10, 12], 30)
    tune = np.concatenate([tone(220 * 2 ** (note / 12), 0.4, partials=(1, 2, 3)) for note in notes])
    return write(path, tune + 0.2 * tone(110, 12) + 0.2 * tone(165, 12) + 0.5 * tone(275, 12))


@pytest.mark.parametrize("number", [1, 2])
def test_an_earlier_model_of_modes_finds_the_pitch_and_tonic_of_audio_as_it_did(tmp_path, number):
    with zipfile.ZipFile(FORMATS / f"{number}.zip") as packed:
        packed.extractall(tmp_path)
    naghma.predict(tmp_path / "mode" / "model", tune_over_a_drone(tmp_path / "tune.wav"), out=tmp_path / "out")
    found = read(tmp_path / "out").iloc[0]
    # As release 0.2.0 gave them.
    assert (found["label"], found["tonic_hz"]) == ("bhairavi", pytest.approx(220.19, abs=0.1))
    assert read(tmp_path / "out", "scores").iloc[0].tolist() == pytest.approx([0.9879, 0.0121], abs=0.005)
