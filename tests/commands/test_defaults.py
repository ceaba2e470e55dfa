"""The default settings on music that is hard enough for a collapse of accuracy or of confidence to show."""

from types import SimpleNamespace

import numpy as np
import pytest

import naghma
from naghma.datasets.demo import instruments
from naghma.embed.loop import Trainer
from tests.commands.runs import read
from tests.features.sounds import RATE, write

OFFLINE = {"features.pretrained": "none"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("defaults")
    (archive := folder / "archive").mkdir()
    listing = instruments.render(archive, seed=0, per_class=16).set_index("file")
    given = listing[listing["label"] != ""].groupby("truth").head(5)
    given["truth"].rename("label").to_csv(folder / "given.csv")
    write(archive / "noise.wav", np.random.default_rng(0).normal(0, 0.1, 6 * RATE))
    summary = naghma.label(archive, folder / "given.csv", out=folder / "out", settings=OFFLINE)
    return SimpleNamespace(folder=folder, truth=listing["truth"].drop(given.index), summary=summary)


def judged(out, truth):
    return read(out).loc[truth.index].assign(right=lambda table: table["label"] == truth)


def test_most_labels_are_right_and_the_confidence_says_which(run):
    table = judged(run.folder / "out", run.truth)
    assert table["right"].mean() >= 0.55, "chance is 0.125"
    assert table["confidence"].mean() == pytest.approx(table["right"].mean(), abs=0.2)
    assert table.nlargest(len(table) // 3, "confidence")["right"].mean() >= 0.95
    assert run.summary.estimate["low"] <= table["right"].mean() <= run.summary.estimate["high"]


def test_the_saved_model_says_what_the_run_said_and_is_as_confident(run, tmp_path):
    naghma.predict(run.folder / "out" / "model", run.folder / "archive", out=tmp_path)
    then, now = judged(run.folder / "out", run.truth), judged(tmp_path, run.truth)
    assert (then["label"] == now["label"]).mean() >= 0.9
    assert now["confidence"].mean() == pytest.approx(then["confidence"].mean(), abs=0.05)


def test_white_noise_is_not_sure(run):
    assert read(run.folder / "out").at["noise.wav", "status"] != "sure"


def test_a_rerun_trains_no_network(run, tmp_path, monkeypatch):
    monkeypatch.setattr(Trainer, "run", lambda *_, **__: pytest.fail("a network was trained"))
    naghma.audit(run.folder / "archive", run.folder / "given.csv", out=tmp_path, settings=OFFLINE)
    assert read(tmp_path).equals(read(run.folder / "out"))
