import numpy as np
import pandas as pd
import pytest

from naghma.auditing.result import Audit
from naghma.settings.audit import Audit as Settings
from tests.auditing.archives import clouds, finished_run

TRUTH = ["tar"] * 15 + ["ney"] * 15 + ["santur"] * 15


@pytest.fixture(autouse=True)
def few_folds(monkeypatch):
    monkeypatch.setattr("naghma.auditing.suspects.fold_count", lambda _: 5)


def changed(values, **changes):
    values = list(values)
    for row, value in changes.items():
        values[int(row.lstrip("_"))] = value
    return values


def test_planted_errors_come_first_with_the_right_suggestion(tmp_path):
    splits = changed(["train"] * 45, _20="test")
    workspace, found = finished_run(tmp_path, TRUTH, changed(TRUTH, _3="ney", _20="santur"), split=splits)
    top = found.suspects.head(2).sort_values("file")
    assert top[["file", "label", "suggested"]].to_numpy().tolist() == [
        ["003.wav", "ney", "tar"],
        ["020.wav", "santur", "ney"],
    ]
    assert top["score"].min() > 0.5 > found.suspects["score"].iloc[2]
    assert top["reason"].iloc[0].startswith("it sounds more like tar (")
    assert found.suspects["score"].is_monotonic_decreasing
    assert found.estimate["low"] <= 2 == found.estimate["wrong"] <= found.estimate["high"]
    assert found.estimate["judged"] == len(found.suspects) == 45
    for name, value in vars(Audit.load(workspace.data / "audit")).items():
        assert value == found.estimate if name == "estimate" else value.equals(getattr(found, name))


def test_a_mislabelled_group_cannot_vouch_for_itself(tmp_path):
    view = clouds(TRUTH)
    view[:5] = view[0]
    groups = ["concert"] * 5 + [str(row) for row in range(40)]
    _, found = finished_run(tmp_path, TRUTH, ["ney"] * 5 + TRUTH[5:], view=view, group=groups)
    assert set(found.suspects["file"].head(5)) == {f"00{row}.wav" for row in range(5)}


def test_mislabelled_copies_cannot_vouch_for_each_other(tmp_path):
    view = clouds(TRUTH)
    view[:6] = view[0]
    _, found = finished_run(tmp_path, TRUTH, ["ney"] * 6 + TRUTH[6:], view=view, sounds=[0] * 6 + list(range(6, 45)))
    assert found.copies["file"].tolist() == [f"00{row}.wav" for row in range(6)]
    assert set(found.suspects["file"].head(6)) == set(found.copies["file"])
    assert set(found.suspects["suggested"].head(6)) == {"tar"}


def test_copies_are_told_apart_by_kind_conflict_and_leak(tmp_path):
    _, found = finished_run(
        tmp_path,
        TRUTH,
        changed(TRUTH, _1="ney", _31=""),
        key=changed(map(str, range(45)), _1="0"),
        sounds=changed(range(45), _1=0, _16=15, _31=30),
        split=changed(["train"] * 45, _16="test", _31="unlabelled"),
    )
    assert found.copies.drop(columns=["label", "split"]).to_numpy().tolist() == [
        [1, "000.wav", "identical", True, False],
        [1, "001.wav", "identical", True, False],
        [2, "015.wav", "re-encoded", False, True],
        [2, "016.wav", "re-encoded", False, True],
        [3, "030.wav", "re-encoded", False, False],
        [3, "031.wav", "re-encoded", False, False],
    ]
    assert found.suspects["file"][0] == "001.wav"
    assert found.suspects["reason"][0].startswith("a copy of it is labelled tar; ")
    assert found.queue.empty


def test_a_checked_label_sinks(tmp_path):
    _, found = finished_run(tmp_path, TRUTH, changed(TRUTH, _3="ney"), checked=["003.wav"])
    assert found.suspects.iloc[-1].tolist() == ["003.wav", "ney", "ney", 0, "a person has checked this label"]
    assert found.estimate["wrong"] == 0


