import math
import os
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from naghma.catalog.apply import apply_corrections, correction_for, decision_history
from naghma.catalog.build import build_catalog
from naghma.catalog.cells import guard, unguard
from naghma.catalog.corrections import EXCLUDED, Correction, append_decision, read_corrections, take_back
from naghma.catalog.listing import list_archive, with_truth
from naghma.catalog.matching import Identities
from naghma.catalog.records import Catalog
from naghma.catalog.sample import sample_answers, sample_order
from naghma.errors import InputError
from naghma.settings import data
from naghma.store import content_key
from tests.features.sounds import play, write

HEADER = "file,old_label,new_label,start_s,end_s,task\n"
LABELS = "file,label\na.wav,tar\nd.wav,007\n"
PARTS = "file,label,start,end\na.wav,tar,,\nc.wav,santur,0,35\nc.wav,ney,35,60\n"
ROW = Correction(
    "=تار; 1.wav", "007", 'setar, "solo"', "why", "me", "now", "abc", "sample", "+x", 1.25, math.inf, "mode"
)
INF = math.inf


@pytest.fixture
def archive(make_archive):
    return make_archive("a.wav", "b.wav", "c.wav", "d.wav")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "corrections.csv"


@pytest.fixture
def build(archive, make_table, path):
    identities = Identities()

    def run(rows=None, labels=LABELS, truth="file,label\n", task="instrument", tasks=(), **settings):
        if rows is not None:
            path.write_text(HEADER + rows)
        listing, spans = list_archive(archive, make_table(labels), pitch_tracks=False, task=task)
        listing = with_truth(listing, make_table(truth, "truth.csv"))
        settings = data.Catalog(**{"holdout": 0} | settings)
        pool = build_catalog(
            listing, spans, path, settings, root=archive, task=task, tasks=tasks, identities=identities
        )
        return pool.draw(settings.labels_per_class, seed=0)

    return run


def append_correction(path, row):
    append_decision(path, [row])
    return read_corrections(path)[-1].id


def passages(catalog, file):
    return [tuple(row) for row in catalog.annotations.query("file == @file")[["start_s", "end_s", "label"]].to_numpy()]


def labels(built):
    return dict(zip(built[0].recordings["file"], built[0].recordings["label"], strict=True))


def test_format_1_opens(build, path):
    path.write_bytes((Path(__file__).parent / "data" / "corrections-format-1.csv").read_bytes())
    catalog, _ = built = build()
    assert labels(built) == {"a.wav": "setar", "b.wav": "نی", "c.wav": ""}
    assert catalog.recordings["original_label"].tolist() == ["tar", "", ""]
    assert catalog.skipped.to_numpy().tolist() == [["d.wav", "excluded by row 6 of the corrections: an announcement"]]
    assert catalog.corrections["row"].tolist() == [2, 3, 6]
    assert sample_answers(catalog, []).to_numpy().tolist() == [["b.wav", "نی", "نی"]]

    append_decision(path, [correction_for(catalog, "a.wav", "ney", 2, 3)])
    take_back(path, catalog.corrections["id"][2])
    catalog, _ = built = build()
    assert passages(catalog, "a.wav") == [(0, 2, "setar"), (2, 3, "ney"), (3, INF, "setar")]
    assert labels(built)["d.wav"] == "007"


def test_format_2_opens(build, path):
    path.write_bytes((Path(__file__).parent / "data" / "corrections-format-2.csv").read_bytes())
    catalog, _ = build()
    assert catalog.annotations.drop(columns="tonic_hz").to_numpy().tolist() == [
        ["a.wav", 0, 87, "tar"],
        ["a.wav", 87, 125.5, "trombone"],
        ["a.wav", 125.5, INF, "tar"],
        ["b.wav", 0, 35, "santur"],
        ["b.wav", 35, INF, "نی"],
        ["d.wav", 0, INF, "007"],
    ]
    assert sample_answers(catalog, ["c.wav"]).to_numpy().tolist() == [["b.wav", "santur", "نی"]]
    assert passages(build(labels="file,label\n", task="mode")[0], "c.wav") == [(0, INF, "shur")]


