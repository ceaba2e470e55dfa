"""One untidy archive, labelled once. Each test looks at what became of one kind of file."""

import logging
import os
import shutil
import unicodedata
from types import SimpleNamespace

import numpy as np
import pytest
import soxr

import naghma
from tests.commands.runs import TABLES, TINY, contents, make_table, read
from tests.features.sounds import KINDS, RATE, applause, play, talk, tone, write, write_tracks

FORMATS = {
    "a.m4a": {"codec": "aac"},
    "a.opus": {"codec": "libopus"},
    "a.flac": {"codec": "flac"},
    "film.mp4": {"codec": "aac", "picture": True},
    "no-xing.mp3": {"codec": "libmp3lame", "write_xing": "0"},
    "24-bit.wav": {"codec": "pcm_s24le"},
    "float.wav": {"codec": "pcm_f32le"},
    "B.WAV": {},
}
COMPOSED = "s\u00e9t\u00e2r.wav"


@pytest.fixture(scope="module")
def untidy(plain, tmp_path_factory):
    folder = tmp_path_factory.mktemp("untidy")
    archive, out = shutil.copytree(plain.archive, folder / "archive"), folder / "out"
    for number, (name, options) in enumerate(FORMATS.items()):
        write(archive / name, play("bell", 3, 10 + number), **options)
    reed = play("reed", 3, 10)
    write(archive / "six-channels.wav", np.tile(soxr.resample(reed, RATE, 96_000), (6, 1)), rate=96_000)
    write(archive / "inverted.wav", [reed, -reed])
    write(archive / "dead.wav", [0 * reed, play("reed", 3, 11)])
    write(archive / "nan.wav", np.insert(play("reed", 3, 12), [99, 999], [np.nan, np.inf]), codec="pcm_f32le")
    write(archive / "spike.wav", np.insert(play("reed", 3, 13), 99, 1e30), codec="pcm_f32le")
    write(archive / "four-channels.wav", [0 * reed, 0 * reed, reed, -reed])
    write(archive / "integer-scale.wav", 32768 * reed, codec="pcm_f32le")
    write_tracks(archive / "second-track.mov", [share * reed[None] for share in (0, 1, 0, 0)])
    write(archive / "line-up.wav", np.concatenate([4 * tone(1000, 2), play("reed", 6, 10) / 100]), codec="pcm_s24le")
    write(archive / "...and more.wav", play("reed", 3, 21))
    write(archive / "silence.wav", np.zeros(2 * RATE))
    write(archive / "short.wav", play("reed", 0.4, 14))
    write(archive / "one-sample.wav", [0.5])
    write(archive / unicodedata.normalize("NFD", COMPOSED), play("reed", 3, 15))
    write(archive / "=1+1, 'tar' [50%].wav", play("reed", 3, 16))
    write(archive / "x.wav", play("reed", 3, 17)).rename(os.fsdecode(bytes(archive) + b"/caf\xe9.wav"))

    whole = write(archive / "cut.flac", play("drum", 6, 10), codec="flac").read_bytes()
    (archive / "cut.flac").write_bytes(whole[: len(whole) // 2])
    (archive / "header.wav").write_bytes(write(archive / "header.wav", reed).read_bytes()[:78])
    (archive / "empty.wav").touch()
    (archive / "text.mp3").write_text("This was once a recording. " * 40)
    (archive / "gone.wav").symlink_to(archive / "nowhere.wav")
    (archive / "__MACOSX").mkdir()
    for name in ("._a.wav", "__MACOSX/b.wav", "cover.jpg", "notes.txt"):
        (archive / name).write_bytes(b"\0\5\26\7" * 99)

    write(archive / "long.wav", play("drum", 90, 11))
    for number in range(3):
        shutil.copy(archive / "drum-5.wav", archive / f"copy-{number}.wav")
    write(archive / "talk.wav", talk(6))
    write(archive / "announced.wav", np.concatenate([talk(6, 3), play("reed", 14, 18)]))
    write(archive / "interval.wav", np.concatenate([play("reed", 5, 19), np.zeros(5 * RATE), play("reed", 5, 19)]))
    for number in range(6):
        sweep = np.sin(2 * np.pi * (6000 + 20 * number) * np.arange(3 * RATE) / RATE + 900 * tone(3, 3))
        write(archive / f"siren-{number}.wav", 0.2 * sweep)

    # Reeds have four times the labels of bells.
    given = [COMPOSED, "reed-3.wav", "reed-4.wav", "reed-5.wav", "dead.wav"]
    rows = [row for row in plain.rows if not row.startswith("bell-2")] + [f"{file},reed" for file in given]
    rows += ["empty.wav,gong", "text.mp3,harp"]
    before, warnings = contents(archive, "*"), []
    handler = logging.Handler()
    handler.emit = lambda record: warnings.append(record.getMessage())
    logging.getLogger("naghma").addHandler(handler)
    archive.chmod(0o555)
    try:
        naghma.label(archive, make_table(folder / "given.csv", rows), out=out, settings=TINY)
    finally:
        archive.chmod(0o755)
        logging.getLogger("naghma").removeHandler(handler)
    tables = {name: read(out, name) for name in ("labels", "scores", "segments", "skipped")}
    return SimpleNamespace(archive=archive, before=before, out=out, warnings=warnings, **tables)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_is_heard_in_full(untidy, name):
    assert untidy.labels.at[name, "label"] == "bell"
    assert untidy.labels.at[name, "duration_s"] == pytest.approx(3, abs=0.15)


@pytest.mark.parametrize(
    "name",
    [
        *("six-channels.wav", "inverted.wav", "four-channels.wav", "second-track.mov"),
        *("nan.wav", "integer-scale.wav", "line-up.wav"),
        *("caf%E9.wav", "'=1+1, 'tar' [50%].wav", "...and more.wav"),
    ],
)
def test_an_odd_recording_is_labelled(untidy, name):
    assert untidy.labels.at[name, "label"] == "reed"


@pytest.mark.parametrize("name", ["short.wav", "one-sample.wav"])
def test_a_recording_under_a_second_is_padded(untidy, name):
    assert untidy.labels.at[name, "label"] in KINDS


@pytest.mark.parametrize("name", ["gong", "harp"])
def test_a_class_whose_only_example_cannot_be_read_is_named(untidy, name):
    assert any(f"so nothing can get them: {name}" in warning for warning in untidy.warnings)


def test_a_dead_channel_is_not_silence(untidy):
    assert untidy.segments.loc["dead.wav", ["start_s", "end_s"]].tolist() == [0, 3]


def test_a_decomposed_name_matches_its_composed_row(untidy):
    assert untidy.labels.at[COMPOSED, "status"] == "given"


def test_a_cut_file_is_used_as_far_as_it_goes(untidy):
    assert untidy.labels.at["cut.flac", "label"] == "drum"
    assert 2.5 < untidy.labels.at["cut.flac", "duration_s"] < 3.1
    assert any("cut.flac is damaged" in warning for warning in untidy.warnings)


def test_every_recording_is_labelled_or_skipped_and_nothing_else_is_either(untidy):
    assert {"empty.wav", "gone.wav", "header.wav", "text.mp3"} == set(untidy.skipped.index)
    assert untidy.skipped["reason"].str.startswith("it ").all()
    others = {"._a.wav", "__MACOSX", "cover.jpg", "notes.txt"}
    assert len(untidy.labels) + len(untidy.skipped) == sum(path.name not in others for path in untidy.archive.iterdir())


def test_silence_gets_no_label(untidy):
    assert untidy.labels.loc["silence.wav", ["label", "confidence", "status"]].tolist() == ["", 0, "none"]
    assert not untidy.scores.loc["silence.wav"].any()
    assert "silence.wav" not in untidy.segments.index
    assert untidy.segments.loc["interval.wav", ["start_s", "end_s"]].to_numpy().tolist() == [[0, 5], [10, 15]]


def test_no_nan_leaves(untidy):
    segments = untidy.segments.drop(columns=["label", "status"])
    for table in (untidy.labels[["confidence", "duration_s"]], untidy.scores, segments):
        assert np.isfinite(table.to_numpy(float)).all()
    assert untidy.labels.at["spike.wav", "label"]


def test_speech_is_marked_and_kept_out(untidy):
    assert untidy.labels.loc["talk.wav", ["label", "status"]].tolist() == ["", "speech"]
    assert untidy.labels.at["announced.wav", "label"] == "reed"
    assert untidy.segments.at["talk.wav", "label"] == "speech"
    timeline = untidy.segments.loc["announced.wav"]
    assert timeline["label"].tolist() == ["speech", "reed"]
    assert timeline["end_s"].tolist() == pytest.approx([6, 20], abs=2)
    assert (untidy.segments["label"] == "speech").sum() == 2


def test_the_class_with_fewest_labels_keeps_its_recordings(untidy):
    assert set(untidy.labels.loc[[f"bell-{number}.wav" for number in range(2, 6)], "label"]) == {"bell"}


def test_labels_reach_near_equal_chunks_and_copies(untidy):
    assert untidy.segments.loc["long.wav", ["start_s", "end_s", "label"]].tolist() == [0, 90, "drum"]
    assert set(untidy.labels.loc[["drum-5.wav", "copy-0.wav", "copy-1.wav", "copy-2.wav"], "label"]) == {"drum"}


def test_sound_unlike_any_class_is_never_sure(untidy):
    assert untidy.labels.loc[[f"siren-{number}.wav" for number in range(6)], "status"].isin(["unsure", "none"]).all()


def test_the_archive_is_left_as_it_was(untidy):
    assert contents(untidy.archive, "*") == untidy.before


def test_predict_takes_the_same_files(untidy, tmp_path):
    naghma.predict(untidy.out / "model", untidy.archive, out=tmp_path)
    labels = read(tmp_path)
    assert {path.name for path in tmp_path.glob("[!.]*")} == set(TABLES)
    assert labels["duration_s"].to_dict() == untidy.labels["duration_s"].to_dict()
    assert read(tmp_path, "skipped").equals(untidy.skipped)
    assert labels.loc[["talk.wav", "silence.wav"], "status"].tolist() == ["speech", "none"]
    assert read(tmp_path, "segments").loc["announced.wav", "label"].tolist() == ["speech", "reed"]
    assert np.isfinite(read(tmp_path, "scores").to_numpy(float)).all()


def test_more_neighbours_than_nodes_and_one_label_a_class(tmp_path):
    for name in ("bell/a.wav", "reed/a.wav", "reed.wav"):
        write(tmp_path / "archive" / name, play(name[:4], 1, len(name)))
    summary = naghma.audit(tmp_path / "archive", out=tmp_path / "out", settings=TINY | {"propagate.k": 50})
    assert read(tmp_path / "out").at["reed.wav", "label"] == "reed"
    assert "too few" in summary.lines()[1]
    assert read(tmp_path / "out", "suspects")["reason"].str.contains("too few").all()


@pytest.mark.parametrize(
    ("name", "music_s", "is_speech"), [("\u06af\u0641\u062a\u0627\u0631", 0, True), ("oboe", 5, False)]
)
def test_speech_is_labelled_only_when_the_examples_are_speech(plain, tmp_path, name, music_s, is_speech):
    archive = shutil.copytree(plain.archive, tmp_path / "archive")
    for number in range(3):
        write(archive / f"radio-{number}.wav", np.concatenate([talk(6, number), tone(440, music_s, partials=(1, 2))]))
    write(archive / "talk.wav", talk(5, 4))
    labels = make_table(tmp_path / "given.csv", [*plain.rows, f"radio-0.wav,{name}", f"radio-1.wav,{name}"])
    naghma.label(archive, labels, out=tmp_path / "out", settings=TINY)
    naghma.predict(tmp_path / "out" / "model", archive / "talk.wav", out=tmp_path / "predicted")
    assert read(tmp_path / "out").at["radio-2.wav", "label"] == name
    for found in (read(tmp_path / "out"), read(tmp_path / "predicted")):
        assert found.at["talk.wav", "label"] == (name if is_speech else "")
        assert (found.at["talk.wav", "status"] == "speech") != is_speech


@pytest.mark.parametrize("labelled", [False, True])
def test_applause_parts_pieces_unless_it_is_a_class(plain, tmp_path, labelled):
    archive = shutil.copytree(plain.archive, tmp_path / "archive")
    for people in (20, 40, 80):
        write(archive / f"hall-{people}.wav", applause(4, people=people))
    write(archive / "tape.wav", np.concatenate([play("reed", 9, 7), applause(4, people=30), play("bell", 9, 7)]))
    rows = [*plain.rows, *["hall-20.wav,ovation", "hall-40.wav,ovation"] * labelled]
    naghma.label(archive, make_table(tmp_path / "given.csv", rows), out=tmp_path / "out", settings=TINY)
    naghma.predict(tmp_path / "out" / "model", archive, out=tmp_path / "predicted")
    *_, last = naghma.listen(tmp_path / "out" / "model", archive / "hall-80.wav")
    assert (last.status == "applause") != labelled
    for out in (tmp_path / "out", tmp_path / "predicted"):
        assert read(out).at["hall-80.wav", "label"] == ("ovation" if labelled else "")
        assert (read(out).at["hall-80.wav", "status"] == "applause") != labelled
        if not labelled:
            assert read(out, "segments").loc["tape.wav", "label"].tolist() == ["reed", "applause", "bell"]
            assert read(out, "pieces").loc["tape.wav", "start_s"].tolist() == [0, 13]