def test_what_cannot_be_judged_says_why(tmp_path):
    truth = TRUTH + ["daf"] * 4
    view = clouds(truth)
    view[5] = 0
    _, found = finished_run(
        tmp_path,
        truth,
        changed(truth, _0="Tar", _1="oud", _2="oud"),
        view=view,
        group=[str(row) for row in range(45)] + ["one player"] * 4,
        spans=[("006.wav", 0.0, 0.2, "tar"), ("007.wav", 0.0, 0.9, "tar")],
    )
    rows = found.suspects.set_index("file")
    assert rows.loc["000.wav", "suggested"] == "tar"
    assert rows.loc["000.wav", "reason"].endswith("only one recording; its label may be another spelling of tar")
    assert rows.loc["001.wav", "reason"] == "too few to judge: oud has only two recordings"
    assert rows.loc["005.wav", "reason"] == "not judged: no music was heard in it"
    assert rows.loc["006.wav", "reason"] == "not judged: its label is given for less than half of it"
    assert rows.loc["007.wav", "reason"].startswith("it sounds most like tar")
    assert rows.loc["045.wav", "reason"].startswith("too few to judge: too little is left of daf")
    assert rows.loc["001.wav", "score"] > rows.loc["020.wav", "score"]
    assert found.small_classes.to_numpy().tolist() == [["Tar", 1, 1], ["daf", 4, 1], ["oud", 2, 2]]
    assert found.spellings[["label", "other"]].to_numpy().tolist() == [["Tar", "tar"]]


def test_names_a_letter_apart_are_one_class_only_if_they_sound_alike(tmp_path):
    truth = ["bhairav"] * 12 + ["bhairavi"] * 12 + ["yaman"] * 20
    _, found = finished_run(tmp_path, truth, truth[:-4] + ["yamman"] * 4)
    assert found.spellings[["label", "other"]].to_numpy().tolist() == [["yamman", "yaman"]]


def test_a_catalogue_larger_than_its_references_is_judged_whole(tmp_path):
    labels = changed(TRUTH, _3="ney", _20="santur")
    _, found = finished_run(tmp_path, TRUTH, labels, settings=Settings(references=30, copies=False))
    assert set(found.suspects["file"].head(2)) == {"003.wav", "020.wav"}
    assert found.estimate["judged"] == 45


@pytest.mark.parametrize("labels", [["tar"], ["tar", ""], ["tar"] * 4, ["tar", "ney", ""], ["", ""]])
def test_tiny_catalogues_are_not_judged(tmp_path, labels):
    _, found = finished_run(tmp_path, [label or "tar" for label in labels], labels)
    assert found.estimate == {}
    assert len(found.suspects) == sum(map(bool, labels))
    assert found.suspects["reason"].str.startswith("too few to judge").all()
    assert len(found.queue) == labels.count("")


def test_identical_views_give_finite_scores(tmp_path):
    _, found = finished_run(tmp_path, TRUTH, TRUTH, view=np.full((45, 4), 0.5, np.float32))
    assert found.suspects["score"].between(0, 0.5).all()


def test_the_queue_begins_in_the_class_that_has_no_label(tmp_path):
    labels = [label if row % 5 == 0 and label != "santur" else "" for row, label in enumerate(TRUTH)]
    _, found = finished_run(tmp_path, TRUTH, labels, settings=Settings(queue=10))
    rows = found.queue["file"].str[:3].astype(int)
    assert TRUTH[rows[0]] == "santur"
    assert rows.nunique() == 10
    assert (pd.Series(labels)[rows] == "").all()


def test_a_few_clean_labels_that_are_hard_to_hear_may_all_be_right(tmp_path):
    truth = [f"class {row % 10}" for row in range(50)]
    _, found = finished_run(tmp_path, truth, truth, view=clouds(truth, spread=1.4))
    assert found.estimate["low"] == 0
    assert found.estimate["wrong"] <= 4