RESAVED = {
    "empty": b"",
    "only a byte-order mark": b"\xef\xbb\xbf\r\n",
    "typed, no line end": b"file,old,new\na.wav,tar,ney",
    "semicolons": "\ufeffTitle\r\nNew label;Note;File;Old label\r\nney;x;a.wav;tar\r\n;;;".encode(),
    "Unicode text": "file\told_label\tnew_label\r\na.wav\ttar\tney\r\n".encode("utf-16"),
    "big-endian": "\ufefffile,old,new\na.wav,tar,ney".encode("utf-16-be"),
}


@pytest.mark.parametrize("form", RESAVED)
def test_appending_to_a_file_as_people_left_it(path, form):
    path.write_bytes(RESAVED[form])
    before = read_corrections(path)
    append_correction(path, ROW)
    append_correction(path, ROW)
    assert path.read_bytes().startswith(RESAVED[form])
    assert [(row.file, row.old_label, row.new_label) for row in before] in ([], [("a.wav", "tar", "ney")])
    *kept, first, second = read_corrections(path)
    assert (kept, replace(first, row=0, id=""), replace(second, row=0, id="")) == (before, ROW, ROW)


def test_a_new_file_is_safe_in_a_spreadsheet(path):
    append_correction(path, ROW)
    assert path.read_text("utf-8").startswith("\ufefffile,old_label,new_label,reason,who,when,")
    assert path.read_text("utf-8").splitlines()[1].startswith("'=تار; 1.wav,'007,")


@given(st.text("'=+-@ 07/a\""), st.booleans())
def test_guarding_is_undone_exactly(text, numerals):
    assert unguard(guard(text, numerals=numerals)) == text


def test_writers_at_once_lose_nothing(path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: append_correction(path, Correction(f"{n}.wav", "", "tar")), range(12)))
    rows = read_corrections(path)
    assert sorted(row.file for row in rows) == sorted(f"{n}.wav" for n in range(12))
    assert sorted(row.row for row in rows) == list(range(2, 14))
    assert all(row.when.endswith("Z") for row in rows)


