"""What the server lets through, and the sound and pictures that it serves."""

import io
import shutil
import socket
import wave

import numpy as np
import pytest
from matplotlib.image import imread

from naghma.errors import InputError
from naghma.review import media
from naghma.review.server import listen
from naghma.review.session import Session
from tests.features.sounds import tone, write
from tests.review.archive import MIXED, PERSIAN, Client


def pitch_of(wav):
    with wave.open(io.BytesIO(wav)) as file:
        samples = np.frombuffer(file.readframes(-1), "<i2")
    return np.abs(np.fft.rfft(samples)).argmax() * media.RATE / len(samples), len(samples) / media.RATE


def test_requests_from_elsewhere_are_refused(audited):
    http = Client(audited).http
    assert http.get("/").status_code == http.get("/other/state").status_code == 403
    assert http.get("/secret/", headers={"Host": "elsewhere.test"}).status_code == 400
    for headers in ({}, {"Origin": "null"}, {"Origin": "http://localhost:1"}):
        for path in ("decide", "take-back", "write"):
            assert http.post(f"/secret/{path}", json={}, headers=headers).status_code == 403


def test_only_the_runs_recordings_are_served_and_only_by_their_names(audited, source):
    client = Client(audited)
    assert (
        len(client.http.get("/secret/sound", query_string={"file": PERSIAN}, headers={"Range": "bytes=10-19"}).data)
        == 10
    )
    for name in (str(source.archive / MIXED), f"../archive/{MIXED}", "../given.csv"):
        for path in ("sound", "picture", "item"):
            assert client.get(path, file=name) == f"the run has no recording named '{name}'"
    assert client.http.get("/secret/static/../server.py").status_code == 404


def test_bad_requests_are_answered_in_a_line(audited):
    client = Client(audited)
    item = client.item(MIXED)
    overlapping = [{"start_s": start_s, "end_s": 20, "label": "bell"} for start_s in (0, 10)]
    assert client.decide(item, " ") == "type the name of a class"
    assert client.decide(item, "?").startswith("'?' cannot be a class")
    assert client.decide(item, "Exclude").startswith("'Exclude' cannot be a class")
    assert client.decide(item, passages=overlapping).startswith("the passages must lie inside")
    assert client.decide(item, "bell", view="other").startswith("view: ")
    assert client.decide(item, "bell", task="mode") == "the run has no task 'mode'"
    assert client.decide(item, "bell", file="other.wav") == "the run has no recording named 'other.wav'"
    assert client.post("take-back", decision="d0") == "that decision is no longer in the corrections file"
    assert client.item(MIXED, start_s=70, end_s=80) == "mixed.wav lasts 60 s, and has no passage from 70 to 80 s"
    assert client.get("sound", file=MIXED, start_s="nan").startswith("start_s: ")
    assert not (audited / "corrections.csv").exists()


def test_recordings_that_have_moved_are_played_from_the_archive_given(audited, source, tmp_path):
    moved = shutil.copytree(source.archive, tmp_path / "moved")
    write(moved / MIXED, tone(440))
    (moved / PERSIAN).unlink()
    client = Client(audited, archive=moved)
    assert pitch_of(client.http.get(f"/secret/sound?file={MIXED}").data) == (440, 1)
    assert client.get("sound", file=PERSIAN).startswith("it is no longer at ")


def test_a_long_recording_is_served_from_the_moment_asked_for(tmp_path):
    path = write(tmp_path / "long.wav", np.concatenate([tone(200, 50), tone(500, 50)]))
    assert pitch_of(media.sound(path, 0)) == (200, 30)
    assert pitch_of(media.sound(path, 60)) == (500, 30)
    brightness = imread(io.BytesIO(media.picture(path, 60))).sum(axis=(1, 2))
    assert np.geomspace(12_000, 50, len(brightness))[brightness.argmax()] == pytest.approx(500, rel=0.03)


def test_a_pitch_track_is_played_as_a_tone(tmp_path):
    times = np.arange(200) / 100
    np.savetxt(tmp_path / "a.pitch", np.c_[times, np.where(times < 1, 0, 330)])
    assert pitch_of(media.sound(tmp_path / "a.pitch", 1)) == pytest.approx((330, 1), rel=0.03)


def test_a_port_in_use_is_refused(audited):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match=r"port \d+ cannot be used"):
        listen(Session(audited), port=taken.getsockname()[1])
