"""The task `ensemble`, on mixes of three synthetic instruments."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import naghma
from naghma.catalog.records import Catalog
from naghma.errors import SettingsError
from naghma.steps.evaluate import evaluate
from naghma.steps.ssa import train_ssa
from naghma.steps.training import load_labeller, propagate, train_encoder
from naghma.steps.workspace import Workspace
from tests.commands.runs import TINY, make_table, read
from tests.commands.test_experiments import other_values
from tests.features.sounds import RATE, play, write

FAST = TINY | {"train_encoder.pretrain_steps": 0, "features.speech": "off"}
SHOWN = ["bell", "drum", "reed", "bell; reed", "drum; reed"]


def mix(label, seconds, seed):
    parts = [play(kind, seconds, 3 * seed + place) for place, kind in enumerate(label.split("; "))]
    hiss = np.random.default_rng(seed).normal(0, 0.002, seconds * RATE)
    return sum(0.05 * part / part.std() for part in parts) + hiss


@pytest.fixture(scope="module")
def mixes(tmp_path_factory):
    """A run whose examples never have the bell with the drum. In `tape.wav`, the drum joins the reed for the middle."""
    folder = tmp_path_factory.mktemp("mixes")
    labels = [*SHOWN * 5, *SHOWN, *["bell; drum"] * 3]
    truth = pd.Series(labels, [f"{number:02}.wav" for number in range(len(labels))])
    for number, (file, label) in enumerate(truth.items()):
        write(folder / "archive" / file, mix(label, 5, number))
    parts = [mix(label, 15, 50 + number) for number, label in enumerate(["reed", "drum; reed", "reed"])]
    write(folder / "archive" / "tape.wav", np.concatenate(parts))
    rows = [f"{file},{label}" for file, label in truth[:25].items()]
    table = make_table(folder / "given.csv", rows, "file,instruments")
    naghma.label(folder / "archive", table, out=folder / "out", settings=FAST)
    return SimpleNamespace(archive=folder / "archive", out=folder / "out", truth=truth, rows=rows, table=table)


def test_lists_are_named_even_if_no_example_showed_them(mixes):
    labels, scores = read(mixes.out), read(mixes.out, "scores")
    assert labels["label"][mixes.truth.index].tolist() == mixes.truth.tolist()
    assert (labels["status"][:25] == "given").all()
    assert list(scores) == ["bell", "drum", "reed"]
    own = scores.loc["32.wav"]
    assert (own > 0.5).tolist() == [True, True, False]
    assert labels.at["32.wav", "confidence"] == pytest.approx(np.maximum(own, 1 - own).prod(), abs=1e-3)
    assert "bell; drum" in (mixes.out / "report.html").read_text()


def test_each_instrument_has_its_own_rows_and_a_piece_has_them_all(mixes):
    rows = read(mixes.out, "segments").loc["tape.wav"]
    assert rows[["start_s", "end_s", "label"]].to_numpy().tolist() == [[0, 45, "reed"], [15, 30, "drum"]]
    assert read(mixes.out, "pieces").at["tape.wav", "ensemble"] == "drum; reed"
    exported = (naghma.export(mixes.out, "audacity") / "tape.wav.txt").read_text()
    assert [line.split("\t")[2] for line in exported.splitlines()] == ["reed", "drum"]


def test_a_refit_in_memory_gives_the_same_labels(mixes):
    workspace = Workspace.find(mixes.out)
    again = load_labeller(workspace).label(Catalog.load(workspace.data / "catalog"))
    assert again.recordings["label"].tolist() == read(mixes.out)["label"].tolist()


def test_predict_and_listen_name_lists_and_a_correction_may_add_a_class(mixes, tmp_path):
    files = [mixes.archive / "32.wav", mixes.archive / "28.wav"]
    naghma.predict(mixes.out / "model", files, out=tmp_path)
    assert read(tmp_path)["label"].tolist() == ["bell; reed", "bell; drum"]
    (tmp_path / "corrections.csv").write_text("file,old_label,new_label\n28.wav,,drum + alto\n")
    naghma.predict(mixes.out / "model", files, out=tmp_path)
    assert read(tmp_path)["label"].tolist() == ["alto; drum", "bell; drum"]
    assert read(tmp_path, "scores").loc["28.wav"].to_dict() == {"alto": 1, "bell": 0, "drum": 1, "reed": 0}
    assert list(naghma.listen(mixes.out / "model", files[1]))[-1].label == "bell; reed"


def test_the_audit_finds_a_missing_and_an_extra_instrument(mixes, tmp_path):
    given = mixes.truth.copy()
    given[["03.wav", "02.wav"]] = "reed", "drum; reed"
    table = make_table(tmp_path / "given.csv", [f"{file},{label}" for file, label in given.items()])
    naghma.audit(mixes.archive, table, out=tmp_path / "out", task="ensemble", settings=FAST)
    worst = read(tmp_path / "out", "suspects")[:2].sort_index()
    assert worst["suggested"].to_dict() == {"02.wav": "reed", "03.wav": "bell; reed"}
    assert worst["reason"].tolist() == [
        "drum is listed, and does not seem to play",
        "bell seems to play, and is not listed",
    ]


def test_overlapping_labels_and_a_timed_correction_stand_in_the_timeline(mixes, tmp_path):
    rows = [*(row.replace(",", ",,,") for row in mixes.rows), "tape.wav,0,20,reed", "tape.wav,10,20,bell"]
    table = make_table(tmp_path / "given.csv", rows, "file,start,end,ensemble")
    corrections = make_table(tmp_path / "fixed.csv", ["tape.wav,40,45,,alto"], "file,start_s,end_s,old_label,new_label")
    naghma.label(mixes.archive, table, out=tmp_path / "out", settings=FAST, corrections=corrections)
    given = read(tmp_path / "out", "segments").loc["tape.wav"].query("status == 'given'")
    assert given[["start_s", "end_s", "label"]].to_numpy().tolist() == [
        [0, 20, "reed"],
        [10, 20, "bell"],
        [40, 45, "alto"],
    ]


@pytest.mark.parametrize("corrections", [[], ["00.wav,,bell; reed"]])
def test_an_index_predicts_nothing_from_fewer_than_two_lists(mixes, tmp_path, corrections):
    path = make_table(tmp_path / "fixed.csv", corrections, "file,old_label,new_label")
    summary = naghma.index(mixes.archive, out=tmp_path / "out", task="ensemble", settings=FAST, corrections=path)
    assert (summary.counts["given"], summary.proposed) == (len(corrections), 0)
    assert read(tmp_path / "out", "segments")["label"].tolist() == ["bell", "reed"] * len(corrections)


def test_the_papers_networks_are_refused(mixes, tmp_path):
    with pytest.raises(SettingsError, match="ensemble works on timbre alone"):
        naghma.label(mixes.archive, mixes.table, out=tmp_path, settings={"preset": "persian"})


def test_a_study_scores_lists_beside_its_baseline_over_several_draws(mixes, tmp_path):
    table = make_table(tmp_path / "given.csv", [f"{file},{label}" for file, label in mixes.truth.items()])
    drawn = FAST | {"catalog.labels_per_class": 7, "evaluate.draws": 2}
    naghma.label(mixes.archive, table, out=tmp_path / "out", task="ensemble", settings=drawn)
    workspace = replace(Workspace.find(tmp_path / "out"), models=tmp_path / "models", out=tmp_path / "study")
    settings = workspace.settings()
    train_encoder(workspace, settings, baselines=True)
    propagate(workspace, settings)
    train_ssa(workspace, settings)
    evaluate(workspace, settings.evaluate)
    found = json.loads((workspace.out / "metrics.json").read_text())
    assert min(found["macro_f1"], found["micro_f1"], found["draws.f1"], found["probe"]) > 0.7
    assert found["macro_f1"] == found["f1"]


def test_keys_of_the_graph_leave_the_scores_as_they_are(mixes, tmp_path):
    changes = {
        key: value for key, value in other_values(Workspace.find(mixes.out).settings()).items() if "propag" in key
    }
    assert {"propagate.alpha", "propagate.whiten"} <= changes.keys()
    naghma.label(mixes.archive, mixes.table, out=tmp_path, settings=FAST | changes)
    assert read(tmp_path, "scores").equals(read(mixes.out, "scores"))