def test_a_failed_write_leaves_the_file_as_it_was(path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    append_correction(path, ROW)
    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        append_correction(path, ROW)
    with pytest.raises(InputError, match="neither an old label nor a new one"):
        append_correction(path, Correction("a.wav", "", " "))
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("rows", "label"),
    [
        ("a.wav,tar,tar\n", "tar"),
        ("A.WAV,tar,ney\na.wav,ney,oud\n", "oud"),
        ("a.wav,tar,ney\na.wav,tar,ney\n", "ney"),
        ("a.wav,tar,\n", ""),
        ("a.wav,tar,Exclude\na.wav,(excluded),ney\n", "ney"),
        ("a.wav,oud,ney\na.wav,ney,tar\n", "tar"),
        ("a.wav,oud,tar\na.wav,tar,ney\n", "ney"),
        ("a.wav,,(excluded)\n", None),
    ],
)
def test_rows_build_on_each_other(build, rows, label):
    assert labels(build(rows)).get("a.wav") == label


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "\na.wav,oud,ney\n", "row 3: it takes 'a.wav' to be 'oud', but it is 'tar'"),
        (HEADER + "a.wav,tar,ney\na.wav,tar,oud\n", "row 3: it takes 'a.wav' to be 'tar', but it is 'ney'"),
        (HEADER + "a.wav,,ney\n", "row 2: it takes 'a.wav' to be unlabelled"),
        (HEADER + "b.wav,tar,ney\n", "row 2: .* but it is unlabelled"),
        (HEADER + "aa.wav,tar,(excluded)\n", r"row 2: no recording is named 'aa.wav' \(the nearest is 'a.wav'\)"),
        ("file,old,new,format\na.wav,tar,ney,3\n", "row 2: it is of format 3, .* upgrade naghma"),
        (HEADER + "a.wav,oud,ney,1,2\n", "row 2: it takes 'a.wav' from 1 to 2 s to be 'oud', but it is 'tar'"),
        (HEADER + "a.wav,tar,ney,1\n", "row 2: it has only one of start_s and end_s"),
        (HEADER + "a.wav,tar,ney,2,1\n", "row 2: it ends at 1 s"),
        (HEADER + "a.wav,tar,ney,1:70,99\n", "row 2: start_s '1:70' is not a time"),
        (HEADER + "a.wav,tar,exclude,1,2\n", "row 2: only a whole recording can be excluded"),
        (HEADER + "a.wav,tar,ney,,,genre\n", "row 2: the task 'genre'"),
        ("file,old,new,queue\na.wav,tar,ney,smaple\n", "row 2: the queue 'smaple'"),
    ],
)
def test_a_row_that_does_not_fit_is_refused(build, path, text, message):
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        build()


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("b.wav,,trombone,87,125", [(87, 125, "trombone")]),
        ("a.wav,,trombone,1:27,0:02:05", [(0, 87, "tar"), (87, 125, "trombone"), (125, INF, "tar")]),
        ("a.wav,tar,,10,end", [(0, 10, "tar")]),
        ("c.wav,,oud,30,40", [(0, 30, "santur"), (30, 40, "oud"), (40, 60, "ney")]),
        ("c.wav,ney,santur,35,40", [(0, 40, "santur"), (40, 60, "ney")]),
        ("c.wav,santur,santur", [(0, 35, "santur"), (35, 60, "ney")]),
        ("c.wav,oud,ney,35,60", [(0, 35, "santur"), (35, 60, "ney")]),
    ],
)
def test_a_row_with_times_labels_that_passage_alone(build, row, expected):
    assert passages(build(row, PARTS)[0], row[:5]) == expected


@pytest.mark.parametrize(
    "text",
    [
        "File;Old label;New label;Start (mm:ss);End (mm:ss)\nb.wav;;ney;1:27;2:05,5\n",
        "file,old,new,onset,offset\narchive/b.wav,,ney,87,125.5\n",
        "file,old,new,start_ms,duration_ms\nb.wav,,ney,87000,38500\n",
    ],
)
def test_times_are_read_as_in_a_label_table(build, path, text):
    path.write_text(text)
    append_decision(path, [Correction("c.wav", "", "tar", start_s=5, end_s=70)])
    catalog, _ = build()
    assert [passages(catalog, file) for file in ("b.wav", "c.wav")] == [[(87, 125.5, "ney")], [(5, 70, "tar")]]


def test_times_that_cannot_be_right_are_refused(build, archive, path):
    write(archive / "b.wav", play("reed", 2, 0))
    with pytest.raises(InputError, match=r"row 2: it runs from 0:00 to 25:10:00, but 'b\.wav' lasts 0:02"):
        build("b.wav,,ney,0,25:10:00\n")
    path.write_text("file,old,new,passage\nb.wav,,ney,0:01-0:02\n")
    with pytest.raises(InputError, match="'passage' look like times"):
        build()
    path.write_text("file,old,new,reason\nb.wav,,ney,0:01-0:02\n")
    assert labels(build())["b.wav"] == "ney"


def test_labels_are_read_as_in_a_label_table(build):
    built = build("a.wav,TAR,Ney\nb.wav,,ney\nc.wav,,Tar\nd.wav,007,?\n")
    assert labels(built) == {"a.wav": "Ney", "b.wav": "Ney", "c.wav": "tar", "d.wav": ""}
    built = build('a.wav,"voice, Tar",Voice + daf\n', "file,label\na.wav,tar; voice\n", task="ensemble")
    assert labels(built)["a.wav"] == "daf; voice"
    built = build("a.wav,tar,N/A\nb.wav,,TAR; ?\n", task="ensemble")
    assert (labels(built)["a.wav"], labels(built)["b.wav"]) == ("", "tar")


