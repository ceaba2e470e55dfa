import re
import subprocess
import sys

import numpy as np
import pytest

from tests.commands.runs import OPTIONS, make_table
from tests.features.sounds import write


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("label nowhere --out out", "nowhere: there is no such folder"),
        ("label empty --out out", "empty holds no recordings"),
        ("label ARCHIVE --out out", "two classes .* there is none; give --labels"),
        ("label ARCHIVE --labels one.csv --out out", "two classes .* only 'bell' has one$"),
        ("label ARCHIVE --labels nowhere.csv --out out", "nowhere.csv"),
        ("label ARCHIVE --labels lost.csv --out out", "row 2: .*'bell-O.wav'"),
        ("label ARCHIVE --labels LABELS --out one.csv", "--out must be a folder"),
        ("label ARCHIVE --labels LABELS --out one.csv/out", "Not a directory"),
        ("label ARCHIVE --labels LABELS --out ARCHIVE", "files that naghma did not write"),
        ("label ARCHIVE --labels out/labels.csv --out out", "would be replaced by the results"),
        ("label ARCHIVE --labels LABELS --out out --corrections nowhere.csv", "no corrections file nowhere.csv"),
        ("audit hollow --out out", "two classes .* a/1.wav is skipped: it is an empty file"),
        ("audit text --out out TINY", "no recording can be used; a/1.wav: it cannot be opened as audio"),
        ("audit silent --out out TINY", "two classes need a labelled recording with music in it"),
        ("label ARCHIVE --out out --set propagate.alhpa=0.5", "unknown key 'alhpa'; the nearest is 'alpha'"),
        ("label ARCHIVE --out out --set propogate.alpha=0.5", "the nearest is 'propagate.alpha'"),
        ("label ARCHIVE --out out --set alpha=0.5", "the nearest is 'propagate.alpha'"),
        ("label ARCHIVE --out out --set propagate.alpha=1", "propagate.alpha: input should be less than 1, not 1"),
        ("label ARCHIVE --out out --set propagate.alpha=.nan", "propagate.alpha: input should be a finite number"),
        ("label ARCHIVE --out out --set propagate=3", "propagate: input should be"),
        ("label ARCHIVE --out out --set propagate.alpha", "not of the form key=value"),
        ("label ARCHIVE --out out --set seed=[", "cannot be read as a value"),
        ("label ARCHIVE --out out --set preset=persain", "the nearest is 'persian'"),
        ("label ARCHIVE --out out --set preset=[a]", "unknown preset"),
        ("label ARCHIVE --out out --set task=raga", "unknown task 'raga'"),
        ("label ARCHIVE --out out --set train_encoder.network=cnn_lstm", "cannot take features of the kind mel"),
        ("predict OUT ARCHIVE --out out", "is not a saved model.*; try .*model$"),
        ("predict MODEL nowhere.wav --out out", "nowhere.wav: there is no such file or folder"),
        ("predict MODEL empty --out out", "no recordings were found"),
        ("predict MODEL one.csv --out out", "no recording can be used; one.csv: it cannot be opened as audio"),
        ("predict MODEL ARCHIVE --out OUT", "holds the results of `naghma label`"),
        ("listen MODEL nowhere.wav", "nowhere.wav: it cannot be opened as audio"),
        ("listen MODEL empty", "empty: it cannot be opened as audio"),
        ("export empty --format raven", "empty holds no results"),
        ("review empty", "empty holds no results"),
    ],
)
def test_bad_input_ends_in_one_line(plain, command, tmp_path, monkeypatch, line, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    make_table(tmp_path / "one.csv", ["bell-0.wav,bell"])
    make_table(tmp_path / "lost.csv", ["bell-O.wav,bell"])
    for name in ("a/1.wav", "b/1.wav"):
        write(tmp_path / "silent" / name, np.zeros(999))
        write(tmp_path / "hollow" / name, [0]).write_bytes(b"")
        write(tmp_path / "text" / name, [0]).write_text(name)
    words = {name.upper(): [getattr(plain, name)] for name in ("archive", "labels", "out", "model")} | {"TINY": OPTIONS}
    status, said, errors = command(*(part for word in line.split() for part in words.get(word, [word])))
    assert (status, said) == (1, "")
    assert re.match(f"naghma: .*{message}", errors.splitlines()[-1])


def test_a_wrong_option_is_a_usage_error(command):
    status, _, errors = command("label", "archive", "--out", "out", "--task", "raga")
    assert status == 2
    assert "'raga' is not one of" in errors


def test_help_does_not_wait_for_heavy_libraries():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "naghma", "--help"], capture_output=True, text=True
    )
    assert done.returncode == 0
    assert all(name in done.stdout for name in ("label", "audit", "predict", "listen", "review", "export"))
    assert not re.search(r"\| +(torch|pandas|numpy)$", done.stderr, re.MULTILINE)
