import numpy as np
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
    vectors = clouds(TRUTH)
    vectors[:5] = vectors[0]
    groups = ["concert"] * 5 + [str(row) for row in range(40)]
    _, found = finished_run(tmp_path, TRUTH, ["ney"] * 5 + TRUTH[5:], vectors=vectors, group=groups)
    assert set(found.suspects["file"].head(5)) == {f"00{row}.wav" for row in range(5)}


def test_mislabelled_copies_cannot_vouch_for_each_other(tmp_path):
    vectors = clouds(TRUTH)
    vectors[:6] = vectors[0]
    _, found = finished_run(
        tmp_path, TRUTH, ["ney"] * 6 + TRUTH[6:], vectors=vectors, sounds=[0] * 6 + list(range(6, 45))
    )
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


def test_a_checked_label_sinks(tmp_path):
    _, found = finished_run(tmp_path, TRUTH, changed(TRUTH, _3="ney"), checked=["003.wav"])
    assert found.suspects.iloc[-1, :5].tolist() == ["003.wav", "ney", "ney", 0, "a person has checked this label"]
    assert found.estimate["wrong"] == 0


def test_what_cannot_be_judged_says_why(tmp_path):
    truth = TRUTH + ["daf"] * 4
    vectors = clouds(truth)
    vectors[5] = 0
    _, found = finished_run(
        tmp_path,
        truth,
        changed(truth, _0="Tar", _1="oud", _2="oud"),
        vectors=vectors,
        group=[str(row) for row in range(45)] + ["one player"] * 4,
    )
    rows = found.suspects.set_index("file")
    assert rows.loc["000.wav", "suggested"] == "tar"
    assert rows.loc["000.wav", "reason"].endswith("only one recording; its label may be another spelling of tar")
    assert rows.loc["001.wav", "reason"] == "too few to judge: oud has only two recordings"
    assert rows.loc["005.wav", "reason"] == "not judged: it has no music"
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


def test_identical_vectorss_give_finite_scores(tmp_path):
    _, found = finished_run(tmp_path, TRUTH, TRUTH, vectors=np.full((45, 4), 0.5, np.float32))
    assert found.suspects["score"].between(0, 0.5).all()


def test_each_timed_label_is_judged_on_its_own_passage(tmp_path, monkeypatch):
    # Two tapes of tar and then ney. Their vectors as a whole are those of a tar.
    chunks = clouds(TRUTH).repeat(2, axis=0)
    chunks[[1, 3]] = chunks[[40, 42]]
    monkeypatch.setattr("naghma.steps.audit._chunk_vectors", lambda _: chunks)
    spans = [("000.wav", 0, 1, "tar"), ("000.wav", 1, np.inf, "santur"), ("001.wav", 1, 2, "ney")]
    _, found = finished_run(tmp_path, TRUTH, TRUTH, spans=spans, duration_s=2.0)
    columns = ["file", "start_s", "end_s", "label", "suggested"]
    assert found.suspects.loc[found.suspects["score"] > 0.5, columns].to_numpy().tolist() == [
        ["000.wav", 1, 2, "santur", "ney"]
    ]
    assert found.estimate["judged"] == 46
    assert found.suspects.set_index("file").at["001.wav", "reason"].startswith("it sounds most like ney")


def test_a_few_clean_labels_that_are_hard_to_hear_may_all_be_right(tmp_path):
    truth = [f"class {row % 10}" for row in range(50)]
    _, found = finished_run(tmp_path, truth, truth, vectors=clouds(truth, spread=1.4))
    assert found.estimate["low"] == 0
    assert found.estimate["wrong"] <= 4