def test_a_passage_keeps_its_tonic(build):
    catalog, _ = build("a.wav,,ney,1,2\nb.wav,,ney,0,2", "file,label,tonic\na.wav,tar,220\nb.wav,,110\n")
    assert catalog.annotations["tonic_hz"].tolist() == [220] * 3 + [110] * 2
    assert passages(catalog, "b.wav") == [(0, 2, "ney"), (2, INF, "")]


def test_a_decision_is_written_once_and_taken_back_whole(build, path):
    rows = [
        Correction("b.wav", "", "santur", start_s=0, end_s=35),
        Correction("b.wav", "", "ney", start_s=35, end_s=60),
    ]
    assert [append_decision(path, rows, id="007") for _ in range(2)] == [True, False]
    assert passages(build()[0], "b.wav") == [(0, 35, "santur"), (35, 60, "ney")]
    assert [take_back(path, "007") for _ in range(2)] == [True, False]
    assert (passages(build()[0], "b.wav"), len(read_corrections(path))) == ([], 4)
    with pytest.raises(InputError, match="no decision with the id 'other'"):
        take_back(path, "other")


def test_a_decision_that_fails_its_check_is_not_written(build, path):
    catalog, _ = build("a.wav,tar,ney\n")
    with pytest.raises(InputError, match="to be 'tar', but it is 'ney'"):
        append_decision(
            path, [Correction("a.wav", "tar", "oud")], check=lambda rows: apply_corrections(catalog, rows, path)
        )
    assert len(read_corrections(path)) == 1


def test_an_earlier_decision_can_be_taken_back(build, path):
    catalog, _ = build("c.wav,ney,oud\nc.wav,oud,daf\nc.wav,,tar,0,5\nc.wav,daf,exclude\n", PARTS)
    first, second, _, exclusion = catalog.corrections["id"]
    take_back(path, first)
    assert "c.wav" not in labels(build(labels=PARTS))
    take_back(path, exclusion)
    assert passages(build(labels=PARTS)[0], "c.wav") == [(0, 5, "tar"), (5, 35, "santur"), (35, 60, "daf")]
    take_back(path, second)
    assert passages(build(labels=PARTS)[0], "c.wav") == [(0, 5, "tar"), (5, 35, "santur"), (35, 60, "ney")]
    assert [row.undone_at for row in decision_history(catalog, read_corrections(path), path)] == [7, 9, 0, 8]


@pytest.mark.parametrize("by_id", [True, False])
def test_undo_after_a_rename(build, archive, path, by_id):
    key = content_key(archive / "b.wav")
    decision = append_correction(path, Correction("b.wav", "", "ney", key=key, queue="sample", draw=1))
    (archive / "b.wav").rename(archive / "moved.wav")
    assert labels(build())["moved.wav"] == "ney"
    if by_id:
        take_back(path, decision)
    else:
        append_correction(path, Correction("moved.wav", "ney", "", key=key, queue="undo"))
    assert (labels(build())["moved.wav"], len(build()[0].corrections)) == ("", 0)


def test_a_decision_that_was_taken_back_needs_no_recording(build, archive, path):
    take_back(path, append_correction(path, Correction("b.wav", "", "ney")))
    (archive / "b.wav").unlink()
    assert labels(build()) == {"a.wav": "tar", "c.wav": "", "d.wav": "007"}


