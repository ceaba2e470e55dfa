"""From no labels to written results: groups, lists, refits and reruns."""

import shutil

import numpy as np
import pandas as pd
import pytest

import naghma
from naghma.catalog.corrections import EXCLUDED
from naghma.errors import InputError
from tests.commands.runs import TABLES, TINY, read
from tests.features.sounds import RATE, write
from tests.review.archive import MISLABELLED, MIXED, PERSIAN, Client, kind_of, said


def name_the_groups(client):
    for row in client.rows("groups"):
        if row["file"] != MIXED:
            client.decide(client.item(row["file"]), kind_of(row["file"]), view="groups")
    client.session.wait()


def test_naming_the_groups_of_an_index_labels_the_archive(indexed):
    client = Client(indexed)
    state = client.get("state")
    assert (state["first_view"], state["classes"], client.files("sample")) == ("groups", [], [])
    assert len(client.get("map")["dots"]) == len(client.files("next")) == 27
    name_the_groups(client)
    rows = [row for row in client.rows("recordings") if row["file"] != MIXED]
    assert [row["label"] for row in rows] == [kind_of(row["file"]) for row in rows]
    assert not set(client.files("next")) & {file for file, _ in said(indexed)}
    assert client.get("state", view="suspect")["fitting"]
    client.session.wait()
    assert set(client.files("suspect")) == {file for file, _ in said(indexed)}
    assert not client.get("state")["fitting"]

    client.post("write")
    client.session.wait()
    assert read(indexed).drop(MIXED)["label"].tolist() == [row["label"] for row in rows]
    assert (indexed / "model").is_dir()


def test_recordings_are_found_by_name_class_status_and_group(audited):
    client = Client(audited)
    assert client.files("recordings", find="7 BELL") == ["bell-7.wav"]
    assert client.files("recordings", find="\u0643نسرت") == [PERSIAN]
    assert {MIXED, PERSIAN} < set(client.files("recordings", label="reed"))
    assert len(client.files("recordings", status="given")) == 15
    assert client.get("rows", view="recordings", offset=24, limit=1)["total"] == 26
    assert client.files("recordings", offset=24, limit=1) == client.files("recordings")[24:25]
    for group in client.rows("groups"):
        members = client.files("recordings", group=group["group"])
        assert len(members) == group["recordings"]
        assert {passage["file"] for passage in group["typical"]} <= set(members)


def test_a_search_finds_passages_like_the_selected_one(audited):
    client = Client(audited)
    for kind, start_s in (("bell", 5), ("reed", 45)):
        found = client.files("search", like=MIXED, like_start_s=start_s, like_end_s=start_s + 10)
        assert {kind_of(file) for file in found[:5]} == {kind}


def test_the_button_writes_what_the_command_would(audited, source, tmp_path):
    client = Client(audited)
    client.decide(client.item(MISLABELLED), "reed")
    client.decide(client.item(MIXED))
    excluded = client.decide(client.item("bell-7.wav"), action="exclude")["decision"]
    by_command = shutil.copytree(audited, tmp_path / "by command")
    assert not client.get("state")["writing"]["current"]
    client.post("write")
    client.session.wait()
    assert client.get("state")["writing"] == {"running": False, "error": "", "current": True, "possible": True}
    naghma.audit(source.archive, source.table, out=by_command, settings=TINY)
    for name in (*TABLES, "pieces.csv", "suspects.csv"):
        assert (audited / name).read_bytes() == (by_command / name).read_bytes()
    assert read(audited).at[MISLABELLED, "label"] == "reed"

    # The rerun has left the excluded recording out, and it can still be heard and brought back.
    assert (client.item("bell-7.wav")["excluded"], client.item("bell-7.wav")["duration_s"]) == (True, 3)
    client.post("take-back", decision=excluded["id"])
    client.decide(client.item("bell-7.wav"), "bell")
    client.session.wait()
    assert (client.get("state")["problem"], client.item("bell-7.wav")["labels"]) == ("", ["bell"])
    assert ("bell-7.wav", EXCLUDED) not in said(audited)


def test_a_failed_refit_is_shown_and_the_decision_is_kept(audited, monkeypatch):
    def fail(*_):
        raise OSError("the disk is gone")

    client = Client(audited)
    with monkeypatch.context() as patch:
        patch.setattr("naghma.review.session.refit", fail)
        client.decide(client.item(MISLABELLED), "reed")
        client.session.wait()
        assert client.get("state")["problem"] == "the disk is gone"
    client.decide(client.item("reed-7.wav"))
    client.session.wait()
    assert (client.get("state")["problem"], len(said(audited))) == ("", 2)


