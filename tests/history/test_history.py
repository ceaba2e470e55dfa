"""`compare` and `diff`, on records that are written by hand."""

import os
import subprocess

import pandas as pd
import pytest
from typer.testing import CliRunner

import naghma
from naghma.cli import app
from naghma.errors import InputError
from naghma.history.changes import changes
from naghma.history.comparison import compare
from naghma.history.record import NOT_SCORED, Record
from naghma.store import write_json
from tests.reporting.runs import ROWS, small_run

CORRECTIONS = ["file", "old_label", "new_label", "start_s", "end_s", "who", "when", "reason"]


def record(wrong=(), *, groups=60, corrections=(), edits=None, settings=None):
    """Sixty test recordings, ney and tar by turns. Those in `wrong` are called oud. `edits` are cells by row."""
    files, labels = [f"{row:02}.wav" for row in range(60)], ["ney", "tar"] * 30
    dataset = pd.DataFrame({"file": files, "key": files, "group": [f"g{row * groups // 60}" for row in range(60)]})
    dataset = dataset.assign(source="", split="test", label=labels, table_label=labels, passages="", tonic_hz="")
    for row, cells in (edits or {}).items():
        dataset.loc[row, list(cells)] = list(cells.values())
    guesses = ["oud" if row in wrong else label for row, label in enumerate(labels)]
    predictions = dataset[["file"]].assign(out_of_fold="", draw_1=guesses)
    predictions.loc[dataset["split"] == "train", "draw_1"] = NOT_SCORED
    rows = pd.DataFrame([(file, old, new, "", "", *rest) for file, old, new, *rest in corrections], columns=CORRECTIONS)
    return Record(dataset[dataset["split"] != "gone"], rows, predictions, settings or {})


def test_a_gain_in_many_groups_is_real_and_names_its_class():
    a, b = record(range(0, 30, 2), settings={"propagate": {"k": 5}}), record(settings={"propagate": {"k": 20}})
    found = compare(a, b)
    assert found.real
    assert found.difference.value == 0.25
    assert found.classes.to_numpy().tolist() == [["ney", 30, 0.5, 1.0, True]]
    assert found.lines()[:2] == ["propagate.k: 5 -> 20", "15 of 60 predicted labels differ."]
    assert "B is worse than A: the interval excludes zero." in compare(b, a).lines()


def test_in_lists_of_instruments_the_class_that_moved_is_one_name():
    a, b = (record(edits={row: {"label": "daf; ney"} for row in range(60)}) for _ in "ab")
    a.predictions["draw_1"], b.predictions["draw_1"] = ["ney", "daf; ney"] * 30, "daf; ney"
    assert compare(a, b).classes.to_numpy().tolist() == [["daf", 60, 0.5, 1.0, True]]


def test_the_same_gain_in_two_groups_is_noise():
    found = compare(record(range(0, 30, 2), groups=4), record(groups=4))
    assert not found.real
    assert "This is within noise: the interval includes zero." in found.lines()


def test_a_gain_in_one_draw_of_several_is_noise():
    a, b = record(range(20)), record()
    for run in (a, b):
        run.predictions["draw_2"] = run.predictions["draw_3"] = b.predictions["draw_1"]
    assert compare(a, b).difference.value == pytest.approx(20 / 180)
    assert not compare(a, b).real


def test_only_recordings_that_both_score_are_paired_and_under_any_name():
    found = compare(record([0, 1]), record([1], edits={0: {"split": "train"}, 1: {"file": "moved.wav"}}))
    assert len(found.pairs) == 59
    assert "No difference: both runs are right on exactly the same recordings." in found.lines()


def test_each_kind_of_change_is_listed_with_its_cause():
    a = record(
        [2], edits={9: {"split": "gone"}, 8: {"label": "oud"}}, corrections=[("08.wav", "ney", "oud", "", "", "")]
    )
    edits = {
        0: {"split": "gone"},
        1: {"file": "new name.wav"},
        2: {"label": "oud"},
        3: {"label": "ney", "table_label": "ney"},
        4: {"split": "train"},
        5: {"key": "other"},
        7: {"passages": "0-5 s tar, 5-9 s ney"},
    }
    rows = [
        ("00.wav", "ney", "(excluded)", "Sara", "2027-01-01", "a copy"),
        ("02.wav", "ney", "oud", "Ali", "2027-01-02", "plucked"),
        ("06.wav", "ney", "ney", "Ali", "2027-01-03", ""),
    ]
    found = changes(a, record([2], edits=edits, corrections=rows))
    assert found.table.to_numpy().tolist() == [
        ["09.wav", "added", "", "tar (test)", "", "", "", ""],
        ["00.wav", "removed", "ney (test)", "", "correction", "Sara", "2027-01-01", "a copy"],
        ["new name.wav", "renamed", "01.wav", "new name.wav", "", "", "", ""],
        ["05.wav", "replaced", "05.wav", "other", "", "", "", ""],
        ["02.wav", "relabelled", "ney", "oud", "correction", "Ali", "2027-01-02", "plucked"],
        ["03.wav", "relabelled", "tar", "ney", "table", "", "", ""],
        ["07.wav", "relabelled", "tar", "0-5 s tar, 5-9 s ney", "table", "", "", ""],
        ["08.wav", "relabelled", "oud", "ney", "withdrawn correction", "", "", ""],
        ["06.wav", "reviewed", "ney", "ney", "correction", "Ali", "2027-01-03", ""],
        ["04.wav", "moved", "test", "train", "", "", "", ""],
    ]
    # Of the 56 that both score, 02 and 08 were wrong by A's labels, and 03 is by B's.
    assert [line.split()[-1] for line in found.effect[1:4]] == ["96.4%", "98.2%", "98.2%"]


