import numpy as np
import pytest

from tests.auditing.archives import finished_run, write_wav

MARKUP = "<img src=x onerror=document.title='run'>"


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """Three classes of eight, of which two each are unlabelled. Recording 0 is a long tar, labelled ney."""
    monkeypatch.setattr("naghma.auditing.suspects.fold_count", lambda _: 3)
    truth = ["tar"] * 8 + ["ney"] * 8 + [MARKUP] * 8
    labels = [label if row % 8 < 6 else "" for row, label in enumerate(truth)]
    labels[0] = "ney"
    durations = np.array([100.0] + [1.0] * 23)
    for row, duration_s in enumerate(durations):
        times = np.arange(8000 * duration_s) / 8000
        write_wav(tmp_path / f"{row:03}.wav", 0.1 * np.sin(2 * np.pi * np.where(times < 50, 200, 500) * times))
    return finished_run(tmp_path, truth, labels, duration_s=durations)[0]
