from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from naghma.classify.whitening import unit
from naghma.models.space import side_by_side
from naghma.settings.learning import Propagate
from naghma.training.timbre_graph import Nodes
from naghma.training.view_weights import weighed

ROWS = np.arange(120)
TRUTH = ROWS % 6


def view(noise, seed, follows=TRUTH):
    rng = np.random.default_rng(seed)
    return unit(unit(rng.normal(size=(len(ROWS), 32)))[follows] + noise * rng.normal(size=(len(ROWS), 32)))


def weights(views, *, labelled=36, groups=ROWS, **settings):
    labels = np.where(labelled > ROWS, TRUTH, -1)
    corpus = SimpleNamespace(recordings=pd.DataFrame({"label": labels, "group": groups}), classes=list("abcdef"))
    chunks = pd.DataFrame({"recording": ROWS, "label": labels, "music_s": 1})
    found = weighed(views, corpus, Nodes(chunks, ROWS, len(ROWS), Propagate(**settings)), ROWS)
    return {name: round(float(np.linalg.norm(own[0])), 2) for name, own in found.items()}


def test_networks_count_for_less_only_where_they_predict_worse():
    good, bad = view(0.15, 0), view(0.6, 1)
    assert weights({"pretrained": good, "primer": bad}) == {"pretrained": 1, "primer": 0.3}
    assert weights({"pretrained": bad, "primer": good}) == {"pretrained": 1, "primer": 1}


@pytest.mark.parametrize("lacking", [{"labelled": 6}, {"labelled": 18}, {"groups": TRUTH}, {"views": ["primer"]}])
def test_nothing_changes_without_evidence(lacking):
    settings = {name: value for name, value in lacking.items() if name != "views"}
    views = {"pretrained": view(0.15, 0), "primer": view(0.6, 1)}
    assert weights({name: views[name] for name in lacking.get("views", views)}, **settings)["primer"] == 1


def test_a_view_that_knows_only_the_concert_earns_nothing():
    concerts = ROWS % 18
    views = {"spectral": view(0.01, 0, concerts), "primer": view(0.2, 1)}
    assert weights(views)["primer"] < 0.7
    assert weights(views, groups=concerts)["primer"] == 1


def test_the_spectral_view_stands_in_for_a_missing_pretrained_one_beside_the_primer():
    one = np.ones((1, 1), np.float32)
    np.testing.assert_allclose(side_by_side({"primer": one, "spectral": one}), unit([[1, 0.9]]))
    np.testing.assert_allclose(side_by_side({"self_supervised": one, "spectral": one}), unit([[1, 0.3]]))