def test_the_results_of_predict_are_reviewed(audit_run, source, tmp_path):
    out = tmp_path / "predicted"
    naghma.predict(audit_run / "model", source.archive, out=out)
    client = Client(out)
    client.decide(client.item("bell-7.wav"), "gong")
    client.session.wait()
    assert client.item("reed-7.wav")["labels"] == ["reed"]
    client.post("write")
    client.session.wait()
    assert read(out).loc["bell-7.wav", ["label", "status"]].tolist() == ["gong", "given"]
    assert read(out).at["reed-7.wav", "label"] == "reed"


def test_results_that_were_copied_are_written_from_the_archive_given(audited, source, tmp_path):
    moved = shutil.copytree(source.archive, tmp_path / "moved")
    [fetched] = audited.glob(".naghma/run-*/fetch")
    for table in (fetched / "listing.parquet", fetched.parent / "catalog" / "recordings.parquet"):
        pd.read_parquet(table).assign(path=str(tmp_path / "another machine.wav")).to_parquet(table)
    with pytest.raises(InputError, match="give their folder as --archive"):
        Client(audited)
    client = Client(audited, archive=moved)
    client.decide(client.item(MISLABELLED), "reed")
    client.post("write")
    client.session.wait()
    assert read(audited).at[MISLABELLED, "label"] == "reed"
    assert Client(audited).session.snapshot().run.path(MIXED) == moved / MIXED


def test_several_tasks_share_their_decisions_and_their_results(concerts):
    # One task's folder opens the whole run.
    client, tape = Client(concerts / "mode"), "concert-4.flac"
    assert client.get("state")["tasks"] == ["ensemble", "mode"]
    [row] = client.rows("recordings", task="mode", find="concert-1")
    assert sorted(row["label"].split(", ")) == ["Bhairav", "Bhoopali", "Darbari"]
    times = {name: client.item(tape)["pieces"][0][name] for name in ("start_s", "end_s")}
    assert client.decide(client.item(tape, **times), "VIOLIN;tab")["known"] == ["tabla"]
    assert client.decide(client.item(tape, **times), "VIOLIN;daf")["created"] == ["daf"]
    client.decide(client.item(tape, task="mode", **times), "Yaman")
    client.decide(client.item("concert-3.flac"), action="exclude")
    assert client.files("recordings", task="mode", status="excluded") == ["concert-3.flac"]

    client.post("write")
    client.session.wait()
    pieces = read(concerts, "pieces")
    assert pieces.loc[tape, ["ensemble", "mode"]].iloc[0].tolist() == ["daf; violin", "Yaman"]
    assert "concert-3.flac" not in pieces.index
    for task in ("ensemble", "mode"):
        state = client.get("state", task=task)
        assert (state["problem"], state["writing"]["current"]) == ("", True)


def test_a_timed_label_among_the_suspects_opens_at_its_passage(concerts):
    client = Client(concerts)
    first, *rest = client.rows("suspect", task="mode")
    item = client.item(first["file"], task="mode", start_s=first["start_s"], end_s=first["end_s"])
    assert (len(rest), item["labels"], item["wrong"]) == (5, [first["label"]], first["score"])
    client.decide(item, view="suspect")
    assert [row["decided"] for row in client.rows("suspect", task="mode")] == [True] + [False] * 5


def test_results_without_embeddings_are_refused(audited):
    shutil.rmtree(*audited.glob(".naghma/run-*/embeddings"))
    with pytest.raises(InputError, match="has no embeddings"):
        Client(audited)


def test_the_embeddings_are_weighed_again_as_labels_come_and_the_groups_stay(indexed):
    client = Client(indexed)
    groups, first = client.files("groups"), client.session.snapshot().state("").task.labeller.combination.weights
    for file in (f"{kind}-{number}.wav" for kind in ("bell", "reed", "drum") for number in range(4)):
        client.decide(client.item(file), kind_of(file))
    fit = client.session.wait().state("").fit
    assert fit.task.labeller.combination.weights != first
    assert 1.25 * fit.task.weighed_on >= 12
    assert client.files("groups") == groups


def test_a_prediction_that_found_no_music_is_reviewed(audit_run, tmp_path):
    naghma.predict(audit_run / "model", write(tmp_path / "silent.wav", np.zeros(RATE)), out=tmp_path / "out")
    client = Client(tmp_path / "out")
    assert (client.files("groups"), client.files("next"), client.get("map")["dots"]) == ([], [], [])
    client.decide(client.item("silent.wav"), "bell")
    client.get("state", view="suspect")
    client.session.wait()
    assert (client.get("state")["problem"], client.files("recordings", status="given")) == ("", ["silent.wav"])
