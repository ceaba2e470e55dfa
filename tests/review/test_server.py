import io
import socket
import wave
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.image import imread

from naghma.catalog.apply import apply_corrections
from naghma.catalog.corrections import EXCLUDED, corrections_table, decisions, read_corrections
from naghma.catalog.records import Catalog
from naghma.errors import InputError
from naghma.review import media
from naghma.review.server import create_app, listen
from naghma.review.session import Session
from naghma.steps.workspace import Workspace

ORIGIN = {"Origin": "http://localhost"}


def start(workspace):
    return create_app(Session(Workspace.find(workspace.out), who="tester"), "secret").test_client()


def view(client, queue="suspect", **query):
    return client.get("/secret/view", query_string={"queue": queue, **query}).json


def decide(client, shown, label, *, headers=ORIGIN, **more):
    body = {"queue": shown["queue"], "position": shown["position"], "seen": shown["item"]["label"], "label": label}
    return client.post("/secret/decide", json=body | more, headers=headers)


def undo(client):
    return client.post("/secret/undo", json={"queue": "suspect"}, headers=ORIGIN)


def rows(workspace):
    made = decisions(read_corrections(workspace.corrections))
    return [(row.file, row.old_label, row.new_label) for row in made if not row.undone_at]


def table(workspace):
    return corrections_table(read_corrections(workspace.corrections))


def pitch_of(wav):
    with wave.open(io.BytesIO(wav)) as file:
        samples = np.frombuffer(file.readframes(-1), "<i2")
    return np.abs(np.fft.rfft(samples)).argmax() * media.RATE / len(samples), len(samples) / media.RATE


def test_a_suspect_comes_with_its_moment_and_both_classes_to_compare(workspace):
    item = view(start(workspace))["item"]
    assert (item["file"], item["confirm"], item["options"][0], item["moment_s"]) == ("000.wav", "ney", "tar", 50)
    assert [neighbour["label"] for neighbour in item["neighbours"]] == ["ney", "ney", "tar", "tar"]


def test_a_decision_outlives_the_server_and_can_still_be_undone(workspace):
    client = start(workspace)
    assert decide(client, view(client), " TAR ", note="=plucked").json["position"] == 1
    [row] = read_corrections(workspace.corrections)
    assert (row.new_label, row.reason, row.who, row.key, row.queue) == (
        "tar",
        "=plucked",
        "tester",
        "0" * 32,
        "suspect",
    )

    client = start(workspace)
    assert view(client)["position"] == view(client)["queues"]["suspect"]["done"] == 1
    back = undo(client).json
    assert (back["position"], back["item"]["label"], rows(workspace)) == (0, "ney", [])
    assert len(read_corrections(workspace.corrections)) == 2
    assert undo(client).text == "there is nothing to undo"


def test_a_decision_that_a_run_has_applied_can_be_undone(workspace):
    client = start(workspace)
    decide(client, view(client), "tar")
    catalog = Catalog.load(workspace.data / "catalog")
    apply_corrections(catalog, read_corrections(workspace.corrections), workspace.corrections).save(
        workspace.data / "catalog"
    )
    assert undo(start(workspace)).json["item"]["label"] == "ney"


def test_later_decisions_build_on_earlier_ones(workspace):
    client = start(workspace)
    decide(client, view(client), "setar")
    again = view(client, position=0)
    assert "setar" in again["classes"]
    decide(client, again, None)
    assert rows(workspace) == [("000.wav", "ney", "setar"), ("000.wav", "setar", EXCLUDED)]
    assert all(
        each["file"] != "000.wav" for at in range(1, 18) for each in view(client, position=at)["item"]["neighbours"]
    )


def test_only_the_random_sample_measures_accuracy(workspace):
    client = start(workspace)
    assert view(client, "sample")["listed"] == view(start(workspace), "sample")["listed"]
    first = view(client, "sample")
    second = decide(client, first, first["item"]["confirm"]).json
    decide(client, second, "daf")
    decide(client, view(client, "next"), "daf")
    answers = table(workspace).query("queue == 'sample'")
    assert (answers["guess"] == answers["new_label"]).tolist() == [True, False]
    assert [old for _, old, _ in rows(workspace)] == ["", "", ""]


def test_an_edit_by_hand_is_seen_and_a_stale_decision_refused(workspace):
    client = start(workspace)
    shown = view(client)
    workspace.corrections.write_text("file,old_label,new_label\n000.wav,ney,oud\n")
    assert "000.wav was changed elsewhere" in decide(client, shown, "tar").text
    assert view(client, position=0)["item"]["label"] == "oud"
    assert not view(client)["can_undo"]


def test_a_failed_write_is_reported_and_nothing_moves(workspace, monkeypatch):
    def full(_):
        raise OSError("no space left")

    client = start(workspace)
    monkeypatch.setattr("os.fsync", full)
    assert decide(client, view(client), "tar").text == "no space left"
    assert view(client)["position"] == 0


def test_requests_from_elsewhere_are_refused(workspace):
    client = start(workspace)
    shown = view(client)
    assert client.get("/").status_code == client.get("/other/sound/0").status_code == 403
    assert client.get("/secret/", headers={"Host": "elsewhere.test"}).status_code == 400
    for headers in ({}, {"Origin": "null"}, {"Origin": "http://localhost:1"}):
        assert decide(client, shown, "tar", headers=headers).status_code == 403
    assert not workspace.corrections.exists()


def test_bad_requests_are_answered_in_a_line(workspace, tmp_path):
    client = start(workspace)
    shown = view(client)
    assert decide(client, shown, " ").text == "type the name of a class"
    assert decide(client, shown, "tar", position=-1).text == "the queue has no place -1"
    assert decide(client, shown, "tar", queue="other").text.startswith("queue: ")
    assert client.get("/secret/sound/24").text == "there is no recording number 24"
    assert client.get("/secret/sound/001.wav").status_code == 404
    assert client.get("/secret/static/../server.py").status_code == 404
    assert client.get("/secret/sound/1?start=nan").status_code == 400
    (tmp_path / "002.wav").unlink()
    assert client.get("/secret/sound/2").text.startswith("it is no longer at ")
    assert view(client, position=99)["item"] is None


def test_a_long_recording_is_served_from_the_moment_asked_for(workspace):
    client = start(workspace)
    assert pitch_of(client.get("/secret/sound/0").data) == (200, 30)
    assert pitch_of(client.get("/secret/sound/0?start=60").data) == (500, 30)
    assert len(client.get("/secret/sound/0", headers={"Range": "bytes=10-19"}).data) == 10
    brightness = imread(io.BytesIO(client.get("/secret/picture/0?start=60").data)).sum(axis=(1, 2))
    assert np.geomspace(12_000, 50, len(brightness))[brightness.argmax()] == pytest.approx(500, rel=0.03)


def test_a_pitch_track_is_played_as_a_tone(tmp_path):
    times = np.arange(200) / 100
    np.savetxt(tmp_path / "a.pitch", np.c_[times, np.where(times < 1, 0, 330)])
    assert pitch_of(media.sound(tmp_path / "a.pitch", 1)) == pytest.approx((330, 1), rel=0.03)


def test_a_port_in_use_is_refused(workspace):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match=r"port \d+ cannot be used"):
        listen(Session(workspace, who=""), port=taken.getsockname()[1])


def test_a_run_that_stopped_after_its_catalogue_is_refused(workspace):
    catalog = Catalog.load(workspace.data / "catalog")
    replace(catalog, recordings=catalog.recordings[1:]).save(workspace.data / "catalog")
    with pytest.raises(InputError, match="the last run of made up stopped part of the way"):
        start(workspace)
