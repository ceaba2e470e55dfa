import os
import shutil
import sys
import threading
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import typer
from threadpoolctl import ThreadpoolController

import naghma
from naghma.embed.networks import Network
from tests.commands.runs import read
from tests.features.sounds import KINDS, RATE, play, talk, write


def test_a_folder_is_named_from_inside(plain, command, tmp_path):
    for kind in KINDS:
        write(tmp_path / "new" / kind / "take.wav", play(kind, 4, 50))
    write(tmp_path / "new" / "all.wav", np.concatenate([play(kind, 6, 51) for kind in KINDS]))
    status, said, _ = command("predict", plain.model, tmp_path / "new", "--out", tmp_path / "out")
    assert status == 0
    assert said.startswith("4 recordings: ")
    labels, timeline = read(tmp_path / "out"), read(tmp_path / "out", "segments").loc["all.wav"]
    assert labels["label"].drop("all.wav").to_dict() == {f"{kind}/take.wav": kind for kind in KINDS}
    assert labels["status"].isin(["sure", "unsure"]).all()
    assert timeline["label"].tolist() == ["bell", "drum", "reed"]
    assert timeline["end_s"].tolist() == [6, 12, 18]


def test_files_and_folders_together_keep_distinct_names(plain, tmp_path):
    names = ["a/take.wav", "b/take.wav", unicodedata.normalize("NFD", "b/t\u00e2r.xyz"), os.fsdecode(b"c/\xe9.wav")]
    for name, kind in zip(names, [*KINDS, "bell"], strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(plain.archive / f"{kind}-5.wav", tmp_path / name)
    given = [tmp_path / "a", *(str(tmp_path / name) for name in names)]
    naghma.predict(str(plain.model), given, out=str(tmp_path / "out"))
    expected = {"a/take.wav": "bell", "b/take.wav": "drum", "b/t\u00e2r.xyz": "reed", "c/%E9.wav": "bell"}
    assert read(tmp_path / "out")["label"].to_dict() == expected


def test_a_recording_scores_the_same_alone_and_in_company(plain, tmp_path):
    naghma.predict(plain.model, plain.archive, out=tmp_path / "all")
    naghma.predict(plain.model, plain.archive / "drum-4.wav", out=tmp_path / "one")
    assert read(tmp_path / "one", "scores").equals(read(tmp_path / "all", "scores").loc[["drum-4.wav"]])


def test_a_long_faint_tail_does_not_outvote_the_note(plain, tmp_path):
    note, tail = play("bell", 2, 70), play("reed", 3, 70) * np.logspace(0, -0.4, 3 * RATE)
    sound = np.concatenate([note, tail * note.std() / tail.std() / 30])
    naghma.predict(plain.model, write(tmp_path / "fading.wav", sound), out=tmp_path / "out")
    assert read(tmp_path / "out")["label"].item() == "bell"


def test_numpy_leaves_the_cores_to_the_networks(plain, tmp_path, monkeypatch):
    blas, threads, hear = ThreadpoolController().select(user_api="blas"), [], Network.infer

    def counting(*arguments):
        threads.extend(library["num_threads"] for library in blas.info())
        return hear(*arguments)

    monkeypatch.setattr(Network, "infer", counting)
    with blas.limit(limits=2):
        naghma.predict(plain.model, plain.archive / "drum-4.wav", out=tmp_path / "out")
        assert {library["num_threads"] for library in blas.info()} == {2}
    assert 1 in threads


def test_listen_gives_a_line_a_second(plain, command, tmp_path):
    sound = np.concatenate([play("bell", 3, 60), np.zeros(2 * RATE), play("reed", 3, 60), talk(5)])
    status, said, _ = command("listen", plain.model, write(tmp_path / "radio.flac", sound, codec="flac"))
    starts, labels, confidences, statuses = zip(*(line.split("\t") for line in said.splitlines()), strict=True)
    assert status == 0
    assert starts == tuple(map(str, range(13)))
    assert labels[:8] == ("bell",) * 3 + ("",) * 2 + ("reed",) * 3
    assert statuses[3:5] + statuses[-2:] == ("none", "none", "speech", "speech")
    assert all(0 <= float(confidence) <= 1 for confidence in confidences)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no named pipes")
@pytest.mark.parametrize(
    ("name", "codec", "source"), [("a.wav", "pcm_s16le", "-"), ("a.mp3", "libmp3lame", "-"), ("a.wav", "pcm_s16le", "")]
)
def test_each_line_arrives_while_the_pipe_is_open(plain, command, tmp_path, monkeypatch, name, codec, source):
    """The sender waits for each line once it is two seconds ahead, which is what FFmpeg reads to open a WAV."""
    sound, lines, printed = (
        write(tmp_path / name, play("drum", 6, 61), codec=codec).read_bytes(),
        [],
        threading.Semaphore(0),
    )
    os.mkfifo(pipe := tmp_path / "pipe")

    def send():
        with pipe.open("wb", 0) as sent:
            for second, part in enumerate(np.array_split(np.frombuffer(sound, np.uint8), 6)):
                sent.write(part.tobytes())
                assert second < 2 or printed.acquire(timeout=30)

    monkeypatch.setattr(typer, "echo", lambda line: (lines.append(line), printed.release()))
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send)
        with pipe.open("rb") as held:
            monkeypatch.setattr(sys, "stdin", held)
            assert command("listen", plain.model, source or pipe)[0] == 0
        sending.result()
    assert [line.split("\t")[:2] for line in lines[:6]] == [[str(second), "drum"] for second in range(6)]


def test_the_functions_take_paths_as_text(out):
    assert naghma.export(str(out), "audacity") == out / "export" / "audacity"