def test_a_catalogue_takes_its_own_task_and_every_exclusion(build):
    both = {"labels": "file,label\n", "tasks": ("instrument", "mode")}
    rows = "a.wav,,tar,,,instrument\na.wav,,shur,,,Dastgah\nb.wav,,exclude\nc.wav,,exclude,,,mode\n"
    assert labels(build(rows, **both)) == {"a.wav": "tar", "d.wav": ""}
    assert labels(build(rows, task="mode", **both)) == {"a.wav": "shur", "d.wav": ""}
    assert labels(build(rows + "c.wav,(excluded),nava,,,mode\n", **both)) == {"a.wav": "tar", "c.wav": "", "d.wav": ""}
    with pytest.raises(InputError, match=r"row 2: it names no task, .* instrument or mode"):
        build("a.wav,,tar\n", **both)


@pytest.mark.parametrize("settings", [{}, {"labels_per_class": 1}])
def test_applying_in_memory_equals_a_rerun_and_a_second_by_second_model(build, path, tmp_path, settings):
    rng, table = random.Random(0), PARTS + "d.wav,tar,,\n"
    build(labels=table, **settings)[0].save(tmp_path / "saved")
    first = catalog = Catalog.load(tmp_path / "saved")

    def by_second(catalog, file):
        own = passages(catalog, file)
        return [next((label for start, end, label in own if start <= second < end), "") for second in range(70)]

    made = {}
    for turn in range(30):
        if made and (rng.random() < 0.3 or len(catalog.recordings) < 3):
            take_back(path, decision := rng.choice(list(made)))
            del made[decision]
        else:
            file, label = rng.choice(catalog.recordings["file"].tolist()), rng.choice(["tar", "ney", "oud", EXCLUDED])
            times = sorted(rng.sample(range(70), 2)) if label != EXCLUDED and rng.random() < 0.6 else []
            made[append_correction(path, correction_for(catalog, file, label, *times))] = file, label, times or [0, 70]
        catalog = apply_corrections(catalog if turn % 3 else first, read_corrections(path), path)

        expected = {file: by_second(first, file) for file in first.recordings["file"]}
        for file, label, (start, end) in made.values():
            expected[file][start:end] = [label] * (end - start)
        excluded = {file for file, label, _ in made.values() if label == EXCLUDED}
        assert {file: by_second(catalog, file) for file in catalog.recordings["file"]} == {
            file: seconds for file, seconds in expected.items() if file not in excluded
        }
        if not settings and turn % 5 == 4:
            rerun, _ = build(labels=table)
            for name in ("recordings", "annotations", "corrections", "skipped"):
                pd.testing.assert_frame_equal(getattr(catalog, name), getattr(rerun, name))
            catalog = rerun


def test_only_standing_sample_answers_are_counted(build, path):
    take_back(path, append_correction(path, Correction("a.wav", "tar", "tar", queue="sample", guess="tar", draw=1)))
    for row in (
        Correction("b.wav", "", "ney", queue="sample", guess="ney", draw=1),
        Correction("b.wav", "ney", "oud"),
        Correction("c.wav", "", "", queue="sample", guess="ney", draw=2),
        Correction("d.wav", "007", EXCLUDED, queue="sample", guess="ney", draw=3),
    ):
        append_correction(path, row)
    assert sample_answers(build()[0], ["c.wav"]).to_numpy().tolist() == [["b.wav", "ney", "oud"]]


def test_an_answer_out_of_the_drawn_order_is_not_counted(build, path):
    first, second, third, last = sample_order(["a.wav", "b.wav", "c.wav", "d.wav"])
    for file in (first, third):
        append_correction(path, Correction(file, "", "ney", queue="sample", guess="tar"))
    assert sample_answers(build(labels="file,label\n")[0], [second, last])["file"].tolist() == [first]


def test_a_key_follows_its_recording(build, archive, path):
    append_correction(path, Correction("b.wav", "", "ney", key=content_key(archive / "b.wav")))
    (archive / "b.wav").rename(archive / "moved.wav")
    (archive / "c.wav").rename(archive / "b.wav")
    built = build()
    assert (labels(built)["moved.wav"], labels(built)["b.wav"]) == ("ney", "")
    assert built[0].corrections["file"].tolist() == ["moved.wav"]


