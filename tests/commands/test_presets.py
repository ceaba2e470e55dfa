"""Each recipe from end to end. The papers' networks take too few steps here to be right about anything."""

import shutil

import numpy as np
import pytest

import naghma
from naghma.labelling.result import Labelling
from naghma.model.saved import load_model
from naghma.steps.workspace import Workspace
from tests.commands.runs import TINY, make_table, read
from tests.features import tunes
from tests.features.encoders import tiny_whisper
from tests.features.sounds import KINDS, RATE, play, talk, write

FEW_STEPS = {
    "train_encoder.epochs": 1,
    "train_encoder.epoch_steps": 1,
    "train_encoder.batch": 2,
    "propagate.round_steps": 1,
    "train_ssa.steps": 2,
    "evaluate.map_points": 0,
}


def use_the_model(out, recording, classes):
    """Run `predict` and `listen`, and return the model and what propagation concluded."""
    naghma.predict(out / "model", recording, out=out / "predicted")
    assert read(out / "predicted")["label"].item() in classes
    assert read(out / "predicted", "scores").sum(axis=1).item() == pytest.approx(1, abs=1e-3)
    moments = list(naghma.listen(out / "model", recording))
    assert [moment.start_s for moment in moments] == list(range(int(read(out / "predicted")["duration_s"].item())))
    assert moments[-1].label in classes
    return load_model(out / "model"), Labelling.load(Workspace.find(out).data / "propagate")


def test_indian_instruments(tmp_path):
    for kind in ("bell", "reed"):
        write(tmp_path / "archive" / kind / "1.wav", play(kind, 2, 0))
        write(tmp_path / "archive" / f"{kind}.wav", play(kind, 2, 1))
    write(tmp_path / "archive" / "short.wav", play("reed", 0.9, 2))
    settings = FEW_STEPS | {"preset": "indian_instruments", "propagate.rounds": 1}
    naghma.label(tmp_path / "archive", out=tmp_path / "out", settings=settings)
    model, labelling = use_the_model(tmp_path / "out", tmp_path / "archive" / "reed.wav", KINDS)
    assert "shorter than 1 s" in read(tmp_path / "out", "skipped").at["short.wav", "reason"]
    assert model.settings.window_s == 5
    assert labelling.history["phase"].tolist() == ["classifier", "pseudo-label rounds"]


def test_persian(tmp_path):
    for kind in ("bell", "reed"):
        for number in range(5):
            write(tmp_path / "archive" / kind / f"{number}.wav", play(kind, 1, number))
    new = write(tmp_path / "archive" / "new.wav", play("reed", 2, 9))
    settings = FEW_STEPS | {"preset": "persian", "train_encoder.folds": 2, "train_ssa.folds": 2}
    naghma.label(tmp_path / "archive", out=tmp_path / "out", settings=settings)
    model, labelling = use_the_model(tmp_path / "out", new, KINDS)
    assert len(model.networks) == 2
    assert list(model.aggregator.chosen) == [1]
    phases = ("contrastive training", "classifier", "fine-tuning")
    assert labelling.history["phase"].tolist() == [f"{phase}, fold {fold}" for fold in (1, 2) for phase in phases]
    assert labelling.history["validation_loss"].notna().all()


def test_indian_ragas(tmp_path):
    rng, archive, rows = np.random.default_rng(0), tmp_path / "archive", []
    for raga in ("bhupali", "durga", "shur"):
        for number in range(1 if raga == "shur" else 3):
            write(archive / f"{raga}-{number}.wav", tunes.sing(tunes.improvise(tunes.SCALES[raga], 220, 3, rng)))
            rows.append(f"{raga}-{number}.wav,{raga if number < 2 else ''},{220 if number else ''}")
    write(archive / "talk.wav", talk(3))
    labels = make_table(tmp_path / "given.csv", rows, "file,label,tonic_hz")
    settings = {"preset": "indian_ragas", "propagate.rounds": 1, "catalog.commonest_classes": 2, "features.chunk_s": 3}
    naghma.label(archive, labels, out=tmp_path / "out", task="mode", settings=FEW_STEPS | settings)
    model, _ = use_the_model(tmp_path / "out", archive / "durga-2.wav", ["Others", "bhupali", "durga"])
    found = read(tmp_path / "out")
    assert model.classes == ["Others", "bhupali", "durga"]
    assert found.at["shur-0.wav", "label"] == "Others"
    assert found.at["talk.wav", "status"] != "speech"
    assert float(found.at["durga-1.wav", "tonic_hz"]) == 220


