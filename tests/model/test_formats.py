import zipfile

import numpy as np
import pytest

import naghma
from naghma.model.saved import FORMAT
from tests.commands.runs import read
from tests.model.make_format import FORMATS


@pytest.mark.parametrize("task", ["instrument", "mode"])
@pytest.mark.parametrize("number", range(1, FORMAT))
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