def test_a_table_edit_is_shown_even_where_a_correction_hides_it():
    rows = [("00.wav", "ney", "oud", "Ali", "", "")]
    a = record(edits={0: {"label": "oud"}}, corrections=rows)
    b = record(edits={0: {"label": "oud", "table_label": "oud"}}, corrections=rows)
    assert changes(a, b).table.iloc[:, :5].to_numpy().tolist() == [["00.wav", "relabelled", "ney", "oud", "table"]]
    assert changes(a, a).lines() == ["The recordings, their labels and the split are the same."]


@pytest.mark.parametrize("label", ["NA", "007", "=1+1", "سه‌تار", 'a "b", c', "'=x"])
def test_a_record_is_read_as_it_was_written(tmp_path, label):
    written = record(edits={0: {"label": label, "file": f"{label}.wav"}})
    written.save(tmp_path / "record")
    read = Record.read(lambda path: (tmp_path / path).read_bytes() if path.endswith("csv") else None)
    assert read.dataset.to_dict("list") == written.dataset.to_dict("list")


def test_a_run_records_hidden_labels_and_falls_back_on_out_of_fold_predictions(tmp_path):
    for name, rows in {"scored": ROWS, "plain": [row for row in ROWS if row[1] in ("train", "")]}.items():
        small_run(rows).finish(tmp_path / name)[0].mark("instrument")
    dataset = pd.read_csv(tmp_path / "scored/out/record/dataset.csv", na_filter=False)
    assert dataset["label"].tolist() == [row[2] for row in ROWS]
    assert dataset["split"].tolist() == ["train"] * 3 + ["test"] * 2 + ["hidden"] * 4 + ["unlabelled"]
    [scored], [plain] = (naghma.compare(*[tmp_path / name / "out"] * 2).values() for name in ("scored", "plain"))
    assert scored.pairs["right_a"].mean() == 4 / 6
    assert "Accuracy on 3 recordings (3 groups, out of fold): 100.0% in A, 100.0% in B." in plain.lines()


def git(*arguments):
    command = ["git", "-c", "user.name=Mina", "-c", "user.email=mina@example.org", *arguments]
    return subprocess.check_output(command, text=True, env=os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}).strip()


@pytest.fixture
def commit(tmp_path, monkeypatch):
    """Commit a record of the study `radio` in a new checkout, and return the commit."""
    monkeypatch.chdir(tmp_path)
    git("init", "-q")
    (tmp_path / "dvc.yaml").touch()

    def run(subject, version):
        version.save(tmp_path / "reports/radio/record")
        write_json(tmp_path / "reports/radio/.naghma.json", {})
        git("add", ".")
        git("commit", "-qm", subject)
        return git("rev-parse", "HEAD")

    return run


def test_a_table_edit_is_credited_to_the_commit_that_recorded_it(commit, monkeypatch):
    first, edit = commit("Start", record()), {3: {"label": "ney", "table_label": "ney"}}
    second = commit("Follow the sleeve notes", record(edits=edit))
    commit("Train on one more", record(edits=edit | {4: {"split": "train"}}))
    monkeypatch.chdir("reports")
    lines = CliRunner().invoke(app, ["diff", first, "HEAD"]).output.splitlines()
    assert lines[1:3] == ["Relabelled: 1", "  03.wav: tar -> ney"]
    assert lines[3].startswith("      by table, Mina, 20")
    assert lines[3].endswith(f"commit {second[:7]}: Follow the sleeve notes")
    assert lines[6].endswith("Train on one more")


def test_experiments_revisions_folders_and_the_workspace_can_be_mixed(commit):
    base, tried = commit("Start", record(range(20))), commit("Try", record())
    git("update-ref", f"refs/exps/{base[:2]}/{base[2:]}/wider-k", tried)
    git("reset", "-q", "--hard", base)
    for a in ("HEAD", "workspace", "reports/radio"):
        assert naghma.compare(a, "wider-k", study="radio")["radio"].difference.value == pytest.approx(1 / 3)
    for arguments, message in {
        ("HEAD", "wider", None): "'wider' is not a folder of results, a Git revision or a DVC experiment",
        ("HEAD", "--all", None): "'--all' is not a folder of results",
        ("HEAD", "wider-k", "tapes"): "HEAD has no study 'tapes'; it has radio",
    }.items():
        with pytest.raises(InputError, match=message):
            naghma.compare(*arguments[:2], study=arguments[2])


def test_a_revision_from_before_records_is_refused_by_name(commit):
    commit("Start", record())
    git("rm", "-rq", "reports/radio/record")
    git("commit", "-qm", "Drop the record")
    with pytest.raises(InputError, match="HEAD has no record of the labels and predictions of radio"):
        naghma.diff("HEAD~", "HEAD")


def test_a_study_without_a_record_does_not_stop_the_others(commit, tmp_path):
    write_json(tmp_path / "reports/old/metrics.json", {})
    first = commit("Start", record())
    assert list(naghma.compare(first, commit("Again", record([1])))) == ["radio"]
    with pytest.raises(InputError, match="no record of the labels and predictions of old"):
        naghma.compare(first, "HEAD", study="old")