def test_the_published_graph_gives_no_label_where_none_reaches(plain, tmp_path):
    labels = make_table(tmp_path / "given.csv", [row for row in plain.rows if "drum" not in row])
    settings = TINY | {"preset": "published_graph", "propagate.k": 2, "propagate.views": ["spectral"]}
    naghma.label(plain.archive, labels, out=tmp_path / "out", settings=settings)
    found = read(tmp_path / "out").loc[[f"drum-{number}.wav" for number in range(6)]]
    assert set(zip(found["label"], found["status"], strict=True)) == {("", "none")}


def test_modes_from_pitch_tracks_and_from_sound(tmp_path):
    rng, archive = np.random.default_rng(0), tmp_path / "archive"

    def track(path, raga, seconds):
        path.parent.mkdir(parents=True, exist_ok=True)
        hz = tunes.improvise(tunes.SCALES[raga], rng.uniform(180, 260), seconds, rng)
        np.savetxt(path, np.stack([np.arange(len(hz)) / 50, hz], axis=1), "%.2f")
        return path

    for raga in ("bhupali", "shur"):
        for number in range(3):
            track(archive / raga / f"{number}.pitch", raga, 40)
    write(archive / "sung.wav", tunes.sing(tunes.improvise(tunes.SCALES["shur"], 200, 30, rng)))
    write(archive / "noise.wav", rng.normal(0, 0.1, 2 * RATE))
    naghma.label(archive, out=tmp_path / "out", task="mode", settings={"evaluate.map_points": 0, "train_ssa.steps": 2})
    use_the_model(tmp_path / "out", track(tmp_path / "new.pitch", "bhupali", 4), ["bhupali", "shur"])
    naghma.predict(tmp_path / "out" / "model", archive, out=tmp_path / "again")
    for found in (read(tmp_path / "out"), read(tmp_path / "again")):
        assert found.at["sung.wav", "label"] == "shur"
        assert found.loc["noise.wav", ["label", "status", "tonic_hz"]].tolist() == ["", "none", ""]
    assert {moment.status for moment in naghma.listen(tmp_path / "out" / "model", archive / "noise.wav")} == {"none"}


def test_a_pretrained_model_in_a_folder_is_found_from_anywhere(plain, tmp_path, monkeypatch):
    tiny_whisper().save_pretrained(tmp_path / "whisper")
    monkeypatch.chdir(tmp_path)
    naghma.label(plain.archive, plain.labels, out="out", settings=TINY | {"features.pretrained": "whisper"})
    monkeypatch.chdir(plain.archive)
    model, _ = use_the_model(shutil.move(tmp_path / "out", tmp_path / "moved"), "reed-5.wav", ["reed"])
    assert "pretrained.00.00" in model.embedder.whitenings


def test_a_model_is_refused_once_its_pretrained_folder_holds_other_weights(plain, tmp_path):
    whisper, folder, model = tiny_whisper(), tmp_path / "whisper", tmp_path / "out" / "model"
    whisper.save_pretrained(folder)
    naghma.label(plain.archive, plain.labels, out=model.parent, settings=TINY | {"features.pretrained": str(folder)})
    whisper.save_pretrained(folder)
    (folder / "README.md").write_text("The same weights, saved again.")
    assert load_model(model).classes == list(KINDS)
    whisper.encoder.conv1.bias.data += 1
    whisper.save_pretrained(folder)
    with pytest.raises(naghma.NaghmaError, match=r"whisper has changed since .* was trained through it"):
        naghma.predict(model, plain.archive, out=tmp_path / "predicted")