def test_a_typed_row_follows_a_recording_that_was_seen_before(build, archive, caplog):
    (archive / "once.wav").write_text("heard once")
    build()
    (archive / "once.wav").rename(archive / "renamed.wav")
    assert labels(build("once.wav,,ney\n"))["renamed.wav"] == "ney"
    assert "'once.wav' is now 'renamed.wav'" in caplog.text


def test_a_typed_row_does_not_pass_to_another_recording_of_that_name(build, archive, path, caplog):
    build("b.wav,,ney\n")
    (archive / "b.wav").rename(archive / "moved.wav")
    (archive / "b.wav").write_text("a newcomer")
    assert (labels(build())["moved.wav"], labels(build())["b.wav"]) == ("ney", "")
    (archive / "moved.wav").unlink()
    assert labels(build())["b.wav"] == ""
    assert "row 2 is not applied: 'b.wav' is now another recording" in caplog.text
    assert labels(build("b.wav,,ney\nb.wav,,ney\n"))["b.wav"] == "ney"


def test_a_typed_row_outlasts_a_new_tag(build, archive):
    sound = random.Random(0).randbytes(2000)
    (archive / "b.wav").write_bytes(b"old title" + sound)
    build("b.wav,,ney\n")
    (archive / "b.wav").write_bytes(b"a new title, and a cover" * 500 + sound)
    assert labels(build())["b.wav"] == "ney"


def test_a_retagged_or_deleted_recording(build, archive, path, caplog):
    append_correction(path, Correction("b.wav", "", "ney", key=content_key(archive / "b.wav")))
    append_correction(path, Correction("c.wav", "", EXCLUDED, key=content_key(archive / "c.wav")))
    (archive / "b.wav").write_text("with a new tag")
    (archive / "c.wav").unlink()
    assert labels(build())["b.wav"] == "ney"
    assert "'b.wav' has changed since" in caplog.text
    (archive / "b.wav").unlink()
    with pytest.raises(InputError, match=r"row 2: no recording is named 'b\.wav'"):
        build()


def test_the_label_table_may_take_in_an_exclusion(build):
    catalog, _ = build("a.wav,tar,(excluded)\n", "file,label\na.wav,Excluded\nb.wav,exclude\n")
    assert catalog.skipped["reason"].tolist() == [
        "excluded by row 2 of the corrections",
        "its label marks it as excluded",
    ]


def test_timed_labels_are_corrected_by_label(build):
    table = "file,label,start,end\na.wav,tar,0,5\na.wav,ney,5,9\na.wav,oud,9,12\nb.wav,tar,0,5\nb.wav,ney,5,6\n"
    catalog, _ = built = build("a.wav,oud,ney\nb.wav,tar,(excluded)\n", table)
    assert passages(catalog, "a.wav") == [(0, 5, "tar"), (5, 12, "ney")]
    assert labels(built) == {"a.wav": "ney", "c.wav": "", "d.wav": ""}


def test_corrected_truth_stays_hidden(build):
    built = build("b.wav,oud,ney\nc.wav,oud,ney\nc.wav,,daf\n", truth="file,label\nb.wav,oud\nb.wav,tar\nc.wav,oud\n")
    assert built[1].to_numpy().tolist() == [["b.wav", "hidden", "ney|tar", "oud|tar"]]
    assert (labels(built)["b.wav"], labels(built)["c.wav"]) == ("", "daf")


def test_review_may_label_what_the_settings_hid(build):
    table = "file,label\na.wav,tar\nb.wav,tar\nc.wav,tar\n"
    hidden = build(labels=table, labels_per_class=1)[1]["file"][0]
    catalog, truth = built = build(f"{hidden},,ney\n", table, labels_per_class=1)
    assert labels(built)[hidden] == "ney"
    assert ((catalog.recordings["split"] == "train").sum(), len(truth)) == (2, 1)
