import json
import shutil

import numpy as np
import pytest

import naghma
from naghma.embed import fitting
from naghma.features import decode
from tests.commands.runs import OPTIONS, TABLES, TINY, contents, make_table, read
from tests.features.sounds import KINDS, play, talk, write


def test_every_recording_gets_its_kind(plain):
    labels = read(plain.out)
    assert list(labels.columns) == ["label", "confidence", "status", "duration_s"]
    assert labels["label"].to_dict() == {path.name: path.name[:4] for path in plain.archive.iterdir()}
    given = labels.index.isin([row.split(",")[0] for row in plain.rows])
    assert (labels["status"] == "given").tolist() == given.tolist()
    assert labels.loc[~given, "status"].isin(["sure", "unsure"]).all()
    assert labels["confidence"].between(0, 1).all()
    assert (labels["duration_s"] == 3).all()
    assert (plain.summary.counts["given"], plain.summary.proposed, plain.summary.skipped) == (9, 9, 0)


def test_the_tables_agree(plain):
    labels, scores, segments = (read(plain.out, name) for name in ("labels", "scores", "segments"))
    assert tuple(scores.columns) == KINDS
    np.testing.assert_allclose(scores.sum(axis=1), 1, atol=1e-3)
    assert scores.idxmax(axis=1).to_dict() == segments["label"].to_dict() == labels["label"].to_dict()
    assert set(zip(segments["start_s"], segments["end_s"], strict=True)) == {(0, 3)}
    assert {path.name for path in plain.out.glob("[!.]*")} == {*TABLES, "clusters.csv", "report.html", "model"}
    assert sorted(path.suffix for path in plain.model.iterdir()) == [".json", ".safetensors"]
    assert json.loads((plain.model / "model.json").read_bytes())["classes"] == list(KINDS)


def test_the_command_repeats_the_function_from_an_empty_store(plain, command, tmp_path, monkeypatch):
    monkeypatch.setenv("NAGHMA_STORE", str(tmp_path / "store"))
    out = tmp_path / "my results"
    status, said, errors = command("label", plain.archive, "--labels", plain.labels, "--out", out, *OPTIONS)
    assert status == 0
    assert said.startswith("18 recordings: 9 given")
    assert f"naghma review '{out}'" in said
    assert "Spreading the labels" in errors
    assert contents(out, "[!.r]*") == contents(plain.out, "[!.r]*")


def test_another_seed_gives_another_model(plain, tmp_path):
    naghma.label(plain.archive, plain.labels, out=tmp_path, settings=TINY | {"seed": 1})
    assert contents(tmp_path, "model") != contents(plain.out, "model")


