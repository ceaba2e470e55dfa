from types import SimpleNamespace

import numpy as np
import pandas as pd

from naghma.features.stored import Features
from naghma.settings.merging import resolve
from naghma.training import label_free


def test_a_stored_encoder_is_not_found_for_other_features(tmp_path, monkeypatch):
    learnt = []
    monkeypatch.setattr(label_free, "_learn", lambda *arguments: learnt.append(arguments))
    monkeypatch.setenv("NAGHMA_STORE", str(tmp_path / "store"))
    settings, recordings = resolve(task="instrument"), pd.DataFrame({"key": ["same"]})
    for view in (0.0, 0.0, 1.0):
        Features(1.0, np.zeros(1), np.zeros(1), 12, pretrained=np.array([[view]])).save(tmp_path, "same")
        corpus = SimpleNamespace(recordings=recordings, music=[np.ones(1, bool)], folder=tmp_path)
        label_free.learn_label_free(corpus, settings, tmp_path)
    assert len(learnt) == 2
