"""From an answer to the corrections file, and back to what the page shows."""

import pytest

from naghma.catalog.corrections import EXCLUDED, read_corrections
from naghma.review.answers import similar_classes
from tests.review.archive import MISLABELLED, MIXED, Client, in_force, said


def test_a_suspect_comes_with_its_suggestion_and_both_classes_to_compare(audited):
    client = Client(audited)
    assert client.get("state")["first_view"] == "suspect"
    assert client.files("suspect")[0] == MISLABELLED
    item = client.item(MISLABELLED)
    assert (item["labels"], item["given"], item["guess"], item["options"][0]) == (["bell"], True, "reed", "reed")
    assert [neighbour["label"] for neighbour in item["neighbours"]] == ["bell", "bell", "reed", "reed"]


def test_a_decision_outlives_the_server_and_any_one_can_be_taken_back(audited):
    client = Client(audited)
    client.decide(client.item(MISLABELLED), " REED ", view="suspect", note="=blown")
    client.decide(client.item("bell-7.wav"), action="exclude")
    client.decide(client.item("reed-7.wav"))
    first = read_corrections(audited / "corrections.csv")[0]
    assert (first.old_label, first.new_label, first.reason, first.queue) == ("bell", "reed", "=blown", "suspect")

    client = Client(audited, who="other")
    _, excluded, relabelled = client.rows("decisions")
    assert (relabelled["who"], relabelled["reason"], relabelled["when"]) == ("tester", "=blown", first.when)
    assert [(change["old_label"], change["new_label"]) for change in relabelled["changes"]] == [("bell", "reed")]
    assert client.files("recordings", status="excluded") == ["bell-7.wav"]
    assert client.decide(client.item("bell-7.wav"), "bell").startswith("bell-7.wav is excluded")
    for decision in (excluded, relabelled):
        assert not client.post("take-back", decision=decision["id"])["already"]
    assert client.post("take-back", decision=excluded["id"])["already"]
    assert said(audited) == [("reed-7.wav", "reed")]
    assert [row["in_force"] for row in client.rows("decisions")] == [True, False, False]
    assert (client.item(MISLABELLED)["labels"], client.item("bell-7.wav")["excluded"]) == (["bell"], False)


def test_confirming_a_mixed_recording_records_its_passages(audited):
    client = Client(audited)
    item = client.item(MIXED)
    assert item["labels"] == ["bell", "reed"]
    client.decide(item)
    assert said(audited) == [(MIXED, "bell", 0, 35), (MIXED, "reed", 35, 60)]
    assert client.session.wait().state("").recordings.at[MIXED, "status"] == "given"
    assert client.decide(client.item(MIXED))["decision"] is None


def test_a_passage_is_labelled_alone_and_shows_before_the_refit(audited, monkeypatch):
    monkeypatch.setattr("naghma.review.background.Background.start", lambda *_: None)
    client = Client(audited)
    assert client.decide(client.item(MIXED, start_s=10, end_s=20), "gong")["created"] == ["gong"]
    [lane] = client.item(MIXED)["timeline"][0]["lanes"]
    assert [(each["end_s"], each["label"]) for each in lane] == [(10, "bell"), (20, "gong"), (35, "bell"), (60, "reed")]
    assert [each["status"] == "given" for each in lane] == [False, True, False, False]
    assert client.get("state")["fitting"]
    assert client.files("recordings", label="gong") == [MIXED]


def test_two_tabs_cannot_overrule_each_other_unseen(audited):
    one, other = Client(audited, who="one"), Client(audited, who="other")
    shown = other.item(MISLABELLED)
    one.decide(one.item(MISLABELLED))
    assert other.decide(shown) == other.decide(shown, "reed") == {"stale": True}
    fresh = other.item(MISLABELLED)
    assert fresh["latest"]["who"] == "one"
    assert other.decide(fresh)["decision"] is None
    assert said(audited) == [(MISLABELLED, "bell")]
    other.decide(fresh, "reed")
    assert said(audited)[1:] == [(MISLABELLED, "reed")]


def test_a_repeated_request_is_recorded_once(audited):
    client = Client(audited)
    item = client.item(MISLABELLED)
    replies = [client.decide(item, action="exclude", id="d1")["decision"] for _ in range(2)]
    assert replies[0] == replies[1] is not None
    assert said(audited) == [(MISLABELLED, EXCLUDED)]


def test_only_answers_in_the_drawn_order_measure_accuracy(audited):
    client = Client(audited)

    def answer(label=None, **more):
        client.decide(client.item(client.files("sample")[0]), label, view="sample", **more)

    [first] = client.files("sample")
    assert first == Client(audited).files("sample")[0]
    picked = client.session.snapshot().state("").waiting[-1]
    client.decide(client.item(picked), "gong", view="sample")
    assert client.get("state")["measured"]["answers"] == 0
    answer()
    answer(action="cannot_tell")
    answer("gong")
    client.decide(client.item(client.files("sample")[0]), view="next")
    assert [(row.queue, row.draw) for row in in_force(audited)[:2]] == [("list", 0), ("sample", 1)]
    for each in (client, Client(audited)):
        measured = each.get("state")["measured"]
        assert (measured["right"], measured["answers"], measured["untold"]) == (1, 2, 1)
        assert [row["decided"] for row in each.rows("sample")] == [False, True, True, True]


def test_a_name_like_a_known_class_is_asked_about(audited):
    client = Client(audited)
    item = client.item("bell-7.wav")
    assert client.decide(item, "bel") == {"unknown": "bel", "known": ["bell"], "label": "bel"}
    assert client.decide(item, "bel", created=["bel"])["created"] == ["bel"]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("sax", ["saxophone", "alto sax"]), ("Santoor", ["santur"]), ("violn", ["violin"]), ("tar", []), ("ney", [])],
)
def test_similar_classes(typed, offered):
    assert sorted(similar_classes(typed, ["alto sax", "guitar", "santur", "saxophone", "violin"])) == sorted(offered)


def test_an_edit_by_hand_is_seen_and_a_broken_file_is_named(audited):
    client, path = Client(audited), audited / "corrections.csv"
    shown = client.item(MISLABELLED)
    path.write_text(f"file,old_label,new_label\n{MISLABELLED},bell,oud\n")
    assert client.decide(shown, "reed") == {"stale": True}
    path.write_text("file,old_label,new_label\nnowhere.wav,bell,oud\n")
    assert "row 2" in client.get("state")["problem"]
    assert "row 2" in client.decide(client.item(MISLABELLED), "reed")
    path.unlink()
    assert (client.get("state")["problem"], client.item(MISLABELLED)["labels"]) == ("", ["bell"])


def test_a_failed_write_is_reported_and_nothing_changes(audited, monkeypatch):
    def full(_):
        raise OSError("no space left")

    client = Client(audited)
    monkeypatch.setattr("os.fsync", full)
    assert client.decide(client.item(MISLABELLED), "reed") == "no space left"
    assert client.item(MISLABELLED)["labels"] == ["bell"]