def test_only_what_is_new_is_computed(plain, out, tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO")
    decoded, learnt = [], []
    stream, learn = decode.stream, fitting.fit_timbre
    monkeypatch.setattr(decode, "stream", lambda path, **options: decoded.append(path.name) or stream(path, **options))
    monkeypatch.setattr(fitting, "fit_timbre", lambda *arguments: learnt.append(1) or learn(*arguments))
    archive = shutil.copytree(plain.archive, tmp_path / "moved")
    labels = make_table(tmp_path / "more.csv", [*plain.rows, "reed-5.wav,reed"])
    make_table(out / "corrections.csv", ["bell-5.wav,,gong"], "file,old_label,new_label")
    naghma.label(archive, labels, out=out, settings=TINY)
    assert (decoded, learnt) == ([], [])
    assert read(out).loc[["reed-5.wav", "bell-5.wav"], ["label", "status"]].to_numpy().tolist() == [
        ["reed", "given"],
        ["gong", "given"],
    ]

    write(archive / "new.wav", play("drum", 3, 77))
    (archive / "drum-4.wav").rename(archive / "renamed.wav")
    naghma.label(archive, labels, out=out, settings=TINY)
    assert (decoded, learnt) == (["new.wav"], [])
    assert "the encoder of the earlier run is kept" in caplog.text
    assert read(out).loc[["new.wav", "renamed.wav"], "label"].tolist() == ["drum", "drum"]

    for number in range(4):
        write(archive / f"more-{number}.wav", play("reed", 3, 80 + number))
    naghma.label(archive, labels, out=out, settings=TINY)
    assert learnt == [1]


def test_subfolders_name_the_classes_and_out_may_lie_among_them(plain, tmp_path):
    for path in plain.archive.iterdir():
        folder = tmp_path / path.name[:4] / "tape 1" if path.stem[-1] < "3" else tmp_path
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
    out = tmp_path / "results"
    naghma.audit(tmp_path, out=out, settings=TINY)
    write(out / "excerpt.wav", play("bell", 1, 9))
    naghma.label(tmp_path, out=out, settings=TINY)
    labels = read(out)
    assert labels["label"].tolist() == [file[:4] for file in labels.index]
    assert set(labels.index[labels["status"] == "given"]) == {
        f"{kind}/tape 1/{kind}-{number}.wav" for kind in KINDS for number in range(3)
    }
    assert len(labels) == 18
    assert len(read(out, "suspects")) == 9
    assert (out / "excerpt.wav").exists()


def test_timed_labels_teach_only_what_they_cover(plain, tmp_path):
    archive = shutil.copytree(plain.archive, tmp_path / "archive")
    for number in range(2):
        write(archive / f"concert-{number}.wav", np.concatenate([play(kind, 10, 20 + number) for kind in KINDS]))
    rows = ["concert-0.wav,bell,0,5", "concert-0.wav,drum,0:10,0:20", "concert-0.wav,reed,25,30"]
    labels = make_table(tmp_path / "timed.csv", rows, "file,label,start_s,end_s")
    naghma.label(archive, labels, out=tmp_path / "out", settings=TINY)
    found, segments = read(tmp_path / "out"), read(tmp_path / "out", "segments")
    assert found.at["concert-0.wav", "status"] == "unsure"
    np.testing.assert_allclose(read(tmp_path / "out", "scores").loc["concert-0.wav"], 1 / 3, atol=0.02)
    assert all(label == file[:4] for file, label in found["label"].items() if "concert" not in file)
    timeline = segments[["start_s", "end_s", "label"]]
    assert timeline.loc["concert-1.wav"].to_numpy().tolist() == [[0, 10, "bell"], [10, 20, "drum"], [20, 30, "reed"]]
    given = timeline[segments["status"] == "given"].loc["concert-0.wav"]
    assert given.to_numpy().tolist() == [[0, 5, "bell"], [10, 20, "drum"], [25, 30, "reed"]]


def test_a_timed_label_past_the_end_is_refused(plain, tmp_path):
    rows = ["bell-0.wav,bell,0,2", "drum-0.wav,drum,90,95"]
    labels = make_table(tmp_path / "timed.csv", rows, "file,label,start_s,end_s")
    with pytest.raises(naghma.NaghmaError, match=r"from 1:30 to 1:35, but 'drum-0.wav' lasts 0:03"):
        naghma.label(plain.archive, labels, out=tmp_path / "out", settings=TINY)


def test_timed_labels_stand_to_the_second_and_the_rest_has_a_confidence(tmp_path):
    for number in range(2):
        write(tmp_path / "archive" / f"{number}.wav", np.concatenate([play(kind, 15, number) for kind in KINDS]))
    spans = ["bell,0,10", "drum,15,20", "bell,20,21", "drum,21,24"]
    rows = [f"{number}.wav,{span}" for number in range(2) for span in spans]
    labels = make_table(tmp_path / "timed.csv", rows, "file,label,start_s,end_s")
    naghma.label(tmp_path / "archive", labels, out=tmp_path / "out", settings=TINY)
    timeline = read(tmp_path / "out", "segments").loc["0.wav"]
    assert [20, 21, "bell", 1, "given"] in timeline.to_numpy().tolist()
    assert 0 < timeline["confidence"].iat[-1] < 0.97


def test_timed_labels_that_share_a_chunk_are_told_how_to_fit(plain, tmp_path):
    labels = make_table(tmp_path / "timed.csv", ["bell-0.wav,a,0,1", "bell-0.wav,b,1,3"], "file,label,start_s,end_s")
    with pytest.raises(naghma.NaghmaError, match=r"only 'b' has one; .* need a lower features.chunk_s"):
        naghma.label(plain.archive, labels, out=tmp_path / "out", settings=TINY)


def test_damage_is_listed_on_every_run(plain, out, tmp_path, caplog):
    archive = shutil.copytree(plain.archive, tmp_path / "archive")
    cut = write(archive / "cut.mp3", play("drum", 6, 78), codec="libmp3lame")
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    for run in (
        lambda: naghma.predict(out / "model", cut, out=tmp_path / "predicted"),
        lambda: naghma.label(archive, plain.labels, out=out, settings=TINY),
    ):
        caplog.clear()
        run()
        assert caplog.text.count("cut.mp3 is damaged: it is cut off") == 1
    assert "cut.mp3" in (out / "report.html").read_text().partition('id="damaged"')[2]


def test_a_label_overrules_the_speech_filter_where_it_covers_little_else(plain, out, tmp_path):
    archive = shutil.copytree(plain.archive, tmp_path / "archive")
    for seed, name in enumerate(["sung.wav", "announced.wav"]):
        write(archive / name, np.concatenate([talk(6, seed), play("reed", 14, seed)]))
    rows = ["sung.wav,,bell,0,6", "announced.wav,,reed,0,20"]
    make_table(out / "corrections.csv", rows, "file,old_label,new_label,start_s,end_s")
    naghma.label(archive, plain.labels, out=out, settings=TINY)
    segments = read(out, "segments")[["label", "status"]]
    assert segments.loc["sung.wav"].iloc[0].tolist() == ["bell", "given"]
    assert segments.loc["announced.wav", "label"].tolist() == ["speech", "reed"]


def test_a_correction_that_names_no_task_does_not_pass_to_another(plain, out):
    make_table(out / "corrections.csv", ["bell-5.wav,,gong"], "file,old_label,new_label")
    with pytest.raises(naghma.NaghmaError, match=r"row 2: it names no task, .* instrument or mode"):
        naghma.label(plain.archive, plain.labels, out=out, task="mode", settings=TINY)
